"""What Blender and the worker send each other, besides a Result or a BakeError."""

from typing import NamedTuple

from ..numeric.arrays import Array
from ..scene import Lamp, Scene
from ..settings import Settings

COMPILING = "Compiling for this computer (first bake only)"


class BakeRequest(NamedTuple):
    scene: Scene
    settings: Settings
    scheduler: str = ""  # address of a Dask cluster that lights the texels


class Progress(NamedTuple):
    stage: str
    done: float  # share of the bake
    compiling: bool = False


class LiveRequest(NamedTuple):
    """Start live lighting."""

    scene: Scene
    settings: Settings
    view: Array  # (4, 4) world to clip space


class LiveChange(NamedTuple):
    """What differs since the last message. None is no change."""

    view: Array
    lamps: list[Lamp] | None = None
    matrices: Array | None = None  # (instances, 4, 4)


class LiveFrame(NamedTuple):
    light: Array  # (side, side, 3)
    uvs: dict[int, Array] | None  # (2 sides, corners, 2) by instance, in the first frame
    stage: str
