"""The subdivided copy of a mesh that vertex lighting asks for."""

import bpy
import numpy as np

from ...bake_core.result import Colored
from ..blender.arrays import fill_mesh, rgba, write_array
from ..blender.meshes import corner_attribute, material_indices, read_mesh
from ..stored.attributes import mark_attributes
from ..stored.modifier import DATA_NAME


def divided_mesh(source: bpy.types.Mesh, colored: Colored, layer: str) -> bpy.types.Mesh:
    """With the source's UV maps, colours, materials and normals, and the light in the attribute `layer`."""
    assert colored.division
    corners, weights, vertices, faces = colored.division
    geometry = read_mesh(source)
    mesh = bpy.data.meshes.new(DATA_NAME)
    _, first, numbers = np.unique(vertices, return_index=True, return_inverse=True)
    positions = (weights @ geometry.positions[geometry.corner_vertices[corners]]).reshape(-1, 3)
    fill_mesh(mesh, positions[first], numbers.reshape(-1, 3))
    for material in source.materials:
        mesh.materials.append(material and material.original)
    write_array(
        mesh.attributes.new("material_index", "INT", "FACE").data, "value", material_indices(source)[faces], np.int32
    )
    for name in source.uv_layers.keys() + source.color_attributes.keys():
        values = corner_attribute(source, geometry, name)
        if values is not None and name in source.uv_layers:
            mesh.uv_layers.new(name=name, do_init=False).active_render = source.uv_layers[name].active_render
            write_array(mesh.attributes[name].data, "vector", weights @ values[corners])
        elif values is not None and name != layer:
            write_array(mesh.attributes.new(name, "FLOAT_COLOR", "CORNER").data, "color", weights @ values[corners])
    write_array(mesh.attributes.new(layer, "FLOAT_COLOR", "CORNER").data, "color", rgba(colored.colors))
    mark_attributes(mesh, [layer])
    mesh.attributes.active_color_name = source.attributes.active_color_name
    mesh.attributes.default_color_name = source.attributes.default_color_name
    normals = (weights @ geometry.corner_normals[corners]).reshape(-1, 3)
    mesh.normals_split_custom_set(normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9))
    return mesh
