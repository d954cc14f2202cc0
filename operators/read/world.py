"""The world's light. Any node tree is seen through Cycles, in a mirror that reflects each direction once."""

from collections.abc import Callable

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.light.sky import Window, directions, split_sky, whole_sky
from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import Sky
from ..blender.scratch import SQUARE, Scratch
from ..materials.closures import Wire, feed, live_links, socket_value
from ..materials.node_trees import (
    fix_light_path,
    lacks_image,
    output_socket,
    private_trees,
    replace_missing_image,
    reroute,
    upstream,
    uses_nodes,
)

# Rows of the first look at the sky. It must not step over a sun, which is half a degree wide.
_SMOOTH_ROWS, _SUN_ROWS, _MOST_ROWS = 128, 512, 1024


def read_sky(world: bpy.types.World | None, notices: list[Notice]) -> Sky:
    if world is None or not getattr(getattr(world, "cycles_visibility", None), "diffuse", True):
        return _even_sky(np.zeros(3))
    if not uses_nodes(world):
        return _even_sky(np.array(world.color))
    surface, volume = output_socket(world), output_socket(world, "Volume")
    if volume and live_links(volume):
        notices.append(Notice("", f"The world {world.name!r} has a volume, which is left out"))
    nodes = [output.node for output in upstream(surface)] if surface else []
    if not nodes:
        return _even_sky(np.zeros(3))
    if len(nodes) == 1 and nodes[0].type in ("BACKGROUND", "EMISSION"):
        return _even_sky(socket_value(nodes[0].inputs["Color"]) * socket_value(nodes[0].inputs["Strength"]))
    for node in filter(lacks_image, nodes):
        path = node.image.filepath if node.image else ""
        notices.append(Notice("", f"The world {world.name!r} uses the missing image {path!r}, which is read as grey"))
    with Scratch() as scratch:
        return split_sky(_mirror(scratch, world), max(_rows_for(node) for node in nodes))


def sky_picture(world: bpy.types.World | None) -> Floats:
    """(rows, 2 * rows, 3) radiance, as the camera sees it."""
    surface = output_socket(world) if world and uses_nodes(world) else None
    nodes = [output.node for output in upstream(surface)] if surface else []
    if world is None or len(nodes) < 2:
        return np.tile(read_sky(world, []).radiance, (8, 16, 1))
    with Scratch() as scratch:
        return whole_sky(_mirror(scratch, world, for_camera=True), min(2 * max(map(_rows_for, nodes)), _SUN_ROWS))


def _even_sky(radiance: Floats) -> Sky:
    return Sky(radiance.astype(np.float32).reshape(1, 1, 3))


def _rows_for(node: bpy.types.Node) -> int:
    if node.type in ("TEX_ENVIRONMENT", "TEX_IMAGE") and not lacks_image(node):
        return min(max(1 << (node.image.size[1] - 1).bit_length(), _SMOOTH_ROWS), _MOST_ROWS)
    if node.type == "TEX_SKY" and node.sun_disc:
        return _SUN_ROWS if node.sun_size > np.radians(0.5) else _MOST_ROWS
    return _SMOOTH_ROWS


def _mirror(scratch: Scratch, world: bpy.types.World, for_camera: bool = False) -> Callable[[Window, int], Floats]:
    scene = scratch.cycles_scene()
    scene.world = copy = scratch.keep(world.copy())
    copy.cycles.sampling_method, copy.cycles_visibility.glossy = "NONE", True
    for tree in private_trees(scratch, copy.node_tree):
        for node in list(tree.nodes):
            if lacks_image(node):
                replace_missing_image(node)
            elif node.type == "LIGHT_PATH":
                reroute(node.outputs["Is Camera Ray"], float(for_camera))
                fix_light_path(node, 0.0, float(not for_camera))
            elif node.type == "OUTPUT_WORLD":
                for link in node.inputs["Volume"].links:
                    tree.links.remove(link)

    material, glossy = scratch.material("ShaderNodeBsdfAnisotropic")
    geometry = material.node_tree.nodes.new("ShaderNodeNewGeometry").outputs
    glossy.inputs["Roughness"].default_value = 0
    feed(glossy.inputs["Normal"], (Wire(geometry["Position"]).normalized() + Wire(geometry["Incoming"])).normalized())

    def look(windows: Window, side: int) -> Floats:
        count = len(windows.rows)
        corners = directions(
            windows.rows[:, None] + SQUARE[:, 1], windows.columns[:, None] + SQUARE[:, 0], windows.grid
        )
        target = scratch.quads(corners)
        target.data.materials.append(material)
        target.visible_glossy = False
        across = int(np.ceil(np.sqrt(count)))
        cells = np.stack(np.divmod(np.arange(count), across)[::-1], 1)
        image = scratch.bake_pixels(
            scene,
            target,
            side * (cells[:, None] + SQUARE),
            side * (cells.max(0) + 1),
            type="GLOSSY",
            pass_filter={"DIRECT", "INDIRECT"},
        )
        return image.reshape(-1, side, across, side, 3).swapaxes(1, 2).reshape(-1, side, side, 3)[:count]

    return look
