"""Light at plain sample points. Texels, vertices and probes all come through here."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array
from ..numeric.sampling import Samples, samples
from ..scene import Scene
from ..trace.rays import hit_points
from ..trace.tracer import Tracer
from ..trace.transparency import first_surfaces
from .direct import add_direct_light
from .gather import Traced, mean_radiance
from .hemisphere import hemisphere_rays
from .moments import PLAIN
from .patches import NO_PATCH, PATCH, Patches, find_patches
from .sources import scene_lights
from .tree import LightTree, light_trees

_TRUSTED = 3  # times a point's own light: a patch up to this bright is taken without a check
_BLUR_REACH = 2  # in leaf sides: patches nearer than this would show as blocks
_HOT_RAYS, _LAMP_RAYS = 4, 16
_GATHER_RAYS_PER_HOT_SAMPLE, _GATHER_RAYS_PER_DIRECT_SAMPLE = 16, 8


class Bounce(NamedTuple):
    """The radiosity solution."""

    patches: Patches
    irradiance: Array  # (patches, 3) over pi, from the smooth sky and all bounces
    hot_trees: list[LightTree]


@dataclass(frozen=True)
class Lighting:
    """Methods return (points, moments, 3). Their `first` is the first point's place among those of its pass."""

    tracer: Tracer
    samples: Samples
    trees: list[LightTree]
    sky: Array
    bounce_only: list[LightTree]  # of lamps whose direct light the engine draws
    bounce: Bounce | None = None

    @staticmethod
    def of(scene: Scene, tracer: Tracer, seed: int, group: str | None = None) -> "Lighting":
        """The light of one group, or of all."""
        baked, bounce_only = map(light_trees, scene_lights(scene, tracer.materials, group))
        sky = scene.sky.radiance if group in (None, scene.sky.group) else np.zeros((1, 1, 3))
        return Lighting(tracer, samples(seed), baked, np.ascontiguousarray(sky, np.float32), bounce_only)

    @property
    def is_dark(self) -> bool:
        return not (self.trees or self.bounce_only or self.sky.any())

    def with_all_lamps(self) -> "Lighting":
        return replace(self, trees=self.trees + self.bounce_only, bounce_only=[])

    def from_trees(self, trees: list[LightTree], points: Array, rays: int, first: int, moments: int = PLAIN) -> Array:
        light = np.zeros((len(points), moments, 3), np.float32)
        for tree in trees:
            add_direct_light(self.tracer, tree, self.samples, points, rays, first, light)
        return light

    def direct(self, points: Array, rays: int, first: int, moments: int = PLAIN) -> Array:
        """Light from lamps, emissive meshes and the sky's peaks."""
        return self.from_trees(self.trees, points, rays, first, moments)

    def gather(
        self, points: Array, count: int, first: int, expected: Array, axes: Array, moments: int = PLAIN
    ) -> tuple[Array, Array]:
        """Light from the smooth sky and the patches, and a TALLY. `expected` is a luminance known so far, or 0."""
        rays = hemisphere_rays(self.samples, points, count, first)
        hits, tints = first_surfaces(self.tracer, rays, first)
        if self.bounce is None:
            found, table = np.full(len(rays), NO_PATCH, np.int32), np.zeros(0, PATCH)
        else:
            trusted = np.float32(_TRUSTED) * expected[rays["owner"]]
            blur = np.float32(_BLUR_REACH) / (hits["distance"] + np.float32(1e-9))
            found = find_patches(
                self.tracer, self.bounce.patches, hit_points(rays, hits, self.tracer.margins), trusted, blur
            )
            table = self.bounce.patches.table
        return mean_radiance(points, Traced(rays, hits, tints, found, axes), table, self.sky, count, moments)

    def from_hot_spots(self, points: Array, gather_rays: int, first: int, moments: int = PLAIN) -> Array:
        """The bounce light that gather rays leave out, sampled in proportion to their number."""
        if not (self.bounce and self.bounce.hot_trees):
            return np.zeros((len(points), moments, 3), np.float32)
        count = -(-gather_rays // _GATHER_RAYS_PER_HOT_SAMPLE)
        light = self.from_trees(self.bounce.hot_trees, points.repeat(count), _HOT_RAYS, first * count, moments)
        return light.reshape(len(points), count, moments, 3).mean(1)

    def estimate(self, points: Array, rays: int, first: int, moments: int = PLAIN) -> Array:
        """All the light, without denoising, from `rays` gather rays for each point."""
        count = -(-rays // _GATHER_RAYS_PER_DIRECT_SAMPLE)
        direct = self.direct(points.repeat(count), _LAMP_RAYS, first * count, moments)
        gathered = self.gather(points, rays, first, np.zeros(len(points), "f"), np.zeros((0, 2, 3), "f"), moments)[0]
        return (
            direct.reshape(len(points), count, moments, 3).mean(1)
            + gathered
            + self.from_hot_spots(points, rays, first, moments)
        )
