"""Fans: guided rays over a point's hemisphere, each of which ends on a patch or in the sky.

Both are emitters, in one table: the sky's cells, then the patches.

A fan is an array of bundles, with a lane for each ray. Its steps are separate loops over the lanes: those that only
compute become vector instructions, and in those that look things up no look-up waits for another.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Records
from ..numeric.jit import Record, helper, wide_int
from ..numeric.lanes import LANES, NUMBERS, VALUES, VECTORS
from ..numeric.memory import array_at, stack_memory
from ..numeric.sampling import GOLDEN, PLASTIC, fraction, uniform
from ..numeric.vectors import TINY, Vec3, dot, load, load_single, luminance, store
from ..trace.queries import first_surface
from ..trace.rays import FAR, hit_position
from ..trace.tracer import Tracer
from .guides import BINS, COLUMNS, ROWS, Guides, guide_of, map_direction
from .octree import NO_LEAF, NOWHERE, find_leaf, find_leaves, octree_key
from .patches import NO_PATCH, Patches, find_patch

_SKY_SIDE = 128  # of the sky's map, which is laid out as a guide is
SKY_CELLS = _SKY_SIDE**2
LOST = -1  # in place of an emitter: the ray was not cast, or met a surface that has no patch

_BUNDLE = np.dtype(
    [
        ("key", np.int64, LANES),  # in the octree, of the place that it hit
        ("emitter", NUMBERS),
        ("bin", NUMBERS),
        ("up", VALUES),  # how far into the bin's share it is aimed
        ("across", VALUES),  # on the guide's map
        ("weight", VALUES),  # its share of the cosine-weighted hemisphere; 0 in a spare lane
        ("distance", VALUES),
        ("direction", VECTORS),
        ("position", VECTORS),
        ("normal", VECTORS),
        ("tint", VECTORS),  # from glass on the way
        ("light", VECTORS),  # that it brings
    ]
)

_SHARE_BYTES, _LIST_BYTES = 4 * (BINS + COLUMNS), 8 * LANES
_ALIKE = 0.95  # cosine between the normals of points that can share a fan
# Times a point's own light. A leaf's only patch is trusted between these: a brighter one may leak through a wall, and
# a darker one may lie in a hollow behind it.
_DARKEST_TRUSTED, _BRIGHTEST_TRUSTED = 0.03, 3


class Emitters(NamedTuple):
    """All that a fan needs besides the tracer."""

    patches: Patches
    radiance: Floats  # (SKY_CELLS + patches, 3) float32
    guides: Guides
    reach: float = FAR  # past which a ray sees the sky


def sky_cells(radiance: Floats) -> Floats:
    """(SKY_CELLS, 3) from a Sky's grid."""
    rows, columns = radiance.shape[:2]
    below = np.append(0, (1 - np.cos(np.arange(1, rows + 1) * np.pi / rows)) / 2)  # share of the sphere
    weights = [
        np.diff(np.clip(np.arange(_SKY_SIDE + 1)[:, None] / _SKY_SIDE, edges[:-1], edges[1:]), axis=0) * _SKY_SIDE
        for edges in (below, np.linspace(0, 1, columns + 1))
    ]
    return np.ascontiguousarray((weights[0] @ radiance.transpose(2, 0, 1) @ weights[1].T).reshape(3, -1).T, np.float32)


@helper
def bundles_for(rays: int) -> int:
    return (rays + LANES - 1) // LANES


def empty_fan(rays: int) -> Records:
    return np.zeros(bundles_for(rays), _BUNDLE)


@helper
def cast_fan(
    tracer: Tracer, emitters: Emitters, points: Records, expected: float, rays: int, number: int, key: int,
    fan: Records,
) -> None:  # fmt: skip
    """From POINTs that lie close together, in turn. `expected` is a luminance known so far, or 0.

    Fans with consecutive `number`s and one `key` fill each other's gaps, so neighbours are stratified together.
    """
    turn, octree = number % len(points), emitters.patches.octree
    lead = points[turn]
    normal, leaf = load(lead.normal), find_leaf(octree, load(lead.origin), load(lead.face_normal))
    u, v = fraction(number * PLASTIC[0] + uniform(key)), fraction(number * PLASTIC[1] + uniform(key + 1))
    _choose_bins(emitters.guides, leaf, normal, u, v, rays, fan)
    for index in range(len(fan)):
        bundle = fan[index]
        _aim(normal, rays - index * LANES, bundle)
        for lane in range(LANES):
            point, turn = points[turn], turn + 1 if turn + 1 < len(points) else 0
            if bundle.weight[lane]:
                origin = load(point.origin if dot(load(point.normal), normal) > _ALIKE else lead.origin)
                _trace(tracer, origin, emitters.reach, key + (number << 12) + index * LANES + lane, bundle, lane)
        for lane in range(LANES):
            place = octree_key(octree.cube, load(bundle.position[:, lane]), load(bundle.normal[:, lane]))
            bundle.key[lane] = place if (bundle.emitter[lane] == LOST) & (bundle.weight[lane] != 0) else NOWHERE
        _find_patches(tracer, emitters, expected, bundle)
    _share_out(fan)


