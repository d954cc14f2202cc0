"""Sampling any number of materials in one Cycles bake.

Each material is copied, and its shaders are replaced by emission of the colour wanted. What it reads from a
surface or an object comes from attributes of one stand-alone mesh instead.
"""

from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats, Ints
from ...bake_core.scene import ALBEDO, COLORS, EMISSION, TRANSMITTANCE
from ..blender.arrays import write_array
from ..blender.scratch import Scratch
from .closures import CLOSURES, DEFAULT_ALBEDO, Formula, Wire, closure_colors, feed, live_links, socket_value
from .info import OWN_GLOW, WORLD, Input, implied_input, input_of
from .node_trees import (
    fix_light_path,
    lacks_image,
    private_trees,
    replace_baked_light,
    replace_missing_image,
    reroute,
    uses_nodes,
)

_WANTED = "wanted", ""  # the number of the colour to emit
SHADING_NORMAL = "normal", ""
_SHELF_WIDTH = 2048


class Request(NamedTuple):
    """A swatch of one material, as quads."""

    material: bpy.types.Material | None
    colors: set[int]
    size: tuple[int, int]  # width, height
    pixels: Floats  # (quads, 4, 2) where their corners lie in the swatch
    positions: Floats  # (quads, 4, 3) in the world
    inputs: dict[Input, Floats]  # (quads, 4, 4)


class Cell(NamedTuple):
    request: Request
    color: int  # which of the formula's
    corner: tuple[int, int]


def sample_swatches(requests: list[Request], formula: Formula = closure_colors) -> list[Floats]:
    """For each request, (height, width, COLORS, 3)."""
    swatches = [np.zeros((request.size[1], request.size[0], COLORS + 1, 3), np.float32) for request in requests]
    cells = [(index, color) for index, request in enumerate(requests) for color in sorted(request.colors)]
    if not cells:
        return []
    corners = _shelve([requests[index].size for index, _ in cells])
    placed = [Cell(requests[index], color, corner) for (index, color), corner in zip(cells, corners, strict=True)]
    size = np.array([np.add(cell.corner, cell.request.size) for cell in placed]).max(0)
    image = sample_cells(placed, size, formula)
    for (index, color), (x, y) in zip(cells, corners, strict=True):
        swatches[index][:, :, color] = image[y : y + requests[index].size[1], x : x + requests[index].size[0]]
    return [settled(swatch, OWN_GLOW in request.colors) for swatch, request in zip(swatches, requests, strict=True)]


def settled(swatch: Floats, has_own_glow: bool) -> Floats:
    """Without its OWN_GLOW. Emission that is only a colour times the baked light is that colour's reflection."""
    if has_own_glow:
        swatch[:, :, ALBEDO] = np.maximum(swatch[:, :, EMISSION] - swatch[:, :, OWN_GLOW], swatch[:, :, ALBEDO])
        swatch[:, :, EMISSION] = swatch[:, :, OWN_GLOW]
    return swatch[:, :, :COLORS]


def sample_cells(cells: list[Cell], size: Ints, formula: Formula, margin: int = 0) -> Floats:
    """One (height, width, 3) image of all the cells."""
    parts = [cell.request for cell in cells]
    first = np.cumsum([0, *(len(part.pixels) for part in parts)])
    values = {key: np.zeros((first[-1], 4, 4), np.float32) for key in {_WANTED}.union(*(part.inputs for part in parts))}
    for index, cell in enumerate(cells):
        for key, value in {**cell.request.inputs, _WANTED: np.full(4, cell.color)}.items():
            values[key][first[index] : first[index + 1]] = value

    with Scratch() as scratch:
        target = scratch.quads(np.concatenate([part.positions for part in parts]))
        mesh, names = target.data, {key: f"lumel_{number}" for number, key in enumerate(values)}
        for key, value in values.items():
            if key == SHADING_NORMAL:
                mesh.normals_split_custom_set(value[..., :3].reshape(-1, 3))
            elif key[0] == "uv":  # a true UV map, since a normal map needs its tangents
                write_array(mesh.attributes.new(names[key], "FLOAT2", "CORNER").data, "vector", value[..., :2])
            else:
                write_array(mesh.attributes.new(names[key], "FLOAT_COLOR", "POINT").data, "color", value)
        slots = {material: slot for slot, material in enumerate(dict.fromkeys(part.material for part in parts))}
        for material in slots:
            mesh.materials.append(_emitting_copy(scratch, material, names, formula))
        indices = np.repeat([slots[part.material] for part in parts], np.diff(first))
        write_array(mesh.attributes.new("material_index", "INT", "FACE").data, "value", indices, np.int32)
        pixels = np.concatenate([cell.request.pixels + cell.corner for cell in cells])
        return scratch.bake_pixels(scratch.cycles_scene(), target, pixels, size, type="EMIT", margin=margin)


