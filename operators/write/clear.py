"""Removing what Lumel added, and nothing else."""

from collections.abc import Iterable

import bpy

from ..stored.attributes import our_attributes, remove_attributes
from ..stored.images import is_ours
from ..stored.modifier import input_of, our_modifiers
from ..stored.record import forget, images_of, is_local, is_stand_in, owner_behind, record_of


def detach(context: bpy.types.Context, objects: Iterable[bpy.types.Object]) -> None:
    """Take the bake off the given holders of light. `sweep` then removes the data that they used."""
    stand_ins, meshes = [], set()
    for obj in objects:
        if is_stand_in(obj):
            owner = owner_behind(obj)
            if owner and owner.name in context.view_layer.objects:
                owner.hide_set(bool(record_of(obj)["was_hidden"]), view_layer=context.view_layer)
            stand_ins.append(obj)
            continue
        for modifier in our_modifiers(obj):
            active = obj.modifiers.active
            restore = active != modifier
            obj.modifiers.remove(modifier)
            if restore:
                obj.modifiers.active = active
        forget(obj)
        meshes.add(obj.data)
    if stand_ins:
        bpy.data.batch_remove(stand_ins)
    meshes -= {obj.data for obj in bpy.data.objects if record_of(obj) and not our_modifiers(obj)}
    for mesh in meshes:
        if our_attributes(mesh) and is_local(mesh):
            remove_attributes(mesh)


def sweep() -> None:
    """Remove Lumel's data-blocks that no bake uses any more."""
    data = bpy.data
    used = {image for obj in data.objects for image in images_of(obj).values()}
    used |= {(record_of(scene) or {}).get("probe_image") for scene in data.scenes}
    for modifier in (modifier for obj in data.objects for modifier in our_modifiers(obj)):
        used |= {modifier.node_group, input_of(modifier, "Mesh")}
    groups = [group for group in data.node_groups if group in used]
    used |= {node.inputs[0].default_value for group in groups for node in group.nodes if node.type == "OBJECT_INFO"}
    carriers = [obj for obj in data.objects if record_of(obj) and len(record_of(obj)) == 1]
    unused = {*filter(is_ours, data.images), *filter(record_of, data.node_groups), *carriers} - used
    used |= {obj.data for obj in data.objects if obj not in unused}
    unused |= {mesh for mesh in data.meshes if record_of(mesh) and not our_attributes(mesh) and mesh not in used}
    unused |= {group for group in data.collections if record_of(group) and not (group.objects or group.children)}
    unused = set(filter(is_local, unused))
    if unused:
        data.batch_remove(unused)
