"""The last modifier that gives an evaluated mesh its baked data, without applying anything.

Values travel by corner number, in the positions of a carrier mesh that is in no scene. They are stored only
while the mesh has as many corners as it had in the bake, in the render or in the viewport.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Array, Floats
from ..blender.arrays import fill_mesh, read_array
from .record import is_local, is_stand_in, record_of, set_record

_NAME = "Lumel"
FIRST_UV_LAYER = "UVMap"
_CHECK_AXIS = 0.577, 0.331, 0.746


class _Graph:
    """Builds a geometry node group, in a row from left to right."""

    def __init__(self, name: str, inputs: dict[str, str]) -> None:
        self.group = set_record(bpy.data.node_groups.new(name, "GeometryNodeTree"))
        self.group.is_modifier = True
        self.group.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
        for label, kind in {"Geometry": "Geometry", **inputs}.items():
            socket = self.group.interface.new_socket(label, socket_type=f"NodeSocket{kind}")
            socket.hide_in_modifier = label != "Geometry"
        self.inputs = self.add("NodeGroupInput")

    def add(self, kind: str, *inputs: Any, **options: Any) -> Any:
        """A node with its leading inputs set, None leaving one as it is. Returns its outputs."""
        node = self.group.nodes.new(kind)
        node.location.x = 180 * len(self.group.nodes)
        for name, value in options.items():
            setattr(node, name, value)
        for socket, value in zip([socket for socket in node.inputs if socket.enabled], inputs, strict=False):
            if isinstance(value, bpy.types.NodeSocket):
                self.group.links.new(value, socket)
            elif value is not None:
                socket.default_value = value
        return node.outputs

    def equal(self, a: Any, b: Any) -> Any:
        return self.add("FunctionNodeCompare", a, b, data_type="INT", operation="EQUAL")[0]

    def switch(self, kind: str, condition: Any, otherwise: Any, then: Any) -> Any:
        return self.add("GeometryNodeSwitch", condition, otherwise, then, input_type=kind)[0]

    def corners(self) -> Any:
        return self.add("GeometryNodeAttributeDomainSize", self.inputs["Geometry"])["Face Corner Count"]

    def finish(self, geometry: Any) -> bpy.types.NodeTree:
        hidden = self.add(
            "FunctionNodeBooleanMath",
            self.inputs["Viewport Only"],
            self.add("GeometryNodeIsViewport")[0],
            operation="NIMPLY",
        )
        self.add("NodeGroupOutput", self.switch("GEOMETRY", hidden[0], geometry, None))
        return self.group


def carrier_of(mesh: bpy.types.Mesh) -> bpy.types.Object:
    return set_record(bpy.data.objects.new(f".{_NAME} Data", set_record(mesh)))


def storing_group(values: Array, data_type: str) -> bpy.types.NodeTree:
    """A group that stores runs of the (count, 2 or 3) values on corners, as FLOAT2 or FLOAT_COLOR."""
    mesh = bpy.data.meshes.new(f".{_NAME} Data")
    fill_mesh(mesh, np.pad(values, ((0, 0), (0, 3 - values.shape[1]))))
    graph = _Graph(f".{_NAME}", {
        "Name": "String", "First UV": "String", "Start": "Int", "Corners": "Int", "Viewport Corners": "Int",
        "Viewport Only": "Bool", "Back Name": "String",
    })  # fmt: skip
    inputs, corners = graph.inputs, graph.corners()
    as_rendered, as_in_viewport = (
        graph.equal(corners, inputs["Corners"]),
        graph.equal(corners, inputs["Viewport Corners"]),
    )
    index = graph.add("ShaderNodeMath", graph.add("GeometryNodeInputIndex")[0], inputs["Start"], operation="ADD")[0]
    index = graph.add("ShaderNodeMath", index, graph.switch("INT", as_rendered, inputs["Corners"], 0), operation="ADD")[
        0
    ]
    carried = graph.add("GeometryNodeObjectInfo", carrier_of(mesh))["Geometry"]
    position = graph.add("GeometryNodeInputPosition")[0]
    run = graph.add("ShaderNodeMath", inputs["Corners"], inputs["Viewport Corners"], operation="ADD")[0]
    store = "GeometryNodeStoreNamedAttribute"  # which does nothing for an empty name
    stored = graph.add(store, inputs["Geometry"], None, inputs["First UV"], data_type="FLOAT2", domain="CORNER")[0]
    for name, place in (("Name", index), ("Back Name", graph.add("ShaderNodeMath", index, run, operation="ADD")[0])):
        value = graph.add("GeometryNodeSampleIndex", carried, position, place, data_type="FLOAT_VECTOR")[0]
        stored = graph.add(store, stored, None, inputs[name], value, data_type=data_type, domain="CORNER")[0]
    matches = graph.add("FunctionNodeBooleanMath", as_rendered, as_in_viewport, operation="OR")[0]
    return graph.finish(graph.switch("GEOMETRY", matches, inputs["Geometry"], stored))


def replacing_group() -> bpy.types.NodeTree:
    """A group that swaps a mesh for its subdivided copy, for as long as the mesh is as it was."""
    graph = _Graph(f".{_NAME}", {"Mesh": "Object", "Corners": "Int", "Check": "Float", "Viewport Only": "Bool"})
    inputs = graph.inputs
    height = graph.add(
        "ShaderNodeVectorMath", graph.add("GeometryNodeInputPosition")[0], _CHECK_AXIS, operation="DOT_PRODUCT"
    )
    figures = graph.add("GeometryNodeAttributeStatistic", inputs["Geometry"], None, height["Value"], data_type="FLOAT")
    check = graph.add("ShaderNodeMath", figures["Mean"], figures["Standard Deviation"], operation="ADD")[0]
    tolerance = graph.add(
        "ShaderNodeMath",
        graph.add("ShaderNodeMath", figures["Range"], 1e-4, operation="MULTIPLY")[0],
        1e-6,
        operation="ADD",
    )
    unmoved = graph.add("ShaderNodeMath", check, inputs["Check"], tolerance[0], operation="COMPARE")[0]
    matches = graph.add(
        "FunctionNodeBooleanMath", unmoved, graph.equal(graph.corners(), inputs["Corners"]), operation="AND"
    )[0]
    copy = graph.add("GeometryNodeObjectInfo", inputs["Mesh"])["Geometry"]
    return graph.finish(graph.switch("GEOMETRY", matches, inputs["Geometry"], copy))


def position_check(positions: Floats) -> float:
    """The figure by which the replacing group knows a mesh."""
    heights = positions.astype(np.float64) @ _CHECK_AXIS
    return float(heights.mean() + heights.std())


def _identifiers(modifier: bpy.types.Modifier) -> dict[str, str]:
    return {item.name: item.identifier for item in modifier.node_group.interface.items_tree if item.in_out == "INPUT"}


def add_modifier(obj: bpy.types.Object, group: bpy.types.NodeTree, inputs: dict[str, Any]) -> None:
    active = obj.modifiers.active
    pinned = [other for other in obj.modifiers if other.use_pin_to_last]
    modifier = obj.modifiers.new(_NAME, "NODES")
    modifier.node_group, modifier.show_expanded, modifier.show_in_editmode = group, False, False
    modifier.use_pin_to_last = True
    if pinned:  # such as Smooth by Angle
        obj.modifiers.move(obj.modifiers.find(modifier.name), len(obj.modifiers) - 1)
    obj.modifiers.active = active
    set_inputs(modifier, inputs)


def set_inputs(modifier: bpy.types.Modifier, inputs: dict[str, Any]) -> None:
    identifiers = _identifiers(modifier)
    for name, value in inputs.items():
        if hasattr(modifier, "properties"):  # Blender 5.2
            getattr(modifier.properties.inputs, identifiers[name]).value = value
        else:
            modifier[identifiers[name]] = value


def input_of(modifier: bpy.types.Modifier, name: str) -> Any:
    identifier = _identifiers(modifier).get(name)
    if identifier and hasattr(modifier, "properties"):
        return getattr(modifier.properties.inputs, identifier).value
    return identifier and modifier.get(identifier)


def our_modifiers(obj: bpy.types.Object) -> list[bpy.types.Modifier]:
    return [modifier for modifier in obj.modifiers if modifier.type == "NODES" and record_of(modifier.node_group)]


def carried_values(modifier: bpy.types.Modifier, cache: dict[bpy.types.NodeTree, Floats]) -> list[Array]:
    """A storing modifier's (1 or 2 sides, corners, 3) values: as it renders, then in the viewport if that differs."""
    group = modifier.node_group
    if group not in cache:
        carrier = next(node for node in group.nodes if node.type == "OBJECT_INFO").inputs[0].default_value
        cache[group] = (
            read_array(carrier.data.attributes["position"].data, "vector", 3) if carrier else np.zeros((0, 3))
        )
    start, corners, viewport = (input_of(modifier, name) or 0 for name in ("Start", "Corners", "Viewport Corners"))
    run, sides = corners + viewport, 2 if input_of(modifier, "Back Name") else 1
    if len(cache[group]) < start + sides * run:
        return []
    values = cache[group][start : start + sides * run].reshape(sides, run, 3)
    return [values[:, :corners], values[:, corners:]] if viewport else [values]


@contextmanager
def without_our_modifiers(scene: bpy.types.Scene) -> Iterator[None]:
    """So that what is read is the artist's geometry alone."""
    modifiers = [
        modifier for obj in scene.objects if is_local(obj) and not is_stand_in(obj) for modifier in our_modifiers(obj)
    ]
    states = [(modifier.show_render, modifier.show_viewport) for modifier in modifiers]
    for modifier in modifiers:
        modifier.show_render = modifier.show_viewport = False
    try:
        yield
    finally:
        for modifier, state in zip(modifiers, states, strict=True):
            modifier.show_render, modifier.show_viewport = state
