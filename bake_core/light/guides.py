"""Guides: for each region, a small map of the directions that its light comes from.

Neighbouring patches see nearly the same light, so together their rays find windows, doorways and sunlit floors.
Every direction keeps a share of the rays, so a poor guide adds some noise but no bias.

A map has rows of equal height along Z and columns of equal azimuth, so all its bins have one solid angle.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints
from ..numeric.jit import helper
from ..numeric.pool import Pool
from ..numeric.sampling import on_circle
from ..numeric.vectors import Vec3

ROWS, COLUMNS = 16, 32
BINS = ROWS * COLUMNS

_LEAVES_PER_REGION = 16
_NEXT_REGION = 0.1  # what the regions before and after it count for in a guide
_BLUR = 0.3  # what the next row and the next column count for in a bin
_EVEN_SHARE = 0.45  # every bin is taken to be brighter by this much of the region's mean radiance
_LEAST_EVEN = 0.35  # or by this much of the guide's own mean, since a half hidden region's is far too low
_PRIOR_RAYS = 1  # of the mean radiance, in each bin
_PARTED = 6  # a group has two halves if its light typically lies this factor from its mean
_CHUNK = 1 << 6  # regions


class Guides(NamedTuple):
    weights: Floats  # (regions, BINS) float32 expected radiance, relative
    bins: Floats  # (4, BINS) float32: x, y and z of each bin's centre, and the sine of its radius


@helper
def map_direction(row: Any, column: Any) -> Vec3:
    """For a place on the map, each from 0 to 1: numbers or arrays."""
    z = 2 * row - 1
    radius, (x, y) = np.sqrt(np.abs(1 - z * z)), on_circle(column)
    return -radius * x, -radius * y, z


@cache
def even_guides() -> Guides:
    rows, columns = np.indices((ROWS, COLUMNS)).reshape(2, -1)
    centres = np.array(map_direction((rows + 0.5) / ROWS, (columns + 0.5) / COLUMNS))
    corners = (map_direction((rows + up) / ROWS, columns / COLUMNS) for up in (0, 1))
    radii = np.max([np.linalg.norm(corner - centres, axis=0) for corner in corners], axis=0)
    return Guides(np.ones((1, BINS), np.float32), np.vstack([centres, radii], dtype=np.float32))


@helper
def guide_of(guides: Guides, leaf: int) -> int:
    return min(max(leaf, 0) // _LEAVES_PER_REGION, len(guides.weights) - 1)


def regions_of(leaves: Ints) -> Ints:
    return leaves // _LEAVES_PER_REGION


def typical_light(own: Floats, groups: Ints, by_halves: bool) -> Floats:
    """For each luminance but 0, the geometric mean of its group's.

    With `by_halves`, the bright half of a group that a wall parts has a mean of its own. Against the mean of both, the
    sky outside would fill the guide of the dim room inside.
    """
    lit = own > 0
    logarithms = np.log(np.where(lit, own, 1))

    def mean(groups: Ints, values: Floats) -> Floats:
        return (np.bincount(groups, lit * values) / np.maximum(np.bincount(groups, lit), 1))[groups]

    typical = mean(groups, logarithms)
    if by_halves:
        is_bright_half = (logarithms > typical) & (mean(groups, (logarithms - typical) ** 2) > np.log(_PARTED) ** 2)
        typical = np.maximum(mean(2 * groups + is_bright_half, logarithms), typical)
    return np.where(lit, np.exp(typical), 0).astype(np.float32)


def learned_guides(pool: Pool, sums: Floats) -> Guides:
    """From (2, regions, BINS) counts of rays and sums of their squared radiance, relative to that of their patches.

    Noise is least when each direction is sampled by the root of its mean square.
    """
    weights = np.empty(sums.shape[1:], np.float32)

    def learn(start: int, stop: int) -> None:
        near = sums.take(np.arange(start - 1, stop + 1), 1, mode="wrap").reshape(2, -1, ROWS, COLUMNS)
        near = near[:, 1:-1] + np.float32(_NEXT_REGION) * (near[:, :-2] + near[:, 2:])
        for axis in (2, 3):
            near += np.float32(_BLUR) * (np.roll(near, 1, axis) + np.roll(near, -1, axis))
        counts, squares = near.reshape(2, -1, BINS) + np.float32(_PRIOR_RAYS)
        expected = np.sqrt(squares / counts)
        weights[start:stop] = expected + np.maximum(_LEAST_EVEN * expected.mean(1, keepdims=True), _EVEN_SHARE)

    pool.over(len(weights), _CHUNK, learn)
    return even_guides()._replace(weights=weights)
