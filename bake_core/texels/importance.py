"""A quick look at each chart's light, to find those that are buried and those that have the most detail."""

from typing import NamedTuple

import numpy as np

from ..atlas.surface import Surface
from ..light.hemisphere import hemisphere_rays, sky_light
from ..light.lighting import Lighting
from ..numeric.arrays import Array, spans, sums_by
from ..numeric.pool import Pool
from ..scene import LUMINANCE
from ..trace.rays import hit_points
from .points import points_on, scatter

_POINTS = 1 << 15  # shared out by area
_POINTS_PER_CHART = 2
_CONFIRMING_POINTS = 16  # times as many, before a chart is called buried
_RAYS, _LAMP_RAYS = 4, 8
_CHUNK = 1 << 12
_STEP = 2  # texels between the two points whose light is compared
_OCCLUSION_SLOPE = 0.3  # relative change in soft light, over the mean distance to what surrounds a point
_LEAST_CHANGE = 0.3  # relative, across a chart


class Survey(NamedTuple):
    """One value for each chart."""

    buried: Array  # bool
    detail: Array  # mean relative change in light, per metre


def survey(pool: Pool, lighting: Lighting, surface: Surface, label: Array, texel: Array) -> Survey:
    """`texel` is each chart's texel size in metres, roughly."""
    areas = np.bincount(label, surface.areas)
    shares = areas / texel**2
    counts = _POINTS_PER_CHART + min(_POINTS, shares.sum()) * np.sqrt(shares) / np.sqrt(shares).sum()
    step = np.minimum(_STEP * texel, np.sqrt(areas) / 2)

    def look(counts: Array) -> Array:
        triangles, weights = scatter(lighting.samples, surface.areas * (counts / areas)[label], int(counts.sum()))
        charts = label[triangles]

        def measure(span: slice) -> Array:
            points = points_on(surface, lighting.tracer, triangles[span], weights[span])
            return _measure(lighting, points, step[charts[span]], span.start)

        figures = np.concatenate(pool.map(measure, spans(len(charts), _CHUNK), share=0.3))
        sums = np.zeros((len(areas), figures.shape[1]))
        sums[: charts.max() + 1] = sums_by(charts, figures)
        return sums / np.maximum(sums[:, :1], 1)

    looked, light, change, nearness, enclosed = look(counts).T
    buried = (looked == 0) | ((light == 0) & (enclosed > 0.6))
    if buried.any():
        confirming = np.minimum(counts * _CONFIRMING_POINTS, 2 * _CONFIRMING_POINTS + areas / texel**2) * buried
        looked, more_light, _, _, enclosed = look(confirming).T
        buried &= (more_light == 0) & (enclosed > 0.6)
    floor = 0.1 * np.median(light[light > 0]) if (light > 0).any() else 1.0
    detail = change / (light + floor) / step + _OCCLUSION_SLOPE * nearness + _LEAST_CHANGE / np.sqrt(areas)
    return Survey(buried, detail)


def _measure(lighting: Lighting, points: Array, step: Array, first: int) -> Array:
    """For each point: 1, its light, the change in direct light a step aside, nearness, and how enclosed it is."""
    tracer = lighting.tracer
    aside = points.copy()
    sideways = np.cross(points["face_normal"], np.random.default_rng(first).normal(size=(len(points), 3)))
    aside["origin"] += sideways * (step / np.maximum(np.linalg.norm(sideways, axis=1), 1e-20))[:, None]
    here, there = (lighting.direct(place, _LAMP_RAYS, first)[:, 0] @ LUMINANCE for place in (points, aside))

    rays = hemisphere_rays(lighting.samples, points, _RAYS, first)
    rays = rays.compress(rays["reach"] > 0)
    hits = tracer.closest(rays)
    hit = hits["instance"] >= 0
    arriving = np.zeros(len(rays))
    arriving[~hit] = sky_light(lighting.sky, rays["direction"][~hit]) @ LUMINANCE + 1e-20
    landed = hit_points(rays, hits, tracer.margins).compress(hit)
    arriving[hit] = 0.5 * np.abs(lighting.direct(landed, 1, first)[:, 0] @ LUMINANCE)
    reach = step[rays["owner"]]
    behind = np.zeros(len(rays), np.bool_)
    behind[hit] = (hits["normal"][hit] * rays["direction"][hit]).sum(1) > 0
    shut = behind | (hits["distance"] < 0.02 * reach)
    soft, nearness, enclosed = (
        sums_by(rays["owner"], np.stack([arriving, 1 / np.maximum(hits["distance"], reach), shut], 1)).T / _RAYS
    )
    return np.stack([np.ones(len(points)), np.abs(here) + soft, np.abs(here - there), nearness, enclosed], 1)
