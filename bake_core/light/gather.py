"""Gathering: a fan of guided rays over a point's hemisphere, each of which ends on a patch or in the sky.

Both are emitters, in one table: the sky's cells, then the patches.
"""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import helper, kernel, wide_int
from ..numeric.memory import array_at, stack_memory
from ..numeric.sampling import GOLDEN, PLASTIC, fraction, uniform
from ..numeric.vectors import TINY, ZERO, Vec3, along, dot, load, luminance, mul, scale, store, sub
from ..trace.queries import first_surface
from ..trace.rays import FAR, VECTOR, hit_position
from ..trace.tracer import Tracer
from .guides import BINS, COLUMNS, ROWS, Guides, guide_of, map_direction
from .moments import DIRECTIONAL
from .octree import NO_LEAF, NOWHERE, find_leaf, find_leaves, octree_key
from .patches import NO_PATCH, Patches, find_patch

_SKY_SIDE = 128  # of the sky's map, which is laid out as a guide is
SKY_CELLS = _SKY_SIDE**2
CONVERGENCE = 0.7  # the noise of a fan of n rays falls as n to this power
LOST = -1  # in place of an emitter: the ray was not cast, or met a surface that has no patch

FAN_RAY = np.dtype(
    [
        ("key", np.int64),  # in the octree, of the place that it hit
        ("leaf", np.int32),
        ("emitter", np.int32),
        ("bin", np.int32),
        ("weight", np.float32),  # its share of the cosine-weighted hemisphere
        ("distance", np.float32),
        ("direction", VECTOR),
        ("position", VECTOR),
        ("tint", VECTOR),  # from glass on the way
    ]
)

_SHARE_BYTES = 4 * (BINS + COLUMNS)
_LATTICE_NOISE = 1.3  # measured: the variance of a fan, over that of its rays divided by n^(2 CONVERGENCE)
_ALIKE = 0.95  # cosine between the normals of points that can share a fan
_TRUSTED = 3  # times a point's own light: a leaf's only patch, up to this bright, cannot leak much
_LOWEST_COSINE = 0.2  # light from the horizon has an unbounded slope for its size


class Emitters(NamedTuple):
    """All that a gather needs besides the tracer."""

    patches: Patches
    radiance: Floats  # (SKY_CELLS + patches, 3) float32
    guides: Guides
    reach: float = FAR  # past which a ray sees the sky


class Gathered(NamedTuple):
    light: Floats  # (points, DIRECTIONAL, 3) float32
    variance: Floats  # (points,) of its luminance
    nearness: Floats  # (points,) typical inverse distance to what its rays met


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
def _aim(guides: Guides, leaf: int, normal: Vec3, u: float, v: float, fan: Records) -> None:
    """A Fibonacci lattice, shifted by (u, v) and warped by the guide times the most that the cosine can be.

    Each ray has an azimuth of its own, which resolves the upright edges of doors and columns.
    """
    guide, bins = guides.weights[guide_of(guides, leaf)], guides.bins
    below = array_at(stack_memory(_SHARE_BYTES), BINS + COLUMNS, np.float32)  # sums of each column, up to each row
    x, y, z, total = np.float32(normal[0]), np.float32(normal[1]), np.float32(normal[2]), 0.0
    for number in range(COLUMNS):
        below[number] = 0
    for number in range(BINS):
        cosine = x * bins[0, number] + y * bins[1, number] + z * bins[2, number] + bins[3, number]
        below[number + COLUMNS] = below[number] + guide[number] * max(cosine, np.float32(0))
    for number in range(COLUMNS):
        total += below[BINS + number]
    column, passed = 0, 0.0
    for index in range(len(fan)):
        place = (index + u) * (total / len(fan))
        while column < COLUMNS - 1 and place >= passed + below[BINS + column]:
            column, passed = column + 1, passed + below[BINS + column]
        height, row, step = fraction(index * GOLDEN + v) * below[BINS + column], 0, ROWS // 2
        while step:
            row, step = row + step * (below[(row + step) * COLUMNS + column] <= height), step // 2
        number = row * COLUMNS + column
        inverse = 1 / (below[number + COLUMNS] - below[number] + TINY)
        up = (row + min((height - below[number]) * inverse, 0.9999)) * (1 / ROWS)
        across = (column + min((place - passed) / (below[BINS + column] + TINY), 0.9999)) * (1 / COLUMNS)
        ray, direction = fan[index], map_direction(guides, up, across)
        ray.emitter, ray.bin = int(up * _SKY_SIDE) * _SKY_SIDE + int(across * _SKY_SIDE), number
        ray.weight = max(dot(direction, normal), 0.0) * inverse
        store(ray.direction, direction)


