"""Where an image is on disk."""

import glob
import os
import re
from pathlib import Path

import bpy


def image_path(image: bpy.types.Image) -> Path:
    return Path(bpy.path.abspath(image.filepath, library=image.library))


def image_files(image: bpy.types.Image) -> list[Path]:
    """Those that exist: its one file, or that of each tile."""
    path = image_path(image)
    paths = (
        glob.glob(re.sub("<UDIM>|<UVTILE>", "*", glob.escape(str(path)))) if image.source == "TILED" else [str(path)]
    )
    return sorted(map(Path, filter(os.path.isfile, paths)))
