"""One evaluated mesh's geometry and attributes."""

import bpy
import numpy as np
from mathutils.kdtree import KDTree

from ...bake_core.numeric.arrays import Array, Floats, Ints, sums_by
from ...bake_core.scene import Mesh
from .arrays import read_array

KEY_INSET = 0.3  # of the way from a corner to its face's centre
_FIELDS = {
    "FLOAT": ("value", 1, "f"), "INT": ("value", 1, "i"), "INT8": ("value", 1, "b"), "BOOLEAN": ("value", 1, "?"),
    "FLOAT2": ("vector", 2, "f"), "FLOAT_VECTOR": ("vector", 3, "f"), "INT16_2D": ("value", 2, "h"),
    "FLOAT_COLOR": ("color", 4, "f"), "BYTE_COLOR": ("color", 4, "f"),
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
    if attribute is None or attribute.domain == "EDGE" or (values := attribute_values(attribute)) is None:
        return None
    values = values.astype(np.float32, copy=False)
    if attribute.domain == "FACE":
        return values[corner_faces(geometry)]
    return values[geometry.corner_vertices] if attribute.domain == "POINT" else values


def attribute_values(attribute: bpy.types.Attribute) -> Array | None:
    """(elements, 1 to 4), or None for a type that holds no plain numbers."""
    if attribute.data_type not in _FIELDS:
        return None
    field, width, kind = _FIELDS[attribute.data_type]
    return read_array(attribute.data, field, width, kind).reshape(-1, width)


def corner_faces(mesh: Mesh) -> Ints:
    faces = np.zeros(len(mesh.corner_vertices), np.int32)
    faces[mesh.triangles] = mesh.faces[:, None]
    return faces


def corner_keys(mesh: Mesh) -> Floats:
    """(corners, 3) a point in each corner's face, by which to know the corner whatever its number."""
    positions, faces = np.nan_to_num(mesh.positions)[mesh.corner_vertices], corner_faces(mesh)
    centres = sums_by(faces, positions) / np.bincount(faces)[:, None]
    return (positions + KEY_INSET * (centres[faces] - positions)).astype(np.float32)


def nearest(points: Floats, wanted: Floats) -> Ints:
    """For each wanted position, the number of the nearest of the points."""
    tree = KDTree(len(points))
    for number, point in enumerate(points.tolist()):
        tree.insert(point, number)
    tree.balance()
    return np.array([tree.find(position)[1] for position in wanted.tolist()])
