"""Faces that cannot show light, and are so large that they would take the atlas: sky domes, and boxes of fog."""

from collections import defaultdict
from functools import cache

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from .parts import Parts

_LARGE = 0.25  # of the area of all that can show light
# An unlit object is a sky, and no part of the level, if even its shortest side is this long.
_SKY_METRES, _SKY_SHARE = 30, 0.4  # the second of the longest side of anything else


def find_backdrops(found: Parts, unit: float) -> set[bpy.types.Material]:
    """Their materials."""
    suspects = {material for material, info in found.infos.items() if info.is_unlit or not info.reflects}
    if not suspects:
        return set()
    areas: dict[bpy.types.Material | None, float] = defaultdict(float)
    sizes: dict[bpy.types.Material | None, Floats] = defaultdict(lambda: np.zeros(3))  # shortest side first

    @cache
    def measure(geometry: int, slots: int) -> tuple[Floats, Floats]:
        """The area of each slot, and the mesh's size."""
        mesh, slot = found.geometries[geometry][:2]
        a, b, c = np.nan_to_num(mesh.positions)[mesh.corner_vertices[mesh.triangles.T]]
        triangles = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
        return np.bincount(np.clip(slot, 0, slots - 1)[mesh.faces], triangles, slots).astype(float), np.ptp(
            np.vstack([a, b, c]), axis=0
        )

    for part in found.parts:
        slot_areas, size = measure(part.geometry, len(part.materials))
        scales = np.linalg.norm(np.nan_to_num(part.matrix[:3, :3]), axis=0)
        for material, area in zip(part.materials, slot_areas, strict=True):
            areas[material] += area * np.sort(scales)[1:].prod()
            sizes[material] = np.maximum(sizes[material], np.sort(size * scales) * (area > 0))

    def is_sky(material: bpy.types.Material | None) -> bool:
        others = max((size[2] for other, size in sizes.items() if other != material), default=np.inf)
        return bool(sizes[material][0] > max(_SKY_METRES * unit, _SKY_SHARE * others))

    blind = {material for material in suspects if not found.infos[material].is_unlit or is_sky(material)}
    lit_area = sum(area for material, area in areas.items() if material not in blind)
    return {material for material in blind if material and lit_area and areas[material] > _LARGE * lit_area}
