"""The scene's view transform, as a table for the preview's shader. Blender draws overlays without it."""

import tempfile
from pathlib import Path
from typing import Any

import bpy
import gpu
import numpy as np

from ..bake_core.numeric.arrays import Floats
from ..operators.blender.arrays import read_pixels, rgba
from ..operators.blender.scratch import NAME, Scratch
from ..operators.session.activity import redraw
from .drawables import texture_of

STEPS, LOWEST_STOP, STOPS = 33, -11, 16  # of the table, along each of red, green and blue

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


def view_table(scene: bpy.types.Scene) -> Floats:
    """(green, blue × red, 3) display values, before the exposure. Blender applies a transform only when it saves."""
    levels = 2.0 ** np.linspace(LOWEST_STOP, LOWEST_STOP + STOPS, STEPS)
    green, blue, red = np.meshgrid(levels, levels, levels, indexing="ij")
    with Scratch() as scratch, tempfile.TemporaryDirectory() as folder:
        copy, path = scratch.keep(scene.copy()), str(Path(folder, "table.png"))
        settings, copy.view_settings.exposure, copy.render.dither_intensity = copy.render.image_settings, 0, 0
        if hasattr(settings, "media_type"):
            settings.media_type = "IMAGE"
        settings.file_format, settings.color_mode, settings.color_depth = "PNG", "RGB", "16"
        settings.color_management = "FOLLOW_SCENE"
        image = scratch.keep(bpy.data.images.new(NAME, STEPS**2, STEPS, float_buffer=True))
        image.pixels.foreach_set(rgba(np.stack([red, green, blue], 3)).ravel())
        image.save_render(path, scene=copy)
        saved = scratch.keep(bpy.data.images.load(path))
        saved.colorspace_settings.is_data = True
        return read_pixels(saved)[..., :3]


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
