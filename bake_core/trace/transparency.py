"""Rays that pass through alpha-cut and glass faces, one layer at a time."""

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import uniform
from ..numeric.vectors import along, dot, load, mul, scale, store
from ..scene import TRANSMITTANCE
from .materials import Materials, pixel_at
from .rays import ROUNDING, aim
from .tracer import FILTERS, SURFACES, Tracer

_MAX_LAYERS = 256
_NEGLIGIBLE = 1e-7


def _numbered(rays: Array, chosen: Array) -> Array:
    """Copies of some rays, each owned by its original."""
    copies = rays.take(chosen)
    copies["owner"] = chosen
    return copies


@helper
def _continue(ray: Record, hit: Record, margins: Array, onward: Record) -> float:
    """Aim `onward` along the ray, from just past its hit. Returns how far that is from the ray's start."""
    direction = load(ray.direction)
    step = hit.distance * (1 + ROUNDING) + margins[hit.instance] / max(abs(dot(load(hit.normal), direction)), 0.01)
    aim(onward, along(load(ray.origin), direction, step), direction, ray.reach - step, int(ray.owner))
    return step


def filter_shadows(tracer: Tracer, rays: Array, blocked: Array, blocker_sets: Array, light: Array) -> None:
    """Multiply the (rays, 3) light of those that are not blocked by what the filtering faces on the way let through."""
    rays = _numbered(rays, np.flatnonzero(~blocked))
    for layer in range(_MAX_LAYERS):
        hits = tracer.closest(rays, FILTERS, coherent=not layer)
        rays = rays[: _filter(tracer.materials, tracer.margins, tracer.link_sets, blocker_sets, rays, hits, light)]
        if not len(rays):
            return
    light[rays["owner"]] = 0


@kernel
def _filter(
    materials: Materials, margins: Array, link_sets: Array, blocker_sets: Array, rays: Array, hits: Array, light: Array
) -> int:
    count = 0
    for index in range(len(rays)):
        ray, hit = rays[index], hits[index]
        if hit.instance < 0:
            continue
        if link_sets[blocker_sets[ray.owner], hit.instance]:
            passed = load(materials.pixels[pixel_at(materials, hit), TRANSMITTANCE])
            store(light[ray.owner], mul(load(light[ray.owner]), passed))
            if passed[0] + passed[1] + passed[2] < _NEGLIGIBLE:
                continue
        _continue(ray, hit, margins, rays[count])
        count += 1
    return count


def pass_chance(colors: Array) -> Array:
    """How often a bounce ray goes through a surface, rather than stopping on it."""
    return colors[:, TRANSMITTANCE] @ np.full(3, 1 / 3, np.float32)


def first_surfaces(tracer: Tracer, rays: Array, seed: int) -> tuple[Array, Array]:
    """Where each ray stops, passing see-through faces at random, and the (rays, 3) tint that it takes on.

    The tints are empty if the scene has no such faces.
    """
    hits = tracer.closest(rays, SURFACES)
    tints = np.ones((len(rays) * tracer.has_filters, 3), np.float32)
    if not tracer.has_filters:
        return hits, tints
    chosen = np.flatnonzero(hits["instance"] >= 0)
    rays, latest, travelled = _numbered(rays, chosen), hits.take(chosen), np.zeros(len(hits))
    for layer in range(_MAX_LAYERS):
        key = 1021 * seed + (layer << 23)
        rays = rays[: _pass_or_stop(tracer.materials, tracer.margins, key, rays, latest, travelled, hits, tints)]
        if not len(rays):
            break
        latest = tracer.closest(rays, SURFACES)
    return hits, tints


@kernel
def _pass_or_stop(
    materials: Materials,
    margins: Array,
    key: int,
    rays: Array,
    latest: Array,
    travelled: Array,
    hits: Array,
    tints: Array,
) -> int:
    count = 0
    for index in range(len(rays)):
        hit, owner = latest[index], rays[index].owner
        hits[owner] = hit
        hits[owner].distance += travelled[owner]
        if hit.instance < 0:
            continue
        passed = load(materials.pixels[pixel_at(materials, hit), TRANSMITTANCE])
        chance = (passed[0] + passed[1] + passed[2]) / 3
        if uniform(key + owner) < chance:
            store(tints[owner], mul(load(tints[owner]), scale(passed, 1 / chance)))
            travelled[owner] += _continue(rays[index], hit, margins, rays[count])
            count += 1
    return count
