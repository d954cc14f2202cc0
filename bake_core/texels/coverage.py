"""The texels that charts cover, in tiles: runs of small charts, or square parts of a large one."""

from typing import NamedTuple

import numpy as np

from ..atlas.charts import Charts
from ..atlas.footprint import Grid
from ..atlas.raster import barycentrics, column_range, row_range
from ..numeric.arrays import Bools, Ints, Records, grouped, starts_of
from ..numeric.jit import helper, kernel
from ..numeric.pool import Pool
from ..post.dilate import NO_CHART

TEXEL = np.dtype(
    [
        ("x", np.uint16),
        ("y", np.uint16),
        ("chart", np.int32),
        ("triangles", np.int32, 4),  # one in each quarter that has any, else -1; left to right, then upward
        ("previous", np.int32, 2),  # how many places back its left and lower neighbours in the chart and tile are, or 0
    ]
)
_BAND = 32  # rows
_PART = 128  # side of the squares that a larger chart is cut into
# Between a tile's kernels Python holds the GIL, so tiles are as large as still leaves every thread many.
_TILES, _FEWEST_TEXELS, _MOST_TEXELS = 1 << 8, 1 << 13, 1 << 16


class Coverage(NamedTuple):
    """One page."""

    quarters: Ints  # (side, side, 4) int32, as in TEXEL
    owner: Ints  # (side, side) int32 the chart that each texel is in or pads, or NO_CHART
    contested: Bools  # (charts,) bilinear filtering reads it together with another chart
    tiles: list[Ints]  # each (parts, 5): a chart, and the left, bottom, right and top of its part

    @property
    def covered(self) -> Bools:
        """(side, side): a triangle touches the texel."""
        halves = self.quarters.view(np.int64)
        return np.not_equal(halves[..., 0] & halves[..., 1], -1)

    def texels(self, tile: Ints) -> Records:
        """A tile's TEXELs, part by part, each in Z order."""
        texels = np.empty(_list_texels(self.quarters, self.owner, tile, _NO_PLACES, _NO_TEXELS), TEXEL)
        _list_texels(self.quarters, self.owner, tile, np.empty((_PART, _PART), np.int32), texels)
        return texels


_NO_PLACES, _NO_TEXELS = np.zeros((0, 0), np.int32), np.zeros(0, TEXEL)


