"""Each site's neighbours, and means over them."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.vectors import along, load, sub
from ..trace.queries import is_walled_off
from ..trace.tracer import Tracer
from .sites import Sites, find_sites, site_weight

_MOST = 24  # neighbours of a site, itself included
_FOUND = 128
_REACH = 1.4  # times the mean of two sites' radii
_EYE_HEIGHT = 0.1  # of its lookout's, so that a site does not see along the surface into cracks
_CHUNK = 1 << 11


class Neighbours(NamedTuple):
    numbers: Ints  # (sites, _MOST) int32
    weights: Floats  # (sites, _MOST) float32; 0 past the last

    def mean(self, pool: Pool, values: Floats) -> Floats:
        """Of (sites, channels) values."""
        values = np.ascontiguousarray(values, np.float32)
        means = np.zeros_like(values)
        pool.over(len(values), 8 * _CHUNK, lambda start, stop: _average(self, values, start, stop, means))
        return means


def find_neighbours(pool: Pool, tracer: Tracer, sites: Sites) -> Neighbours:
    """The sites around each that no wall hides from it."""
    count = len(sites.table)
    found = Neighbours(np.zeros((count, _MOST), np.int32), np.zeros((count, _MOST), np.float32))
    pool.over(count, _CHUNK, lambda start, stop: _find(tracer, sites, start, stop, np.empty(_FOUND, np.int64), found))
    return found


@kernel
def _find(tracer: Tracer, sites: Sites, start: int, stop: int, near: Ints, neighbours: Neighbours) -> None:
    for index in range(start, stop):
        site, numbers, weights = sites.table[index], neighbours.numbers[index], neighbours.weights[index]
        origin, normal = load(site.origin), load(site.normal)
        eye = along(origin, sub(load(site.lookout), origin), _EYE_HEIGHT)
        numbers[0], weights[0], count = index, 1.0, 1
        for number in near[: find_sites(sites, origin, (_REACH - 1) * site.radius, near)]:
            other = sites.table[number]
            weight = site_weight(
                sub(origin, load(other.origin)),
                normal,
                load(other.normal),
                _REACH * (np.float64(site.radius) + other.radius) / 2,
                np.float64(other.nearness),
            )
            slot = count if count < _MOST else weights.argmin()
            if (
                number != index
                and weight > max(weights[slot], 0.01)
                and not is_walled_off(tracer, eye, load(other.lookout))
            ):
                numbers[slot], weights[slot], count = number, weight, count + 1


@kernel
def _average(neighbours: Neighbours, values: Floats, start: int, stop: int, means: Floats) -> None:
    for index in range(start, stop):
        total = 0.0
        for slot in range(_MOST):
            weight = neighbours.weights[index, slot]
            if weight == 0:
                break
            total += weight
            for channel in range(values.shape[1]):
                means[index, channel] += weight * values[neighbours.numbers[index, slot], channel]
        for channel in range(values.shape[1]):
            means[index, channel] /= total
