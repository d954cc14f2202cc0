"""Local objects that take the place, in the viewport and in exports, of what cannot hold UVs itself.

The owner is only hidden by its eye icon, and the stand-ins are empty in a render, so renders do not change.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import bpy
from mathutils import Matrix

from ..blender.rendered import has_faces, materials_of, owner_of, with_rendered
from ..stored.record import holders, record_of, set_record, tie_to_owner
from ..stored.roles import is_ignored

_COLLECTION = "Lumel Stand-ins"


class Copy(NamedTuple):
    name: str
    data: bpy.types.ID
    matrix: Matrix


class Copies(NamedTuple):
    meshes: list[Copy]
    lamps: list[Copy]


def copy_drawn(context: bpy.types.Context, owners: set[bpy.types.Object]) -> dict[bpy.types.Object, Copies]:
    """Local copies of the meshes that each owner renders, in the order that they were read in."""
    copies: dict[bpy.types.Object, Copies] = defaultdict(lambda: Copies([], []))
    meshes = {}

    def copy(items: Iterator[bpy.types.DepsgraphObjectInstance]) -> None:
        for item in items:
            owner, obj = owner_of(item), item.object
            if owner not in owners or is_ignored(item):
                continue
            if obj.type == "LIGHT":
                copies[owner].lamps.append(Copy(obj.name, obj.original.data, item.matrix_world.copy()))
            elif has_faces(item):
                key = obj.data.as_pointer(), materials_of(item)
                if key not in meshes:
                    meshes[key] = bpy.data.meshes.new_from_object(obj)
                copies[owner].meshes.append(Copy(obj.name, meshes[key], item.matrix_world.copy()))

    if owners:
        with_rendered(context, copy)
    for (_, materials), mesh in meshes.items():
        for name in mesh.keys():
            del mesh[name]
        set_record(mesh)
        for slot, material in zip(range(len(mesh.materials)), materials, strict=False):
            mesh.materials[slot] = material
    return copies


def place_stand_ins(context: bpy.types.Context, owner: bpy.types.Object, copies: Copies) -> list[bpy.types.Object]:
    """Returns those that are meshes. Instanced lamps get stand-ins too, as hiding the owner turns them off."""
    root = context.scene.collection
    collection = next(filter(record_of, root.children), None)
    if collection is None:
        collection = set_record(bpy.data.collections.new(_COLLECTION))
        root.children.link(collection)
    was_hidden, placed = owner.hide_get(view_layer=context.view_layer), []
    for part, (name, data, matrix) in enumerate(copies.meshes + copies.lamps):
        obj = set_record(bpy.data.objects.new(f"{name} (Lumel)", data), was_hidden=was_hidden, part=part)
        obj.hide_render = obj.type == "LIGHT"
        tie_to_owner(obj, owner, matrix)
        collection.objects.link(obj)
        placed.append(obj)
    return placed[: len(copies.meshes)]


def hide_owners(context: bpy.types.Context, owners: list[bpy.types.Object]) -> None:
    """Their stand-ins are shown and selected as they were."""
    if not owners:
        return
    layer, held = context.view_layer, holders(context.scene)
    layer.update()
    for owner in owners:
        hidden, selected = not owner.visible_get(view_layer=layer), owner.select_get(view_layer=layer)
        owner.hide_set(True, view_layer=layer)
        for obj in held[owner]:
            obj.hide_set(hidden, view_layer=layer)
            obj.select_set(selected, view_layer=layer)
