"""Baking the detail of normal and bump maps straight into a directional bake's light."""

import bpy
import numpy as np

from ...bake_core.result import DIRECTION, HARMONICS, LIGHT
from ..arrays import read_pixels
from ..read.atlas_colors import atlas_colors
from ..read.closures import closure_tilt
from ..record import IMAGE, images_of, set_images
from .clear import sweep
from .images import set_pixels

_ZOOM = 2


def add_normal_detail(context: bpy.types.Context, objects: list[bpy.types.Object]) -> None:
    """The directional layers were baked only for this, and are removed."""
    pages = {obj[IMAGE]: images_of(obj) for obj in objects if images_of(obj)}
    for page, layers in pages.items():
        side = page.size[0]
        [sampled] = atlas_colors(context, objects, page, _ZOOM, closure_tilt, 1)
        tilt = np.where(sampled > 0, 4 * sampled - 2, 0).reshape(side, _ZOOM, side, _ZOOM, 3).mean((1, 3))
        change = sum(
            read_pixels(layers[name])[..., :3] * tilt[..., axis, None] for axis, name in enumerate(HARMONICS[1:])
        )
        set_pixels(layers[LIGHT], np.maximum(read_pixels(layers[LIGHT])[..., :3] + change, 0))
    for obj in filter(images_of, objects):
        set_images(obj, {name: image for name, image in images_of(obj).items() if name not in (DIRECTION, *HARMONICS)})
    sweep()
