"""What Blender and the worker send each other, besides a Frame, a Result or a BakeError."""

from typing import NamedTuple

from ..numeric.arrays import Array
from ..scene import Lamp, Scene
from ..settings import Settings

COMPILING = "Compiling for this computer (first bake only)"


class BakeRequest(NamedTuple):
    scene: Scene
    settings: Settings
    scheduler: str = ""  # address of a Dask cluster that lights the texels
    is_watched: bool = False  # send Frames of the light as it arrives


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
