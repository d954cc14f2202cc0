"""Clusters: the points of one octree leaf that can all see one lookout, a place just above the surface.

A leaf that a wall runs through has a cluster on each side, however thin the wall and however large the leaf.
Patches and sites are both made of clusters.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records, starts_of
from ..numeric.jit import helper, kernel
from ..numeric.pool import Pool
from ..numeric.vectors import ZERO, add, along, dot, load, scale, store, sub
from ..trace.queries import closest_hit, is_walled_off
from ..trace.tracer import WALLS, Tracer
from .octree import Leaves

_LOOKOUT_HEIGHT = 0.5  # in leaf sides
_CRACK = 0.05  # headroom, likewise
_LEFT_OVER = -1
_CHUNK = 1 << 10  # leaves


class Clusters(NamedTuple):
    """Each leaf's first cluster has the leaf's own number."""

    leaf: Ints  # (clusters,)
    following: Ints  # (clusters,) the leaf's next cluster, or -1
    sizes: Floats  # (clusters,) side of the leaf
    anchors: Ints  # (clusters,) the point under the lookout
    lookouts: Floats  # (clusters, 3) float32
    offsets: Ints  # (clusters + 1,) into `members`
    members: Ints

    def sums(self, values: Floats) -> Floats:
        """Of the points' values, for each cluster."""
        return np.add.reduceat(values.take(self.members, axis=0), self.offsets[:-1], axis=0)

    def weightiest(self, weights: Floats, share: float) -> tuple[Ints, Ints]:
        """The members with at least that share of their cluster's greatest weight, and their count in each."""
        own, starts = weights[self.members], self.offsets[:-1]
        is_kept = own >= share * np.repeat(np.maximum.reduceat(own, starts), np.diff(self.offsets))
        return self.members[is_kept], np.add.reduceat(is_kept, starts, dtype=np.int64)


def find_clusters(pool: Pool, tracer: Tracer, points: Records, leaves: Leaves, most: int) -> Clusters:
    """Points that are left over after a leaf's `most` clusters belong to none."""
    count = len(leaves.sizes)
    ranks = np.full(len(points), _LEFT_OVER, np.int8)
    anchors, lookouts = np.full((most, count), -1), np.empty((most, count, 3), np.float32)
    pool.over(
        count, _CHUNK, lambda start, stop: _cluster(tracer, points, leaves, start, stop, ranks, anchors, lookouts)
    )
    exists = anchors >= 0
    numbers = np.where(exists, np.cumsum(exists).reshape(exists.shape) - 1, -1)
    members = np.argsort(ranks, kind="stable")[np.count_nonzero(ranks == _LEFT_OVER) :]
    leaf_of = np.repeat(np.arange(count), np.diff(leaves.offsets))
    offsets = starts_of(np.bincount(numbers[ranks[members], leaf_of[members]]))
    following, leaf = np.vstack([numbers[1:], np.full(count, -1)])[exists], np.nonzero(exists)[1]
    return Clusters(leaf, following, leaves.sizes[leaf], anchors[exists], lookouts[exists], offsets, members)


@helper
def _most_central(points: Records, ranks: Ints) -> int:
    """Of the points that are left over, or -1."""
    total, count = ZERO, 0
    for index in range(len(points)):
        if ranks[index] == _LEFT_OVER:
            total, count = add(total, load(points[index].origin)), count + 1
    centre, best, nearest = scale(total, 1 / max(count, 1)), -1, np.inf
    for index in range(len(points) if count else 0):
        offset = sub(load(points[index].origin), centre)
        if ranks[index] == _LEFT_OVER and dot(offset, offset) < nearest:
            best, nearest = index, dot(offset, offset)
    return best


@kernel
def _cluster(
    tracer: Tracer, points: Records, leaves: Leaves, start: int, stop: int, ranks: Ints, anchors: Ints, lookouts: Floats
) -> None:
    for leaf in range(start, stop):
        low, high = leaves.offsets[leaf], leaves.offsets[leaf + 1]
        for rank in range(len(anchors)):
            anchor = low + _most_central(points[low:high], ranks[low:high])
            if anchor < low:
                break
            origin, up = load(points[anchor].origin), load(points[anchor].face_normal)
            # At most halfway to whatever is over the anchor.
            headroom = closest_hit(tracer, origin, up, 2 * _LOOKOUT_HEIGHT * leaves.sizes[leaf], WALLS).distance
            lookout = along(origin, up, headroom / 2)
            anchors[rank, leaf], ranks[anchor] = anchor, rank
            store(lookouts[rank, leaf], lookout)
            cramped = _CRACK * leaves.sizes[leaf]
            for index in range(low, high):
                place = load(points[index].origin)
                if ranks[index] != _LEFT_OVER or is_walled_off(tracer, place, lookout):
                    continue
                # A point in the open can see into a crack, along the surface, but is lit quite differently.
                if headroom > cramped or is_walled_off(tracer, place, along(place, up, 2 * cramped)):
                    ranks[index] = rank
