"""Putting Blender into the state that reading and writing need, and back."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy

from .modifier import our_modifiers
from .record import is_local, is_stand_in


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


@contextmanager
def without_our_modifiers(scene: bpy.types.Scene) -> Iterator[None]:
    """So that what is read is the artist's geometry alone."""
    modifiers = [
        modifier for obj in scene.objects if is_local(obj) and not is_stand_in(obj) for modifier in our_modifiers(obj)
    ]
    states = [(modifier.show_render, modifier.show_viewport) for modifier in modifiers]
    for modifier in modifiers:
        modifier.show_render = modifier.show_viewport = False
    try:
        yield
    finally:
        for modifier, state in zip(modifiers, states, strict=True):
            modifier.show_render, modifier.show_viewport = state
