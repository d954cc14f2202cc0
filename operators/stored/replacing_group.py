"""The node group that swaps a mesh for its subdivided, vertex-lit copy.

It compares the mesh with a copy from the time of the bake, so any edit shows at once, in renders too.
"""

import json

import bpy

from ..blender.node_graph import Graph
from .attributes import our_attributes
from .modifier import GROUP_NAME, carrier_of, our_modifiers
from .record import record_of, set_record

_ALWAYS_COMPARED = "position", "material_index", "sharp_face", "sharp_edge"
_COMPARABLE = "FLOAT", "INT", "BOOLEAN", "FLOAT2", "FLOAT_VECTOR", "FLOAT_COLOR", "BYTE_COLOR"
_TOLERANCE = 1e-4


def _artists_attributes(mesh: bpy.types.Mesh) -> set[str]:
    names = {each.name for each in mesh.attributes if each.data_type in _COMPARABLE and not each.name.startswith(".")}
    return names.difference(our_attributes(mesh), _ALWAYS_COMPARED)


def replacing_group(obj: bpy.types.Object, source: bpy.types.Mesh, divided: bpy.types.Mesh) -> bpy.types.NodeTree:
    """`source` is a copy of the object's evaluated mesh."""
    graph = Graph(GROUP_NAME, {})
    before, after = (graph.add("GeometryNodeObjectInfo", carrier_of(mesh))["Geometry"] for mesh in (source, divided))
    fields = [
        graph.add("GeometryNodeInputNamedAttribute", name, data_type="FLOAT_VECTOR")[0]
        for name in (*_ALWAYS_COMPARED, *sorted(_artists_attributes(source)))
    ]
    fields += [graph.add("GeometryNodeMaterialSelection", material)[0] for material in source.materials[:] or [None]]
    index = graph.add("GeometryNodeInputIndex")[0]
    unchanged = graph.equal(graph.corners(graph.mesh), len(source.loops))
    for each in fields:
        unchanged = graph.logic(
            "AND", unchanged, graph.agree(each, graph.sample(before, each, index, "CORNER"), _TOLERANCE)
        )
    return set_record(graph.finish(unchanged, after), compared=json.dumps(_names_on(obj)))


def _names_on(obj: bpy.types.Object) -> list[str]:
    return sorted(_artists_attributes(obj.data)) if obj.type == "MESH" else []


def show_new_attributes(obj: bpy.types.Object) -> None:
    """Nodes cannot notice an attribute that they do not name, so one that has been added turns the modifier off."""
    for modifier in our_modifiers(obj):
        compared = record_of(modifier.node_group).get("compared")
        if compared and modifier.show_render and not set(_names_on(obj)).issubset(json.loads(compared)):
            modifier.show_render = modifier.show_viewport = False
