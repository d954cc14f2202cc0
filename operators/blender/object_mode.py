"""Putting Blender into Object Mode, and back."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy


@contextmanager
def object_mode(context: bpy.types.Context) -> Iterator[None]:
    """In Edit Mode a mesh's arrays are stale, and writes to them are discarded."""
    active = context.view_layer.objects.active
    mode = active.mode if active else "OBJECT"
    if mode == "OBJECT":
        yield
        return
    editing = [obj for obj in context.view_layer.objects if obj.mode == mode]
    bpy.ops.object.mode_set(mode="OBJECT")
    try:
        yield
    finally:
        # Entering a mode takes along whatever is selected.
        selected = list(context.view_layer.objects.selected)
        changed = [(obj, obj in editing) for obj in {*selected} ^ {*editing}]
        for obj, state in changed:
            obj.select_set(state)
        if active.visible_get():
            bpy.ops.object.mode_set(mode=mode)
        for obj, state in changed:
            obj.select_set(not state)
