"""The cells of a page that each chart needs: those that it covers, and its padding."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, starts_of, whole_spans
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..settings import Settings
from .raster import SLACK, column_range, row_range

_CHUNK = 1 << 15


class Grid(NamedTuple):
    padding: int  # texel centres nearer than this to a chart are its own; 1 is what bilinear filtering reads
    cell: int  # side of the blocks that charts never share, in texels

    @staticmethod
    def of(settings: Settings) -> "Grid":
        """A mip map's texel is a block, and filtering there reads every block within half of one."""
        block = 1 << settings.mip_levels
        return Grid(max(settings.padding, block // 2 + 1), max(block, 4 if settings.block_align else 1))

    @property
    def reach(self) -> float:
        """How far a footprint extends past its chart. A chart's edge then lies on texel centres."""
        return self.padding - 0.5

    def cells(self, extents: Floats) -> Ints:
        return np.ceil((extents + 2 * self.reach - SLACK) / self.cell).astype(np.int64)


class Shapes(NamedTuple):
    """Some charts, ready to be rasterised at any scale."""

    uvs: Floats  # (triangles, 3, 2) float32, chart by chart, from each chart's corner
    offsets: Ints  # (charts + 1,)


class Footprints(NamedTuple):
    sizes: Ints  # (charts, 2) width and height in cells
    offsets: Ints  # (charts + 1,) into `cells`
    cells: Ints  # uint8, row by row
    areas: Ints  # (charts,) cells that each takes


def footprints_of(pool: Pool, shapes: Shapes, scales: Floats, extents: Floats, grid: Grid) -> Footprints:
    """`scales` takes each chart's two axes to texels, and `extents` is its size after that."""
    sizes = grid.cells(extents)
    offsets = starts_of(sizes[:, 0] * sizes[:, 1])
    footprints = Footprints(sizes, offsets, np.zeros(offsets[-1], np.uint8), np.zeros(len(sizes), np.int64))

    def rasterise(span: slice) -> None:
        start, stop = np.searchsorted(shapes.offsets, [span.start, span.stop])
        _rasterise(shapes, start, stop, scales, grid.reach, float(grid.cell), np.empty((3, 2)), footprints)

    pool.map(rasterise, whole_spans(shapes.offsets, _CHUNK))
    return footprints


@kernel
def _rasterise(
    shapes: Shapes,
    start: int,
    stop: int,
    scales: Floats,
    reach: float,
    cell: float,
    placed: Floats,
    footprints: Footprints,
) -> None:
    for chart in range(start, stop):
        width, height = footprints.sizes[chart, 0], footprints.sizes[chart, 1]
        for triangle in range(shapes.offsets[chart], shapes.offsets[chart + 1]):
            for corner in range(3):
                for axis in range(2):
                    placed[corner, axis] = shapes.uvs[triangle, corner, axis] * scales[chart, axis] + reach
            bottom, top = row_range(placed, reach, cell)
            for row in range(max(bottom, 0), min(top, height)):
                left, right = column_range(placed, row, reach, cell)
                cells = footprints.cells[footprints.offsets[chart] + row * width :]
                for column in range(max(left, 0), min(right, width)):
                    cells[column] = 1
        area = 0
        for is_taken in footprints.cells[footprints.offsets[chart] : footprints.offsets[chart + 1]]:
            area += is_taken
        footprints.areas[chart] = area
