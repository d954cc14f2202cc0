"""What an export holds: the visible objects, and real copies of the instances that have light."""

from typing import NamedTuple

import bpy

from ..blender.scratch import NAME, Scratch
from ..stored.instances import instance_carrier
from ..stored.real_copies import RealCopy, real_copies
from ..stored.record import color_layer, holder_of, images_of


class Contents(NamedTuple):
    objects: list[bpy.types.Object]
    baked: list[bpy.types.Object]  # those that hold light
    copies: dict[bpy.types.Object, RealCopy]  # those that stand for instances
    owners: set[bpy.types.Object]  # those whose instances they stand for


def is_exported(obj: bpy.types.Object) -> bool:
    return bool(obj.visible_get() and not obj.hide_render and obj.type != "LIGHT")


def contents_of(context: bpy.types.Context, scratch: Scratch) -> Contents:
    """The copies are in the scene for as long as the scratch lasts."""
    objects = list(filter(is_exported, context.view_layer.objects))
    owners = {obj for obj in objects if instance_carrier(holder_of(context.scene, obj))}
    copies = {copy.obj: copy for copy in real_copies(context, owners, whole=False)}
    if copies:
        collection = scratch.keep(bpy.data.collections.new(NAME))
        for obj in copies:
            scratch.keep(obj.data)
            collection.objects.link(scratch.keep(obj))
        context.scene.collection.children.link(collection)
        context.view_layer.update()
    objects += copies
    baked = [obj for obj in objects if (images_of(obj) or color_layer(obj)) and holder_of(context.scene, obj) is obj]
    return Contents(objects, baked, copies, owners)
