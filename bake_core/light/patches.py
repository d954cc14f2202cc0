"""Patches: the surfels of one octree leaf that can all see one lookout, a point just above the surface.

A leaf that a wall runs through has a patch on each side. A point belongs to the first patch of its leaf whose
lookout it can see, so no patch spans a wall, however thin the wall and however large the leaf.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array, starts_of, whole_spans
from ..numeric.jit import Record, helper, kernel
from ..numeric.pool import Pool
from ..numeric.sampling import uniform
from ..numeric.vectors import ZERO, add, along, around, dot, load, luminance, scale, sub
from ..trace.rays import RAY, VECTOR, aim_between, segments
from ..trace.tracer import WALLS, Tracer
from .octree import NOWHERE, Leaves, Octree, find_leaves, octree_key

PATCH = np.dtype(
    [
        ("lookout", VECTOR),
        ("next", np.int32),  # the leaf's next patch, or -1; its first has the leaf's own number
        ("radiance", VECTOR),  # that gather rays pick up
        ("hot", VECTOR),  # more radiance, that they pick up only from close by
        ("size", np.float32),  # side of its leaf
    ]
)
NO_PATCH = -1

_PATCHES_PER_LEAF = 4
_LOOKOUT_HEIGHT = 0.5  # in leaf sides
_BATCH = 32  # look-ups that run side by side
_CHUNK = 1 << 15


class Patches(NamedTuple):
    octree: Octree
    table: Array  # PATCH


class Membership(NamedTuple):
    """Which surfels each patch has."""

    first: Array  # (patches + 1,) into `surfels`
    surfels: Array
    anchors: Array  # (patches,) the surfel under each lookout

    def sums(self, values: Array) -> Array:
        return np.add.reduceat(values.take(self.surfels, axis=0), self.first[:-1], axis=0)


def group_surfels(
    pool: Pool, tracer: Tracer, octree: Octree, leaves: Leaves, points: Array
) -> tuple[Patches, Membership]:
    """Make the patches of each leaf. Surfels left over after the last belong to none."""
    sizes = octree.cube.side / 2.0**leaves.depth
    leaf_of = np.repeat(np.arange(len(sizes)), np.diff(leaves.first))
    rank_of = np.full(len(points), NO_PATCH)  # which of its leaf's patches each surfel joins
    anchors = np.full((_PATCHES_PER_LEAF, len(sizes)), -1)
    lookouts = np.empty((_PATCHES_PER_LEAF, len(sizes), 3), np.float32)

    def group(span: slice) -> None:
        left = np.arange(span.start, span.stop)
        for rank in range(_PATCHES_PER_LEAF):
            _choose_anchors(points, left, leaf_of, anchors[rank])
            unfinished = np.unique(leaf_of[left])
            chosen = anchors[rank, unfinished]
            lookouts[rank, unfinished] = _lookouts(tracer, points.take(chosen), sizes[unfinished])
            hidden = tracer.blocked(segments(points["origin"][left], lookouts[rank, leaf_of[left]]))
            rank_of[left[~hidden]] = rank_of[chosen] = rank
            left = left[rank_of[left] == NO_PATCH]

    pool.map(group, whole_spans(leaves.first, _CHUNK), share=0.15)
    exists = anchors >= 0
    numbers = np.where(exists, np.cumsum(exists).reshape(exists.shape) - 1, NO_PATCH)
    table = np.zeros(exists.sum(), PATCH)
    table["lookout"], table["size"] = lookouts[exists], sizes[np.nonzero(exists)[1]]
    table["next"] = np.vstack([numbers[1:], np.full(len(sizes), NO_PATCH)])[exists]
    members = np.concatenate([np.flatnonzero(rank_of == rank) for rank in range(_PATCHES_PER_LEAF)])
    counts = np.bincount(numbers[rank_of[members], leaf_of[members]])
    return Patches(octree, table), Membership(starts_of(counts), members, anchors[exists])


@kernel
def _choose_anchors(points: Array, left: Array, leaf_of: Array, anchors: Array) -> None:
    """In each leaf, the one of the surfels `left` that is nearest to their centre."""
    start = 0
    while start < len(left):
        leaf, stop, total = leaf_of[left[start]], start, ZERO
        while stop < len(left) and leaf_of[left[stop]] == leaf:
            total, stop = add(total, load(points[left[stop]].origin)), stop + 1
        centre, nearest = scale(total, 1 / (stop - start)), np.inf
        for surfel in left[start:stop]:
            offset = sub(load(points[surfel].origin), centre)
            if dot(offset, offset) < nearest:
                anchors[leaf], nearest = surfel, dot(offset, offset)
        start = stop


def _lookouts(tracer: Tracer, anchors: Array, sizes: Array) -> Array:
    """Points above the anchors, at most halfway to whatever is over them."""
    origins, normals = anchors["origin"], anchors["face_normal"]
    hits = tracer.closest(segments(origins, origins + normals * (2 * _LOOKOUT_HEIGHT * sizes[:, None])), WALLS)
    return origins + normals * (np.maximum(hits["distance"], 0)[:, None] / 2)


def find_patches(tracer: Tracer, patches: Patches, points: Array, trusted: Array, blur: Array) -> Array:
    """The patch of each point, or NO_PATCH.

    A leaf's only patch is taken without a ray if it is dimmer than the point's `trusted`: it cannot leak much.
    Points with `blur` look a random part of a leaf aside, which blends neighbouring patches on average.
    """
    found, checks = np.empty(len(points), np.int32), np.empty(len(points), RAY)
    count = _propose(patches, points, trusted, blur, np.empty(_BATCH, np.int64), found, checks)
    while count:
        count = _try_next(patches.table, tracer.blocked(checks[:count]), checks, found)
    return found


def exact_patches(tracer: Tracer, patches: Patches, points: Array) -> Array:
    return find_patches(tracer, patches, points, np.full(len(points), -np.inf, "f"), np.zeros(len(points), "f"))


@helper
def _brightness(patch: Record) -> float:
    return luminance(add(load(patch.radiance), load(patch.hot)))


@helper
def _blurred_leaf(patches: Patches, point: Record, size: float, number: int, keys: Array, leaves: Array) -> int:
    normal = load(point.face_normal)
    aside = around(normal, (uniform(2 * number) - 0.5, uniform(2 * number + 1) - 0.5, 0.0))
    keys[0] = octree_key(patches.octree.cube, along(load(point.origin), aside, size), normal)
    find_leaves(patches.octree, keys, leaves)
    return leaves[0]


@kernel
def _propose(
    patches: Patches, points: Array, trusted: Array, blur: Array, keys: Array, found: Array, checks: Array
) -> int:
    """A point is blurred if its leaf's side, times its `blur`, is over 1."""
    count, table = 0, patches.table
    for start in range(0, len(points), len(keys)):
        stop = min(start + len(keys), len(points))
        for index in range(start, stop):
            point = points[index]
            keys[index - start] = (
                octree_key(patches.octree.cube, load(point.origin), load(point.face_normal))
                if point.instance >= 0
                else NOWHERE
            )
        find_leaves(patches.octree, keys[: stop - start], found[start:stop])
        for index in range(start, stop):
            leaf = int(found[index])
            if leaf == NO_PATCH:
                continue
            if table[leaf].size * blur[index] > 1:
                other = _blurred_leaf(
                    patches, points[index], table[leaf].size, index, keys[:1], found[index : index + 1]
                )
                leaf = other if _brightness(table[other]) < trusted[index] and table[other].next == NO_PATCH else leaf
            found[index], patch = leaf, table[leaf]
            if patch.next != NO_PATCH or _brightness(patch) > trusted[index]:
                aim_between(checks[count], load(points[index].origin), load(patch.lookout), index)
                count += 1
    return count


@kernel
def _try_next(table: Array, hidden: Array, checks: Array, found: Array) -> int:
    count = 0
    for index in range(len(hidden)):
        if hidden[index]:
            owner = int(checks[index].owner)
            found[owner] = table[found[owner]].next
            if found[owner] != NO_PATCH:
                aim_between(checks[count], load(checks[index].origin), load(table[found[owner]].lookout), owner)
                count += 1
    return count