@helper
def _choose_bins(guides: Guides, leaf: int, normal: Vec3, u: float, v: float, rays: int, fan: Records) -> None:
    """A Fibonacci lattice, shifted by (u, v) and warped by the guide times the most that the cosine can be.

    Each ray has an azimuth of its own, which resolves the upright edges of doors and columns. Its weight is left as
    its bin's share.
    """
    guide, bins = guides.weights[guide_of(guides, leaf)], guides.bins
    below = array_at(stack_memory(_SHARE_BYTES), BINS + COLUMNS, np.float32)  # sums of each column, up to each row
    (x, y, z), total = load_single(normal), 0.0
    for number in range(COLUMNS):
        below[number] = 0
    for number in range(BINS):
        cosine = x * bins[0, number] + y * bins[1, number] + z * bins[2, number] + bins[3, number]
        below[number + COLUMNS] = below[number] + guide[number] * max(cosine, np.float32(0))
    sums = below[BINS:]
    for number in range(COLUMNS):
        total += sums[number]
    column, passed = 0, 0.0
    for index in range(rays):
        place, bundle, lane = (index + u) * (total / rays), fan[index // LANES], index % LANES
        while column < COLUMNS - 1 and place >= passed + sums[np.uint32(column)]:
            column, passed = column + 1, passed + sums[np.uint32(column)]
        share = sums[np.uint32(column)]
        height, number, step = np.float32(fraction(index * GOLDEN + v)) * share, column, BINS // 2
        while step >= COLUMNS:
            number, step = number + step * (below[np.uint32(number + step)] <= height), step // 2
        low, high = below[np.uint32(number)], below[np.uint32(number + COLUMNS)]
        bundle.bin[lane], bundle.up[lane], bundle.weight[lane] = number, height - low, high - low
        bundle.across[lane] = (column + min((place - passed) / (share + TINY), 0.9999)) * (1 / COLUMNS)


@helper
def _aim(normal: Vec3, rays: int, bundle: Record) -> None:
    """Give each of the first `rays` its direction, its weight, and the sky's cell that it would reach."""
    for lane in range(LANES):
        inverse, across = 1 / (bundle.weight[lane] + TINY), np.float64(bundle.across[lane])
        up = (np.int32(bundle.bin[lane] // COLUMNS) + min(bundle.up[lane] * inverse, 0.9999)) * (1 / ROWS)
        direction = map_direction(up, across)
        cosine, cell = dot(direction, normal), np.int32(up * _SKY_SIDE) * _SKY_SIDE + np.int32(across * _SKY_SIDE)
        is_cast = (lane < rays) & (cosine > 0)
        bundle.weight[lane], bundle.emitter[lane] = cosine * inverse if is_cast else 0.0, cell if is_cast else LOST
        store(bundle.direction[:, lane], direction)


@helper
def _trace(tracer: Tracer, origin: Vec3, reach: float, key: int, bundle: Record, lane: int) -> None:
    direction = load(bundle.direction[:, lane])
    hit, tint = first_surface(tracer, origin, direction, reach, key)
    bundle.distance[lane] = hit.distance
    store(bundle.tint[:, lane], tint)
    if hit.instance >= 0:
        bundle.emitter[lane] = LOST
        store(bundle.position[:, lane], hit_position(tracer.margins, origin, direction, hit))
        store(bundle.normal[:, lane], hit.normal)


@helper
def _find_patches(tracer: Tracer, emitters: Emitters, expected: float, bundle: Record) -> None:
    patches, count = emitters.patches, 0
    leaves = array_at(stack_memory(_LIST_BYTES), LANES, np.int64)
    doubtful = array_at(stack_memory(_LIST_BYTES), LANES, np.uint64)
    find_leaves(patches.octree, bundle.key, leaves, doubtful)
    for lane in range(LANES):
        if leaves[lane] != NO_LEAF:
            leaf = np.uint64(leaves[lane])
            brightness = luminance(load(emitters.radiance[SKY_CELLS:][leaf]))
            is_usual = (brightness >= _DARKEST_TRUSTED * expected) & (brightness < _BRIGHTEST_TRUSTED * expected)
            bundle.emitter[lane], doubtful[np.uint64(count)] = SKY_CELLS + leaves[lane], lane
            count += not (is_usual & (patches.table[leaf].following == NO_PATCH))
    for lane in doubtful[:count]:
        patch = find_patch(tracer, patches, wide_int(leaves[lane]), load(bundle.position[:, lane]))
        bundle.emitter[lane] = LOST if patch == NO_PATCH else SKY_CELLS + patch


@helper
def _share_out(fan: Records) -> None:
    """Make the weights sum to 1, so that even light has no noise. Lost rays are as bright as the other hits."""
    total, on_patches, lost = TINY, TINY, 0.0
    for bundle in fan:
        for lane in range(LANES):
            total += bundle.weight[lane]
            on_patches += bundle.weight[lane] * (bundle.emitter[lane] >= SKY_CELLS)
            lost += bundle.weight[lane] * (bundle.emitter[lane] == LOST)
    of_patch, of_sky = (1 + lost / on_patches) / total, 1 / total
    for bundle in fan:
        for lane in range(LANES):
            emitter = bundle.emitter[lane]
            bundle.weight[lane] *= of_patch if emitter >= SKY_CELLS else 0.0 if emitter == LOST else of_sky
