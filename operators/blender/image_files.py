"""Where an image is on disk."""

import glob
import os
import re
from pathlib import Path

import bpy


def image_path(image: bpy.types.Image) -> Path:
    return Path(bpy.path.abspath(image.filepath, library=image.library))


def tile_files(path: str) -> list[str]:
    """Those that a path with a token for the tile stands for."""
    return glob.glob(re.sub("<UDIM>|<UVTILE>", "*", glob.escape(path)))


def image_files(image: bpy.types.Image) -> list[Path]:
    """Those that exist: its one file, or that of each tile."""
    path = str(image_path(image))
    return sorted(map(Path, filter(os.path.isfile, tile_files(path) if image.source == "TILED" else [path])))
