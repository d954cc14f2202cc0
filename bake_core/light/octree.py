"""The octree that cuts surfaces into patches. Its first level is the facing, so a leaf has only one."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import helper, kernel
from ..numeric.sampling import MORTON_BITS, Cube, morton_code
from ..numeric.vectors import Vec3, facing, load

NOWHERE = 7 << 3 * MORTON_BITS  # a key with no facing, so in no leaf

_NOTHING = 0
_MOST_SURFELS = 20  # in a leaf
_FEWEST_SURFELS = 8  # in a leaf that is split because its light varies
_CONTRAST = 0.5  # standard deviation over mean, above which light varies


class Octree(NamedTuple):
    cube: Cube
    children: Array  # (nodes, 8) int32: a node, the complement of a leaf, or _NOTHING


class Leaves(NamedTuple):
    first: Array  # (leaves + 1,) each leaf's first surfel, in key order
    depth: Array  # (leaves,) its side is the cube's / 2^depth


@helper
def octree_key(cube: Cube, position: Vec3, normal: Vec3) -> int:
    return facing(normal) << (3 * MORTON_BITS) | morton_code(cube, position)


@kernel
def _fill_keys(cube: Cube, points: Array, keys: Array) -> None:
    for index in range(len(points)):
        keys[index] = octree_key(cube, load(points[index].origin), load(points[index].face_normal))


def octree_keys(cube: Cube, points: Array) -> Array:
    keys = np.empty(len(points), np.int64)
    _fill_keys(cube, points, keys)
    return keys


@helper
def find_leaves(octree: Octree, keys: Array, leaves: Array) -> None:
    """The leaf of each key, or a neighbour where no surfel fell. -1 if nothing has that facing.

    The keys descend side by side, so that their memory accesses overlap.
    """
    shift, descending = 3 * MORTON_BITS, True
    for index in range(len(keys)):
        leaves[index] = octree.children[0, keys[index] >> shift]
    while descending and shift:
        shift, descending = shift - 3, False
        for index in range(len(keys)):
            node = leaves[index]
            child = octree.children[np.uint32(max(node, 0)), np.uint32(keys[index] >> shift & 7)]
            leaves[index] = child if node > 0 else node
            descending |= leaves[index] > 0
    for index in range(len(keys)):
        leaves[index] = ~leaves[index]


def build_octree(cube: Cube, keys: Array, brightness: Array) -> tuple[Octree, Leaves]:
    """Split where surfels are many or their brightness varies. The keys are sorted."""
    sums = np.zeros((2, len(keys) + 1))
    np.cumsum(brightness, dtype=np.float64, out=sums[0, 1:])
    np.cumsum(np.square(brightness, dtype=np.float64), out=sums[1, 1:])
    # Only nodes of over _FEWEST_SURFELS split, and those of one level share none.
    children = np.zeros((len(keys) // _FEWEST_SURFELS * MORTON_BITS + 1, 8), np.int32)
    leaves = Leaves(np.empty(len(keys) + 1, np.int64), np.empty(len(keys), np.int64))
    nodes, count = _split(keys, sums, np.empty((8 * MORTON_BITS + 8, 4), np.int64), children, leaves)
    leaves.first[count] = len(keys)
    children = children[:nodes].copy()
    _borrow_siblings(children[1:])
    return Octree(cube, children), Leaves(leaves.first[: count + 1], leaves.depth[:count])


@helper
def _should_split(sums: Array, start: int, stop: int) -> bool:
    count = stop - start
    mean, mean_square = (sums[0, stop] - sums[0, start]) / count, (sums[1, stop] - sums[1, start]) / count
    return count > _MOST_SURFELS or (count > _FEWEST_SURFELS and mean_square > (1 + _CONTRAST**2) * mean * mean)


@kernel
def _split(keys: Array, sums: Array, stack: Array, children: Array, leaves: Leaves) -> tuple[int, int]:
    """Depth first, so that leaves come in key order. A stack row is start, stop, depth and parent."""
    stack[0, 0], stack[0, 1], stack[0, 2] = 0, len(keys), -1
    height, nodes, count = 1, 0, 0
    while height:
        height -= 1
        start, stop, depth, parent = stack[height, 0], stack[height, 1], stack[height, 2], stack[height, 3]
        inner = depth < 0 or (depth < MORTON_BITS and _should_split(sums, start, stop))
        if depth >= 0:
            children[parent, keys[start] >> 3 * (MORTON_BITS - depth) & 7] = nodes if inner else ~count
        if not inner:
            leaves.first[count], leaves.depth[count] = start, depth
            count += 1
            continue
        shift = 3 * (MORTON_BITS - depth - 1)
        for index in range(stop - 1, start - 1, -1):
            if index == start or keys[index] >> shift != keys[index - 1] >> shift:
                stack[height, 0], stack[height, 1], stack[height, 2], stack[height, 3] = index, stop, depth + 1, nodes
                height, stop = height + 1, index
        nodes += 1
    return nodes, count


def _borrow_siblings(children: Array) -> None:
    """Point each empty child at the nearest of its siblings, so that every surface leads to a patch."""
    original = children.copy()
    for flipped_axes in (1, 2, 4, 3, 5, 6, 7):
        np.copyto(children, original[:, np.arange(8) ^ flipped_axes], where=children == _NOTHING)
