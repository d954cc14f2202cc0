"""Low-discrepancy samples, looked up by index so that no result depends on the order of work.

Every aligned run of 2^n entries of a table is stratified. Neighbouring points take consecutive runs, so a
filter that averages neighbours sees one large stratified set rather than independent noise.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .arrays import Floats, Ints
from .jit import helper, kernel, wide_int
from .vectors import Vec3, around, load, scale, sub

TABLE_BITS = 16
TABLE_SIZE = 1 << TABLE_BITS
MORTON_BITS = 20  # per axis
GOLDEN = (5**0.5 - 1) / 2  # its multiples, less their whole parts, are as evenly spread as any can be
PLASTIC = (
    0.7548776662466927,
    0.5698402909980532,
)  # the same in two dimensions: the inverse plastic number, and its square


class Samples(NamedTuple):
    """Tables of points in the unit square that are independent of each other, one for each use."""

    texel: Floats  # (TABLE_SIZE, 2)
    lamp: Floats
    hemisphere: Floats
    key: int  # for the white noise that goes with them


def _owen_scramble(values: Ints, random: np.random.Generator) -> Ints:
    """Flip each bit or not, by a coin that depends on all the bits above it."""
    flips = np.zeros(1, np.int64)
    for _ in range(TABLE_BITS):
        flips = np.repeat(2 * flips + random.integers(2, size=len(flips)), 2)
    return values ^ flips[values]


def _sobol(random: np.random.Generator) -> tuple[Ints, Ints]:
    """The first two Sobol dimensions as integers, shuffled and scrambled."""
    x = y = np.zeros(1, np.int64)
    column = TABLE_SIZE >> 1
    for bit in range(TABLE_BITS):
        x, y = np.append(x, x ^ (TABLE_SIZE >> (bit + 1))), np.append(y, y ^ column)
        column ^= column >> 1
    order = _owen_scramble(np.arange(TABLE_SIZE), random)
    return _owen_scramble(x[order], random), _owen_scramble(y[order], random)


@cache
def samples(seed: int) -> Samples:
    random = np.random.default_rng(seed)
    texel, lamp, hemisphere = (((np.stack(_sobol(random), 1) + 0.5) / TABLE_SIZE).astype(np.float32) for _ in range(3))
    return Samples(texel, lamp, hemisphere, int(random.integers(1 << 31)))


@helper
def square_sample(table: Floats, number: int) -> tuple[float, float]:
    return np.float64(table[number % TABLE_SIZE, 0]), np.float64(table[number % TABLE_SIZE, 1])


@helper
def cosine_direction(samples: Samples, normal: Vec3, number: int) -> Vec3:
    height, turn = square_sample(samples.hemisphere, number)
    x, y = on_circle(turn)
    return around(normal, (math.sqrt(height) * x, math.sqrt(height) * y, math.sqrt(1 - height)))


@helper
def mix_bits(key: int) -> int:
    """A 32-bit hash."""
    key = ((key ^ (key >> 16)) & 0xFFFFFFFF) * 0x45D9F3B & 0xFFFFFFFF
    key = (key ^ (key >> 16)) * 0x45D9F3B & 0xFFFFFFFF
    return key ^ (key >> 16)


@helper
def uniform(key: int) -> float:
    """White noise in 0..1."""
    return (mix_bits(key + 0x9E3779B9) + 0.5) / 4294967296.0


@helper
def fraction(value: float) -> float:
    return value - np.floor(value)


@helper
def in_cone(cos_limit: float, u: float, v: float) -> Vec3:
    """A uniform direction within a cone about +Z."""
    z = 1.0 - u * (1.0 - cos_limit)
    radius = math.sqrt(abs(1.0 - z * z))
    x, y = on_circle(v)
    return radius * x, radius * y, z


@helper
def on_circle(turn: Any) -> tuple[Any, Any]:
    """The cosine and sine of 0 to 1 turns, within 1e-7. Unlike the library's, it can become vector instructions."""
    angle = math.pi / 2 * (turn - 0.5)  # a quarter of the way from the half turn, where Taylor's series are short
    square = angle * angle
    x = 1 + square * (-1 / 2 + square * (1 / 24 + square * (-1 / 720 + square * (1 / 40320 - square * (1 / 3628800)))))
    y = angle * (1 + square * (-1 / 6 + square * (1 / 120 + square * (-1 / 5040 + square * (1 / 362880)))))
    x, y = x * x - y * y, 2 * x * y
    return y * y - x * x, -2 * x * y


@helper
def in_triangle(u: Any, v: Any) -> Vec3:
    """Uniform barycentric coordinates, for numbers or for arrays."""
    root = np.sqrt(u)
    return 1.0 - root, root * (1.0 - v), root * v


def systematic_choice(shares: Floats, count: int) -> Ints:
    """Items in ascending order, each about as often as its share asks for."""
    total = np.cumsum(shares, dtype=np.float64)
    ends = np.rint(total * (count / total[-1])).astype(np.int64)
    return np.repeat(np.arange(len(shares)), np.diff(ends, prepend=0))


def triangle_pieces(cuts: int) -> Floats:
    """(cuts^2, 3 corners, 3) barycentric coordinates of a triangle's equal pieces."""
    cells = [(i, j) for i in range(cuts) for j in range(cuts - i)]
    upright = [[(i, j), (i + 1, j), (i, j + 1)] for i, j in cells]
    inverted = [[(i + 1, j + 1), (i, j + 1), (i + 1, j)] for i, j in cells if i + j < cuts - 1]
    uv = np.array(upright + inverted) / cuts
    return np.concatenate([1 - uv.sum(2, keepdims=True), uv], 2)


class Cube(NamedTuple):
    """The space that Morton codes divide."""

    low: Vec3
    side: float

    @staticmethod
    def holding(positions: Floats) -> "Cube":
        low, high = np.array([(axis.min(), axis.max()) for axis in positions.T], np.float64).T
        side = float((high - low).max()) + 1e-6
        # The odd margins keep the cell boundaries off walls at round coordinates.
        x, y, z = (low - side * np.array([0.0137, 0.0171, 0.0193])).tolist()
        return Cube((x, y, z), side * 1.0411)


@helper
def _spread_bits(value: float) -> int:
    bits = wide_int(np.int32(min(max(value, 0.0), 0.9999999) * (1 << MORTON_BITS)))
    bits = (bits | bits << 32) & 0x1F00000000FFFF
    bits = (bits | bits << 16) & 0x1F0000FF0000FF
    bits = (bits | bits << 8) & 0x100F00F00F00F00F
    bits = (bits | bits << 4) & 0x10C30C30C30C30C3
    return (bits | bits << 2) & 0x1249249249249249


@helper
def morton_code(cube: Cube, position: Vec3) -> int:
    """Three bits an octree level, the root's first. Cells are half-open."""
    x, y, z = scale(sub(position, cube.low), 1 / cube.side)
    return _spread_bits(x) | _spread_bits(y) << 1 | _spread_bits(z) << 2


@kernel
def _morton_codes(cube: Cube, positions: Floats, codes: Ints) -> None:
    for index in range(len(codes)):
        codes[index] = morton_code(cube, load(positions[index]))


def morton_codes(cube: Cube, positions: Floats) -> Ints:
    codes = np.empty(len(positions), np.int64)
    _morton_codes(cube, np.ascontiguousarray(positions, np.float32), codes)
    return codes
