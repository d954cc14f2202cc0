"""The texels that charts cover, and the points of the surface within them."""

from typing import NamedTuple

import numpy as np

from ..atlas.charts import Charts
from ..atlas.raster import barycentrics, column_range, nearest_weights, row_range
from ..atlas.surface import Surface
from ..numeric.arrays import Array, spans, starts_of, whole_spans
from ..numeric.jit import helper, kernel
from ..numeric.pool import Pool
from ..trace.rays import POINT
from ..trace.tracer import Tracer
from .points import place_point, rise_to_rendered

TEXEL = np.dtype(
    [
        ("x", np.uint16),
        ("y", np.uint16),
        ("triangles", np.int32, 4),  # one in each quarter that has any, else -1; left to right, then upward
        ("previous", np.int32, 2),  # how many places back its left and lower neighbours in the chart are, or 0
    ]
)
NO_CHART = -1
_BANDS = 32
_TILE_TEXELS = 1 << 15


class Coverage(NamedTuple):
    """One page."""

    texels: Array  # TEXEL, chart by chart, each in Z order
    first: Array  # (charts + 1,) into `texels`
    owner: Array  # (side, side) int32 the chart that each texel is in or pads, or NO_CHART
    contested: Array  # (charts,) bool: bilinear filtering reads it together with another chart


def cover_page(pool: Pool, surface: Surface, charts: Charts, triangles: Array, side: int) -> Coverage:
    quarters, owner = np.full((side, side, 4), -1, np.int32), np.full((side, side), NO_CHART, np.int32)
    contested = np.zeros(charts.label.max() + 1, np.bool_)
    triangles = triangles[surface.areas[triangles] > 0]
    heights = charts.uvs[triangles, :, 1].T.copy()
    lows, highs = heights.min(0) - 1, heights.max(0) + 1

    def rasterise(band: slice) -> Array:
        near = triangles[(lows < band.stop) & (highs > band.start)]
        counts = np.zeros(len(contested), np.int64)
        _rasterise(charts, near, band.start, band.stop, quarters, owner, contested, counts)
        return counts

    first = starts_of(np.sum(pool.map(rasterise, spans(side, -(-side // _BANDS))), axis=0))
    texels = np.empty(first[-1], TEXEL)
    _list_texels(quarters, owner, first[:-1].copy(), texels)
    return Coverage(texels, first, owner, contested)


def tiles_of(coverage: Coverage, texel: Array) -> list[tuple[Array, Array]]:
    """Runs of whole charts, the longest first: their texels, and each texel's size from its chart's `texel`."""
    sizes = np.repeat(texel, np.diff(coverage.first))
    runs = sorted(whole_spans(coverage.first, _TILE_TEXELS), key=lambda span: span.start - span.stop)
    return [(coverage.texels[span], sizes[span]) for span in runs]


@helper
def first_triangle(quarters: Array) -> int:
    return max(max(quarters[0], quarters[1]), max(quarters[2], quarters[3]))


@kernel
def _rasterise(
    charts: Charts,
    triangles: Array,
    start: int,
    stop: int,
    quarters: Array,
    owner: Array,
    contested: Array,
    counts: Array,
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
            if first_triangle(quarters[row, column]) >= 0:
                owner[row, column] = charts.label[first_triangle(quarters[row, column])]
                counts[owner[row, column]] += 1


@helper
def _even_bits(code: int) -> int:
    code &= 0x55555555
    code = (code | code >> 1) & 0x33333333
    code = (code | code >> 2) & 0x0F0F0F0F
    code = (code | code >> 4) & 0x00FF00FF
    return (code | code >> 8) & 0xFFFF


@kernel
def _list_texels(quarters: Array, owner: Array, free_place: Array, texels: Array) -> None:
    """In Z order a texel comes after its left and lower neighbours. `quarters` is reused to hold places."""
    side, span = len(owner), 1
    while span < side:
        span *= 2
    for code in range(span * span):
        x, y = _even_bits(code), _even_bits(code >> 1)
        if x >= side or y >= side or first_triangle(quarters[y, x]) < 0:
            continue
        chart = owner[y, x]
        place = free_place[chart]
        free_place[chart] += 1
        texel = texels[place]
        texel.x, texel.y = x, y
        for quarter in range(4):
            texel.triangles[quarter] = quarters[y, x, quarter]
        quarters[y, x, 0] = place
        for axis in range(2):
            nx, ny = x - 1 + axis, y - axis
            linked = min(nx, ny) >= 0 and owner[ny, nx] == chart and quarters[ny, nx, 0] >= 0
            texel.previous[axis] = place - quarters[ny, nx, 0] if linked else 0


def texel_points(surface: Surface, uvs: Array, tracer: Tracer, texels: Array, offsets: Array) -> Array:
    """For each texel, the surface points nearest to its (texels, count, 2) offsets from its lower left corner."""
    points, receivers = np.empty(offsets.size // 2, POINT), np.empty(offsets.size // 2, np.int32)
    _place_in_texels(surface, uvs, tracer.margins, texels, np.ascontiguousarray(offsets, np.float32), points, receivers)
    rise_to_rendered(surface, tracer, receivers, points)
    return points


@kernel
def _place_in_texels(
    surface: Surface, uvs: Array, margins: Array, texels: Array, offsets: Array, points: Array, receivers: Array
) -> None:
    for index in range(len(points)):
        texel, offset = texels[index // offsets.shape[1]], offsets[index // offsets.shape[1], index % offsets.shape[1]]
        x, y = np.float64(offset[0]), np.float64(offset[1])
        quarter, flip = 2 * (y > 0.5) + (x > 0.5), 0
        while texel.triangles[quarter ^ flip] < 0:  # mirror the offset into a quarter that the chart covers
            flip += 1
        triangle = int(texel.triangles[quarter ^ flip])
        weights = nearest_weights(
            uvs[triangle], texel.x + (1 - x if flip & 1 else x), texel.y + (1 - y if flip & 2 else y)
        )
        place_point(surface, margins, triangle, weights, points[index])
        receivers[index] = surface.receiver[triangle]
