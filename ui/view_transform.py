"""The scene's view transform, as a table for the preview's shader. Blender draws overlays without it."""

from typing import Any

import bpy
import gpu

from ..operators.blender.view_table import view_table
from ..operators.session.activity import redraw
from .drawables import texture_of

_latest: dict[str, Any] = {}  # its key, its pixels, and once it is drawn its texture


def _key(scene: bpy.types.Scene) -> object:
    view = scene.view_settings
    curves = (
        [point.location[:] for curve in view.curve_mapping.curves for point in curve.points]
        if view.use_curve_mapping
        else ()
    )
    balance = getattr(view, "use_white_balance", False) and view.white_balance_whitepoint[:]
    return scene.display_settings.display_device, view.view_transform, view.look, view.gamma, curves, balance


def view_texture(scene: bpy.types.Scene) -> gpu.types.GPUTexture | None:
    """The latest. Data cannot be made while drawing, so a timer makes the table."""
    if _latest.get("key") != _key(scene) and not bpy.app.timers.is_registered(_make_table):
        bpy.app.timers.register(_make_table)
    if "pixels" in _latest:
        _latest["texture"] = texture_of(_latest.pop("pixels"))
    return _latest.get("texture")


def _make_table() -> None:
    scene = bpy.context.window_manager.windows[0].scene
    _latest["key"] = _key(scene)
    _latest["pixels"] = view_table(scene)
    redraw()


def register() -> None:
    _latest.clear()


def unregister() -> None:
    if bpy.app.timers.is_registered(_make_table):
        bpy.app.timers.unregister(_make_table)
    _latest.clear()
