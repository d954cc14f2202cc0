"""The final gather: one ray and one patch look-up for each sample."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import Record, helper, kernel
from ..numeric.vectors import along, dot, load, luminance, mul
from .hemisphere import sky_radiance
from .moments import add_light
from .patches import NO_PATCH
from .shapes import near_share

_ALONG_WALLS = 0.85

# What a point's rays met, as sums over them.
TALLY = np.dtype(
    [
        ("squares", np.float32),  # of luminance
        ("nearness", np.float32, 2),  # along each of its axes: (its size / distance)^2, at most 1
        ("hits", np.float32),
        ("lost", np.float32),  # hits that found no patch
    ]
)


class Traced(NamedTuple):
    """Hemisphere rays, with what each one met."""

    rays: Array  # RAY
    hits: Array  # HIT
    tints: Array  # (rays, 3), or empty
    patch: Array  # (rays,) int32
    axes: Array  # (points, 2, 3) sides of the texel that each point stands for; empty if it stands for none


def mean_radiance(
    points: Array, traced: Traced, table: Array, sky: Array, count: int, moments: int
) -> tuple[Array, Array]:
    """Mean radiance over the cosine-weighted hemisphere, which is irradiance / pi, and each point's tally."""
    from_sky, bounced = np.zeros((2, len(points), moments, 3), np.float32)
    tally = np.zeros(len(points), TALLY)
    _sum_rays(points, traced, table, sky, from_sky, bounced, tally)
    # Lost rays are taken to be as bright as the other hits.
    bounced *= (tally["hits"] / np.maximum(tally["hits"] - tally["lost"], 1))[:, None, None]
    return (from_sky + bounced) / np.float32(count), tally


@helper
def _add_nearness(nearness: Array, axes: Array, hit: Record) -> None:
    """A wall changes the light quickly as a texel moves towards it, and slowly as the texel moves along it."""
    for axis in range(2):
        other = load(axes[1 - axis])
        size = dot(other, other)
        parallel = dot(load(hit.normal), other) ** 2 / size
        nearness[axis] += (1 - _ALONG_WALLS * parallel) * size / max(hit.distance**2, size)


@kernel
def _sum_rays(
    points: Array, traced: Traced, table: Array, sky: Array, from_sky: Array, bounced: Array, tally: Array
) -> None:
    for index in range(len(traced.rays)):
        ray, hit = traced.rays[index], traced.hits[index]
        if ray.reach < 0:
            continue
        counts, direction = tally[ray.owner], load(ray.direction)
        if hit.instance < 0:
            radiance, total = sky_radiance(sky, direction), from_sky[ray.owner]
        else:
            counts.hits += 1
            if len(traced.axes):
                _add_nearness(counts.nearness, traced.axes[ray.owner], hit)
            if traced.patch[index] == NO_PATCH:
                counts.lost += 1
                continue
            patch, total = table[traced.patch[index]], bounced[ray.owner]
            radiance = along(load(patch.radiance), load(patch.hot), near_share(hit.distance, patch.size))
        if len(traced.tints):
            radiance = mul(radiance, load(traced.tints[index]))
        counts.squares += luminance(radiance) ** 2
        add_light(total, radiance, direction, load(points[ray.owner].normal))
