"""How light at a point is stored: (moments, 3) RGB rows.

Row 0 is irradiance / pi. A directional bake has three more, the X, Y and Z of its slope: how row 0 changes as
the normal tilts. The slope lies in the tangent plane.
"""

from ..numeric.arrays import Floats
from ..numeric.jit import helper
from ..numeric.vectors import Vec3, along, dot, load, store

PLAIN, DIRECTIONAL = 1, 4

_LOWEST_COSINE = 0.05  # light from the horizon has an unbounded slope for its size


@helper
def add_light(moments: Floats, color: Vec3, direction: Vec3, normal: Vec3) -> None:
    """Add light that arrives from a direction. `color` already includes the cosine at the receiver."""
    store(moments[0], along(load(moments[0]), color, 1.0))
    if len(moments) == DIRECTIONAL:
        cosine = dot(direction, normal)
        tangential = along(direction, normal, -cosine)
        for axis in range(3):
            row = moments[1 + axis]
            store(row, along(load(row), color, tangential[axis] / max(cosine, _LOWEST_COSINE)))
