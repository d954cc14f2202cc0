"""Denoising along a tile's links, so that light never passes a wall or reaches another chart.

The filter is the recursive domain transform (Gastal and Oliveira 2011): its cost does not grow with its radius.
"""

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import helper, kernel
from ..scene import LUMINANCE
from ..texels.tile import Tile

_BEND_COST = 5  # radii for a unit change in the normal
_SOFT_PASSES = (1.0, 0.5)  # shares of the radius
_LEAST_SPREAD = 0.3  # texels squared: keeps a line through few texels from amplifying their noise
_SHARP_PASSES = ((0.8, 2.5), (2.5, 0.9))  # radius in texels, and the noise to allow for by then, in deviations
_KINK_ALLOWED = 3.0  # deviations


def smooth(tile: Tile, values: Array, cost: Array | float, weight: Array | float = 1.0) -> tuple[Array, Array]:
    """Average (texels, ...) values. A neighbour counts exp(-cost) times as much for each link on the way to it.

    Returns the averages, and the total weight in each.
    """
    sums = np.empty((len(values), values[0].size + 1), np.float32)
    sums[:, :-1], sums[:, -1] = values.reshape(len(values), -1), 1
    if isinstance(weight, np.ndarray):
        sums *= weight[:, None]
    keep = np.exp(-np.float32(cost), dtype=np.float32) * tile.linked
    _sweep(tile.previous, keep, sums, np.empty_like(sums))
    return sums[:, :-1].reshape(values.shape), sums[:, -1]


@kernel
def _sweep(previous: Array, keep: Array, sums: Array, before: Array) -> None:
    count, channels = sums.shape
    for axis in range(2):
        for index in range(count):
            other, share = previous[axis, index], keep[axis, index]
            for channel in range(channels):
                before[index, channel] = share * (before[other, channel] + sums[other, channel]) if share else 0
        for index in range(count - 1, -1, -1):
            other, share = previous[axis, index], keep[axis, index]
            for channel in range(channels):
                sums[other, channel] += share * sums[index, channel]
                sums[index, channel] += before[index, channel]
    for index in range(count):
        inverse = 1 / max(sums[index, channels - 1], np.float32(1e-20))
        for channel in range(channels - 1):
            sums[index, channel] *= inverse


def soft_cost(tile: Tile, radius: Array) -> Array:
    """Link costs for a filter that stops where the surface turns. `radius` is (texels,) or (2 axes, texels)."""
    inverse = np.broadcast_to(1 / radius, tile.previous.shape)
    return (inverse + np.take_along_axis(inverse, tile.previous, 1)) / 2 + _BEND_COST * tile.bend


def _fitted(tile: Tile, light: Array, cost: Array) -> Array:
    values = np.array(light.reshape(len(light), -1), np.float32)
    ahead, behind = np.empty((2, len(values), 3 + 2 * values.shape[1]), np.float32)
    keep = np.exp(-cost, dtype=np.float32) * tile.linked
    for axis in range(2):
        _fit_lines(tile.previous[axis], keep[axis], values, ahead, behind)
    return values.reshape(light.shape)


def denoise_soft(tile: Tile, light: Array, radius: Array) -> Array:
    """For sky and bounce light. Only geometry sets the weights, so noise cannot steer them into blotches."""
    for share in _SOFT_PASSES:
        light = _fitted(tile, light, soft_cost(tile, radius * share))
    return light


@helper
def _carry(source: Array, values: Array, share: float, target: Array) -> None:
    """Moments about a texel of all beyond its neighbour, from that neighbour's own moments and values.

    They are the sums of w, w d and w d^2, then of w v and w d v for each channel, with d the distance in texels.
    """
    weight = source[0] + np.float32(1)
    target[0], target[1] = share * weight, share * (source[1] + weight)
    target[2] = share * (source[2] + source[1] + source[1] + weight)
    for channel in range(len(values)):
        total = source[3 + 2 * channel] + values[channel]
        target[3 + 2 * channel], target[4 + 2 * channel] = share * total, share * (source[4 + 2 * channel] + total)


@kernel
def _fit_lines(previous: Array, keep: Array, values: Array, ahead: Array, behind: Array) -> None:
    """Replace each value by that of a line fitted to its row. A plain mean would flatten gradients at walls."""
    for index in range(len(values)):
        for moment in range(ahead.shape[1]):
            ahead[index, moment] = behind[index, moment] = 0
        if keep[index]:
            _carry(behind[previous[index]], values[previous[index]], keep[index], behind[index])
    for index in range(len(values) - 1, -1, -1):
        a, b, own = ahead[index], behind[index], values[index]
        if keep[index]:
            _carry(a, own, keep[index], ahead[previous[index]])
        inverse = np.float32(1) / (a[0] + b[0] + np.float32(1))
        centre = (a[1] - b[1]) * inverse
        lean = centre / ((a[2] + b[2]) * inverse - centre * centre + np.float32(_LEAST_SPREAD))
        for channel in range(len(own)):
            mean = (a[3 + 2 * channel] + b[3 + 2 * channel] + own[channel]) * inverse
            own[channel] = mean - lean * ((a[4 + 2 * channel] - b[4 + 2 * channel]) * inverse - centre * mean)


def denoise_sharp(tile: Tile, light: Array, variance: Array) -> Array:
    """For direct light: stop wherever its slope changes by more than the (texels,) noise `variance` explains."""
    # A mean of roots, so that the one noisy texel on a hard shadow's edge does not make its neighbours look noisy.
    deviation = smooth(tile, np.sqrt(np.sqrt(variance)), 1.0)[0] ** 2
    noise = np.minimum(deviation, deviation[tile.previous]) + np.float32(1e-20)
    for radius, noise_left in _SHARP_PASSES:
        cost = np.empty(tile.previous.shape, np.float32)
        _kink_costs(tile.previous, tile.linked, light[:, 0] @ LUMINANCE, noise * np.float32(noise_left), cost)
        light = _fitted(tile, light, cost + 1 / radius)
    return light


@kernel
def _kink_costs(previous: Array, linked: Array, brightness: Array, noise: Array, cost: Array) -> None:
    """A kink at a texel counts against the links on both sides of it."""
    for axis in range(2):
        for index in range(len(brightness)):
            middle = previous[axis, index]
            kink = brightness[index] - brightness[middle]
            if linked[axis, middle]:
                kink -= brightness[middle] - brightness[previous[axis, middle]]
            cost[axis, index] = min(max(abs(kink) / noise[axis, index] - _KINK_ALLOWED, 0.0), 30.0)
            if linked[axis, index]:
                cost[axis, middle] = max(cost[axis, middle], cost[axis, index])
