"""Turning the result's pages into images, in the place of the earlier bake's."""

import bpy
import numpy as np

from ...bake_core.result import LIGHT, SHADOWMASK, Page
from ..blender.arrays import read_pixels
from ..stored.images import IMAGE_NAME, new_image, rename
from ..stored.record import IMAGE, images_of, record_of, set_images

Layers = dict[str, bpy.types.Image]


def _name(number: int, layer: str) -> str:
    return " ".join([IMAGE_NAME, *([str(number + 1)] if number else []), *([layer] if layer != LIGHT else [])])


def page_images(number: int, page: Page, shared: Layers, masked: list[str]) -> Layers:
    """`shared` is the earlier page, if objects outside this bake are on it. Their light is carried over."""
    images = {}
    for layer, pixels in page.layers.items():
        if layer in shared and tuple(shared[layer].size) == page.owned.shape:
            pixels = np.where(page.owned[..., None], pixels, read_pixels(shared[layer])[..., : pixels.shape[2]])
        images[layer] = new_image(_name(number, layer), pixels)
    if SHADOWMASK in images:
        record_of(images[SHADOWMASK])["lamps"] = masked
    return images


def users_of(layers: Layers) -> list[bpy.types.Object]:
    return [obj for obj in bpy.data.objects if images_of(obj) and obj[IMAGE] == layers.get(LIGHT)]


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


def take_names(pages: list[Layers]) -> None:
    """Once the earlier images are gone, so that the names stay the same from bake to bake."""
    present = set(bpy.data.images)
    for number, images in enumerate(pages):
        for layer, image in images.items():
            if image in present and _name(number, layer) not in bpy.data.images:
                rename(image, _name(number, layer))
