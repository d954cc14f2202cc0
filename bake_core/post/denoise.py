"""Denoising along a sheet's links, so that light never passes a wall or reaches another chart.

The filter is the recursive domain transform (Gastal and Oliveira 2011): its cost does not grow with its radius.
"""

import numpy as np

from ..atlas.sheet import Sheet
from ..jit import kernel
from ..scene import LUMINANCE, Array

_BEND_COST = 5  # radii for a unit change in the normal
_SHARP_RADII = (1.0, 3.0)  # texels
_NOISE_ALLOWED = 1.0  # deviations by which neighbours may differ at no cost


def smooth(sheet: Sheet, values: Array, cost: Array | float, weight: Array | float = 1.0) -> tuple[Array, Array]:
    """Average (texels, ...) values. A neighbour counts exp(-cost) times as much for each link on the way to it.

    Returns the averages, and the total weight in each.
    """
    sums = np.empty((len(values), values[0].size + 1), np.float32)
    sums[:, :-1], sums[:, -1] = values.reshape(len(values), -1), 1
    if isinstance(weight, np.ndarray):
        sums *= weight[:, None]
    keep = np.exp(-np.float32(cost), dtype=np.float32) * sheet.linked
    _sweep(sheet.previous, keep, sums, np.empty_like(sums))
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


def soft_cost(sheet: Sheet, radius: Array) -> Array:
    """Link costs for a filter of the given radii in texels, which also stops where the surface turns."""
    inverse = 1 / radius
    return (inverse + inverse[sheet.previous]) / 2 + _BEND_COST * sheet.bend


def denoise_soft(sheet: Sheet, light: Array, radius: Array) -> Array:
    """For sky and bounce light. Only geometry sets the weights, so noise cannot steer them into blotches."""
    cost = soft_cost(sheet, radius)
    return smooth(sheet, smooth(sheet, light, cost)[0], cost)[0]


def denoise_sharp(sheet: Sheet, light: Array, deviation: Array) -> Array:
    """For direct light: average only across differences that the (texels,) noise `deviation` can explain."""
    for radius in _SHARP_RADII:
        brightness = light[:, 0] @ LUMINANCE
        noise = np.minimum(deviation, deviation[sheet.previous]) + np.float32(1e-20)
        excess = np.maximum(np.abs(brightness - brightness[sheet.previous]) / noise - _NOISE_ALLOWED, 0)
        light, count = smooth(sheet, light, 1 / radius + np.minimum(excess, 30))
        deviation = deviation / np.sqrt(count)
    return light
