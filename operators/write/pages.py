"""Turning the result's pages into images, in the place of the earlier bake's."""

import itertools
from collections import defaultdict

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.result import LIGHT, SHADOWMASK, Page
from ..blender.arrays import rgba
from ..blender.node_graph import all_nodes
from ..materials.node_trees import is_page
from ..stored.images import IMAGE_NAME, is_ours, layer_of, new_image, rename
from ..stored.instances import page_areas
from ..stored.plan import Plan
from ..stored.record import (
    IMAGE,
    Holder,
    Layers,
    all_holders,
    holders,
    images_of,
    instance_pages,
    is_local,
    pages_of,
    record_of,
    set_images,
    update_record,
)


def _name(number: int, layer: str) -> str:
    return " ".join([IMAGE_NAME, *([str(number + 1)] if number else []), *([layer] if layer != LIGHT else [])])


def keeps_light(page: Page, plan: Plan) -> bool:
    """Whether the earlier page's light lives on in it, for the objects that were not relit. They need its layers."""
    if page.weights is None:
        return False
    earlier = plan.pages[page.source]
    return earlier.pixels.keys() == page.layers.keys() and earlier.masked == plan.masked


def page_images(page: Page, plan: Plan, present: dict[int, Layers]) -> Layers:
    """`present` has the file's pages, by the session_uid of their light."""
    images, earlier, is_kept = {}, plan.pages[page.source] if page.source >= 0 else None, keeps_light(page, plan)
    if earlier and is_kept and earlier.uid in present and not page.owned.ravel()[page.texels].any():
        return present[earlier.uid]
    for layer, pixels in page.layers.items():
        channels = pixels.shape[2]
        if earlier and page.weights is not None:
            new, pixels = rgba(pixels[0]), earlier.pixels[layer] if is_kept else rgba(np.zeros((*page.owned.shape, 1)))
            rows = pixels.reshape(-1, 4)
            rows[page.texels] += page.weights[:, None] * (new - rows[page.texels])
        images[layer] = new_image(_name(0, layer), pixels, has_alpha=channels == 4, layer=layer)
    update_record(images[LIGHT], texels=float(earlier.texels if earlier else 0))
    if SHADOWMASK in images:
        update_record(images[SHADOWMASK], lamps=plan.masked)
    return images


def move_to_pages(holder: Holder, successors: dict[int, Layers]) -> None:
    """`successors` are by the session_uid of each earlier page's light."""
    if images_of(holder):
        set_images(holder, successors.get(holder[IMAGE].session_uid, images_of(holder)))
    for number, page in enumerate(instance_pages(holder)):
        if page and page[LIGHT].session_uid in successors:
            for layer, image in successors[page[LIGHT].session_uid].items():
                record_of(holder)["pages"][number][layer] = image


def note_use(scene: bpy.types.Scene, pages: list[Layers]) -> None:
    """Each page remembers the most texels that it has held."""
    areas = page_areas(holders(scene).values())
    for light in (page[LIGHT] for page in pages if page[LIGHT] in areas):
        update_record(light, texels=max(record_of(light).get("texels", 0), float(areas[light][0])))


def hand_over(replaced: list[tuple[Layers, Layers]]) -> None:
    """Where the artist has used a page that no object keeps, in a material or an editor, use its successor."""
    in_use = {image for holder in all_holders() for page in pages_of(holder) for image in page.values()}
    for old, new in replaced:
        for layer in old.keys() & new.keys():
            if is_ours(old[layer]) and old[layer] not in in_use:
                old[layer].user_remap(new[layer])
                in_use.add(old[layer])


def follow_pages(scene: bpy.types.Scene) -> list[Notice]:
    """Give each image node that shows a page the page of the objects that use its material."""
    users: dict[bpy.types.Material, dict[bpy.types.Image, Layers]] = defaultdict(dict)
    for obj in filter(images_of, holders(scene)):
        for material in filter(None, (slot.material for slot in obj.material_slots)):
            users[material][obj[IMAGE]] = images_of(obj)
    notices, wanted = [], dict[bpy.types.Node, dict[bpy.types.Image, Layers]]()
    for material, pages in users.items():
        nodes = [
            node
            for node in all_nodes(material.node_tree)
            if is_page(node) and is_ours(node.image) and is_local(node.id_data)
        ]
        for node in nodes:
            wanted[node] = wanted.get(node, {}) | pages
        if any(len(wanted[node]) > 1 for node in nodes):
            message = f"The material {material.name!r} shows one page, but is used on several. Copy it, or repack"
            notices.append(Notice("", message))
    for node, pages in wanted.items():
        if not any(node.image in page.values() for page in pages.values()):
            node.image = next(iter(pages.values())).get(layer_of(node.image), node.image)
    return notices


def take_names(pages: list[Layers]) -> None:
    """Once the earlier images are gone, so that the names stay the same from bake to bake."""
    present = set(bpy.data.images)
    pages = [
        {layer: image for layer, image in page.items() if is_ours(image)} for page in pages if page[LIGHT] in present
    ]
    for number, image in enumerate(image for page in pages for image in page.values()):
        rename(image, f".{IMAGE_NAME} {number}")
    free = (number for number in itertools.count() if _name(number, LIGHT) not in bpy.data.images)
    for page, number in zip(pages, free, strict=False):
        for layer, image in page.items():
            rename(image, _name(number, layer))
