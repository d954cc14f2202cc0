"""Transfer: a sparse matrix from emitters to patches, found once by rays and applied once for each bounce."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import kernel
from ..numeric.lanes import LANES
from ..numeric.pool import Pool
from ..trace.tracer import Tracer
from .fans import SKY_CELLS, Emitters, cast_fan, empty_fan

_CHUNK_RAYS = 1 << 15
_CHUNK_ENTRIES = 1 << 18


class Transfer(NamedTuple):
    """A row for each patch, and a column for each of its rays."""

    emitters: Ints  # (patches, rays) int32
    weights: Floats  # (patches, rays, 1) float32; 3 in a scene with tinted glass
    bins: Ints  # (patches, rays) uint16 of their directions

    def apply(self, pool: Pool, radiance: Floats) -> Floats:
        """(patches, 3): the irradiance / pi that emitters of the given radiance give the patches."""
        rows, rays = self.emitters.shape
        gathered = np.empty((rows, 3), np.float32)
        pool.over(rows, _CHUNK_ENTRIES // rays, lambda start, stop: _multiply(self, start, stop, radiance, gathered))
        return gathered

    def influence(self, sensitivity: Floats) -> Floats:
        """(patches,): what a unit of radiance on each adds to the others' light, each weighted by its sensitivity."""
        sums = np.zeros(SKY_CELLS + len(self.emitters))
        _multiply_transposed(self, sensitivity.astype(np.float64), sums)
        return sums[SKY_CELLS:]

    def tally(self, brightness: Floats, usual: Floats, regions: Ints, sums: Floats) -> None:
        """Add the rays to a guide's sums. `brightness` is each emitter's, and `usual` what each patch gets."""
        _tally(self, brightness.astype(np.float32), usual.astype(np.float32), regions, sums)


def find_transfer(
    pool: Pool,
    tracer: Tracer,
    emitters: Emitters,
    points: Records,
    offsets: Ints,
    expected: Floats,
    rays: int,
    key: int,
) -> Transfer:
    """`offsets` divides the POINTs among the patches. `expected` is the luminance that each is known to get, or 0."""
    rows, channels = len(offsets) - 1, 3 if (tracer.materials.clearness < 0).any() else 1
    transfer = Transfer(
        np.empty((rows, rays), np.int32),
        np.empty((rows, rays, channels), np.float32),
        np.empty((rows, rays), np.uint16),
    )
    expected = expected.astype(np.float64)

    def trace(start: int, stop: int) -> None:
        _trace(tracer, emitters, points, offsets, expected, start, stop, key, empty_fan(rays), transfer)

    pool.over(rows, _CHUNK_RAYS // rays, trace, share=0.4)
    return transfer


@kernel
def _trace(
    tracer: Tracer, emitters: Emitters, points: Records, offsets: Ints, expected: Floats, start: int, stop: int,
    key: int, fan: Records, transfer: Transfer,
) -> None:  # fmt: skip
    rays = transfer.emitters.shape[1]
    for row in range(start, stop):
        cast_fan(tracer, emitters, points[offsets[row] : offsets[row + 1]], expected[row], rays, row, key, fan)
        for column in range(rays):
            bundle, lane = fan[column // LANES], column % LANES
            transfer.emitters[row, column], transfer.bins[row, column] = max(bundle.emitter[lane], 0), bundle.bin[lane]
            for channel in range(transfer.weights.shape[2]):
                transfer.weights[row, column, channel] = bundle.weight[lane] * bundle.tint[channel, lane]


@kernel
def _multiply(transfer: Transfer, start: int, stop: int, radiance: Floats, gathered: Floats) -> None:
    step = transfer.weights.shape[2] // 3
    for row in range(start, stop):
        red = green = blue = np.float32(0)
        for column in range(transfer.emitters.shape[1]):
            light, weights = radiance[np.uint32(transfer.emitters[row, column])], transfer.weights[row, column]
            red += light[0] * weights[0]
            green += light[1] * weights[np.uint32(step)]
            blue += light[2] * weights[np.uint32(2 * step)]
        gathered[row, 0], gathered[row, 1], gathered[row, 2] = red, green, blue


@kernel
def _multiply_transposed(transfer: Transfer, values: Floats, sums: Floats) -> None:
    for row in range(len(values)):
        for column in range(transfer.emitters.shape[1]):
            sums[transfer.emitters[row, column]] += values[row] * transfer.weights[row, column, 0]


@kernel
def _tally(transfer: Transfer, brightness: Floats, usual: Floats, regions: Ints, sums: Floats) -> None:
    for row in range(len(regions)):
        for column in range(transfer.emitters.shape[1] if usual[row] > 0 else 0):
            if transfer.weights[row, column, 0]:
                sums[0, regions[row], transfer.bins[row, column]] += 1
                sums[1, regions[row], transfer.bins[row, column]] += (
                    brightness[transfer.emitters[row, column]] / usual[row]
                ) ** 2
