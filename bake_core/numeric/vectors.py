"""Three-component vectors and colours for kernels, as tuples that stay in registers."""

import math
from typing import Any

import numpy as np

from .jit import helper

Vec3 = tuple[Any, Any, Any]

ZERO, ONE = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
TINY = 1e-30


@helper
def load(row: Any) -> Vec3:
    return np.float64(row[0]), np.float64(row[1]), np.float64(row[2])


@helper
def load_single(row: Any) -> Vec3:
    """For work that stays in single precision, which saves the conversions."""
    return np.float32(row[0]), np.float32(row[1]), np.float32(row[2])


@helper
def store(row: Any, a: Vec3) -> None:
    row[0], row[1], row[2] = a


@helper
def add(a: Vec3, b: Vec3) -> Vec3:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@helper
def sub(a: Vec3, b: Vec3) -> Vec3:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@helper
def mul(a: Vec3, b: Vec3) -> Vec3:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@helper
def scale(a: Vec3, factor: float) -> Vec3:
    return a[0] * factor, a[1] * factor, a[2] * factor


@helper
def along(start: Vec3, direction: Vec3, distance: float) -> Vec3:
    return start[0] + direction[0] * distance, start[1] + direction[1] * distance, start[2] + direction[2] * distance


@helper
def dot(a: Vec3, b: Vec3) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@helper
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@helper
def length(a: Vec3) -> float:
    return math.sqrt(dot(a, a))


@helper
def unit(a: Vec3) -> Vec3:
    return scale(a, 1.0 / (length(a) + TINY))


@helper
def combine(a: Vec3, b: Vec3, c: Vec3, weights: Vec3) -> Vec3:
    return along(along(scale(a, weights[0]), b, weights[1]), c, weights[2])


@helper
def tangents(normal: Vec3) -> tuple[Vec3, Vec3]:
    """Two unit vectors that make a right-handed frame with the normal (Duff et al. 2017)."""
    x, y, z = normal
    sign = 1.0 if z >= 0 else -1.0
    a = -1.0 / (sign + z)
    return (1.0 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y)


@helper
def around(axis: Vec3, local: Vec3) -> Vec3:
    """Turn a vector from a frame whose Z is the axis into world space."""
    tangent, bitangent = tangents(axis)
    return combine(tangent, bitangent, axis, local)


@helper
def facing(normal: Vec3) -> int:
    """The signed dominant axis, 0 to 5. The uneven weights keep rounding from deciding at exactly 45 degrees."""
    x, y, z = abs(normal[0]) * 0.998, abs(normal[1]) * 0.999, abs(normal[2])
    on_z, on_y = (z >= x) & (z >= y), y >= x
    value = normal[2] if on_z else normal[1] if on_y else normal[0]
    return 4 * on_z + 2 * (on_y & (not on_z)) + (value < 0)


@helper
def luminance(color: Vec3) -> float:
    return 0.2126 * color[0] + 0.7152 * color[1] + 0.0722 * color[2]


@helper
def clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


@helper
def accumulate(row: Any, a: Vec3) -> None:
    store(row, add(load(row), a))