def cover_page(pool: Pool, charts: Charts, triangles: Ints, side: int, grid: Grid) -> Coverage:
    quarters, owner = np.empty((side, side, 4), np.int32), np.empty((side, side), np.int32)
    contested = np.zeros(charts.label.max() + 1, np.bool_)
    a, b, c = charts.uvs[triangles].swapaxes(0, 1)
    lows, highs = np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)
    bottoms, tops = lows[:, 1] - grid.padding - grid.cell, highs[:, 1] + grid.padding + grid.cell

    def rasterise(start: int, stop: int) -> None:
        quarters[start:stop], owner[start:stop] = -1, NO_CHART
        near = triangles[(bottoms < stop) & (tops > start)]
        _rasterise(charts, near, start, stop, quarters, owner, contested)
        if grid.cell > 1:
            _claim_blocks(charts, near, start, stop, grid.reach, grid.cell, owner)

    pool.over(side, max(_BAND, side // 64), rasterise)
    if not len(triangles):
        return Coverage(quarters, owner, contested, [])
    order, offsets = grouped(charts.label[triangles])
    present = np.flatnonzero(np.diff(offsets))
    low, high = np.minimum.reduceat(lows[order], offsets[present]), np.maximum.reduceat(highs[order], offsets[present])
    boxes = np.clip(np.hstack([np.floor(low), np.floor(high) + 1]), 0, side).astype(np.int64)
    return Coverage(quarters, owner, contested, _tiles(present, boxes))


def _tiles(charts: Ints, boxes: Ints) -> list[Ints]:
    counts = -(-(boxes[:, 2:] - boxes[:, :2]) // _PART)
    chart = np.repeat(np.arange(len(charts)), counts.prod(1))
    row, column = np.divmod(np.arange(len(chart)) - starts_of(counts.prod(1))[chart], counts[chart, 0])
    corners = boxes[chart, :2] + _PART * np.column_stack([column, row])
    parts = np.column_stack([charts[chart], corners, np.minimum(corners + _PART, boxes[chart, 2:])])
    starts = starts_of((parts[:, 3:] - parts[:, 1:3]).prod(1))
    before = starts[:-1] // np.clip(starts[-1] // _TILES, _FEWEST_TEXELS, _MOST_TEXELS)
    return np.split(parts, np.flatnonzero(np.diff(before)) + 1)


@helper
def any_triangle(quarters: Ints) -> int:
    return max(max(quarters[0], quarters[1]), max(quarters[2], quarters[3]))


@kernel
def _rasterise(
    charts: Charts,
    triangles: Ints,
    start: int,
    stop: int,
    quarters: Ints,
    owner: Ints,
    contested: Bools,
) -> None:
    side = len(owner)
    for triangle in triangles:
        uvs, chart = charts.uvs[triangle], charts.label[triangle]
        bottom, top = row_range(uvs, 0.0, 0.5)
        for row in range(max(bottom, 2 * start), min(top, 2 * stop)):
            left, right = column_range(uvs, row, 0.0, 0.5)
            for column in range(max(left, 0), min(right, 2 * side)):
                texel, quarter = quarters[row >> 1, column >> 1], 2 * (row & 1) + (column & 1)
                if texel[quarter] >= 0:
                    a, b, c = barycentrics(uvs, (column + 0.5) / 2, (row + 0.5) / 2)
                    if min(a, min(b, c)) < 0:
                        continue
                texel[quarter] = triangle
        bottom, top = row_range(uvs, 0.5, 1.0)
        for row in range(max(bottom, start), min(top, stop)):
            left, right = column_range(uvs, row, 0.5, 1.0)
            for column in range(max(left, 0), min(right, side)):
                if owner[row, column] != NO_CHART and owner[row, column] != chart:
                    contested[chart] = True
                owner[row, column] = chart
    for row in range(start, stop):
        for column in range(side):
            if any_triangle(quarters[row, column]) >= 0:
                owner[row, column] = charts.label[any_triangle(quarters[row, column])]


@kernel
def _claim_blocks(charts: Charts, triangles: Ints, start: int, stop: int, reach: float, cell: int, owner: Ints) -> None:
    """So that each block is filled with the light of the one chart that has it."""
    for triangle in triangles:
        bottom, top = row_range(charts.uvs[triangle], reach, float(cell))
        for y in range(max(bottom * cell, start), min(top * cell, stop)):
            left, right = column_range(charts.uvs[triangle], y // cell, reach, float(cell))
            for x in range(max(left * cell, 0), min(right * cell, len(owner))):
                if owner[y, x] == NO_CHART:
                    owner[y, x] = charts.label[triangle]


@helper
def _even_bits(code: int) -> int:
    code &= 0x55555555
    code = (code | code >> 1) & 0x33333333
    code = (code | code >> 2) & 0x0F0F0F0F
    code = (code | code >> 4) & 0x00FF00FF
    return (code | code >> 8) & 0xFFFF


@kernel
def _list_texels(quarters: Ints, owner: Ints, parts: Ints, places: Ints, texels: Records) -> int:
    """In Z order a texel comes after its left and lower neighbours. With no `places`, they are only counted."""
    count = 0
    for part in parts:
        chart, left, bottom, width, height = part[0], part[1], part[2], part[3] - part[1], part[4] - part[2]
        code = 0
        while code < _PART * _PART:
            x, y = _even_bits(code), _even_bits(code >> 1)
            if x >= width or y >= height:
                code += code & -code if code else _PART * _PART  # past the whole block that starts here
                continue
            code += 1
            covered = owner[bottom + y, left + x] == chart and any_triangle(quarters[bottom + y, left + x]) >= 0
            if len(places):
                places[y, x] = count if covered else -1
            if covered and len(places):
                texel = texels[count]
                texel.x, texel.y, texel.chart = left + x, bottom + y, chart
                for quarter in range(4):
                    texel.triangles[quarter] = quarters[bottom + y, left + x, quarter]
                texel.previous[0] = count - places[y, x - 1] if x and places[y, x - 1] >= 0 else 0
                texel.previous[1] = count - places[y - 1, x] if y and places[y - 1, x] >= 0 else 0
            count += covered
    return count


def some_texels(texels: Records, chosen: Bools) -> Records:
    """Those of a tile's TEXELs, linked only to each other."""
    neighbours, places = np.arange(len(texels))[:, None] - texels["previous"], np.cumsum(chosen)
    some = texels.compress(chosen)
    some["previous"] = ((places[:, None] - places[neighbours]) * chosen[neighbours])[chosen]
    return some
