"""Widening triangles, so that no ray slips between two that share an edge.

Embree's own robust mode does the same, but traces up to half as long again.
"""

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints
from ..numeric.jit import kernel
from ..numeric.vectors import TINY, add, along, cross, length, load, store, sub, unit

_WIDTH = 0.25  # of the margin that rays start from a surface by
_MOST_STRETCH = 3  # widths that a sharp corner moves by


def widened_corners(positions: Floats, triangles: Ints, present: Bools, margin: float) -> Floats:
    """As an EmbreeScene takes them. Those that are not `present` keep their numbers, and are NaN."""
    corners = np.full((3 * len(triangles) + 1, 3), np.nan, np.float32)
    _widen(positions.astype(np.float32), triangles, present, _WIDTH * float(margin), corners)
    return corners


@kernel
def _widen(positions: Floats, triangles: Ints, present: Bools, width: float, corners: Floats) -> None:
    for index in range(len(triangles)):
        for corner in range(3 * present[index]):
            own = load(positions[triangles[index, corner]])
            a = unit(sub(own, load(positions[triangles[index, (corner + 1) % 3]])))
            b = unit(sub(own, load(positions[triangles[index, (corner + 2) % 3]])))
            # Along the bisector, this far moves both edges out by the width.
            stretch = min(1 / (length(cross(a, b)) + TINY), _MOST_STRETCH / (length(add(a, b)) + TINY))
            store(corners[3 * index + corner], along(own, add(a, b), width * stretch))
