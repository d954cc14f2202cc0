"""What Lumel stores in a file, and how it knows its own data from the artist's. See docs/stored-data.md."""

from typing import Any

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ..blender.arrays import read_array

FORMAT_VERSION = 1

UV_LAYER, BACK_LAYER, COLOR_LAYER = "Lightmap", "LightmapBack", "LightmapColor"
IMAGE, SCALE_OFFSET, UV_NAME, LAYERS = "lightmap_image", "lightmap_scale_offset", "lightmap_uv", "lightmap_layers"
_RECORD = "lumel_bake"
_OWNER_CONSTRAINT = "Lumel Owner"


def record_of(data: bpy.types.ID | None) -> Any:
    """Lumel's record on a data-block, or None. Every data-block that Lumel makes has one."""
    return None if data is None else data.get(_RECORD)


def set_record(data: Any, **values: Any) -> Any:
    data[_RECORD] = {"version": FORMAT_VERSION, **values}
    return data


def forget(data: bpy.types.ID) -> None:
    for name in (_RECORD, IMAGE, SCALE_OFFSET, UV_NAME, LAYERS) if record_of(data) else ():
        data.pop(name, None)


def check_version(scene: bpy.types.Scene) -> None:
    for data in (scene, *scene.objects):
        if (record_of(data) or {}).get("version", 0) > FORMAT_VERSION:
            raise BakeError(f"{data.name} was baked by a newer Lumel. Update Lumel to change that bake.")


def is_local(data: bpy.types.ID) -> bool:
    """Writes to linked and overridden data succeed, but are gone after a reload."""
    return data.library is None and data.override_library is None


def is_stand_in(obj: bpy.types.Object) -> bool:
    return "was_hidden" in (record_of(obj) or ())


def tie_to_owner(stand_in: bpy.types.Object, owner: bpy.types.Object, matrix: Any) -> None:
    """A constraint rather than a parent: some objects instance their children."""
    constraint = stand_in.constraints.new("CHILD_OF")
    constraint.name, constraint.target = _OWNER_CONSTRAINT, owner
    constraint.inverse_matrix, constraint.set_inverse_pending = owner.matrix_world.inverted_safe() @ matrix, False


def owner_behind(obj: bpy.types.Object) -> bpy.types.Object | None:
    """The artist's object: the one that a stand-in replaces, or None if that is gone."""
    return getattr(obj.constraints.get(_OWNER_CONSTRAINT), "target", None) if is_stand_in(obj) else obj


def holders(scene: bpy.types.Scene) -> dict[bpy.types.Object | None, list[bpy.types.Object]]:
    """For each baked object, those that hold its light: itself, or its stand-ins in order."""
    found: dict[bpy.types.Object | None, list[bpy.types.Object]] = {}
    baked = [obj for obj in scene.objects if record_of(obj) and is_local(obj)]
    for obj in sorted(baked, key=lambda obj: record_of(obj).get("part", 0)):
        found.setdefault(owner_behind(obj), []).append(obj)
    return found


def images_of(obj: bpy.types.Object) -> dict[str, bpy.types.Image]:
    """Its page of each layer."""
    images = {LIGHT: obj.get(IMAGE), **obj.get(LAYERS, {})}
    return {name: image for name, image in images.items() if image} if images[LIGHT] and record_of(obj) else {}


def set_images(obj: bpy.types.Object, images: dict[str, bpy.types.Image]) -> None:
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
