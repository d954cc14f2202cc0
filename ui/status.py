"""The panel's overview of the level, worked out again a moment after the last change, and never during playback."""

import time
from dataclasses import dataclass

import bpy

from ..bake_core.settings import Settings
from ..operators.read.scene import metre
from ..operators.session.activity import activity, redraw
from ..operators.session.overview import Overview, overview_of

_SETTLE = 0.25  # seconds


@dataclass
class _Status:
    overview: Overview | None = None
    signature: object = None  # of the scene, when that was worked out
    is_outdated: bool = True
    changed_at: float = 0.0


status = _Status()


def outdate() -> None:
    status.is_outdated, status.changed_at = True, time.monotonic()


def current_overview(context: bpy.types.Context) -> Overview | None:
    """The latest, for drawing. It asks for a new one if need be, so none is made while the panel is closed."""
    if (status.is_outdated or status.signature != _signature(context)) and not bpy.app.timers.is_registered(_refresh):
        bpy.app.timers.register(_refresh, first_interval=0.01)
    return status.overview


def _signature(context: bpy.types.Context) -> object:
    """What an update of the scene alone may have changed. Most such updates are only of the selection."""
    scene, layer = context.scene, context.view_layer
    settings = [getattr(scene.lumel, name) for name, _, _ in Settings.declared()]
    used = [each and each.session_uid for each in (scene, scene.world, layer.world_override, layer.material_override)]
    painted = [image.is_dirty for image in bpy.data.images]
    simplify = scene.render.use_simplify, scene.render.simplify_subdivision_render
    return painted, simplify, activity.bakes, layer.name, len(layer.objects), metre(scene), settings, used


def _refresh() -> float | None:
    windows = bpy.context.window_manager.windows
    with bpy.context.temp_override(window=windows[0]):
        is_busy = activity.job or any(window.screen.is_animation_playing for window in windows)
        if is_busy or bpy.context.mode != "OBJECT" or time.monotonic() < status.changed_at + _SETTLE:
            return _SETTLE
        status.is_outdated, status.signature = False, _signature(bpy.context)
        status.overview = overview_of(bpy.context)
    redraw()
    return None


def register() -> None:
    outdate()


def unregister() -> None:
    if bpy.app.timers.is_registered(_refresh):
        bpy.app.timers.unregister(_refresh)
