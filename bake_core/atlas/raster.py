"""Conservative rasterisation of UV triangles, which are (3, 2) arrays in texels."""

import math

import numpy as np

from ..numeric.arrays import Floats
from ..numeric.jit import helper

# A triangle must reach this far into a cell to touch it. It is above float32's error in the largest page.
SLACK = 0.004


@helper
def cell_range(low: float, high: float, reach: float, size: float) -> tuple[int, int]:
    """The cells of a given size that the interval touches, once it is widened by `reach`."""
    first = math.floor((low - reach + SLACK) / size)
    return first, max(math.floor((high + reach - SLACK) / size), first) + 1


@helper
def row_range(triangle: Floats, reach: float, size: float) -> tuple[int, int]:
    a, b, c = np.float64(triangle[0, 1]), np.float64(triangle[1, 1]), np.float64(triangle[2, 1])
    return cell_range(min(a, min(b, c)), max(a, max(b, c)), reach, size)


@helper
def column_range(triangle: Floats, row: int, reach: float, size: float) -> tuple[int, int]:
    """The cells of one row that the triangle touches, once it is widened by `reach` along both axes."""
    bottom, top = row * size - reach, (row + 1) * size + reach
    left, right = np.inf, -np.inf
    for corner in range(3):
        x, y = np.float64(triangle[corner, 0]), np.float64(triangle[corner, 1])
        other = 0 if corner == 2 else corner + 1
        dx, dy = triangle[other, 0] - x, triangle[other, 1] - y
        if bottom - SLACK <= y <= top + SLACK:
            left, right = min(left, x), max(right, x)
        for level in (bottom, top):
            if (y < level) != (y + dy < level):
                crossing = x + dx * (level - y) / dy
                left, right = min(left, crossing), max(right, crossing)
    return cell_range(left, right, reach, size) if left <= right else (0, 0)


@helper
def barycentrics(triangle: Floats, x: float, y: float) -> tuple[float, float, float]:
    """The weights of the triangle's corners at a point; all equal if it has no area."""
    ax, ay, bx, by = triangle[0, 0] - x, triangle[0, 1] - y, triangle[1, 0] - x, triangle[1, 1] - y
    cx, cy = triangle[2, 0] - x, triangle[2, 1] - y
    a, b, c = bx * cy - by * cx, cx * ay - cy * ax, ax * by - ay * bx
    total = a + b + c
    return (a / total, b / total, c / total) if abs(total) > 1e-12 else (1 / 3, 1 / 3, 1 / 3)


@helper
def nearest_weights(triangle: Floats, x: float, y: float) -> tuple[float, float, float]:
    """The weights of the triangle's nearest point to the given one."""
    weights = barycentrics(triangle, x, y)
    if weights[0] >= 0 and weights[1] >= 0 and weights[2] >= 0:
        return weights
    nearest = np.inf
    for corner in range(3):
        other = 0 if corner == 2 else corner + 1
        px, py = x - triangle[corner, 0], y - triangle[corner, 1]
        dx, dy = (
            np.float64(triangle[other, 0]) - triangle[corner, 0],
            np.float64(triangle[other, 1]) - triangle[corner, 1],
        )
        t = min(max((px * dx + py * dy) / (dx * dx + dy * dy + 1e-30), 0.0), 1.0)
        squared = (px - t * dx) ** 2 + (py - t * dy) ** 2
        if squared < nearest:
            nearest = squared
            weights = (1 - t, t, 0.0) if corner == 0 else (0.0, 1 - t, t) if corner == 1 else (t, 0.0, 1 - t)
    return weights
