"""One evaluated mesh's geometry and attributes."""

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats, Ints
from ...bake_core.scene import Mesh
from .arrays import read_array

_FIELDS = {
    "FLOAT": ("value", 1), "INT": ("value", 1), "INT8": ("value", 1), "BOOLEAN": ("value", 1),
    "FLOAT2": ("vector", 2), "FLOAT_VECTOR": ("vector", 3), "FLOAT_COLOR": ("color", 4), "BYTE_COLOR": ("color", 4),
}  # fmt: skip


def positions_and_corners(mesh: bpy.types.Mesh) -> tuple[Floats, Ints]:
    if not mesh.polygons:
        return np.zeros((0, 3), np.float32), np.zeros(0, np.int32)
    attributes = mesh.attributes
    return read_array(attributes["position"].data, "vector", 3), read_array(
        attributes[".corner_vert"].data, "value", 1, np.int32
    )


def read_mesh(mesh: bpy.types.Mesh) -> Mesh:
    return Mesh(
        *positions_and_corners(mesh),
        read_array(mesh.corner_normals, "vector", 3),
        read_array(mesh.loop_triangles, "loops", 3, np.int32),
        read_array(mesh.loop_triangle_polygons, "value", 1, np.int32),
    )


def viewport_mesh(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> bpy.types.Mesh | None:
    """The object's own geometry as the viewport and exporters see it. Valid until the scene changes."""
    evaluated = obj.evaluated_get(depsgraph)
    if obj.type == "MESH" and obj.mode != "EDIT":
        return evaluated.data
    return evaluated.to_mesh() if obj.type in ("MESH", "CURVE", "FONT", "SURFACE") else None


def material_indices(mesh: bpy.types.Mesh) -> Ints:
    attribute = mesh.attributes.get("material_index")
    return read_array(attribute.data, "value", 1, np.int32) if attribute else np.zeros(len(mesh.polygons), np.int32)


def uv_map(mesh: bpy.types.Mesh, name: str = "") -> Floats | None:
    """(corners, 2). No name is the map that renders."""
    layer = next((layer for layer in mesh.uv_layers if (layer.name == name if name else layer.active_render)), None)
    return read_array(mesh.attributes[layer.name].data, "vector", 2) if layer else None


def corner_attribute(mesh: bpy.types.Mesh, geometry: Mesh, name: str) -> Floats | None:
    """Any attribute as (corners, 1 to 4). No name is the colour attribute that renders."""
    attribute = mesh.attributes.get(name or mesh.attributes.default_color_name)
    if attribute is None or attribute.data_type not in _FIELDS or attribute.domain == "EDGE":
        return None
    field, width = _FIELDS[attribute.data_type]
    values = read_array(attribute.data, field, width).reshape(-1, width)
    if attribute.domain == "FACE":
        faces = np.zeros(len(geometry.corner_vertices), np.int32)
        faces[geometry.triangles] = geometry.faces[:, None]
        return values[faces]
    return values[geometry.corner_vertices] if attribute.domain == "POINT" else values
