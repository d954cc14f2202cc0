"""Packed float images. Each bake makes new ones, since undo does not restore pixels."""

import bpy
import numpy as np

from ...bake_core.scene import Array
from ..record import set_record

IMAGE_NAME = "Lightmap"


def new_image(name: str, pixels: Array) -> bpy.types.Image:
    """From (height, width, 1, 3 or 4) values."""
    height, width, channels = pixels.shape
    # As data, so that saving it never applies the sRGB curve.
    image = set_record(bpy.data.images.new(name, width, height, alpha=channels == 4, float_buffer=True, is_data=True))
    image.alpha_mode, image.file_format = "CHANNEL_PACKED", "OPEN_EXR"
    rgba = np.ones((height, width, 4), np.float32)
    rgba[..., : max(channels, 3)] = pixels
    image.pixels.foreach_set(rgba.ravel())
    image.pack()
    return image
