"""Materials sampled in the atlas's own layout, for a flattened export and for baking normal maps in."""

import bpy
import numpy as np

from ...bake_core.scene import Array, transform
from ..record import IMAGE, lightmap_uvs
from .closures import Formula
from .looks import WORLD, Look, is_per_object, look_of
from .meshes import material_indices, read_mesh
from .object_inputs import mesh_input, object_input, rgba
from .parts import has_faces, materials_of
from .shader_sampler import SHADING_NORMAL, Request, Tile, sample_tiles

# A triangle as a quad, whose fourth corner is in the middle of its last edge.
_AS_QUAD = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (0.5, 0, 0.5)], np.float32)


def atlas_colors(
    context: bpy.types.Context,
    objects: list[bpy.types.Object],
    page: bpy.types.Image,
    zoom: int,
    formula: Formula,
    count: int,
) -> list[Array]:
    """The formula's first `count` colours on those of the objects that are on a page, at `zoom` pixels a texel."""
    side, wanted = page.size[0] * zoom, {obj for obj in objects if obj.get(IMAGE) == page}
    looks: dict[bpy.types.Material | None, Look] = {}
    requests = []
    for item in context.evaluated_depsgraph_get().object_instances:
        obj, mesh = item.object.original, item.object.data
        if obj not in wanted or not has_faces(item) or (item.is_instance and item.parent.original != obj):
            continue
        uvs = lightmap_uvs(obj, mesh)
        if uvs is None:
            continue
        geometry, materials, matrix = read_mesh(mesh), materials_of(item), np.array(item.matrix_world, np.float64)
        slots = np.clip(material_indices(mesh), 0, len(materials) - 1)[geometry.faces]
        normals = geometry.corner_normals @ np.linalg.pinv(matrix[:3, :3])
        normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-20)
        for slot in np.unique(slots):
            material, corners = (
                materials[slot],
                geometry.triangles[slots == slot, :: -1 if np.linalg.det(matrix) < 0 else 1],
            )
            look = looks.get(material) or looks.setdefault(material, look_of(material, formula))
            inputs = {
                key: object_input(item, key)
                if is_per_object(key)
                else _AS_QUAD @ rgba(mesh_input(mesh, geometry, key)[corners])
                for key in look.inputs - {WORLD}
            }
            inputs[SHADING_NORMAL] = _AS_QUAD @ rgba(normals[corners])
            positions = _AS_QUAD @ np.nan_to_num(
                transform(matrix, geometry.positions[geometry.corner_vertices[corners]])
            )
            requests.append(
                Request(material, look.colors, (side, side), _AS_QUAD @ uvs[corners] * side, positions, inputs)
            )
    size = np.array([side, side])
    return [
        sample_tiles([Tile(request, color, (0, 0)) for request in requests], size, formula, margin=2 * zoom)
        if any(color in request.colors for request in requests)
        else np.zeros((side, side, 3), np.float32)
        for color in range(count)
    ]
