"""What the selection means to the buttons."""

import bpy

from ..stored.roles import is_drawn


def selected_objects(context: bpy.types.Context) -> list[bpy.types.Object] | None:
    """What the button bakes, or None for everything. A selected lamp or camera is no selection."""
    active = context.view_layer.objects.active
    editing = (
        [obj for obj in context.view_layer.objects if obj.mode == "EDIT"] if active and active.mode == "EDIT" else []
    )
    return list(filter(is_drawn, editing or context.view_layer.objects.selected)) or None
