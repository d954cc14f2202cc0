"""Mistakes in the scene that show in its light."""

import numpy as np

from ..atlas.surface import Surface
from ..light.lighting import Lighting
from ..numeric.arrays import Array
from ..scene import LUMINANCE
from ..texels.points import points_on, scatter

_POINTS, _RAYS = 32, 8
_HOLLOW = -0.005  # signed volume over area^1.5; a sphere has 0.094
_DARKER = 50  # times, in front than behind


def inside_out(surface: Surface, lighting: Lighting) -> Array:
    """Receivers whose faces look inward, where no light is. A room looks inward too, but is lit."""
    count = len(surface.instance)
    areas = np.bincount(surface.receiver, surface.areas, count)
    offsets = surface.positions.take(surface.vertices[:, 0], axis=0)
    offsets -= offsets[surface.first_triangle[surface.receiver]]
    volumes = np.bincount(
        surface.receiver, np.einsum("ta,ta->t", offsets, surface.face_normals) * surface.areas / 3, count
    )
    suspects = np.flatnonzero(volumes < _HOLLOW * areas**1.5)
    if not len(suspects):
        return suspects
    shares = surface.areas * (np.isin(np.arange(count), suspects) / areas)[surface.receiver]
    triangles, weights = scatter(lighting.samples, shares, _POINTS * len(suspects))
    front = points_on(surface, lighting.tracer, triangles, weights)
    back = front.copy()
    back["origin"] -= 2 * lighting.tracer.margins[front["instance"], None] * front["face_normal"]
    back["normal"] = back["face_normal"] = -front["face_normal"]
    inner, outer = (
        np.bincount(surface.receiver[triangles], lighting.estimate(points, _RAYS, 0)[:, 0] @ LUMINANCE, count)
        for points in (front, back)
    )
    return np.flatnonzero(outer > _DARKER * np.abs(inner))
