"""UVs that come with the scene: the artist's own, or those of an earlier bake."""

from itertools import pairwise

import numpy as np

from ..errors import BakeError
from ..numeric.arrays import Bools, Floats
from ..scene import Scene
from .charts import Charts
from .overlap import overlapping
from .surface import Surface


def given_uvs(scene: Scene, surface: Surface) -> Floats:
    """(triangles, 3, 2): each receiver's kept atlas coordinates, or else the artist's UVs, or else zeros."""
    uvs = np.zeros((2, surface.corner_offsets[-1], 2), np.float32)
    for receiver, span in zip(scene.receivers, pairwise(surface.corner_offsets), strict=True):
        if (own := receiver.uvs if receiver.kept_uvs is None else receiver.kept_uvs) is not None:
            uvs[:, slice(*span)] = own
    return uvs.reshape(-1, 2).take(surface.corners + surface.corner_offsets[-1] * surface.is_back[:, None], axis=0)


def keeping(scene: Scene) -> Bools:
    """For each receiver, whether it has its earlier place in the atlas."""
    return np.array([receiver.kept_uvs is not None for receiver in scene.receivers])


def signed_uv_areas(uvs: Floats) -> Floats:
    a, b = uvs[:, 1] - uvs[:, 0], uvs[:, 2] - uvs[:, 0]
    return (a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2


def uv_areas(uvs: Floats) -> Floats:
    return np.abs(signed_uv_areas(uvs))


def scale_offset(surface: Surface, receiver: int, before: Floats, after: Floats) -> tuple[float, ...]:
    """The scale and offset that packing gave a receiver's (corners, 2) UVs."""
    corners = surface.corners[surface.triangle_offsets[receiver] : surface.triangle_offsets[receiver + 1]].ravel()
    before, after = (uvs[corners - surface.corner_offsets[receiver]].astype(np.float64) for uvs in (before, after))
    scale = np.ptp(after, axis=0) / np.ptp(before, axis=0)
    return (*scale.tolist(), *(after.min(0) - scale * before.min(0)).tolist())


def check_islands(surface: Surface, charts: Charts, names: list[str]) -> None:
    """Refuse UVs that cannot hold a lightmap."""
    remedy = "Unwrap it again, or use the Charts layout."
    areas = uv_areas(charts.uvs)
    collapsed = np.bincount(surface.receiver, surface.areas * ~(areas > 0), len(names))
    unusable = collapsed > 0.01 * np.bincount(surface.receiver, surface.areas, len(names))
    unusable[surface.receiver[~np.isfinite(areas)]] = True
    if unusable.any():
        raise BakeError(f"{names[unusable.argmax()]} has faces without area in its lightmap UVs. {remedy}")
    edges = charts.uvs.astype(np.float64).view(complex).ravel()
    overlaps = overlapping(edges, surface.receiver, np.logical_or.reduce(charts.outline, 1), np.arange(len(areas)))
    if overlaps.any():
        raise BakeError(f"{names[overlaps.argmax()]} has overlapping lightmap UVs. {remedy}")
