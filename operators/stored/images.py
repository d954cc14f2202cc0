"""Packed float images. Each bake makes new ones, since undo does not restore pixels."""

from typing import Any

import bpy

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ..blender.arrays import data_image
from .record import record_of, set_record

IMAGE_NAME = "Lightmap"


def new_image(name: str, pixels: Floats, has_alpha: bool = True, **facts: Any) -> bpy.types.Image:
    image = data_image(name, pixels, has_alpha=has_alpha)
    set_record(image, name=image.name, **facts)
    image.pack()
    return image


def layer_of(image: bpy.types.Image | None) -> str:
    """The layer that it is a page of, or a copy of one. Empty for any other image."""
    record = record_of(image)
    return str(record.get("layer", LIGHT)) if record else ""


def rename(image: bpy.types.Image, name: str) -> None:
    image.name = name
    record_of(image)["name"] = image.name


def is_ours(image: bpy.types.Image) -> bool:
    """One that the artist has copied or renamed, to keep it, is theirs."""
    return bool((record_of(image) or {}).get("name") == image.name)
