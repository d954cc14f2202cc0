"""Texture times light, in one texture."""

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ...bake_core.scene import ALBEDO, EMISSION, TRANSLUCENCY, TRANSMITTANCE
from ..blender.arrays import read_pixels
from ..materials.atlas_colors import PageColors
from ..materials.closures import closure_colors
from .colors import in_rec709
from .contents import lit_items
from .image_files import clipped_share, srgb

_LARGEST_SIDE = 4096  # for which the texture is made finer than the lightmap


def flattened_page(context: bpy.types.Context, page: bpy.types.Image) -> tuple[Floats, float]:
    """sRGB colours with alpha, and the share of them that was clipped."""
    zoom = 2 if 2 * page.size[0] <= _LARGEST_SIDE else 1
    colors = PageColors(page.size[0], zoom, closure_colors)
    for item, _, values, images in lit_items(context):
        for uvs in values if values is not None and images.get(LIGHT) == page else ():
            colors.add(item, uvs)
    wanted = ALBEDO, EMISSION, TRANSMITTANCE, TRANSLUCENCY
    albedo, emission, passed, through = np.moveaxis(colors.swatch(wanted), 2, 0)[: len(wanted)]
    light = read_pixels(page)[..., :3]
    for axis in (0, 1) if zoom == 2 else ():  # bilinear
        light = np.repeat(light, 2, axis)
        places = np.arange(light.shape[axis])
        light = 0.75 * light + 0.25 * light.take(np.clip(places + np.where(places % 2, 1, -1), 0, places[-1]), axis)
    alpha = np.clip(1 - passed.mean(2, keepdims=True), 0, 1)
    color = in_rec709(((albedo + through) * light + emission) / np.maximum(alpha, 0.05))
    return np.concatenate([srgb(color), alpha], 2), clipped_share(color, 1)
