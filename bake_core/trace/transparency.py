"""Rays that pass through alpha-cut and glass faces."""

import numpy as np

from ..scene import TRANSMITTANCE, Array
from .rays import ROUNDING
from .tracer import FILTERS, SURFACES, Tracer

_MAX_LAYERS = 256
_NEGLIGIBLE = 1e-7


def _continued(tracer: Tracer, rays: Array, hits: Array) -> tuple[Array, Array]:
    """The same rays from just past their hits, and how far each moved."""
    cosine = np.abs((hits["normal"] * rays["direction"]).sum(1))
    step = hits["distance"] * (1 + ROUNDING) + tracer.margins[hits["instance"]] / np.maximum(cosine, 0.01)
    rays["origin"] += rays["direction"] * step[:, None]
    rays["reach"] -= step
    return rays, step


def filter_shadows(tracer: Tracer, rays: Array, blocker_sets: Array) -> Array:
    """(rays, 3): the share of light that the filtering faces along each ray let through."""
    passed = np.ones((len(rays), 3), np.float32)
    active = np.arange(len(rays))
    for _ in range(_MAX_LAYERS):
        hits = tracer.closest(rays, FILTERS, coherent=True)
        stopped = np.flatnonzero(hits["instance"] >= 0)
        if not len(stopped):
            return passed
        active, rays, hits = active[stopped], rays.take(stopped), hits.take(stopped)
        counts = tracer.link_sets[blocker_sets[active], hits["instance"]]
        passed[active] *= np.where(counts[:, None], tracer.materials.at(hits)[:, TRANSMITTANCE], 1)
        rays, _ = _continued(tracer, rays, hits)
        rays["reach"][passed[active].sum(1) < _NEGLIGIBLE] = -1
    passed[active] = 0
    return passed


def pass_chance(colors: Array) -> Array:
    """How often a bounce ray goes through a surface, rather than stopping on it."""
    return colors[:, TRANSMITTANCE].mean(1)


def first_surfaces(tracer: Tracer, rays: Array, seed: int, coherent: bool = False) -> tuple[Array, Array]:
    """Where each ray stops, passing see-through faces at random, and the (rays, 3) tint that it takes on.

    The tints are empty if the scene has no such faces.
    """
    hits = tracer.closest(rays, SURFACES, coherent)
    tints = np.ones((len(rays) * tracer.has_filters, 3), np.float32)
    if not tracer.has_filters:
        return hits, tints
    random = np.random.default_rng(seed)
    active, latest, travelled = np.arange(len(rays)), hits, np.zeros(len(rays), np.float32)
    for _ in range(_MAX_LAYERS):
        colors = tracer.materials.at(latest)
        chance = pass_chance(colors)
        passing = np.flatnonzero(random.random(len(active)) < chance)
        if not len(passing):
            break
        active = active[passing]
        tints[active] *= colors[passing, TRANSMITTANCE] / chance[passing, None]
        rays, step = _continued(tracer, rays.take(passing), latest.take(passing))
        travelled[active] += step
        latest = tracer.closest(rays, SURFACES)
        hits[active] = latest
        hits["distance"][active] += travelled[active]
    return hits, tints
