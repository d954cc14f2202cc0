"""Surfels: the surface samples that patches are made of.

They lie where random walks from the receivers land. So they are densest where bounce light matters most,
never lie inside walls, and are as many on a forest of instances as on one quad.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array, spans
from ..numeric.pool import Pool
from ..numeric.sampling import Samples
from ..scene import ALBEDO
from ..trace.rays import FAR, RAY, hit_points, segments
from ..trace.tracer import Tracer
from ..trace.transparency import first_surfaces, pass_chance
from .hemisphere import hemisphere_rays
from .tree import LightTree

_CHUNK = 1 << 14
_STEPS = 5
_SCOUTS = 0.1  # rays from the lamps, for each walk
_SCOUTS_PER_LAMP = 2048
SCOUT_WEIGHT = 1e-3


class Surfels(NamedTuple):
    points: Array  # POINT
    albedo: Array  # (surfels, 3) for a ray that stops there
    weight: Array  # (surfels,) share in its patch's means

    def take(self, chosen: Array) -> "Surfels":
        return Surfels(*(field.take(chosen, axis=0) for field in self))


def joined(parts: list[Surfels]) -> Surfels:
    return Surfels(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def surfels_hit(tracer: Tracer, rays: Array, seed: int, weight: float = 1.0) -> tuple[Surfels, Array]:
    """A surfel for each ray that hits, and which rays those are."""
    hits, _ = first_surfaces(tracer, rays, seed)
    colors = tracer.materials.at(hits)
    albedo = colors[:, ALBEDO]
    if tracer.has_filters:
        albedo = albedo / np.maximum(1 - pass_chance(colors), 1e-3)[:, None]
    found = np.flatnonzero(hits["instance"] >= 0)
    return Surfels(hit_points(rays, hits, tracer.margins), albedo, np.full(len(rays), weight, "f")).take(found), found


def scatter_surfels(pool: Pool, tracer: Tracer, samples: Samples, trees: list[LightTree], starts: Array) -> Surfels:
    """Walk from each of the starting points, half as many going on at each step."""

    def walk(span: slice) -> Surfels:
        points = starts[span]
        origins = points["origin"][::2]
        down = points["face_normal"][::2] * (4 * tracer.margins[points["instance"][::2], None])
        parts = [surfels_hit(tracer, segments(origins, origins - down), span.start)[0]]
        for step in range(_STEPS):
            rays = hemisphere_rays(samples, points, 1, span.start + 4099 * 64 * step)
            parts.append(surfels_hit(tracer, rays.take(np.argsort(rays["owner"], kind="stable")), span.start + step)[0])
            points = parts[-1].points[::2].copy()
        return joined(parts)

    parts = pool.map(walk, spans(len(starts), _CHUNK), share=0.15)
    for tree in trees:
        if not tree.distant:
            parts.append(surfels_hit(tracer, _scout_rays(tree, int(_SCOUTS * len(starts))), 0, SCOUT_WEIGHT)[0])
    return joined(parts)


def _scout_rays(tree: LightTree, count: int) -> Array:
    """Rays from the lamps find the small, bright spots beside them, which walks would miss."""
    leaves = tree.nodes[tree.nodes["child"] < 0]
    count = min(count, _SCOUTS_PER_LAMP * len(leaves))
    random = np.random.default_rng(0)
    shares = np.sqrt(leaves["power"], dtype=np.float64)
    sources = leaves.take(np.sort(random.choice(len(leaves), count, p=shares / shares.sum())))
    directions = random.normal(size=(count, 3))
    rays = np.zeros(count, RAY)
    rays["direction"], rays["reach"] = directions / np.linalg.norm(directions, axis=1, keepdims=True), FAR
    rays["origin"] = sources["centre"] + 0.01 * sources["radius"][:, None] * rays["direction"]
    return rays
