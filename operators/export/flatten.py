"""Texture times light, in one texture."""

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import ALBEDO, EMISSION, TRANSLUCENCY, TRANSMITTANCE
from ..blender.arrays import data_image, read_pixels
from ..blender.rendered import has_faces, is_own_mesh
from ..blender.scratch import NAME, Scratch
from ..materials.atlas_colors import PageColors
from ..materials.closures import closure_colors
from ..stored.record import IMAGE, back_uvs, lightmap_uvs
from .image_files import clipped_share, srgb

_LARGEST_SIDE = 4096  # for which the texture is made finer than the lightmap


def flattened_page(
    context: bpy.types.Context, objects: list[bpy.types.Object], page: bpy.types.Image
) -> tuple[Floats, float]:
    """sRGB colours with alpha, and the share of them that was clipped."""
    zoom = 2 if 2 * page.size[0] <= _LARGEST_SIDE else 1
    colors, wanted = PageColors(page.size[0], zoom, closure_colors), {obj for obj in objects if obj.get(IMAGE) == page}
    for item in context.evaluated_depsgraph_get().object_instances:
        obj = item.object.original
        if (
            obj in wanted
            and has_faces(item)
            and is_own_mesh(item)
            and (uvs := lightmap_uvs(obj, item.object.data)) is not None
        ):
            colors.add(item, uvs)
            if (backs := back_uvs(obj, item.object.data)) is not None:
                colors.add(item, backs)
    albedo, emission, passed, through = map(colors.sample, (ALBEDO, EMISSION, TRANSMITTANCE, TRANSLUCENCY))
    albedo, emission = np.maximum(albedo, reflected := colors.reflected_glow(emission)), emission - reflected
    light = read_pixels(page)[..., :3]
    for axis in (0, 1) if zoom == 2 else ():  # bilinear
        light = np.repeat(light, 2, axis)
        places = np.arange(light.shape[axis])
        light = 0.75 * light + 0.25 * light.take(np.clip(places + np.where(places % 2, 1, -1), 0, places[-1]), axis)
    alpha = np.clip(1 - passed.mean(2, keepdims=True), 0, 1)
    color = ((albedo + through) * light + emission) / np.maximum(alpha, 0.05)
    return np.concatenate([srgb(color), alpha], 2), clipped_share(color, 1)


def flat_material(scratch: Scratch, image: bpy.types.Image, see_through: bool) -> bpy.types.Material:
    material, shader = scratch.material("ShaderNodeBsdfPrincipled")
    tree = material.node_tree
    texture = tree.nodes.new("ShaderNodeTexImage")
    texture.image, texture.extension = image, "EXTEND"
    tree.links.new(texture.outputs["Color"], shader.inputs["Base Color"])
    if see_through:
        tree.links.new(texture.outputs["Alpha"], shader.inputs["Alpha"])
    return material


def flat_image(scratch: Scratch, pixels: Floats) -> bpy.types.Image:
    image = scratch.keep(data_image(NAME, pixels, float_buffer=False))
    image.pack()
    return image
