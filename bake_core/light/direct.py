"""Direct light with shadows, at points that have nothing to learn from each other."""

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import GOLDEN, Samples, fraction, square_sample, uniform
from ..numeric.vectors import Vec3, along, clamp, dot, length, load, mul, scale, store, sub, unit
from ..scene import NOTHING
from ..trace.queries import cast_shadows
from ..trace.rays import FAR, ROUNDING, SHADOW_RAY
from ..trace.tracer import Tracer
from .moments import PLAIN, add_light
from .picks import PICK, pick_lights, start_pick
from .profiles import NO_PROFILE, profile_factor
from .shapes import LightSample, leaving_direction, sample_light
from .tree import LightTree

_GRAZING = 0.1  # cosine below which a shadow ray starts from the smooth surface, not the flat face
_BATCH = 256  # shadow rays


@helper
def shadow_origin(point: Record, direction: Vec3) -> Vec3:
    """Without the bulge, the flat faces of a smooth-shaded mesh would cast a faceted shadow on it."""
    face_normal = load(point.face_normal)
    lift = point.bulge * clamp(1 - dot(face_normal, direction) / _GRAZING, 0.0, 1.0)
    return along(load(point.origin), face_normal, lift)


@helper
def aim_shadow_ray(
    ray: Record, tree: LightTree, light: Record, start: Vec3, seen_from: Vec3, sample: LightSample, weight: float
) -> None:
    """Aim from `start` at the place on the light that was sampled from `seen_from`."""
    direction, distance = sample.direction, sample.distance
    if distance < FAR:
        offset = along(sub(seen_from, start), direction, distance)
        direction, distance = unit(offset), length(offset)
        # Not so far that an emissive face shadows itself, nor much less.
        cosine = max(abs(dot(load(light.axis), direction)), 0.01) if light.area else 1.0
        distance -= ROUNDING / 2 * (length(start) + distance + light.radius) / cosine
    store(ray.origin, start)
    store(ray.direction, direction)
    color = scale(load(light.color), weight)
    if light.profile != NO_PROFILE:
        local = leaving_direction(light, sample.direction)
        color = mul(color, profile_factor(tree.profiles, light.profile, local, sample.distance))
    store(ray.light, color)
    ray.reach, ray.blockers = -1.0 if light.blockers == NOTHING else distance, light.blockers


def direct_light(
    tracer: Tracer,
    trees: list[LightTree],
    samples: Samples,
    points: Records,
    rays: int,
    sample_index: int,
    moments: int = PLAIN,
) -> Floats:
    """(points, moments, 3) from up to `rays` shadow rays a tree. `sample_index` numbers the first point."""
    light = np.zeros((len(points), moments, 3), np.float32)
    for tree in trees:
        count = np.full(len(points), min(rays, max(len(tree.lights), rays // 4)))
        add_direct_light(tracer, tree, samples, points, count, sample_index, light)
    return light


def add_direct_light(
    tracer: Tracer, tree: LightTree, samples: Samples, points: Records, counts: Ints, sample_index: int, light: Floats
) -> None:
    """Each point gets its own count of rays."""
    picks, rays = (np.empty(_BATCH + counts.max(initial=0), kind) for kind in (PICK, SHADOW_RAY))
    _add_direct_light(tracer, tree, samples, points, counts.astype(np.int64), sample_index, picks, rays, light)


@kernel
def _add_direct_light(
    tracer: Tracer, tree: LightTree, samples: Samples, points: Records, counts: Ints, sample_index: int,
    picks: Records, rays: Records, light: Floats,
) -> None:  # fmt: skip
    picked = 0
    for index in range(len(points)):
        phase = fraction((sample_index + index) * GOLDEN + uniform(samples.key))
        for step in range(counts[index]):
            start_pick(picks[picked], tree, points[index], (step + phase) / counts[index], index, step)
            picked += 1
        if picked >= _BATCH or index == len(points) - 1:
            pick_lights(tree, tree.nodes[0], picks[:picked])
            used = 0
            for pick in picks[:picked]:
                point, count = points[pick.owner], counts[pick.owner]
                used += pick.chance > 0 and _aim(tracer, tree, samples, point, sample_index, count, pick, rays[used])
            cast_shadows(tracer, rays[:used], tree.mask, False)
            for ray in rays[:used]:
                add_light(light[ray.owner], load(ray.light), load(ray.direction), load(points[ray.owner].normal))
            picked = 0


@helper
def _aim(
    tracer: Tracer, tree: LightTree, samples: Samples, point: Record, sample_index: int, count: int, pick: Record,
    ray: Record,
) -> bool:  # fmt: skip
    """One of a point's `count` rays. Returns whether it can bring light."""
    source, origin, normal = tree.lights[~pick.fork], load(point.origin), load(point.normal)
    if not tracer.link_sets[source.lights, point.instance]:
        return False
    u, v = square_sample(samples.lamp, (sample_index + pick.owner) * count + pick.number)
    sample = sample_light(source, origin, normal, u, v)
    weight = sample.weight * dot(normal, sample.direction) / (pick.chance * count)
    if weight > 0:
        aim_shadow_ray(ray, tree, source, shadow_origin(point, sample.direction), origin, sample, weight)
        ray.owner = pick.owner
    return bool(weight > 0)