@helper
def cast_fan(
    tracer: Tracer, emitters: Emitters, points: Records, expected: float, number: int, key: int, fan: Records
) -> None:
    """Fill the FAN_RAYs from POINTs that lie close together, in turn. `expected` is a luminance known so far, or 0.

    Fans with consecutive `number`s and one `key` fill each other's gaps, so neighbours are stratified together.
    """
    lead, patches = points[number % len(points)], emitters.patches
    normal, leaf = load(lead.normal), find_leaf(patches.octree, load(lead.origin), load(lead.face_normal))
    u, v = fraction(number * PLASTIC[0] + uniform(key)), fraction(number * PLASTIC[1] + uniform(key + 1))
    _aim(emitters.guides, leaf, normal, u, v, fan)
    for index in range(len(fan)):
        ray = fan[index]
        ray.key = NOWHERE
        if ray.weight == 0:
            ray.emitter = LOST
            continue
        point, direction = points[(number + index) % len(points)] if len(points) > 1 else lead, load(ray.direction)
        origin = load(point.origin if dot(load(point.normal), normal) > _ALIKE else lead.origin)
        hit, tint = first_surface(tracer, origin, direction, emitters.reach, key + (number << 12) + index)
        ray.distance = hit.distance
        store(ray.tint, tint)
        if hit.instance >= 0:
            position = hit_position(tracer.margins, origin, direction, hit)
            ray.emitter, ray.key = LOST, octree_key(patches.octree.cube, position, hit.normal)
            store(ray.position, position)
    find_leaves(patches.octree, fan)
    _find_emitters(tracer, emitters, _TRUSTED * expected, fan)


@helper
def _find_emitters(tracer: Tracer, emitters: Emitters, trusted: float, fan: Records) -> None:
    total, on_patches, lost = TINY, TINY, 0.0
    for ray in fan:
        patch = wide_int(ray.leaf)
        if patch != NO_LEAF:
            is_dim = luminance(load(emitters.radiance[SKY_CELLS + patch])) < trusted
            if not (is_dim and emitters.patches.table[patch].following == NO_PATCH):
                patch = find_patch(tracer, emitters.patches, patch, load(ray.position))
            ray.emitter = LOST if patch == NO_PATCH else SKY_CELLS + patch
        total += ray.weight
        on_patches += ray.weight * (ray.emitter >= SKY_CELLS)
        lost += ray.weight * (ray.emitter == LOST)
    # The weights sum to 1, so even light has no noise. Lost rays are taken to be as bright as the other hits.
    for ray in fan:
        ray.weight *= (1 + lost / on_patches if ray.emitter >= SKY_CELLS else ray.emitter != LOST) * (1 / total)


@helper
def _sum_fan(fan: Records, radiance: Floats, normal: Vec3, gathered: Gathered, index: int) -> None:
    mean, root_nearness = ZERO, 0.0
    for ray in fan:
        if ray.weight:
            mean = along(mean, mul(load(radiance[ray.emitter]), load(ray.tint)), np.float64(ray.weight))
    x, y, z, squares = ZERO, ZERO, ZERO, 0.0
    for ray in fan:
        if ray.weight:
            # Even light has no slope, so leaving it out only removes noise.
            excess = scale(sub(mul(load(radiance[ray.emitter]), load(ray.tint)), mean), np.float64(ray.weight))
            cosine = dot(load(ray.direction), normal)
            lean = scale(along(load(ray.direction), normal, -cosine), 1 / max(cosine, _LOWEST_COSINE))
            x, y, z = along(x, excess, lean[0]), along(y, excess, lean[1]), along(z, excess, lean[2])
            squares += luminance(excess) ** 2
            root_nearness += ray.weight / math.sqrt(ray.distance + 1e-9)
    light = gathered.light[index]
    store(light[0], mean)
    store(light[1], x)
    store(light[2], y)
    store(light[3], z)
    gathered.variance[index], gathered.nearness[index] = (
        squares * len(fan) ** (1 - 2 * CONVERGENCE) * _LATTICE_NOISE,
        root_nearness**2,
    )


def gather(
    tracer: Tracer, emitters: Emitters, points: Records, counts: Ints, expected: Floats, sample_index: int, key: int
) -> Gathered:
    """Light from the smooth sky and the patches, with its own count of rays for each point."""
    gathered = Gathered(np.zeros((len(points), DIRECTIONAL, 3), np.float32), *np.zeros((2, len(points)), np.float32))
    fan = np.empty(counts.max(initial=0), FAN_RAY)
    _gather(
        tracer, emitters, points, counts.astype(np.int64), expected.astype(np.float32), sample_index, key, fan, gathered
    )
    return gathered


@kernel
def _gather(
    tracer: Tracer, emitters: Emitters, points: Records, counts: Ints, expected: Floats, sample_index: int, key: int,
    fan: Records, gathered: Gathered,
) -> None:  # fmt: skip
    for index in range(len(points)):
        if counts[index]:
            rays, normal = fan[: counts[index]], load(points[index].normal)
            cast_fan(
                tracer,
                emitters,
                points[index : index + 1],
                np.float64(expected[index]),
                sample_index + index,
                key,
                rays,
            )
            _sum_fan(rays, emitters.radiance, normal, gathered, index)
