"""Patch-to-patch transfer: a sparse matrix found once by rays, then applied once per bounce."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array, spans
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, uniform
from ..numeric.vectors import ZERO, add, load, mul, scale, store
from ..trace.rays import hit_points
from ..trace.tracer import Tracer
from ..trace.transparency import first_surfaces
from .hemisphere import hemisphere_rays, sky_radiance
from .patches import NO_PATCH, Membership, Patches, exact_patches
from .shapes import near_share

_CHUNK_RAYS = 1 << 15
_CHUNK_ROWS = 1 << 13


class Transfer(NamedTuple):
    targets: Array  # (patches, rays) int32: the patch that each ray reached, or NO_PATCH
    distances: Array  # (patches, rays) float32
    tints: Array  # (patches, rays, 3) float32 from glass on the way; empty if there is none
    weights: Array  # (patches,) of each ray that reached a patch
    sky: Array  # (patches, 3) irradiance / pi straight from the smooth sky

    def apply(self, pool: Pool, radiance: Array) -> Array:
        """(patches, 3): the irradiance / pi that patches of the given radiance give each other."""
        gathered = np.empty_like(radiance)
        pool.map(
            lambda span: _multiply(self, span.start, span.stop, radiance, gathered), spans(len(radiance), _CHUNK_ROWS)
        )
        return gathered

    def to_near(self, table: Array) -> "Transfer":
        """The rays that carry the `hot` radiance of a PATCH table."""
        targets = np.empty_like(self.targets)
        _keep_near(self, table, targets)
        return self._replace(targets=targets)


@kernel
def _keep_near(transfer: Transfer, table: Array, targets: Array) -> None:
    for row in range(len(targets)):
        for column in range(targets.shape[1]):
            target, chance = transfer.targets[row, column], (column + uniform(row)) / targets.shape[1]
            near = target != NO_PATCH and chance < near_share(transfer.distances[row, column], table[target].size)
            targets[row, column] = target if near else NO_PATCH


def ray_origins(members: Membership, points: Array, span: slice, count: int) -> Array:
    """`count` points for each patch of the span, taken in turn from its surfels."""
    first, sizes = members.first[span, None], np.diff(members.first[span.start : span.stop + 1])[:, None]
    return points.take(members.surfels[(first + np.arange(count) * sizes // count).ravel()])


def find_transfer(
    pool: Pool, tracer: Tracer, samples: Samples, sky: Array, patches: Patches, members: Membership,
    points: Array, count: int,
) -> Transfer:  # fmt: skip
    rows = len(patches.table)
    tints = np.empty((rows * tracer.has_filters, count, 3), np.float32)
    transfer = Transfer(
        np.empty((rows, count), np.int32),
        np.empty((rows, count), "f"),
        tints,
        np.zeros(rows, "f"),
        np.zeros((rows, 3), "f"),
    )

    def trace(span: slice) -> None:
        rays = hemisphere_rays(samples, ray_origins(members, points, span, count), 1, span.start * count)
        hits, tints = first_surfaces(tracer, rays, span.start)
        found = exact_patches(tracer, patches, hit_points(rays, hits, tracer.margins))
        _record(sky, rays, hits, tints, found, span.start, transfer)

    pool.map(trace, spans(rows, _CHUNK_RAYS // count), share=0.7)
    # Rays that hit a surface but found no patch are taken to be as bright as the other hits.
    transfer.weights[:] /= count * np.maximum((transfer.targets != NO_PATCH).sum(1), 1)
    return transfer


@kernel
def _record(
    sky: Array, rays: Array, hits: Array, tints: Array, found: Array, first_row: int, transfer: Transfer
) -> None:
    count = transfer.targets.shape[1]
    for index in range(len(rays)):
        if rays[index].reach < 0:
            continue
        row, column = first_row + rays[index].owner // count, rays[index].owner % count
        tint = load(tints[index]) if len(tints) else (1.0, 1.0, 1.0)
        transfer.targets[row, column], transfer.distances[row, column] = found[index], hits[index].distance
        if len(tints):
            store(transfer.tints[row, column], tint)
        if hits[index].instance >= 0:
            transfer.weights[row] += 1
        else:
            light = scale(mul(tint, sky_radiance(sky, load(rays[index].direction))), 1 / count)
            store(transfer.sky[row], add(load(transfer.sky[row]), light))


@kernel
def _multiply(transfer: Transfer, start: int, stop: int, radiance: Array, gathered: Array) -> None:
    for row in range(start, stop):
        total = ZERO
        for column in range(transfer.targets.shape[1]):
            target = transfer.targets[row, column]
            light = scale(load(radiance[max(target, 0)]), np.float64(target != NO_PATCH))
            total = add(total, mul(light, load(transfer.tints[row, column])) if len(transfer.tints) else light)
        store(gathered[row], scale(total, np.float64(transfer.weights[row])))
