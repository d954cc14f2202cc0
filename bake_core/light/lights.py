"""All that gives one group's light, ready to be sampled."""

from typing import NamedTuple

from ..numeric.arrays import Floats
from ..scene import Scene
from ..trace.materials import Materials
from .fans import sky_cells
from .sources import scene_trees
from .tree import LightTree


class Lights(NamedTuple):
    baked: list[LightTree]  # lamps, emissive faces and the sky's peaks
    bounce_only: list[LightTree]  # lamps whose direct light the engine draws
    sky: Floats  # (SKY_CELLS, 3) its smooth part

    @staticmethod
    def of(scene: Scene, materials: Materials, group: str | None) -> "Lights":
        """A group of None is all light."""
        baked, bounce_only = scene_trees(scene, materials, group)
        return Lights(baked, bounce_only, sky_cells(scene.sky.radiance) * (group in (None, scene.sky.group)))

    @property
    def trees(self) -> list[LightTree]:
        return self.baked + self.bounce_only

    @property
    def is_dark(self) -> bool:
        return not (self.trees or self.sky.any())
