"""Finding the Embree that ships with Blender."""

import ctypes.util
import importlib.util
from pathlib import Path

# Relative to the folder above Blender's version folder. The bpy module on Windows keeps its libraries beside itself.
CANDIDATES = ("lib/libembree4.so.4", "lib/libembree4.dylib", "blender.shared/embree4.dll", "embree4.dll")


def embree_in(root: Path) -> str:
    """Blender's own, or the system's for a build by a Linux distribution."""
    found = next((root / name for name in CANDIDATES if (root / name).is_file()), None)
    return str(found or ctypes.util.find_library("embree4") or "libembree4.so.4")


def embree_of_module() -> str:
    """That of the installed bpy module, without importing it."""
    spec = importlib.util.find_spec("bpy")
    return embree_in(Path(spec.origin).parent if spec and spec.origin else Path())
