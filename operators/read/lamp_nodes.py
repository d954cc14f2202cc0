"""What a lamp's nodes do to it. Cycles shines a copy on spheres around it, with the nodes and without."""

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.light.sky import directions
from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import FALLOFF_DISTANCES, PATTERN_ROWS, Profile
from ..blender.scratch import NAME, SQUARE, Scratch
from ..materials.closures import socket_value
from ..materials.node_trees import (
    fix_light_path,
    lacks_image,
    output_socket,
    private_trees,
    replace_missing_image,
    upstream,
    uses_nodes,
)

_WINDOW_ROWS = 16  # of the quads that the pattern is measured on
_PATTERN_DISTANCE = 8  # in FALLOFF_DISTANCES: 4 units
_AREA_SAMPLES = 16
_EVEN = 1e-3


def read_lamp_nodes(light: bpy.types.Light, name: str, notices: list[Notice]) -> tuple[Floats, Profile | None]:
    """The colour that they multiply it by, and how that varies, if it does."""
    if not uses_nodes(light):
        return np.ones(3), None
    surface = output_socket(light)
    nodes = [output.node for output in upstream(surface)] if surface else []
    if not nodes:
        return np.zeros(3), None
    if len(nodes) == 1 and nodes[0].type == "EMISSION":
        return socket_value(nodes[0].inputs["Color"]) * socket_value(nodes[0].inputs["Strength"]), None
    for node in filter(lacks_image, nodes):
        notices.append(
            Notice(name, f"uses the missing image {node.image.filepath if node.image else ''!r}, which is read as grey")
        )

    pattern, falloff = _measure(light)
    peak = pattern.max((0, 1))
    if np.ptp(pattern, axis=(0, 1)).max() <= _EVEN * peak.max() and np.ptp(falloff) <= _EVEN:
        return peak, None
    if light.type == "SUN":
        notices.append(Notice(name, "is a sun with a texture, and is baked in one even colour"))
        return pattern.mean((0, 1)), None
    return peak, Profile((pattern / np.maximum(peak, 1e-30)).astype(np.float32), falloff.astype(np.float32))


def _measure(light: bpy.types.Light) -> tuple[Floats, Floats]:
    """The pattern at one distance, and the falloff from there."""
    side = PATTERN_ROWS // _WINDOW_ROWS
    cells = np.indices((_WINDOW_ROWS, 2 * _WINDOW_ROWS)).reshape(2, -1).T[:, None, ::-1] + SQUARE
    sphere = directions(cells[..., 1], cells[..., 0], _WINDOW_ROWS)[:, ::-1]
    # The pattern's sphere has many pixels for each quad. Those of the falloff have one, and lie above it in the image.
    corners = [sphere * distance for distance in (FALLOFF_DISTANCES[_PATTERN_DISTANCE], *FALLOFF_DISTANCES)]
    shells = [
        cells + (2 * _WINDOW_ROWS * (n % side), PATTERN_ROWS + _WINDOW_ROWS * (n // side))
        for n in range(len(FALLOFF_DISTANCES))
    ]
    pixels = np.concatenate([cells * side, *shells])[:, ::-1]
    shone, plain = (_shine(light, np.concatenate(corners), pixels, with_nodes) for with_nodes in (True, False))

    reached = plain[:PATTERN_ROWS, :, 0] > 0
    pattern = shone[:PATTERN_ROWS] / np.maximum(plain[:PATTERN_ROWS], 1e-30)
    pattern[~reached] = pattern[reached].mean(0) if reached.any() else 0
    shone_sums, plain_sums = (
        image[PATTERN_ROWS:].reshape(-1, _WINDOW_ROWS, side, 2 * _WINDOW_ROWS, 3).sum((1, 3, 4)).ravel()
        for image in (shone, plain)
    )
    falloff = shone_sums / np.maximum(plain_sums, 1e-30)
    return pattern, falloff / falloff[_PATTERN_DISTANCE] if falloff[_PATTERN_DISTANCE] else np.ones(len(falloff))


def _shine(light: bpy.types.Light, corners: Floats, pixels: Floats, with_nodes: bool) -> Floats:
    with Scratch() as scratch:
        copy = scratch.keep(light.copy())
        copy.animation_data_clear()
        # Of no size, so that each pixel sees it in one direction.
        plain = {"energy": 1, "color": (1, 1, 1), "use_temperature": False, "normalize": True, "use_shadow": False}
        for name, value in (plain | {"angle": 0, "shadow_soft_size": 0, "size": 1e-3, "size_y": 1e-3}).items():
            if hasattr(copy, name):
                setattr(copy, name, value)
        for node in [node for tree in private_trees(scratch, copy.node_tree) for node in tree.nodes]:
            if lacks_image(node):
                replace_missing_image(node)
            elif node.type == "LIGHT_PATH":
                fix_light_path(node, 0.0, 1.0, keep_length=True)
        if not with_nodes:
            copy.node_tree.links.new(copy.node_tree.nodes.new("ShaderNodeEmission").outputs[0], output_socket(copy))
        scene = scratch.cycles_scene()
        scene.cycles.samples, scene.cycles.light_sampling_threshold = _AREA_SAMPLES if light.type == "AREA" else 1, 0
        scene.collection.objects.link(scratch.keep(bpy.data.objects.new(NAME, copy)))
        target = scratch.quads(corners)
        target.visible_shadow = target.visible_diffuse = False
        target.data.materials.append(scratch.material("ShaderNodeBsdfDiffuse")[0])
        return scratch.bake_pixels(scene, target, pixels, pixels.max((0, 1)), type="DIFFUSE", pass_filter={"DIRECT"})
