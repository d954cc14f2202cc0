"""Packed float images. Each bake makes new ones, since undo does not restore pixels."""

import bpy
import numpy as np

from ...bake_core.scene import Array
from ..record import record_of, set_record

IMAGE_NAME = "Lightmap"


def data_image(name: str, pixels: Array, float_buffer: bool = True) -> bpy.types.Image:
    """From (height, width, 1, 3 or 4) values, which Blender is to leave as they are, saving included."""
    height, width, channels = pixels.shape
    image = bpy.data.images.new(name, width, height, alpha=channels == 4, float_buffer=float_buffer, is_data=True)
    image.alpha_mode, image.file_format = "CHANNEL_PACKED", "OPEN_EXR" if float_buffer else "PNG"
    _fill(image, pixels)
    return image


def new_image(name: str, pixels: Array) -> bpy.types.Image:
    image = data_image(name, pixels)
    set_record(image, name=image.name)
    image.pack()
    return image


def rename(image: bpy.types.Image, name: str) -> None:
    image.name = name
    record_of(image)["name"] = image.name


def is_ours(image: bpy.types.Image) -> bool:
    """One that the artist has copied or renamed, to keep it, is theirs."""
    return bool((record_of(image) or {}).get("name") == image.name)


def set_pixels(image: bpy.types.Image, pixels: Array) -> None:
    _fill(image, pixels)
    image.pack()


def _fill(image: bpy.types.Image, pixels: Array) -> None:
    rgba = np.ones((*pixels.shape[:2], 4), np.float32)
    rgba[..., : max(pixels.shape[2], 3)] = pixels
    image.pixels.foreach_set(rgba.ravel())
