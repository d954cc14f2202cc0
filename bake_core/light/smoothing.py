"""Sharing light between neighbouring sites, which removes most of the noise that their rays leave."""

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.vectors import TINY, ZERO, along, clamp, dot, load, luminance, scale, store, sub, tangents
from ..scene import LUMINANCE
from .neighbours import Neighbours
from .sites import Sites, site_light, turned_light

_STIFFNESS = 0.01  # against a gradient from few neighbours, in squared radii
_LUCKY = 8  # times its neighbours' variance: a site with this much has met a firefly, and counts half
_FIREFLY = 0.04  # relative noise, below which it has not
# For each band of detail, finest first: the fits that remove it, and the share of a site's variance that lies in it.
_BANDS = (1, 0.8), (2, 0.05)
_GRADIENT_SHARE = 0.85  # on a curve, neighbours' straight lines all err to one side
_DARK_BIAS = 0.3  # power of its darkness that a site is weighted by, since a leak shows most in the dark
_DARKEST = 0.01  # of the mean: a black site in a hollow must not outweigh all around it
_CHUNK = 1 << 11


def smooth_sites(pool: Pool, sites: Sites, neighbours: Neighbours, effort: Ints, variance: Floats) -> None:
    """Keep of each band of detail only what noise cannot explain. `effort` is in proportion to each site's rays."""

    def around(values: Floats) -> Floats:
        return neighbours.mean(pool, neighbours.mean(pool, values))

    light = sites.table["light"]
    light[:, 1:] = neighbours.mean(pool, light[:, 1:].reshape(-1, 9)).reshape(-1, 3, 3)
    usual = _LUCKY * around(np.sqrt(variance)[:, None])[:, 0] ** 2 + np.square(_FIREFLY * light[:, 0] @ LUMINANCE)
    sobriety = 1 / (1 + variance / (usual + np.float32(1e-30)))
    trust, details = np.sqrt(effort) * sobriety, []
    for band, (fits, noise_share) in enumerate(_BANDS):
        before = light[:, 0].copy()
        for _ in range(fits):
            light[:, 0], gradients = _fit_planes(pool, sites, neighbours, trust)
        if not band:
            sites.table["gradient"] = _GRADIENT_SHARE * gradients
        detail, scale = before - light[:, 0], np.square(light[:, 0] @ LUMINANCE) + np.float32(1e-30)
        seen, expected = around(np.column_stack([np.square(detail @ LUMINANCE), variance]) / scale[:, None]).T
        kept = np.maximum(1 - noise_share * expected / (seen + np.float32(1e-20)), 0) * (1 if band else sobriety)
        details.append(kept[:, None] * detail)
    light[:, 0] += sum(details)
    # Where sites are dense, they have the detail.
    brightness = np.abs(light[:, 0] @ LUMINANCE)
    sites.table["emphasis"] = (brightness + _DARKEST * brightness.mean() + 1e-9) ** -_DARK_BIAS / sites.table["radius"]


def _fit_planes(pool: Pool, sites: Sites, neighbours: Neighbours, trust: Floats) -> tuple[Floats, Floats]:
    """Each site's colour and relative gradient, on a plane through its neighbours' light.

    A plain mean would flatten the gradient at a wall. `trust` weighs the sites.
    """
    colors, gradients = np.empty((2, len(trust), 3), np.float32)
    trust = trust.astype(np.float32)
    pool.over(
        len(trust), _CHUNK, lambda start, stop: _fit(sites.table, neighbours, trust, start, stop, colors, gradients)
    )
    return colors, gradients


@kernel
def _fit(
    table: Records, neighbours: Neighbours, trust: Floats, start: int, stop: int, colors: Floats, gradients: Floats
) -> None:
    for index in range(start, stop):
        site = table[index]
        origin, normal = load(site.origin), load(site.normal)
        right, up = tangents(normal)
        color, places, squares, products, total = ZERO, ZERO, ZERO, ZERO, 0.0
        for slot in range(neighbours.weights.shape[1]):
            if neighbours.weights[index, slot] == 0:
                break
            other = table[neighbours.numbers[index, slot]]
            weight = np.float64(neighbours.weights[index, slot] * trust[neighbours.numbers[index, slot]])
            offset = scale(sub(load(other.origin), origin), 1 / site.radius)
            x, y, light = (
                dot(offset, right),
                dot(offset, up),
                turned_light(site_light(other), sub(normal, load(other.normal))),
            )
            color, total = along(color, light, weight), total + weight
            places, squares = along(places, (x, y, 0.0), weight), along(squares, (x * x, y * y, x * y), weight)
            products = along(products, (x, y, 0.0), weight * luminance(light))
        color, (x, y, _) = scale(color, 1 / total), scale(places, 1 / total)
        xx, yy, xy = sub(scale(squares, 1 / total), (x * x - _STIFFNESS, y * y - _STIFFNESS, x * y))
        mean = luminance(color)
        bx, by = (products[0] / total - x * mean) / (mean + TINY), (products[1] / total - y * mean) / (mean + TINY)
        gx, gy = (yy * bx - xy * by) / (xx * yy - xy * xy), (xx * by - xy * bx) / (xx * yy - xy * xy)
        factor = clamp(1 - gx * x - gy * y, 0.3, 2.0)
        store(colors[index], scale(color, factor))
        store(gradients[index], scale(along(scale(right, gx), up, gy), 1 / (factor * site.radius)))
