"""Packing footprints into one page, tallest first.

The leading charts that fill their rectangles go into a binary tree of free space, which is quick. The rest
take the lowest place where their true footprint fits, holes in other charts included.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Ints
from ..numeric.jit import helper, kernel, wide_int
from ..numeric.sampling import mix_bits
from .footprint import Footprints

_SOLID = 0.97  # share of its rectangle that a chart covers, to be packed as a rectangle
_TREE_CHARTS = 256
_WORD = 64
_LARGE = 1 / 512  # of the page: such a chart is worth a search from the bottom
_CLASSES_PER_DOUBLING = 3  # charts of like size share what was learned about the free space


class Placement(NamedTuple):
    corners: Ints  # (charts, 2) in cells, or -1 for one that found no room
    turns: Ints  # (charts,) quarter turns anticlockwise
    spare: float  # share of the page left above the charts, or minus the share of their area that did not fit


class _Page(NamedTuple):
    free: Ints  # (levels, side, words) uint64, with a bit for each cell that begins a free run of 2^level cells
    lowest: Ints  # for each kind of size and coverage, the row below which such a chart found no room
    runs: Ints  # (4 turns, runs, 4) of the chart being placed: the row, the first column, the length and its level
    fits: Ints  # a row's worth of bits


def pack(footprints: Footprints, side: int, most_turns: int, taken: Bools | None = None) -> Placement:
    """Each chart may take any of the first `most_turns` quarter turns, and none of the (side, side) `taken` cells."""
    sizes, areas = footprints.sizes, footprints.areas
    order = np.lexsort((-areas, -sizes.min(1) * 4 - sizes.max(1)))
    corners, turns = np.full((len(sizes), 2), -1), np.zeros(len(sizes), np.int64)
    solid = (areas >= _SOLID * sizes.prod(1))[order[:_TREE_CHARTS]] & (taken is None)
    _place_rectangles(sizes, order[: np.append(solid, False).argmin()], side, corners)

    ladder = np.rint(np.log2(sizes) * _CLASSES_PER_DOUBLING).astype(np.int64)
    kinds = (ladder.max(1) * (ladder.max() + 1) + ladder.min(1)) * 4 + np.rint(3 * (areas / sizes.prod(1)) ** 2).astype(
        np.int64
    )
    page = _Page(
        _free_runs(np.ones((1, side), np.bool_) if taken is None else ~taken),
        np.zeros(kinds.max() + 1, np.int64),
        np.empty((4, np.minimum(areas, (sizes.prod(1) + sizes.max(1)) // 2).max(), 4), np.int32),
        np.empty(-(-side // _WORD), np.uint64),
    )
    _place_footprints(footprints, order, kinds, most_turns, page, corners, turns)
    missing = corners[:, 0] < 0
    if missing.any():
        return Placement(corners, turns, -areas[missing].sum() / areas.sum())
    return Placement(corners, turns, 1 - (corners[:, 1] + np.where(turns % 2, *sizes.T)).max() / side)


def _free_runs(free: Bools) -> Ints:
    """From a page's free cells, or from one row that stands for all."""
    side = free.shape[1]
    bits = np.zeros((side.bit_length(), side, side // _WORD + 2), np.uint64)
    for level, rows in enumerate(bits.view(np.uint8)):
        rows[:, : -(-free.shape[1] // 8)] = np.packbits(free, -1, bitorder="little")
        free = free[:, : -(1 << level)] & free[:, 1 << level :]
    return bits


def _place_rectangles(sizes: Ints, charts: Ints, side: int, corners: Ints) -> None:
    """Each chart takes the lowest free leaf that holds it, and splits what is left of that leaf in two."""
    leaves = [(0, 0, side, side)]
    for chart, (width, height) in zip(charts.tolist(), sizes[charts].tolist(), strict=True):
        leaf = min((leaf for leaf in leaves if leaf[2] >= width and leaf[3] >= height), default=None)
        if leaf is None:
            return
        y, x, room_across, room_up = leaf
        corners[chart] = x, y
        leaves.remove(leaf)
        leaves += [(y, x + width, room_across - width, height), (y + height, x, room_across, room_up - height)]


@helper
def _add_run(runs: Ints, count: int, y: int, x: int, length: int) -> int:
    """In a scattered order, so that a bad place fails after a few of them."""
    other, level = mix_bits(count) * (count + 1) >> 32, 0
    while length >> level > 1:
        level += 1
    for field in range(4):
        runs[count, field] = runs[other, field]
    runs[other, 0], runs[other, 1], runs[other, 2], runs[other, 3] = y, x, length, level
    return count + 1


@helper
def _list_runs(footprints: Footprints, chart: int, turn: int, runs: Ints) -> int:
    """The rows of a footprint, after some quarter turns anticlockwise. Returns their count."""
    width, height = footprints.sizes[chart, 0], footprints.sizes[chart, 1]
    is_solid, count = footprints.areas[chart] == width * height, 0
    first, across, up = footprints.offsets[chart], wide_int(1), width
    for _ in range(turn):
        first, across, up, width, height = first + (height - 1) * up, -up, across, height, width
    for y in range(height):
        length = width * is_solid
        for x in range(length, width):
            if footprints.cells[first + y * up + x * across]:
                length += 1
            elif length:
                count, length = _add_run(runs, count, y, x - length, length), 0
        if length:
            count = _add_run(runs, count, y, width - length, length)
    return count


@helper
def _word_at(row: Ints, word: int, shift: int) -> np.uint64:
    """The bits that begin `shift` cells after a word does."""
    first, part = np.uint64(word + (shift >> 6)), np.uint64(shift & 63)
    return np.uint64(row[first] >> part | row[first + np.uint64(1)] << np.uint64(1) << (np.uint64(63) - part))


@helper
def _leftmost_fit(page: _Page, runs: Ints, y: int, width: int) -> int:
    """Or -1. Every x is tried at once, with a bit for each. Two runs of its level cover a run, one from each end."""
    fits, low, high = page.fits, 0, (page.free.shape[1] - width) // _WORD + 1
    for word in range(high):
        fits[word] = ~np.uint64(0)
    for index in range(len(runs)):
        row, x = page.free[runs[index, 3], y + runs[index, 0]], wide_int(runs[index, 1])
        last, left = x + runs[index, 2] - (1 << runs[index, 3]), np.uint64(0)
        for word in range(low, high):
            fits[np.uint64(word)] &= _word_at(row, word, x) & _word_at(row, word, last)
            left |= fits[np.uint64(word)]
        if not left:
            # What was in the way here is likely to be in the way one row up.
            for field in range(4):
                runs[index, field], runs[index >> 3, field] = runs[index >> 3, field], runs[index, field]
            return -1
        while not fits[low]:
            low += 1
        while not fits[high - 1]:
            high -= 1
    x = 0
    while not fits[low] >> np.uint64(x) & np.uint64(1):
        x += 1
    return low * _WORD + x


@helper
def _take(free: Ints, runs: Ints, x: int, y: int) -> None:
    for level in range(len(free)):
        for run in runs:
            row, start, stop = free[level, y + run[0]], max(x + run[1] + 1 - (1 << level), 0), x + run[1] + run[2]
            while start < stop:
                count = min(stop - start, _WORD - (start & 63))
                row[start >> 6] &= ~(~np.uint64(0) >> np.uint64(_WORD - count) << np.uint64(start & 63))
                start += count


@kernel
def _place_footprints(
    footprints: Footprints, order: Ints, kinds: Ints, most_turns: int, page: _Page, corners: Ints, turns: Ints
) -> None:
    side = page.free.shape[1]
    for chart in order:
        width, height, area = footprints.sizes[chart, 0], footprints.sizes[chart, 1], footprints.areas[chart]
        if max(width, height) > side:
            continue
        chosen = page.runs[0, : _list_runs(footprints, chart, wide_int(0), page.runs[0])]
        if corners[chart, 0] < 0:
            start, top = page.lowest[kinds[chart]] if area < _LARGE * side * side else 0, side + 1
            for turn in range(min(most_turns, 2 if area == width * height else 4)):
                runs = page.runs[turn, : _list_runs(footprints, chart, turn, page.runs[turn])] if turn else chosen
                for y in range(start, top - height):
                    x = _leftmost_fit(page, runs, y, width)
                    if x >= 0:
                        corners[chart, 0], corners[chart, 1], turns[chart], top, chosen = x, y, turn, y + height, runs
                        break
                width, height = height, width
            page.lowest[kinds[chart]] = max(top - max(width, height), 0)
        if corners[chart, 0] >= 0:
            _take(page.free, chosen, corners[chart, 0], corners[chart, 1])
