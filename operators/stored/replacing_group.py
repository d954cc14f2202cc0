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


class ReplacingGroups:
    """Blender updates all node trees after each edit of one, so a group is copied from its like where it can be."""

    def __init__(self) -> None:
        self._made: dict[tuple[frozenset[str], int], bpy.types.NodeTree] = {}

    def new(self, obj: bpy.types.Object, source: bpy.types.Mesh, divided: bpy.types.Mesh) -> bpy.types.NodeTree:
        """`source` is a copy of the object's evaluated mesh."""
        materials = source.materials[:] or [None]
        kind = frozenset(_artists_attributes(source)), len(materials)
        group = self._made[kind] = self._made[kind].copy() if kind in self._made else _blank_group(*kind)
        nodes = [node for node in group.nodes if node.type in ("OBJECT_INFO", "MATERIAL_SELECTION")]
        for node, value in zip(nodes, (carrier_of(source), carrier_of(divided), *materials), strict=True):
            node.inputs[0].default_value = value
        return set_record(group, compared=json.dumps(_names_on(obj)))


def _blank_group(attributes: frozenset[str], materials: int) -> bpy.types.NodeTree:
    graph = Graph(GROUP_NAME, {})
    before, after = (graph.add("GeometryNodeObjectInfo")["Geometry"] for _ in range(2))
    fields = [
        graph.add("GeometryNodeInputNamedAttribute", name, data_type="FLOAT_VECTOR")[0]
        for name in (*_ALWAYS_COMPARED, *sorted(attributes))
    ]
    fields += [graph.add("GeometryNodeMaterialSelection")[0] for _ in range(materials)]
    index = graph.add("GeometryNodeInputIndex")[0]
    unchanged = graph.equal(graph.corners(graph.mesh), graph.corners(before))
    for each in fields:
        unchanged = graph.logic(
            "AND", unchanged, graph.agree(each, graph.sample(before, each, index, "CORNER"), _TOLERANCE)
        )
    return graph.finish(unchanged, after)


def _names_on(obj: bpy.types.Object) -> list[str]:
    return sorted(_artists_attributes(obj.data)) if obj.type == "MESH" else []


def show_new_attributes(obj: bpy.types.Object) -> None:
    """Nodes cannot notice an attribute that they do not name, so one that has been added turns the modifier off."""
    for modifier in our_modifiers(obj):
        compared = record_of(modifier.node_group).get("compared")
        if compared and modifier.show_render and not set(_names_on(obj)).issubset(json.loads(compared)):
            modifier.show_render = modifier.show_viewport = False
