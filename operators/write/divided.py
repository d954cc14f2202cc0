"""The subdivided copy of a mesh that vertex lighting asks for."""

from functools import cache

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ...bake_core.result import Colored
from ...bake_core.scene import Mesh
from ..blender.arrays import fill_mesh, rgba, write_array
from ..blender.meshes import corner_attribute, material_indices, read_mesh
from ..stored.attributes import mark_attributes, remove_attributes
from ..stored.modifier import DATA_NAME
from ..stored.record import set_record
from ..stored.replacing_group import ReplacingGroups


class Divider:
    """For one write, during which no object changes."""

    def __init__(self, context: bpy.types.Context) -> None:
        # Asked for once, since each new node group would have it rebuilt.
        self._depsgraph, self._groups = cache(context.evaluated_depsgraph_get), ReplacingGroups()

    def group(self, owner: bpy.types.Object, mesh: Mesh, baked: Colored, layer: str) -> bpy.types.NodeTree:
        """For the modifier that shows the owner's divided copy."""
        source = bpy.data.meshes.new_from_object(
            owner.evaluated_get(self._depsgraph()), preserve_all_data_layers=True, depsgraph=self._depsgraph()
        )
        source.name = DATA_NAME
        remove_attributes(source)
        if len(set_record(source).loops) != len(mesh.corner_vertices):
            raise BakeError(f"{owner.name} is disabled in viewports. Enable it, or set the vertex budget to 0.")
        # The modifier sees the mesh's own materials, and not those that are linked to the object.
        for number, slot in enumerate(owner.material_slots):
            if slot.link == "OBJECT" and number < min(len(source.materials), len(owner.data.materials)):
                source.materials[number] = owner.data.materials[number]
        return self._groups.new(owner, source, _divided_mesh(source, baked, layer))


def _divided_mesh(source: bpy.types.Mesh, colored: Colored, layer: str) -> bpy.types.Mesh:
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
