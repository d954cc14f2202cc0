"""The scene's view transform, as a table for a shader."""

import tempfile
from pathlib import Path

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from .arrays import read_pixels, rgba
from .scratch import NAME, Scratch

STEPS, LOWEST_STOP, STOPS = 33, -11, 16  # of the table, along each of red, green and blue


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
