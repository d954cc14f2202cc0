"""UVs that come with the scene: the artist's own, or those of an earlier bake."""

import numpy as np

from ..errors import BakeError
from ..numeric.arrays import Floats
from ..scene import Scene
from .charts import Charts
from .overlap import overlapping
from .surface import Surface


def stored_uvs(scene: Scene, surface: Surface) -> Floats:
    """(triangles, 3, 2) from each receiver's own UVs."""
    fronts = [receiver.uvs for receiver in scene.receivers if receiver.uvs is not None]
    backs = [
        uvs if receiver.back_uvs is None else receiver.back_uvs
        for receiver, uvs in zip(scene.receivers, fronts, strict=True)
    ]
    return np.concatenate(fronts + backs, dtype=np.float32).take(
        surface.corners + surface.corner_offsets[-1] * surface.is_back[:, None], axis=0
    )


def uv_areas(uvs: Floats) -> Floats:
    a, b = uvs[:, 1] - uvs[:, 0], uvs[:, 2] - uvs[:, 0]
    return np.abs(a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0]) / 2


def scale_offset(surface: Surface, receiver: int, before: Floats | None, after: Floats) -> tuple[float, ...]:
    """The scale and offset that packing gave a receiver's (corners, 2) UVs."""
    assert before is not None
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
