"""Building a geometry node group, and setting the inputs of a modifier that uses one."""

from collections.abc import Iterator
from typing import Any

import bpy


class Graph:
    """Its nodes stand in a row, from left to right."""

    def __init__(self, name: str, inputs: dict[str, str]) -> None:
        self.group = bpy.data.node_groups.new(name, "GeometryNodeTree")
        self.group.is_modifier = True
        self.group.interface.new_socket("Geometry", in_out="OUTPUT", socket_type="NodeSocketGeometry")
        for label, kind in {"Geometry": "Geometry", **inputs}.items():
            socket = self.group.interface.new_socket(label, socket_type=f"NodeSocket{kind}")
            socket.hide_in_modifier = label != "Geometry"
        self.inputs = self.add("NodeGroupInput")
        self._components = self.add("GeometryNodeSeparateComponents", self.inputs["Geometry"])
        self.mesh = self._components["Mesh"]  # without the instances that come with it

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

    def math(self, operation: str, *inputs: Any) -> Any:
        return self.add("ShaderNodeMath", *inputs, operation=operation)[0]

    def logic(self, operation: str, a: Any, b: Any) -> Any:
        return self.add("FunctionNodeBooleanMath", a, b, operation=operation)[0]

    def equal(self, a: Any, b: Any) -> Any:
        return self.add("FunctionNodeCompare", a, b, data_type="INT", operation="EQUAL")[0]

    def switch(self, kind: str, condition: Any, otherwise: Any, then: Any) -> Any:
        return self.add("GeometryNodeSwitch", condition, otherwise, then, input_type=kind)[0]

    def sample(self, geometry: Any, vector: Any, index: Any, domain: str = "POINT") -> Any:
        return self.add("GeometryNodeSampleIndex", geometry, vector, index, data_type="FLOAT_VECTOR", domain=domain)[0]

    def store(self, geometry: Any, name: Any, value: Any, data_type: str) -> Any:
        """On corners. An empty name stores nothing."""
        return self.add(
            "GeometryNodeStoreNamedAttribute", geometry, None, name, value, data_type=data_type, domain="CORNER"
        )[0]

    def corners(self, geometry: Any) -> Any:
        return self.add("GeometryNodeAttributeDomainSize", geometry)["Face Corner Count"]

    def agree(self, a: Any, b: Any, tolerance: float) -> Any:
        """Whether two vector fields are that near on all of the mesh's corners."""
        gap = self.add("ShaderNodeVectorMath", a, b, operation="DISTANCE")["Value"]
        widest = self.add("GeometryNodeAttributeStatistic", self.mesh, None, gap, data_type="FLOAT", domain="CORNER")
        return self.math("LESS_THAN", widest["Max"], tolerance)

    def finish(self, condition: Any, mesh: Any) -> bpy.types.NodeTree:
        """Under the condition, that mesh takes the place of the incoming one."""
        joined = self.add("GeometryNodeJoinGeometry", mesh)[0]
        for component in self._components:
            if component != self.mesh:
                self.group.links.new(component, joined.node.inputs[0])
        self.add("NodeGroupOutput", self.switch("GEOMETRY", condition, self.inputs["Geometry"], joined))
        return self.group


def all_nodes(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Node]:
    """Those in its groups too."""
    for node in tree.nodes if tree else ():
        yield from all_nodes(node.node_tree) if node.type == "GROUP" else [node]


def _identifiers(modifier: bpy.types.Modifier) -> dict[str, str]:
    return {item.name: item.identifier for item in modifier.node_group.interface.items_tree if item.in_out == "INPUT"}


def set_inputs(modifier: bpy.types.Modifier, inputs: dict[str, Any]) -> None:
    identifiers = _identifiers(modifier)
    for name, value in inputs.items():
        if hasattr(modifier, "properties"):  # Blender 5.2
            getattr(modifier.properties.inputs, identifiers[name]).value = value
        else:
            modifier[identifiers[name]] = value


def inputs_of(modifier: bpy.types.Modifier) -> dict[str, Any]:
    identifiers = {name: identifier for name, identifier in _identifiers(modifier).items() if name != "Geometry"}
    if hasattr(modifier, "properties"):
        return {name: getattr(modifier.properties.inputs, each).value for name, each in identifiers.items()}
    return {name: modifier.get(identifier) for name, identifier in identifiers.items()}
