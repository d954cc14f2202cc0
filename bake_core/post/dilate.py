"""Spreading light into the texels around charts and under walls, where bilinear filtering reads it."""

import numpy as np

from ..numeric.arrays import Floats, Ints, spans
from ..numeric.jit import helper, kernel
from ..numeric.pool import Pool
from ..numeric.vectors import load, luminance

NO_CHART = -1  # the owner of a texel that no chart is near

# A texel's age is the round in which it got its light. An untouched one neither gets nor gives any.
# A pocket keeps its own only if no other light is near.
LIT, UNTOUCHED, BURIED, POCKET, EMPTY = 0, 252, 253, 254, 255

UNBURYING_ROUNDS = 2
_EXTRA_ROUNDS = 3  # past the padding, for mip maps
# A buried texel with this much of its neighbours' light only faces some backs, and keeps it. More would be a leak.
_LEAST_KEPT, _MOST_KEPT = 0.25, 1.5
_BAND = 64


def dilate(pool: Pool, image: Floats, age: Ints, owner: Ints, padding: int) -> None:
    """Fill a (side, side, channels) page in place. Its first three channels are the light."""
    for number in range(1, UNBURYING_ROUNDS + 1 + padding + _EXTRA_ROUNDS):
        if number == UNBURYING_ROUNDS + 1:
            age[(age == BURIED) | (age == POCKET)] = LIT

        def fill(band: slice, number: int = number) -> None:
            _fill_round(image, age, owner, number, band.start, band.stop, np.empty(image.shape[2]))

        pool.map(fill, spans(len(image), _BAND))


@helper
def _blend_neighbours(image: Floats, age: Ints, owner: Ints, number: int, x: int, y: int, blend: Floats) -> bool:
    """A harmonic mean: between the two sides of a wall the dark one must win, as a leak shows most there."""
    total = 0.0
    for ny in range(max(y - 1, 0), min(y + 2, len(age))):
        for nx in range(max(x - 1, 0), min(x + 2, len(age))):
            if age[ny, nx] < number and (owner[y, x] == NO_CHART or owner[y, x] == owner[ny, nx]):
                weight = (1.0 if nx == x or ny == y else 0.1) / (abs(luminance(load(image[ny, nx]))) + 1e-12)
                for channel in range(len(blend)):
                    blend[channel] = (blend[channel] if total else 0.0) + weight * image[ny, nx, channel]
                total += weight
    if total:
        for channel in range(len(blend)):
            blend[channel] /= total
    return total > 0


@kernel
def _fill_round(image: Floats, age: Ints, owner: Ints, number: int, start: int, stop: int, blend: Floats) -> None:
    for y in range(start, stop):
        for x in range(len(age)):
            if age[y, x] < BURIED or (owner[y, x] == NO_CHART and number <= UNBURYING_ROUNDS):
                continue
            if not _blend_neighbours(image, age, owner, number, x, y, blend):
                continue
            own, around = luminance(load(image[y, x])), luminance(load(blend))
            if age[y, x] > BURIED or not _LEAST_KEPT * around <= own <= _MOST_KEPT * around:
                for channel in range(len(blend)):
                    image[y, x, channel] = blend[channel]
            age[y, x] = number
