"""Temporary Blender data, and Cycles bakes made with it. The artist's own data is only ever copied."""

import io
from contextlib import redirect_stdout
from typing import Any

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ...bake_core.numeric.arrays import Floats
from .arrays import fill_mesh, read_pixels, write_array

NAME = "Lumel Scratch"
_BAKE_UV = "lumel_bake_uv"
SQUARE = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])


class Scratch:
    """Removes all data given to it when its `with` block ends."""

    def __init__(self) -> None:
        self._data: list[bpy.types.ID] = []

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *error: object) -> None:
        if self._data:
            bpy.data.batch_remove(self._data)

    def keep(self, data: Any) -> Any:
        self._data.append(data)
        return data

    def quads(self, corners: Floats) -> bpy.types.Object:
        """An object of separate (quads, 4, 3) faces."""
        mesh = self.keep(bpy.data.meshes.new(NAME))
        fill_mesh(mesh, corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 4))
        return self.keep(bpy.data.objects.new(NAME, mesh))

    def material(
        self, shader: str, color: tuple[float, ...] = (1, 1, 1, 1)
    ) -> tuple[bpy.types.Material, bpy.types.Node]:
        """A material of one shader node."""
        material = self.keep(bpy.data.materials.new(NAME))
        if material.node_tree is None:
            material.use_nodes = True
        tree = material.node_tree
        node = tree.nodes.new(shader)
        node.inputs[0].default_value = color
        tree.links.new(node.outputs[0], tree.get_output_node("ALL").inputs["Surface"])
        return material, node

    def plain_scene(self) -> bpy.types.Scene:
        return self.keep(bpy.data.scenes.new(NAME))

    def cycles_scene(self) -> bpy.types.Scene:
        require_cycles()
        scene = self.plain_scene()
        scene.render.engine, scene.frame_current = "CYCLES", bpy.context.scene.frame_current
        cycles = scene.cycles
        cycles.samples, cycles.use_denoising, cycles.use_adaptive_sampling = 1, False, False
        cycles.sample_clamp_direct = cycles.sample_clamp_indirect = cycles.blur_glossy = 0
        return scene

    def bake_pixels(
        self, scene: bpy.types.Scene, target: bpy.types.Object, pixels: Floats, size: Any, **options: Any
    ) -> Floats:
        """Bake scratch quads, whose corners lie at the (quads, 4, 2) `pixels`, to an array of that width and height."""
        mesh = target.data
        write_array(mesh.attributes.new(_BAKE_UV, "FLOAT2", "CORNER").data, "vector", pixels / size)
        image = self.keep(bpy.data.images.new(NAME, *map(int, size), float_buffer=True, is_data=True))
        for material in mesh.materials:
            nodes = material.node_tree.nodes
            nodes.active = nodes.new("ShaderNodeTexImage")
            nodes.active.image, nodes.active.select = image, True
        run_bake(
            scene, scene.view_layers[0], target, uv_layer=_BAKE_UV, margin_type="EXTEND", **{"margin": 0, **options}
        )
        return np.nan_to_num(read_pixels(image)[..., :3], posinf=0, neginf=0)


def require_cycles() -> None:
    if "cycles" not in bpy.context.preferences.addons:
        raise BakeError("Lumel reads node trees through Cycles, which is off. Enable it in Preferences > Add-ons.")


def run_bake(scene: bpy.types.Scene, layer: bpy.types.ViewLayer, target: bpy.types.Object, /, **options: Any) -> None:
    """Silently: Blender would tell the user to save an image that is about to be removed."""
    scene.collection.objects.link(target)
    chosen = {"active_object": target, "selected_objects": [target], "selected_editable_objects": [target]}
    with (
        bpy.context.temp_override(scene=scene, view_layer=layer, object=target, **chosen),
        redirect_stdout(io.StringIO()),
    ):
        bpy.ops.object.bake(use_selected_to_active=False, save_mode="INTERNAL", **options)
    scene.collection.objects.unlink(target)
