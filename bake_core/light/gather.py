"""Gathering: the light that a fan of rays brings to a point, its slope as the normal turns, and its noise."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import helper, kernel
from ..numeric.lanes import LANES
from ..numeric.memory import array_at, stack_memory
from ..numeric.vectors import ZERO, Vec3, accumulate, along, dot, load, luminance, mul, scale, store, sub
from ..trace.tracer import Tracer
from .fans import Emitters, bundles_for, cast_fan, empty_fan
from .moments import DIRECTIONAL

CONVERGENCE = 0.7  # the noise of a fan of n rays falls as n to this power

_LATTICE_NOISE = 1.3  # measured: the variance of a fan, over that of its rays divided by n^(2 CONVERGENCE)
_LOWEST_COSINE = 0.2  # light from the horizon has an unbounded slope for its size
_SQUARES, _ROOT_NEARNESS, _SUMS = 9, 10, 11  # rows of a fan's sums; the slopes come first
_SUM_BYTES = 4 * _SUMS * LANES


class Gathered(NamedTuple):
    light: Floats  # (points, DIRECTIONAL, 3) float32
    variance: Floats  # (points,) of its luminance
    nearness: Floats  # (points,) typical inverse distance to what its rays met


def gather(
    tracer: Tracer, emitters: Emitters, points: Records, counts: Ints, expected: Floats, sample_index: int, key: int
) -> Gathered:
    """Light from the smooth sky and the patches, with its own count of rays for each point."""
    gathered = Gathered(np.zeros((len(points), DIRECTIONAL, 3), np.float32), *np.zeros((2, len(points)), np.float32))
    counts, room = counts.astype(np.int64), empty_fan(int(counts.max(initial=0)))
    _gather(tracer, emitters, points, counts, expected.astype(np.float64), sample_index, key, room, gathered)
    return gathered


@kernel
def _gather(
    tracer: Tracer, emitters: Emitters, points: Records, counts: Ints, expected: Floats, sample_index: int, key: int,
    room: Records, gathered: Gathered,
) -> None:  # fmt: skip
    for index in range(len(points)):
        rays = counts[index]
        if rays:
            point, fan = points[index : index + 1], room[: bundles_for(rays)]
            cast_fan(tracer, emitters, point, expected[index], rays, sample_index + index, key, fan)
            mean = _mean_light(emitters.radiance, fan)
            store(gathered.light[index, 0], mean)
            _measure_spread(fan, rays, mean, load(point[0].normal), gathered, index)


@helper
def _mean_light(radiance: Floats, fan: Records) -> Vec3:
    mean = ZERO
    for bundle in fan:
        for lane in range(LANES):
            light = mul(load(radiance[max(bundle.emitter[lane], 0)]), load(bundle.tint[:, lane]))
            mean = along(mean, light, np.float64(bundle.weight[lane]))
            store(bundle.light[:, lane], light)
    return mean


@helper
def _measure_spread(fan: Records, rays: int, mean: Vec3, normal: Vec3, gathered: Gathered, index: int) -> None:
    """Each lane has sums of its own, so that the loop becomes vector instructions."""
    sums = array_at(stack_memory(_SUM_BYTES), (_SUMS, LANES), np.float32)
    sums[:] = 0
    for bundle in fan:
        for lane in range(LANES):
            weight, direction = np.float64(bundle.weight[lane]), load(bundle.direction[:, lane])
            # Even light has no slope, so leaving it out only removes noise.
            excess, cosine = scale(sub(load(bundle.light[:, lane]), mean), weight), dot(direction, normal)
            lean = scale(along(direction, normal, -cosine), 1 / max(cosine, _LOWEST_COSINE))
            accumulate(sums[0:, lane], scale(excess, lean[0]))
            accumulate(sums[3:, lane], scale(excess, lean[1]))
            accumulate(sums[6:, lane], scale(excess, lean[2]))
            sums[_SQUARES, lane] += luminance(excess) ** 2
            sums[_ROOT_NEARNESS, lane] += bundle.weight[lane] / math.sqrt(bundle.distance[lane] + np.float32(1e-9))
    for row in range(_SQUARES):
        gathered.light[index, 1 + row // 3, row % 3] = sums[row].sum()
    gathered.variance[index] = sums[_SQUARES].sum() * rays ** (1 - 2 * CONVERGENCE) * _LATTICE_NOISE
    gathered.nearness[index] = sums[_ROOT_NEARNESS].sum() ** 2
