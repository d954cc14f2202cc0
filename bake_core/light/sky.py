"""Splitting a sky into its smooth part and its peaks.

A grid of n rows has 2n columns, in equal steps of latitude and longitude.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints
from ..scene import LUMINANCE, Sky

_SMOOTH_ROWS = 128
_WINDOW_ROWS = 64
_PEAK = 6  # times the mean of the rest
_SUN = 20  # times that again: looked at more closely
_CLOSER, _MOST_CLOSER = 8, 2048  # pixels a side for such a cell, and how many cells
_WIDEST_PEAK_ROWS = 16
_PEAK_SHARE = 1 / 24  # of the light of all peaks, that one may hold


class Window(NamedTuple):
    """Some cells of a grid."""

    rows: Ints
    columns: Ints
    grid: int  # its rows


def directions(rows: Floats, columns: Floats, grid: int) -> Floats:
    # Short of the poles, so that no cell has two corners in one place.
    polar, azimuth = np.clip(rows * np.pi / grid, 1e-5, np.pi - 1e-5), (columns / grid - 1) * np.pi
    return np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), -np.cos(polar)], -1)


def _solid_angles(rows: Ints, grid: int) -> Floats:
    return (np.cos(rows * np.pi / grid) - np.cos((rows + 1) * np.pi / grid)) * np.pi / grid


def whole_sky(look: Callable[[Window, int], Floats], grid: int) -> Floats:
    """`look` returns (cells, side, side, 3) pixels of radiance for the cells of a window."""
    side = grid // _WINDOW_ROWS
    window_rows, window_columns = np.indices((_WINDOW_ROWS, 2 * _WINDOW_ROWS)).reshape(2, -1)
    cells = look(Window(window_rows, window_columns, _WINDOW_ROWS), side)
    return cells.reshape(_WINDOW_ROWS, -1, side, side, 3).swapaxes(1, 2).reshape(grid, 2 * grid, 3)


def split_sky(look: Callable[[Window, int], Floats], grid: int) -> Sky:
    radiance = whole_sky(look, grid)
    brightness, weights = radiance @ LUMINANCE, _solid_angles(np.arange(grid), grid) / (4 * np.pi)
    cap = np.inf
    for _ in range(3):
        cap = _PEAK * float(weights @ np.clip(brightness, 0, cap).sum(1)) + 1e-20

    def excess(colors: Floats) -> Floats:
        return colors * (1 - cap / np.maximum(colors @ LUMINANCE, cap))[..., None]

    suns = brightness > max(_SUN * cap, np.partition(brightness.ravel(), -_MOST_CLOSER)[-_MOST_CLOSER])
    for axis in (0, 1):
        suns = suns | np.roll(suns, 1, axis) | np.roll(suns, -1, axis)
    rows, columns = np.nonzero((brightness > cap) & ~suns)
    pixels = [_lit_pixels(rows, columns, grid, excess(radiance[rows, columns]))]
    if suns.any():
        rows, columns = np.nonzero(suns)
        colors = excess(look(Window(rows, columns, grid), _CLOSER)).reshape(-1, 3)
        up, across = np.indices((_CLOSER, _CLOSER)).reshape(2, -1)
        fine_rows, fine_columns = (_CLOSER * rows[:, None] + up).ravel(), (_CLOSER * columns[:, None] + across).ravel()
        pixels.append(_lit_pixels(fine_rows, fine_columns, grid * _CLOSER, colors))

    radiance[brightness > cap] -= excess(radiance[brightness > cap])
    step = grid // _SMOOTH_ROWS
    smooth = radiance.reshape(_SMOOTH_ROWS, step, -1, 3).mean(1).reshape(_SMOOTH_ROWS, -1, step, 3).mean(2)
    return Sky(smooth, *_merged_peaks(*(np.concatenate(field) for field in zip(*pixels, strict=True))))


def _lit_pixels(rows: Ints, columns: Ints, grid: int, radiance: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Their centres on a grid of one row, their irradiance and their solid angles."""
    lit = radiance @ LUMINANCE > 0
    sizes = _solid_angles(rows[lit], grid)
    return (rows[lit] + 0.5) / grid, (columns[lit] + 0.5) / grid, radiance[lit] * sizes[:, None], sizes


def _merged_peaks(rows: Floats, columns: Floats, irradiance: Floats, sizes: Floats) -> tuple[Floats, Floats, Floats]:
    """Merge pixels within the cells of a quadtree, which is finest where they are brightest."""
    power = irradiance @ LUMINANCE
    label, left, count = np.zeros(len(power), np.int64), np.arange(len(power)), 0
    for grid in _WIDEST_PEAK_ROWS << np.arange(10):
        keys, cell = np.unique(
            (rows[left] * grid).astype(int) * 2 * grid + (columns[left] * grid).astype(int), return_inverse=True
        )
        label[left], count = count + cell, count + len(keys)
        left = left[np.bincount(cell, power[left])[cell] > _PEAK_SHARE * power.sum()]
    label = np.unique(label, return_inverse=True)[1]

    def total(values: Floats) -> Floats:
        return np.stack([np.bincount(label, column) for column in values.T], 1)

    powers = np.bincount(label, power)
    means = total(directions(rows, columns, 1) * power[:, None]) / powers[:, None]
    lengths = np.linalg.norm(means, axis=1)
    # The mean of unit vectors over a cone of half angle r is 1 - r^2 / 4 long.
    radii = np.sqrt(4 * np.maximum(1 - lengths, 0) + np.bincount(label, power * sizes) / powers / np.pi)
    return means / lengths[:, None], total(irradiance), radii