def _shelve(sizes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Corners for rectangles, in rows from the tallest down."""
    corners = [(0, 0)] * len(sizes)
    x = y = top = 0
    for index in sorted(range(len(sizes)), key=lambda index: -sizes[index][1]):
        width, height = sizes[index]
        if x + width > _SHELF_WIDTH:
            x, y = 0, top
        corners[index], x, top = (x, y), x + width, max(top, y + height)
    return corners


def _emitting_copy(
    scratch: Scratch, material: bpy.types.Material | None, names: dict[Input, str], formula: Formula
) -> bpy.types.Material:
    if material is None or not uses_nodes(material):
        copy, _ = scratch.material(
            "ShaderNodeBsdfDiffuse", material.diffuse_color if material else (DEFAULT_ALBEDO,) * 4
        )
    else:
        copy = scratch.keep(material.copy())
    copy.animation_data_clear()
    copy.cycles.emission_sampling = "NONE"
    for tree in private_trees(scratch, copy.node_tree):
        tree.animation_data_clear()
        _rewire(tree, names, formula)
    return copy


def _rewire(tree: bpy.types.NodeTree, names: dict[Input, str], formula: Formula) -> None:
    def attribute(key: Input) -> bpy.types.Node:
        node = tree.nodes.new("ShaderNodeAttribute")
        node.attribute_name = names.get(key, "")
        return node

    for link in [link for link in tree.links if link.to_socket.type == "SHADER" and link.from_socket.type != "SHADER"]:
        glow, source, target = tree.nodes.new("ShaderNodeEmission"), link.from_socket, link.to_socket
        tree.links.new(source, glow.inputs["Color"])
        tree.links.new(glow.outputs[0], target)
    nodes = [node for node in tree.nodes if not node.mute]
    wanted = Wire(attribute(_WANTED).outputs["Fac"])
    switches = [wanted.equals(color) for color in range(COLORS + 1)]
    replace_baked_light(tree, 1 - switches[OWN_GLOW])
    switches[EMISSION] += switches[OWN_GLOW]

    for node in nodes:
        if node.type == "NORMAL_MAP":
            node.uv_map = names.get(("uv", node.uv_map), "")
            continue
        if implied := implied_input(node):
            tree.links.new(attribute(implied).outputs["Vector"], node.inputs["Vector"])
        for output in node.outputs:
            if output.is_linked and (key := input_of(output)) and key != WORLD:
                reroute(output, attribute(key).outputs["Alpha" if output.name == "Alpha" else "Color"])
        if lacks_image(node):
            replace_missing_image(node)
        elif node.type == "LIGHT_PATH":
            fix_light_path(node, switches[TRANSMITTANCE].socket, (1 - switches[TRANSMITTANCE]).socket)
        elif node.type == "AMBIENT_OCCLUSION":
            node.inputs["Distance"].default_value = 1e-9
        elif node.type == "OUTPUT_MATERIAL":
            for link in [link for name in ("Volume", "Displacement") for link in node.inputs[name].links]:
                tree.links.remove(link)
    for node in nodes:
        if node.type in CLOSURES:
            colors = formula(node, lambda s: Wire(live_links(s)[0].from_socket) if live_links(s) else socket_value(s))
            emission = tree.nodes.new("ShaderNodeEmission")
            feed(emission.inputs["Color"], sum(switch * color for switch, color in zip(switches, colors, strict=False)))
            reroute(node.outputs[0], emission.outputs[0])
