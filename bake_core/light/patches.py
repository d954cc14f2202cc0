"""Patches: the clusters of surfels that radiosity passes light between.

A place belongs to the first patch of its leaf whose lookout it can see, so no patch spans a wall.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records, spans
from ..numeric.jit import Record, helper, kernel, wide_int
from ..numeric.pool import Pool
from ..numeric.sampling import Cube, on_circle
from ..numeric.vectors import ZERO, Vec3, along, around, dot, load, sub, unit
from ..trace.queries import closest_hit, is_walled_off
from ..trace.rays import VECTOR
from ..trace.tracer import WALLS, Tracer
from .clusters import Clusters, find_clusters
from .octree import Octree, build_octree

PATCH = np.dtype(
    [
        ("lookout", VECTOR),
        ("following", np.int32),  # the leaf's next patch, or NO_PATCH
        ("height", VECTOR),  # from the surface up to the lookout
        ("clearance", np.float32),  # radius of the disk under the lookout that no wall crosses
    ]
)
NO_PATCH = -1

_PATCHES_PER_LEAF = 4
_MOST_SURFELS = 32  # in a leaf
_FEWEST_SURFELS = 10  # in a leaf that is split because its light varies
_CONTRAST = 0.5  # standard deviation over mean, above which light varies
_SPOKES = 6  # rays that measure a clearance
_DISK_THICKNESS = 0.2  # each way, as a share of the lookout's height
_CHUNK = 1 << 11


class Patches(NamedTuple):
    octree: Octree
    table: Records  # PATCH


def no_patches() -> Patches:
    return Patches(Octree.of(Cube(ZERO, 1.0), np.zeros((1, 8), np.int32)), np.zeros(0, PATCH))


def make_patches(
    pool: Pool, tracer: Tracer, cube: Cube, keys: Ints, points: Records, brightness: Floats
) -> tuple[Patches, Clusters]:
    """Leaves are small where surfels are many or their brightness varies. The surfels are in octree order."""
    sums, squares = (np.append(0, np.cumsum(brightness.astype(np.float64) ** power)) for power in (1, 2))

    def should_split(start: Ints, stop: Ints, size: float) -> Bools:
        count, total = stop - start, sums[stop] - sums[start]
        varies = (squares[stop] - squares[start]) * count > (1 + _CONTRAST**2) * total**2
        return (count > _MOST_SURFELS) | ((count > _FEWEST_SURFELS) & varies)

    octree, leaves = build_octree(cube, keys, should_split)
    clusters = find_clusters(pool, tracer, points, leaves, _PATCHES_PER_LEAF)
    table = np.zeros(len(clusters.leaf), PATCH)
    table["lookout"], table["following"] = clusters.lookouts, clusters.following
    table["height"] = clusters.lookouts - points["origin"][clusters.anchors]
    pool.map(lambda span: _measure_clearances(tracer, clusters.sizes[span], table[span]), spans(len(table), _CHUNK))
    return Patches(octree, table), clusters


@kernel
def _measure_clearances(tracer: Tracer, sizes: Floats, table: Records) -> None:
    for index in range(len(table)):
        patch, reach = table[index], sizes[index]
        up = unit(load(patch.height))
        start = along(load(patch.lookout), load(patch.height), _DISK_THICKNESS - 1)
        for spoke in range(_SPOKES):
            x, y = on_circle(spoke / _SPOKES)
            reach = closest_hit(tracer, start, around(up, (x, y, 0.0)), reach, WALLS).distance
        # A straight wall can come this near between two spokes, and the corner of one a little nearer.
        patch.clearance = reach * math.cos(math.pi / _SPOKES) ** 2


@helper
def _is_on_clear_disk(patch: Record, position: Vec3) -> bool:
    height = load(patch.height)
    offset = sub(position, sub(load(patch.lookout), height))
    is_level = abs(dot(offset, height)) < _DISK_THICKNESS * dot(height, height)
    return bool(is_level and dot(offset, offset) < patch.clearance**2)


@helper
def find_patch(tracer: Tracer, patches: Patches, leaf: int, position: Vec3) -> int:
    """The patch of a place in a leaf, or NO_PATCH. Most places need no ray."""
    patch = leaf
    while patch != NO_PATCH:
        row = patches.table[patch]
        if _is_on_clear_disk(row, position) or not is_walled_off(tracer, position, load(row.lookout)):
            break
        patch = wide_int(row.following)
    return patch
