"""Packing footprints into one page, tallest first.

The leading charts that fill their rectangles go into a binary tree of free space, which is quick. The rest
take the lowest place where their true footprint fits, holes in other charts included.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Ints
from ..numeric.jit import helper, kernel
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
    free: Ints  # (side, words) uint64, a bit for each cell
    lowest: Ints  # for each kind of size and coverage, the row below which such a chart found no room
    cells: Ints  # (cells, 2) of the chart being placed
    fits: Ints  # a row's worth of bits


def pack(footprints: Footprints, side: int, most_turns: int, taken: Bools | None = None) -> Placement:
    """Each chart may take any of the first `most_turns` quarter turns, and none of the (side, side) `taken` cells."""
    sizes, areas = footprints.sizes, footprints.areas
    order = np.lexsort((-areas, -sizes.min(1) * 4 - sizes.max(1)))
    corners, turns = np.full((len(sizes), 2), -1), np.zeros(len(sizes), np.int64)
    solid = (areas >= _SOLID * sizes.prod(1))[order[:_TREE_CHARTS]] & (taken is None)
    _place_rectangles(sizes, order[: np.append(solid, False).argmin()], side, corners)

    words = -(-side // _WORD)
    free = np.zeros((side, 2 * words + 1), np.uint64)
    free.view(np.uint8)[:, : -(-side // 8)] = np.packbits(
        np.ones(side, np.bool_) if taken is None else ~taken, -1, bitorder="little"
    )
    ladder = np.rint(np.log2(sizes) * _CLASSES_PER_DOUBLING).astype(np.int64)
    kinds = (ladder.max(1) * (ladder.max() + 1) + ladder.min(1)) * 4 + np.rint(3 * (areas / sizes.prod(1)) ** 2).astype(
        np.int64
    )
    page = _Page(
        free,
        np.zeros(kinds.max() + 1, np.int64),
        np.empty((areas[corners[:, 0] < 0].max(initial=0), 2), np.int32),
        np.empty(words, np.uint64),
    )
    _place_footprints(footprints, order, kinds, most_turns, page, corners, turns)
    missing = corners[:, 0] < 0
    if missing.any():
        return Placement(corners, turns, -areas[missing].sum() / areas.sum())
    return Placement(corners, turns, 1 - (corners[:, 1] + np.where(turns % 2, *sizes.T)).max() / side)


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
def _list_cells(footprints: Footprints, chart: int, cells: Ints) -> int:
    """List a footprint's cells in a scattered order, so that a bad place fails after a few of them."""
    width, height, count = footprints.sizes[chart, 0], footprints.sizes[chart, 1], 0
    for y in range(height):
        for x in range(width):
            if footprints.cells[footprints.offsets[chart] + y * width + x]:
                other = mix_bits(count) * (count + 1) >> 32
                cells[count, 0], cells[count, 1] = cells[other, 0], cells[other, 1]
                cells[other, 0], cells[other, 1] = x, y
                count += 1
    return count


@helper
def _turn_cells(cells: Ints, height: int) -> None:
    """A quarter turn anticlockwise."""
    for index in range(len(cells)):
        cells[index, 0], cells[index, 1] = height - 1 - cells[index, 1], cells[index, 0]


@helper
def _fits_in_row(free: Ints, cells: Ints, y: int, fits: Ints) -> bool:
    """Try every x at once: `fits` gets a bit for each. Past the page's right edge nothing is free."""
    for word in range(len(fits)):
        fits[word] = ~np.uint64(0)
    for index in range(len(cells)):
        row, shift, left = (
            free[y + cells[index, 1], cells[index, 0] >> 6 :],
            np.uint64(cells[index, 0] & 63),
            np.uint64(0),
        )
        for word in range(len(fits)):
            fits[word] &= row[word] >> shift | row[word + 1] << np.uint64(1) << (np.uint64(63) - shift)
            left |= fits[word]
        if not left:
            # What was in the way here is likely to be in the way one row up.
            for axis in range(2):
                cells[index, axis], cells[index >> 3, axis] = cells[index >> 3, axis], cells[index, axis]
            return False
    return True


@helper
def _lowest_bit(words: Ints) -> int:
    place = 0
    while not words[place >> 6] >> np.uint64(place & 63) & np.uint64(1):
        place += 1 if words[place >> 6] else _WORD
    return place


@helper
def _take(free: Ints, x: int, y: int) -> None:
    free[y, x >> 6] &= ~(np.uint64(1) << np.uint64(x & 63))


@kernel
def _place_footprints(
    footprints: Footprints, order: Ints, kinds: Ints, most_turns: int, page: _Page, corners: Ints, turns: Ints
) -> None:
    side = len(page.free)
    for chart in order:
        width, height = footprints.sizes[chart, 0], footprints.sizes[chart, 1]
        if corners[chart, 0] >= 0:
            for y in range(height):
                for x in range(width):
                    if footprints.cells[footprints.offsets[chart] + y * width + x]:
                        _take(page.free, corners[chart, 0] + x, corners[chart, 1] + y)
            continue
        cells = page.cells[: _list_cells(footprints, chart, page.cells)]
        start, top = page.lowest[kinds[chart]] if len(cells) < _LARGE * side * side else 0, side + 1
        tries = 0 if max(width, height) > side else min(most_turns, 2 if len(cells) == width * height else 4)
        for turn in range(tries):
            for y in range(start, top - height):
                if _fits_in_row(page.free, cells, y, page.fits):
                    corners[chart, 0], corners[chart, 1], turns[chart], top = (
                        _lowest_bit(page.fits),
                        y,
                        turn,
                        y + height,
                    )
                    break
            _turn_cells(cells, height)
            width, height = height, width
        if tries:
            page.lowest[kinds[chart]] = max(top - max(width, height), 0)
        if corners[chart, 0] >= 0:
            for _ in range((turns[chart] - tries) % 4):
                _turn_cells(cells, height)
                width, height = height, width
            for index in range(len(cells)):
                _take(page.free, corners[chart, 0] + cells[index, 0], corners[chart, 1] + cells[index, 1])
