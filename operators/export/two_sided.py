"""Faces with light on both sides, written twice. With back-face culling, any engine then draws each side's own."""

import bmesh
import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ..blender.arrays import read_array, write_array

_NORMALS = "lumel_normal"


def double_faces(mesh: bpy.types.Mesh, uv_layer: str, fronts: Floats, backs: Floats) -> None:
    """Add a turned copy of each face whose (corners, 2) UVs differ between its sides, with the back's in `uv_layer`.

    Both copies move to material slots past the mesh's own, in the same order, which the caller fills.
    """
    starts = read_array(mesh.polygons, "loop_start", 1, np.int32)
    chosen = np.flatnonzero(np.logical_or.reduceat((fronts != backs).any(1), starts))
    slots, corners = len(mesh.materials), len(fronts)
    normals = read_array(mesh.corner_normals, "vector", 3)
    write_array(mesh.attributes.new(_NORMALS, "FLOAT_VECTOR", "CORNER").data, "vector", normals)
    write_array(mesh.attributes[uv_layer].data, "vector", backs)

    editable = bmesh.new()
    editable.from_mesh(mesh)
    editable.faces.ensure_lookup_table()
    faces = [editable.faces[number] for number in chosen.tolist()]
    for face in faces:
        face.material_index = min(face.material_index, slots - 1) + slots
    copies = bmesh.ops.duplicate(editable, geom=faces)["geom"]
    bmesh.ops.reverse_faces(editable, faces=[each for each in copies if isinstance(each, bmesh.types.BMFace)])
    editable.to_mesh(mesh)
    editable.free()

    uvs, normals = (
        read_array(mesh.attributes[uv_layer].data, "vector", 2),
        read_array(mesh.attributes[_NORMALS].data, "vector", 3),
    )
    uvs[:corners], normals[corners:] = fronts, -normals[corners:]
    write_array(mesh.attributes[uv_layer].data, "vector", uvs)
    mesh.attributes.remove(mesh.attributes[_NORMALS])
    mesh.normals_split_custom_set(normals)
