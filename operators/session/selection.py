"""What the selection means to the buttons."""

import bpy

from ..stored.record import owner_behind

_BAKEABLE = "MESH", "CURVE", "FONT", "SURFACE", "META"


def selected_objects(context: bpy.types.Context) -> list[bpy.types.Object] | None:
    """What the button bakes, or None for everything. A selected lamp or camera is no selection."""
    active = context.view_layer.objects.active
    editing = (
        [obj for obj in context.view_layer.objects if obj.mode == "EDIT"] if active and active.mode == "EDIT" else []
    )
    chosen = map(owner_behind, editing or context.view_layer.objects.selected)
    return [obj for obj in chosen if obj and (obj.type in _BAKEABLE or obj.is_instancer)] or None
