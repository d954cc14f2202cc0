"""Denoising along a tile's links, so that light never passes a wall or reaches another chart.

The filter is the recursive domain transform (Gastal and Oliveira 2011): its cost does not grow with its radius.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints
from ..numeric.jit import helper, kernel
from ..scene import LUMINANCE

_LEAST_SPREAD = 0.3  # texels squared: keeps a line through few texels from amplifying their noise
_PASSES = ((0.8, 2.5), (2.5, 0.9))  # radius in texels, and the noise to allow for by then, in deviations
_KINK_ALLOWED = 3.0  # deviations


class Links(NamedTuple):
    """Between the texels of a tile."""

    previous: Ints  # (2, texels) the left and the lower neighbour, or the texel itself
    linked: Bools  # (2, texels) it has that neighbour, with no wall between


def smooth(
    links: Links, values: Floats | Bools, cost: Floats | Bools | float, weight: Floats | Bools | float = 1.0
) -> Floats:
    """Average (texels, ...) values. A neighbour counts exp(-cost) times as much for each link on the way to it."""
    sums = np.empty((len(values), values[0].size + 1), np.float32)
    sums[:, :-1], sums[:, -1] = values.reshape(len(values), -1), 1
    if isinstance(weight, np.ndarray):
        sums *= weight[:, None]
    keep = np.exp(-np.float32(cost), dtype=np.float32) * links.linked
    _sweep(links.previous, keep, sums, np.empty_like(sums))
    return sums[:, :-1].reshape(values.shape)


@kernel
def _sweep(previous: Ints, keep: Floats, sums: Floats, before: Floats) -> None:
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


def _fitted(links: Links, light: Floats, cost: Floats) -> Floats:
    values = np.array(light.reshape(len(light), -1), np.float32)
    ahead, behind = np.empty((2, len(values), 3 + 2 * values.shape[1]), np.float32)
    keep = np.exp(-cost, dtype=np.float32) * links.linked
    for axis in range(2):
        _fit_lines(links.previous[axis], keep[axis], values, ahead, behind)
    return values.reshape(light.shape)


@helper
def _carry(source: Floats, values: Floats, share: float, target: Floats) -> None:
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
def _fit_lines(previous: Ints, keep: Floats, values: Floats, ahead: Floats, behind: Floats) -> None:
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


def denoise(links: Links, light: Floats, variance: Floats) -> Floats:
    """Fit lines to direct light, up to any kink that the (texels,) noise `variance` does not explain."""
    # A mean of roots, so that the one noisy texel on a hard shadow's edge does not make its neighbours look noisy.
    deviation = smooth(links, np.sqrt(np.sqrt(variance)), 1.0) ** 2
    noise = np.minimum(deviation, deviation[links.previous]) + np.float32(1e-20)
    for radius, noise_left in _PASSES:
        cost = np.empty(links.previous.shape, np.float32)
        _kink_costs(links.previous, links.linked, light[:, 0] @ LUMINANCE, noise * np.float32(noise_left), cost)
        noisy, light = light, _fitted(links, light, cost + 1 / radius)
    # Lines cut across a curve, and fitting what they left out puts that back (Tukey's twicing).
    return light + _fitted(links, noisy - light, cost + 1 / radius)


@kernel
def _kink_costs(previous: Ints, linked: Bools, brightness: Floats, noise: Floats, cost: Floats) -> None:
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
