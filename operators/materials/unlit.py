"""Unlit materials, as Blender's glTF importer builds them: a colour for the camera, and nothing for any other ray."""

import bpy

from ..blender.scratch import Scratch
from .closures import live_links
from .node_trees import private_trees, reroute


def _feeder(socket: bpy.types.NodeSocket) -> bpy.types.NodeSocket | None:
    return next((link.from_socket for link in live_links(socket)), None)


def is_unlit_mix(node: bpy.types.Node) -> bool:
    if node.type != "MIX_SHADER":
        return False
    factor, hidden, shown = map(_feeder, node.inputs)
    if not (factor and hidden and shown):
        return False
    return (factor.name, hidden.node.type, shown.node.type) == ("Is Camera Ray", "BSDF_TRANSPARENT", "EMISSION")


def matte_copy(scratch: Scratch, material: bpy.types.Material) -> bpy.types.Material:
    """With a diffuse surface of that colour."""
    copy = scratch.keep(material.copy())
    for tree in private_trees(scratch, copy.node_tree):
        for mix in list(filter(is_unlit_mix, tree.nodes)):
            color, diffuse = mix.inputs[2].links[0].from_node.inputs["Color"], tree.nodes.new("ShaderNodeBsdfDiffuse")
            diffuse.inputs["Color"].default_value = color.default_value
            if source := _feeder(color):
                tree.links.new(source, diffuse.inputs["Color"])
            reroute(mix.outputs[0], diffuse.outputs[0])
    return copy
