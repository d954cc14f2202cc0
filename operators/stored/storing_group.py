"""The node group that stores UVs or colours on a mesh's corners.

Each object has some runs of values in a carrier mesh, a value for each corner as it renders and then for each in the
viewport. They are stored only while the mesh has one of those two numbers of corners.
"""

from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import Mesh
from ..blender.meshes import KEY_INSET, corner_keys
from ..blender.node_graph import Graph, inputs_of
from .attributes import FIRST_UV_LAYER, blank_uvs, mark_for
from .modifier import GROUP_NAME, carried, carrier_mesh, carrier_of, carriers_in, widened
from .record import set_record

MOST_CARRIED = 1 << 24  # values in one group, whose arithmetic is float32
_INPUTS = {
    "Name": "String", "Back Name": "String", "First UV": "String", "Mark": "String", "Start": "Int", "Corners": "Int",
    "Viewport Corners": "Int", "First Run": "Int", "Key Run": "Int",
}  # fmt: skip


def storing_inputs(
    layers: dict[str, Floats], meshes: list[Mesh], lacks_uvs: bool, is_generated: bool
) -> tuple[dict[str, Any], list[Floats]]:
    """A modifier's inputs, less its Start, and its runs. The layers, one or two, span all the meshes' corners."""
    names, runs = list(layers), list(layers.values())
    inputs = dict(zip(("Name", "Back Name"), names, strict=False)) | {
        "Corners": len(meshes[0].corner_vertices),
        "Viewport Corners": sum(len(mesh.corner_vertices) for mesh in meshes[1:]),
    }
    if lacks_uvs:
        inputs |= {"First UV": FIRST_UV_LAYER, "First Run": len(runs)}
        names.append(FIRST_UV_LAYER)
        runs.append(np.concatenate([blank_uvs(mesh.positions[mesh.corner_vertices]) for mesh in meshes]))
    # Another version of Blender may number the corners that a modifier makes in another order.
    if is_generated and (len(runs) + 2) * len(runs[0]) <= MOST_CARRIED:
        inputs["Key Run"] = len(runs)
        runs.append(np.concatenate([corner_keys(mesh) for mesh in meshes]))
        runs.append(np.concatenate([mesh.corner_vertices for mesh in meshes], dtype="f")[:, None])
    return inputs | {"Mark": mark_for(names)}, [widened(run) for run in runs]


def storing_group(values: Floats, data_type: str) -> bpy.types.NodeTree:
    """For (count, 3) values, of which it stores FLOAT2 or FLOAT_COLOR."""
    graph = Graph(GROUP_NAME, _INPUTS)
    inputs, corners = graph.inputs, graph.corners(graph.mesh)
    as_rendered, as_in_viewport = (graph.equal(corners, inputs[name]) for name in ("Corners", "Viewport Corners"))
    start = graph.math("ADD", inputs["Start"], graph.switch("INT", as_rendered, inputs["Corners"], 0))
    length = graph.math("ADD", inputs["Corners"], inputs["Viewport Corners"])
    carrier = graph.add("GeometryNodeObjectInfo", carrier_of(carrier_mesh(values)))["Geometry"]
    position, index = graph.add("GeometryNodeInputPosition")[0], graph.add("GeometryNodeInputIndex")[0]

    def value(run: Any, corner: Any) -> Any:
        return graph.sample(
            carrier, position, graph.math("ADD", graph.math("MULTIPLY_ADD", run, length, start), corner)
        )

    vertex = graph.add("ShaderNodeCombineXYZ", graph.add("GeometryNodeVertexOfCorner")[0])[0]
    in_order = graph.agree(vertex, value(graph.math("ADD", inputs["Key Run"], 1), index), 0.5)
    centre = graph.add("GeometryNodeFieldOnDomain", position, data_type="FLOAT_VECTOR", domain="FACE")[0]
    inward = graph.add("ShaderNodeVectorMath", centre, position, operation="SUBTRACT")[0]
    key = graph.add("ShaderNodeVectorMath", inward, (KEY_INSET,) * 3, position, operation="MULTIPLY_ADD")[0]
    keys = graph.add("GeometryNodePoints", corners, value(inputs["Key Run"], index))[0]
    by_key = graph.switch("INT", in_order, graph.add("GeometryNodeSampleNearest", keys, key)[0], index)
    corner = graph.switch("INT", inputs["Key Run"], index, by_key)

    stored = graph.store(graph.mesh, inputs["First UV"], value(inputs["First Run"], corner), "FLOAT2")
    for run, name in enumerate(("Name", "Back Name")):
        stored = graph.store(stored, inputs[name], value(run, corner), data_type)
    stored = graph.store(stored, inputs["Mark"], True, "BOOLEAN")
    return set_record(graph.finish(graph.logic("OR", as_rendered, as_in_viewport), stored))


def stored_values(modifier: bpy.types.Modifier, cache: dict[bpy.types.ID, Floats]) -> list[Floats]:
    """(1 or 2 sides, corners, 3): for the mesh as it renders, then for the viewport's if that differs."""
    group, inputs = modifier.node_group, inputs_of(modifier)
    if "Start" not in inputs or not (group in cache or carriers_in(group)):
        return []
    if group not in cache:
        cache[group] = carried(carriers_in(group)[0].data)
    start, corners, viewport = (inputs[name] for name in ("Start", "Corners", "Viewport Corners"))
    length, sides = corners + viewport, 2 if inputs.get("Back Name") else 1
    if len(cache[group]) < start + sides * length:
        return []
    values = cache[group][start : start + sides * length].reshape(sides, length, 3)
    return [values[:, :corners], values[:, corners:]] if viewport else [values]
