"""An octree over points on surfaces. Its first level is the facing, so a leaf has only one."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records, spans
from ..numeric.jit import helper, kernel, wide_int
from ..numeric.pool import Pool
from ..numeric.sampling import MORTON_BITS, Cube, morton_code
from ..numeric.vectors import Vec3, facing, load

NO_LEAF = -1
NOWHERE = 7 << 3 * MORTON_BITS  # a key with no facing, so in no leaf
_NOTHING = 0
_CHUNK = 1 << 15
_SKIPPED = 4  # levels under the facing, that a table leads past

# For nodes that hold the sorted points from each start to each stop, and their side: which of them to split.
SplitRule = Callable[[Ints, Ints, float], Bools]


class Octree(NamedTuple):
    cube: Cube
    children: Ints  # (nodes, 8) int32: a node, the complement of a leaf, or _NOTHING
    shortcuts: Ints  # the same, for each way that a key can begin

    @staticmethod
    def of(cube: Cube, children: Ints) -> "Octree":
        reached = children[0]
        for _ in range(_SKIPPED):
            reached = np.where(reached[:, None] > 0, children.take(reached, 0, mode="clip"), reached[:, None]).ravel()
        return Octree(cube, children, reached)


class Leaves(NamedTuple):
    offsets: Ints  # (leaves + 1,) into the sorted points
    sizes: Floats  # (leaves,) side in metres


@helper
def octree_key(cube: Cube, position: Vec3, normal: Vec3) -> int:
    return facing(normal) << (3 * MORTON_BITS) | morton_code(cube, position)


@kernel
def _fill_keys(cube: Cube, points: Records, keys: Ints) -> None:
    for index in range(len(points)):
        keys[index] = octree_key(cube, load(points[index].origin), load(points[index].face_normal))


def octree_order(pool: Pool, points: Records) -> tuple[Cube, Ints, Ints]:
    """The cube around some POINTs, the order that puts each node's together, and their keys in that order."""
    cube, keys = Cube.holding(points["origin"]), np.empty(len(points), np.int64)
    pool.map(lambda span: _fill_keys(cube, points[span], keys[span]), spans(len(keys), _CHUNK))
    order = np.argsort(keys)
    return cube, order, keys[order]


@helper
def find_leaf(octree: Octree, position: Vec3, normal: Vec3) -> int:
    """The leaf at a place, or a neighbour where no point fell. NO_LEAF if nothing has that facing."""
    key, shift = octree_key(octree.cube, position, normal), 3 * (MORTON_BITS - _SKIPPED)
    node = octree.shortcuts[np.uint32(key >> shift)]
    while node > 0:
        shift -= 3
        node = octree.children[np.uint32(node), np.uint32(key >> shift & 7)]
    return ~wide_int(node)


def build_octree(cube: Cube, keys: Ints, should_split: SplitRule) -> tuple[Octree, Leaves]:
    """One level at a time. Leaves are numbered in the order of the sorted keys."""
    levels, leaf_starts, leaf_sizes = [], [], []
    prefixes, nodes = np.zeros(1, np.int64), 1
    for depth in range(MORTON_BITS + 1):
        shift, size = 3 * (MORTON_BITS - depth), cube.side / 2**depth
        # No key has facing 7, so the bound past the last child can stay below the sign bit.
        bounds = np.searchsorted(keys, np.minimum(8 * prefixes[:, None] + np.arange(9), 7 << 3 * depth) << shift)
        starts, stops = bounds[:, :-1].ravel(), bounds[:, 1:].ravel()
        filled = np.flatnonzero(stops > starts)
        splits = should_split(starts[filled], stops[filled], size) & (depth < MORTON_BITS)
        inner, leaves = filled[splits], filled[~splits]
        level = np.full(len(starts), _NOTHING, np.int32)
        level[inner], level[leaves] = nodes + np.arange(len(inner)), ~starts[leaves]
        levels.append(level)
        leaf_starts.append(starts[leaves])
        leaf_sizes.append(np.full(len(leaves), size))
        prefixes, nodes = 8 * prefixes[inner // 8] + inner % 8, nodes + len(inner)
        if not len(inner):
            break
    children, starts = np.concatenate(levels).reshape(-1, 8), np.concatenate(leaf_starts)
    order = np.argsort(starts)
    children[children < 0] = ~np.searchsorted(starts[order], ~children[children < 0])
    _borrow_siblings(children[1:])
    return Octree.of(cube, children), Leaves(np.append(starts[order], len(keys)), np.concatenate(leaf_sizes)[order])


def _borrow_siblings(children: Ints) -> None:
    """Point each empty child at the nearest of its siblings, so that every surface leads to a leaf."""
    original = children.copy()
    for flipped_axes in (1, 2, 4, 3, 5, 6, 7):
        np.copyto(children, original[:, np.arange(8) ^ flipped_axes], where=children == _NOTHING)


@helper
def find_leaves(octree: Octree, keys: Ints, leaves: Ints, going: Ints) -> None:
    """As `find_leaf`, for a few keys. They descend side by side and without branches, so no look-up waits.

    `going` is room for as many uint64.
    """
    count, shift = 0, 3 * (MORTON_BITS - _SKIPPED)
    for index in range(len(keys)):
        node = octree.shortcuts[np.uint64(keys[index] >> shift)]
        leaves[index], going[np.uint64(count)], count = ~node, index, count + (node > 0)
    while count:
        earlier, count, shift = count, 0, shift - 3
        for place in range(earlier):
            index = going[place]
            node = octree.children[np.uint64(~leaves[index]), np.uint64(keys[index] >> shift & 7)]
            leaves[index], going[np.uint64(count)], count = ~node, index, count + (node > 0)
