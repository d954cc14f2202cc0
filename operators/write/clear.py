"""Removing what Lumel added, and nothing else."""

from collections.abc import Iterable

import bpy

from ..blender.node_graph import inputs_of
from ..stored.attributes import our_attributes, remove_attributes
from ..stored.images import is_ours
from ..stored.instances import instance_carrier
from ..stored.modifier import carriers_in, our_modifiers
from ..stored.record import (
    all_holders,
    color_layer,
    drop_unused_holders,
    forget,
    holders,
    images_of,
    is_local,
    pages_of,
    record_of,
)


def detach(scene: bpy.types.Scene, objects: Iterable[bpy.types.Object]) -> None:
    """Take the bake off them. `sweep` then removes the data that they used."""
    meshes, held = set(), holders(scene)
    for obj in objects:
        if obj in held:
            forget(held[obj])
        for modifier in our_modifiers(obj) if is_local(obj) else ():
            active = obj.modifiers.active
            restore = active != modifier
            obj.modifiers.remove(modifier)
            if restore:
                obj.modifiers.active = active
        if obj.type == "MESH" and is_local(obj.data):
            meshes.add(obj.data)
    drop_unused_holders(scene)
    meshes -= {obj.data for obj in bpy.data.objects if (images_of(obj) or color_layer(obj)) and not our_modifiers(obj)}
    for mesh in meshes:
        if record_of(mesh) or our_attributes(mesh):
            remove_attributes(mesh)


def sweep() -> None:
    """Remove Lumel's data-blocks that no bake uses any more."""
    data, held = bpy.data, all_holders()
    used = {image for holder in held for page in pages_of(holder) for image in page.values()}
    used |= {*map(instance_carrier, held), *((record_of(scene) or {}).get("probe_image") for scene in data.scenes)}
    modifiers = [modifier for obj in data.objects for modifier in our_modifiers(obj)]
    used |= {modifier.node_group for modifier in modifiers}
    used |= {carrier for group in data.node_groups if group in used for carrier in carriers_in(group)}
    used |= {inputs_of(each).get("Mesh") for each in modifiers if record_of(each.node_group)["version"] == 1}
    # A carrier's record has only a version, and that of a baked object has more.
    carriers = [obj for obj in data.objects if record_of(obj) and len(record_of(obj)) == 1]
    unused = {*filter(is_ours, data.images), *filter(record_of, data.node_groups), *carriers} - used
    used |= {obj.data for obj in data.objects if obj not in unused}
    unused |= {mesh for mesh in data.meshes if record_of(mesh) and "attributes" not in record_of(mesh)} - used
    if unused := set(filter(is_local, unused)):
        data.batch_remove(unused)
