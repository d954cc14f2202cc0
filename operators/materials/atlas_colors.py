"""Materials sampled in the atlas's own layout, for a flattened export and for baking normal maps in."""

from collections.abc import Callable
from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import COLORS, transform
from ..blender.arrays import rgba
from ..blender.meshes import material_indices, read_mesh
from ..blender.rendered import materials_of
from .closures import Formula
from .info import OWN_GLOW, WORLD, Input, MaterialInfo, is_per_object, material_info
from .object_inputs import mesh_input, object_input
from .shader_sampler import SHADING_NORMAL, Cell, Request, sample_cells, settled

# A triangle as a quad, whose fourth corner is in the middle of its last edge.
_AS_QUAD = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0, 0.5)], np.float32)


class PageColors:
    """A formula's colours on the meshes of one page, at `zoom` pixels a texel."""

    def __init__(self, side: int, zoom: int, formula: Formula) -> None:
        self._side, self._zoom, self._formula = side * zoom, zoom, formula
        self._infos: dict[bpy.types.Material | None, MaterialInfo] = {}
        self._requests: list[Request] = []

    def add(
        self,
        item: bpy.types.DepsgraphObjectInstance,
        uvs: Floats,
        is_wanted: Callable[[Any], bool] = lambda material: True,
    ) -> None:
        """A mesh, with its (corners, 2) atlas coordinates."""
        if not any(map(is_wanted, materials_of(item))):
            return
        mesh, materials, matrix = item.object.data, materials_of(item), np.array(item.matrix_world, np.float64)
        geometry = read_mesh(mesh)
        slots = np.clip(material_indices(mesh), 0, len(materials) - 1)[geometry.faces]
        normals = geometry.corner_normals @ np.linalg.pinv(matrix[:3, :3])
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)
        positions = np.nan_to_num(transform(matrix, geometry.positions))[geometry.corner_vertices]
        per_corner: dict[Input, Floats] = {SHADING_NORMAL: normals}
        for slot in np.unique(slots):
            material = materials[slot]
            corners = geometry.triangles[slots == slot, :: -1 if np.linalg.det(matrix) < 0 else 1]
            if material not in self._infos:
                self._infos[material] = material_info(material, self._formula)
            info, inputs = self._infos[material], {}
            for key in info.inputs - {WORLD} | {SHADING_NORMAL}:
                if is_per_object(key):
                    inputs[key] = object_input(item, key)
                    continue
                if key not in per_corner:
                    per_corner[key] = mesh_input(mesh, geometry, key)
                inputs[key] = _AS_QUAD @ rgba(per_corner[key][corners])
            size, pixels = (self._side, self._side), _AS_QUAD @ uvs[corners] * self._side
            self._requests.append(Request(material, info.colors, size, pixels, _AS_QUAD @ positions[corners], inputs))

    def sample(self, color: int) -> Floats:
        """One of the formula's colours, as a square of pixels."""
        if not any(color in request.colors for request in self._requests):
            return np.zeros((self._side, self._side, 3), np.float32)
        cells = [Cell(request, color, (0, 0)) for request in self._requests]
        return sample_cells(cells, np.full(2, self._side), self._formula, margin=2 * self._zoom)

    def swatch(self, colors: tuple[int, ...]) -> Floats:
        """(side, side, COLORS, 3), with those of the colours."""
        swatch, is_wired = (
            np.zeros((self._side, self._side, COLORS + 1, 3), np.float32),
            any(OWN_GLOW in each.colors for each in self._requests),
        )
        for color in colors + (OWN_GLOW,) * is_wired:
            if any(color in request.colors for request in self._requests):
                swatch[:, :, color] = self.sample(color)
        return settled(swatch, is_wired)
