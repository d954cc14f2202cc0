"""Packing footprints into one page, tallest first.

The leading charts that fill their rectangles go into a binary tree of free space, which is quick. The rest
take the lowest place where their true footprint fits, holes in other charts included.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import helper, kernel
from ..scene import Array
from .footprint import Footprints

_SOLID = 0.97  # share of its rectangle that a chart covers, to be packed as a rectangle
_TREE_CHARTS = 256
_WORD = 64
_SIZE_CLASSES = 64


class Placement(NamedTuple):
    corners: Array  # (charts, 2) in cells
    turns: Array  # (charts,) quarter turns anticlockwise
    spare: float  # share of the page left above the charts, or minus the share of their area that did not fit


def pack(footprints: Footprints, side: int, most_turns: int) -> Placement:
    """Each chart may take any of the first `most_turns` quarter turns."""
    sizes = footprints.sizes
    areas = np.add.reduceat(footprints.cells, footprints.first[:-1], dtype=np.int64)
    order = np.lexsort((-areas, -sizes.min(1) * 4 - sizes.max(1)))
    corners, turns = np.full((len(sizes), 2), -1), np.zeros(len(sizes), np.int64)
    solid = (areas >= _SOLID * sizes.prod(1))[order[:_TREE_CHARTS]]
    _place_rectangles(sizes, order[: np.append(solid, False).argmin()], side, corners)

    free = np.zeros((side, side // _WORD + 2), np.uint64)
    free.view(np.uint8)[:, : -(-side // 8)] = np.packbits(np.ones(side, np.uint8), bitorder="little")
    lowest = np.zeros((_SIZE_CLASSES, _SIZE_CLASSES, 8), np.int64)
    _place_footprints(footprints, order, free, lowest, np.empty((areas.max(), 2), np.int32), most_turns, corners, turns)
    missing = corners[:, 0] < 0
    if missing.any():
        return Placement(corners, turns, -areas[missing].sum() / areas.sum())
    return Placement(corners, turns, 1 - (corners[:, 1] + np.where(turns % 2, *sizes.T)).max() / side)


def _place_rectangles(sizes: Array, charts: Array, side: int, corners: Array) -> None:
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
def _turned(x: int, y: int, width: int, height: int, turn: int) -> tuple[int, int]:
    if turn >= 2:
        x, y = width - 1 - x, height - 1 - y
    return (height - 1 - y, x) if turn % 2 else (x, y)


@helper
def _list_cells(footprints: Footprints, chart: int, cells: Array) -> int:
    """List a footprint's cells in a scattered order, so that a bad place fails after a few of them."""
    width, total = footprints.sizes[chart, 0], footprints.first[chart + 1] - footprints.first[chart]
    stride, count, index = int(total * 0.618) + 1, 0, 0
    while math.gcd(stride, total) != 1:
        stride += 1
    for _ in range(total):
        if footprints.cells[footprints.first[chart] + index]:
            cells[count, 0], cells[count, 1] = index % width, index // width
            count += 1
        index = (index + stride) % total
    return count


@helper
def _free_run(row: Array, x: int) -> np.uint64:
    """Whether each of the 64 cells from x on is free."""
    shift = np.uint64(x & 63)
    return row[x >> 6] >> shift | row[(x >> 6) + 1] << np.uint64(1) << (np.uint64(63) - shift)


@helper
def _lowest_fit(free: Array, cells: Array, width: int, height: int, turn: int, rows: tuple[int, int]) -> tuple[int, int]:
    """Try 64 places at once. Returns x and y, or -1 for x."""
    across = height if turn % 2 else width
    for y in range(rows[0], rows[1]):
        for x in range(0, len(free) - across + 1, _WORD):
            fits = ~np.uint64(0) >> np.uint64(max(x + _WORD - (len(free) - across + 1), 0))
            for index in range(len(cells)):
                dx, dy = _turned(np.int64(cells[index, 0]), np.int64(cells[index, 1]), width, height, turn)
                fits &= _free_run(free[y + dy], x + dx)
                if not fits:
                    # What was in the way here is likely to be in the way at the next place.
                    for axis in range(2):
                        cells[index, axis], cells[index >> 3, axis] = cells[index >> 3, axis], cells[index, axis]
                    break
            if fits:
                offset = 0
                while not fits >> np.uint64(offset) & np.uint64(1):
                    offset += 1
                return x + offset, y
    return -1, rows[1]


@kernel
def _place_footprints(
    footprints: Footprints, order: Array, free: Array, lowest: Array, listed: Array, most_turns: int, corners: Array, turns: Array
) -> None:
    """`lowest` remembers, by size and coverage, the row below which a like chart found no room."""
    side = len(free)
    for chart in order:
        width, height = footprints.sizes[chart, 0], footprints.sizes[chart, 1]
        cells = listed[: _list_cells(footprints, chart, listed)]
        if corners[chart, 0] < 0 and max(width, height) <= side:
            like = lowest[min(width, _SIZE_CLASSES - 1), min(height, _SIZE_CLASSES - 1)]
            coverage = 7 * len(cells) // (width * height)
            start, top = like[coverage] if max(width, height) < _SIZE_CLASSES else 0, side + 1
            for turn in range(min(most_turns, 2 if coverage == 7 else 4)):
                up = width if turn % 2 else height
                x, y = _lowest_fit(free, cells, width, height, turn, (start, top - up))
                if x >= 0:
                    corners[chart, 0], corners[chart, 1], turns[chart], top = x, y, turn, y + up
            like[coverage] = max(top - max(width, height), 0)
        if corners[chart, 0] >= 0:
            for index in range(len(cells)):
                dx, dy = _turned(np.int64(cells[index, 0]), np.int64(cells[index, 1]), width, height, turns[chart])
                x, y = corners[chart, 0] + dx, corners[chart, 1] + dy
                free[y, x >> 6] &= ~(np.uint64(1) << np.uint64(x & 63))
