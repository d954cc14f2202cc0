"""Surfels: the surface samples that patches are made of.

They lie where random walks from the receivers land. So they are densest where bounce light matters most,
and are as many on a forest of instances as on one quad.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records, spans
from ..numeric.jit import helper, kernel
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, cosine_direction, in_cone, mix_bits, square_sample, systematic_choice, uniform
from ..numeric.vectors import Vec3, along, load, luminance, scale, store
from ..scene import ALBEDO, COLORS, TRANSLUCENCY
from ..trace.materials import pixel_at
from ..trace.queries import first_surface
from ..trace.rays import FAR, POINT, hit_margin, hit_position, store_flat_point
from ..trace.tracer import Tracer
from .tree import LightTree

_CHUNK = 1 << 12
_STEPS = 5
_NEAR = 0.05  # of a long step: a surfel at the end of a step this short counts half
_SCOUTS = 0.1  # rays from the lamps, for each walk
_SCOUTS_PER_LAMP = 2048
_SCOUT_WEIGHT = 1e-3  # they crowd into the bright places, so they count only where no walk has landed


class Surfels(NamedTuple):
    points: Records  # POINT
    behind: Floats  # (surfels, 3) where rays start on the other side of its face
    colors: Floats  # (surfels, COLORS, 3) for a ray that stops there
    weight: Floats  # (surfels,) share in its patch's means

    @staticmethod
    def empty(count: int) -> "Surfels":
        return Surfels(
            np.zeros(count, POINT),
            np.zeros((count, 3), np.float32),
            np.zeros((count, COLORS, 3), np.float32),
            np.ones(count, np.float32),
        )

    def turned_over(self) -> Records:
        points = self.points.copy()
        points["origin"], points["normal"], points["face_normal"] = (
            self.behind,
            -points["normal"],
            -points["face_normal"],
        )
        return points

    def take(self, pool: Pool, chosen: Ints) -> "Surfels":
        return Surfels._make(pool.take(field, chosen) for field in self)

    def first(self, count: int) -> "Surfels":
        return Surfels._make(field[:count].copy() for field in self)


def _joined(pool: Pool, parts: list[Surfels]) -> Surfels:
    return Surfels(*pool.map(np.concatenate, zip(*parts, strict=True)))


@helper
def land_surfel(
    tracer: Tracer, origin: Vec3, direction: Vec3, reach: float, key: int, surfels: Surfels, index: int
) -> bool:
    """Make a surfel where a ray stops, if it does. Its weight is the ray's length."""
    hit = first_surface(tracer, origin, direction, reach, key)[0]
    if hit.instance < 0:
        return False
    store_flat_point(
        surfels.points[index], hit_position(tracer.margins, origin, direction, hit), hit.normal, hit.instance
    )
    pixel = pixel_at(tracer.materials, hit.instance, hit.triangle, hit.u, hit.v)
    stopping = max(1 - abs(tracer.materials.clearness[pixel]), 1e-3)
    surfels.weight[index] = hit.distance
    for color in range(COLORS):
        store(surfels.colors[index, color], scale(load(tracer.materials.pixels[pixel, color]), 1 / stopping))
    store(
        surfels.behind[index],
        along(along(origin, direction, hit.distance), hit.normal, -hit_margin(tracer.margins, hit)),
    )
    return True


def scatter_surfels(pool: Pool, tracer: Tracer, samples: Samples, trees: list[LightTree], starts: Records) -> Surfels:
    def walk(span: slice) -> Surfels:
        surfels = Surfels.empty((span.stop - span.start) * (_STEPS + 1))
        return surfels.first(_walk(tracer, samples, starts[span], span.start, surfels))

    parts = pool.map(walk, spans(len(starts), _CHUNK), share=0.1)
    # A patch's means should be of what is seen from the room, not of a crack in it that a lamp shines into.
    distances = np.concatenate([part.weight for part in parts])
    near = _NEAR * (float(np.percentile(distances, 75)) if len(distances) else 0) + 1e-20
    parts = [
        part._replace(weight=part.weight / (part.weight + np.float32(near)) + np.float32(_SCOUT_WEIGHT))
        for part in parts
    ]
    scouts = [_scouts(tracer, samples, tree, int(_SCOUTS * len(starts))) for tree in trees if not tree.distant]
    return _joined(pool, parts + scouts)


@kernel
def _walk(tracer: Tracer, samples: Samples, starts: Records, sample_index: int, surfels: Surfels) -> int:
    """Every other walk leaves a surfel where it starts, and half as many go on at each step."""
    count = 0
    for index in range(len(starts)):
        start, number = starts[index], sample_index + index
        origin, normal, key = load(start.origin), load(start.face_normal), samples.key + number * (_STEPS + 1)
        if number % 2 and start.instance >= 0:
            depth = 4 * tracer.margins[start.instance]
            count += land_surfel(tracer, origin, scale(normal, -1.0), depth, key, surfels, count)
        for step in range(_STEPS):
            direction = cosine_direction(samples, normal, (number >> step) + mix_bits(step))
            if number % (1 << step) or not land_surfel(tracer, origin, direction, FAR, key + 1 + step, surfels, count):
                break
            origin, normal = load(surfels.points[count].origin), load(surfels.points[count].normal)
            through, back = (
                luminance(load(surfels.colors[count, TRANSLUCENCY])),
                luminance(load(surfels.colors[count, ALBEDO])),
            )
            if uniform(-key - step) * (through + back) < through:
                origin, normal = load(surfels.behind[count]), scale(normal, -1.0)
            count += 1
    return count


def _scouts(tracer: Tracer, samples: Samples, tree: LightTree, count: int) -> Surfels:
    """Rays from the lamps find the small, bright spots beside them, which walks would miss."""
    leaves = tree.nodes[tree.nodes["child"] < 0]
    count = min(count, _SCOUTS_PER_LAMP * len(leaves))
    sources = leaves.take(systematic_choice(np.sqrt(leaves["power"]), count))
    surfels = Surfels.empty(count)
    count = _scout(tracer, samples, sources, surfels)
    surfels.weight[:] = _SCOUT_WEIGHT
    return surfels.first(count)


@kernel
def _scout(tracer: Tracer, samples: Samples, nodes: Records, surfels: Surfels) -> int:
    count = 0
    for index in range(len(nodes)):
        u, v = square_sample(samples.hemisphere, index)
        direction = in_cone(-1.0, u, v)
        origin = along(load(nodes[index].centre), direction, 0.01 * nodes[index].radius)  # off an emissive face
        count += land_surfel(tracer, origin, direction, FAR, samples.key + index, surfels, count)
    return count
