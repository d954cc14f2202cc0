"""What Lumel stores in a file, and how it knows its own data from the artist's. See docs/stored-data.md."""

import hashlib
from typing import Any

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ..blender.arrays import read_array

FORMAT_VERSION = 2

UV_LAYER, BACK_LAYER, COLOR_LAYER = "Lightmap", "LightmapBack", "LightmapColor"
IMAGE, SCALE_OFFSET, UV_NAME, LAYERS = "lightmap_image", "lightmap_scale_offset", "lightmap_uv", "lightmap_layers"
_RECORD = "lumel_bake"

Layers = dict[str, bpy.types.Image]  # a page of each layer
# Has an object's bake as its properties: the object, or for one from a library a group in the scene's record.
Holder = Any


def record_of(data: bpy.types.ID | None) -> Any:
    """Lumel's record on a data-block, or None. Every data-block that Lumel makes has one."""
    return None if data is None else data.get(_RECORD)


def set_record(data: Any, **values: Any) -> Any:
    data[_RECORD] = {"version": FORMAT_VERSION, **values}
    return data


def update_record(data: Any, **values: Any) -> None:
    if not record_of(data):
        set_record(data)
    for name, value in {**values, "version": FORMAT_VERSION}.items():
        record_of(data)[name] = value


def forget(data: bpy.types.ID) -> None:
    """Remove its record, and the public properties of its bake."""
    for name in (_RECORD, IMAGE, SCALE_OFFSET, UV_NAME, LAYERS) if record_of(data) else ():
        data.pop(name, None)


def check_version(scene: bpy.types.Scene) -> None:
    for data in (scene, *scene.objects):
        if (record_of(data) or {}).get("version", 0) > FORMAT_VERSION:
            raise BakeError(f"{data.name} was baked by a newer Lumel. Update Lumel to change that bake.")


def is_local(data: bpy.types.ID) -> bool:
    """Writes to linked and overridden data succeed, but are gone after a reload."""
    return data.library is None and data.override_library is None


def _linked(scene: bpy.types.Scene) -> Any:
    return (record_of(scene) or {}).get("linked", {})


def _linked_key(obj: bpy.types.Object) -> str:
    """No pointer, which would keep a deleted object in the file."""
    return hashlib.sha1(obj.name_full.encode(), usedforsecurity=False).hexdigest()


def holder_of(scene: bpy.types.Scene, obj: bpy.types.Object) -> Holder | None:
    """An object from a library may also have been baked there."""
    return (not is_local(obj) and _linked(scene).get(_linked_key(obj))) or (obj if record_of(obj) else None)


def holders(scene: bpy.types.Scene) -> dict[bpy.types.Object, Holder]:
    """For each object that was baked in this file."""
    found = {obj: holder_of(scene, obj) for obj in scene.objects}
    return {obj: holder for obj, holder in found.items() if holder and (holder is not obj or is_local(obj))}


def all_holders() -> list[Holder]:
    """In the whole file."""
    return [
        *filter(record_of, bpy.data.objects),
        *(each for scene in bpy.data.scenes for each in _linked(scene).values()),
    ]


def new_holder(scene: bpy.types.Scene, obj: bpy.types.Object) -> Holder:
    if is_local(obj):
        return set_record(obj)
    if not _linked(scene):
        update_record(scene, linked={})
    _linked(scene)[_linked_key(obj)] = {}
    return set_record(_linked(scene)[_linked_key(obj)])


def drop_unused_holders(scene: bpy.types.Scene) -> None:
    """Those that are empty, or whose objects have left the scene."""
    present = {_linked_key(obj) for obj in scene.objects if not is_local(obj)}
    for key in [key for key, holder in _linked(scene).items() if key not in present or not record_of(holder)]:
        del _linked(scene)[key]


def images_of(holder: Holder) -> Layers:
    """The page of its own mesh."""
    images = {LIGHT: holder.get(IMAGE), **holder.get(LAYERS, {})}
    return {name: image for name, image in images.items() if image} if images[LIGHT] and record_of(holder) else {}


def instance_pages(holder: Holder) -> list[Layers]:
    pages = [dict(page) for page in (record_of(holder) or {}).get("pages", ())]
    return [{name: image for name, image in page.items() if image} if page[LIGHT] else {} for page in pages]


def pages_of(holder: Holder) -> list[Layers]:
    return [page for page in (images_of(holder), *instance_pages(holder)) if page]


def set_images(obj: bpy.types.Object, images: Layers) -> None:
    obj[IMAGE] = images[LIGHT]
    obj.pop(LAYERS, None)
    if len(images) > 1:
        obj[LAYERS] = {name: image for name, image in images.items() if name != LIGHT}


def lightmap_uvs(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> Floats | None:
    """(corners, 2) atlas coordinates from the object's evaluated mesh, or None if an edit has lost them."""
    name = obj.get(UV_NAME, UV_LAYER)
    if not images_of(obj) or name not in mesh.uv_layers:
        return None
    scale_offset = np.array(obj.get(SCALE_OFFSET, (1, 1, 0, 0)), np.float32)
    return read_array(mesh.attributes[name].data, "vector", 2) * scale_offset[:2] + scale_offset[2:]


def back_layer(obj: bpy.types.Object) -> str:
    """The attribute with the atlas coordinates of its faces' backs. Empty if no face has light on both sides."""
    return str((record_of(obj) or {}).get("back_layer", ""))


def back_uvs(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> Floats | None:
    attribute = mesh.attributes.get(back_layer(obj))
    return read_array(attribute.data, "vector", 2) if attribute else None


def color_layer(obj: bpy.types.Object) -> str | None:
    """The attribute that holds its vertex lighting."""
    return (record_of(obj) or {}).get("color_layer")


def vertex_light(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> Floats | None:
    """(corners, 3) from the object's evaluated mesh, or None."""
    attribute = mesh.attributes.get(color_layer(obj) or "")
    return read_array(attribute.data, "color", 4)[:, :3] if attribute else None


def own_values(obj: bpy.types.Object, mesh: bpy.types.Mesh) -> Floats | None:
    """(1 or 2 sides, corners, 2) atlas coordinates, or (1, corners, 3) vertex light, from its evaluated mesh."""
    sides = (lightmap_uvs(obj, mesh), back_uvs(obj, mesh)) if images_of(obj) else (vertex_light(obj, mesh),)
    return None if sides[0] is None else np.stack([each for each in sides if each is not None])
