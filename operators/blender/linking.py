"""Collections for light and shadow linking."""

from typing import Any

import bpy

LINKING = "receiver_collection", "blocker_collection"  # of an object's `light_linking`


def link_states(collection: bpy.types.Collection) -> dict[bpy.types.Object, str]:
    """INCLUDE or EXCLUDE for each member. All in a child collection have that child's."""
    states: dict[bpy.types.Object, str] = {}
    for child, link in zip(collection.children, collection.collection_children, strict=True):
        states |= dict.fromkeys(child.all_objects, link.light_linking.link_state)
    for obj, link in zip(collection.objects, collection.collection_objects, strict=True):
        states[obj] = link.light_linking.link_state
    return states


def linked_members(obj: bpy.types.Object) -> list[Any]:
    """Enough to notice a change, where it does not matter what the members are like."""
    return [_members(getattr(obj.light_linking, name)) for name in LINKING]


def _members(collection: bpy.types.Collection | None) -> Any:
    links = (*collection.collection_objects, *collection.collection_children) if collection else ()
    return collection and (collection.all_objects.keys(), [each.light_linking.link_state for each in links])
