"""Fitting texels to the light. An average over each texel, filtered bilinearly, is blurred twice."""

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints
from ..numeric.jit import kernel
from ..numeric.vectors import TINY
from .denoise import Links

_AMOUNT = 1 / 12  # of the second difference: half the variance of the bilinear tent. More shows steps along edges
_EDGE = 0.15  # relative second difference, below which it may be noise and is left alone


def sharpen(links: Links, light: Floats) -> Floats:
    """(texels, moments, 3). No texel leaves the range of its neighbours, so edges do not ring."""
    values = np.array(light.reshape(len(light), -1), np.float32)
    for axis in range(2):
        _sharpen(links.previous[axis], links.linked[axis], np.arange(len(values)), values.copy(), values)
    return values.reshape(light.shape)


@kernel
def _sharpen(previous: Ints, linked: Bools, following: Ints, values: Floats, fitted: Floats) -> None:
    for index in range(len(values)):
        if linked[index]:
            following[previous[index]] = index
    for index in range(len(values)):
        if linked[index] and following[index] != index:
            for channel in range(values.shape[1]):
                before, own, after = (
                    values[previous[index], channel],
                    values[index, channel],
                    values[following[index], channel],
                )
                low, high = min(own, min(before, after)), max(own, max(before, after))
                bend = 2 * own - before - after
                edge = min(abs(bend) / (_EDGE * abs(own) + TINY), 1.0)
                fitted[index, channel] = min(max(own + _AMOUNT * edge * edge * bend, low), high)
