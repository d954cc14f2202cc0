"""Walking and copying shader node trees."""

from collections.abc import Iterator
from typing import Any

import bpy

from ...bake_core.result import DIRECTION, GROUP_PREFIX, HARMONICS, LIGHT, OCCLUSION, SHADOWMASK
from ..blender.image_files import image_files
from ..blender.scratch import Scratch
from ..stored.images import layer_of
from ..stored.record import COLOR_LAYER
from .closures import CLOSURES, Formula, closure_colors, live_links

_MISSING_TEXTURE = 0.5, 0.5, 0.5, 1.0


def output_socket(owner: Any, name: str = "Surface") -> bpy.types.NodeSocket | None:
    """That input of the Cycles output node of a material, world or lamp."""
    output = owner.node_tree.get_output_node("CYCLES")
    return output.inputs[name] if output else None


def uses_nodes(owner: Any) -> bool:
    return owner.node_tree is not None and (bpy.app.version >= (5, 0, 0) or owner.use_nodes)


def upstream(socket: bpy.types.NodeSocket, formula: Formula = closure_colors) -> Iterator[bpy.types.NodeSocket]:
    """The output sockets that the formula's colours depend on, those inside groups too."""
    pending, seen = [socket], set()

    def follow(used: bpy.types.NodeSocket) -> float:
        pending.append(used)
        return 1.0

    while pending:
        for link in live_links(pending.pop()):
            node, output = link.from_node, link.from_socket
            if output in seen:
                continue
            seen.add(output)
            if node.mute:
                pending.extend(inner.from_socket for inner in node.internal_links)
                continue
            yield output
            if node.type in CLOSURES:
                formula(node, follow)
                continue
            pending += () if is_page(node) else node.inputs
            if node.type == "GROUP" and node.node_tree:
                exits = (
                    inner for inner in node.node_tree.nodes if inner.type == "GROUP_OUTPUT" and inner.is_active_output
                )
                pending += [inner for exit in exits for inner in exit.inputs if inner.identifier == output.identifier]


def private_trees(scratch: Scratch, tree: bpy.types.NodeTree) -> list[bpy.types.NodeTree]:
    """Give a copied tree copies of its groups, so that all can be edited. Returns it and them."""
    trees, copies = [tree], {}
    for current in trees:
        for node in current.nodes:
            if node.type == "GROUP" and node.node_tree:
                if node.node_tree not in copies:
                    copies[node.node_tree] = scratch.keep(node.node_tree.copy())
                    trees.append(copies[node.node_tree])
                node.node_tree = copies[node.node_tree]
    return trees


def reroute(output: bpy.types.NodeSocket, replacement: Any) -> None:
    """Feed all that an output feeds from another socket, or from a number or an RGBA colour."""
    tree, targets = output.id_data, [link.to_socket for link in live_links(output)]
    if targets and not isinstance(replacement, bpy.types.NodeSocket):
        constant = tree.nodes.new("ShaderNodeRGB" if isinstance(replacement, tuple) else "ShaderNodeValue").outputs[0]
        constant.default_value, replacement = replacement, constant
    for target in targets:
        tree.links.new(replacement, target)


def lacks_image(node: bpy.types.Node) -> bool:
    if node.type not in ("TEX_IMAGE", "TEX_ENVIRONMENT"):
        return False
    image = node.image
    if image is None:
        return True
    on_disk = image.source in ("FILE", "TILED") and not image.packed_file and not image.has_data
    return on_disk and not image_files(image)


def replace_missing_image(node: bpy.types.Node) -> None:
    """Cycles would bounce its magenta warning colour."""
    for output in node.outputs:
        reroute(output, _MISSING_TEXTURE if output.type == "RGBA" else 1.0)


def fix_light_path(node: bpy.types.Node, is_shadow: Any, is_diffuse: Any, keep_length: bool = False) -> None:
    """Make a Light Path node answer for the rays that a lightmap is made of."""
    answers = {"Is Shadow Ray": is_shadow, "Is Diffuse Ray": is_diffuse, "Is Reflection Ray": is_diffuse}
    for output in node.outputs:
        if not (keep_length and output.name == "Ray Length"):
            reroute(
                output, answers.get(output.name, float(output.name in ("Ray Length", "Ray Depth", "Diffuse Depth")))
            )


def is_page(node: bpy.types.Node) -> bool:
    """Whether it shows a lightmap, or one of its extra layers."""
    return node.type == "TEX_IMAGE" and bool(layer_of(node.image))


def is_vertex_light(node: bpy.types.Node) -> bool:
    name = {"VERTEX_COLOR": "layer_name", "ATTRIBUTE": "attribute_name"}.get(node.type)
    return bool(name and getattr(node, name).partition(".")[0] == COLOR_LAYER)


def replace_baked_light(tree: bpy.types.NodeTree, light: Any) -> None:
    """Make the nodes that read baked light answer as if it were `light`, a Wire, and came from all around."""
    nodes = [node for node in tree.nodes if is_page(node) or is_vertex_light(node)]
    layers = [layer_of(node.image) if is_page(node) else LIGHT for node in nodes]
    groups = len({layer for layer in layers if layer.startswith(GROUP_PREFIX)})
    for node, layer in zip(nodes, layers, strict=True):
        fixed = {DIRECTION: 0.5, OCCLUSION: 1.0, SHADOWMASK: 1.0, **dict.fromkeys(HARMONICS[1:], 0.0)}.get(layer)
        value = light * (1 / groups if layer.startswith(GROUP_PREFIX) else 1) if fixed is None else fixed
        for output in node.outputs:
            reroute(output, (fixed or 1.0) if output.name == "Alpha" else getattr(value, "socket", value))
