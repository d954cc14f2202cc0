"""Turning the result's pages into images, in the place of the earlier bake's."""

import bpy
import numpy as np

from ...bake_core.result import LIGHT, Page
from ..arrays import read_pixels
from ..record import images_of, set_images
from .images import IMAGE_NAME, new_image

Layers = dict[str, bpy.types.Image]


def page_name(number: int, layer: str) -> str:
    return " ".join([IMAGE_NAME, *([str(number + 1)] if number else []), *([layer] if layer != LIGHT else [])])


def page_images(number: int, page: Page, shared: Layers) -> Layers:
    """`shared` is the earlier page, if objects outside this bake are on it. Their light is carried over."""
    images = {}
    for layer, pixels in page.layers.items():
        if layer in shared and tuple(shared[layer].size) == page.owned.shape:
            pixels = np.where(page.owned[..., None], pixels, read_pixels(shared[layer])[..., : pixels.shape[2]])
        images[layer] = new_image(page_name(number, layer), pixels)
    return images


def move_to_page(obj: bpy.types.Object, images: Layers) -> None:
    set_images(obj, {layer: images.get(layer, image) for layer, image in images_of(obj).items()})


def hand_over(replaced: list[tuple[Layers, Layers]]) -> None:
    """Where the artist has used a page that no object keeps, in a material or an editor, use its successor."""
    in_use = {image for obj in bpy.data.objects for image in images_of(obj).values()}
    for old, new in replaced:
        for layer in old.keys() & new.keys():
            if old[layer] not in in_use:
                old[layer].user_remap(new[layer])
                in_use.add(old[layer])
