"""Cosine-weighted rays over each point's hemisphere, and the sky that those which escape see."""

import math

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import helper, kernel
from ..numeric.sampling import TABLE_SIZE, Samples
from ..numeric.vectors import Vec3, clamp, combine, load, store, tangents
from ..trace.rays import FAR, RAY, aim

GROUP = 64  # consecutive points whose rays are sorted by direction together


def hemisphere_rays(samples: Samples, points: Array, count: int, first: int, reach: float = FAR) -> Array:
    """`count` rays for each point, a power of two. Padding rays have a negative reach.

    `first` is the first point's place among all the points of its pass.
    """
    groups = -(-len(points) // GROUP)
    rays = np.empty(groups * GROUP * count, RAY)
    _fill_rays(samples, points, count, first // GROUP, reach, rays)
    return rays


@kernel
def _fill_rays(samples: Samples, points: Array, count: int, first_group: int, reach: float, rays: Array) -> None:
    # A group's samples hold one direction from each cell of a grid, so their ranks are a permutation.
    block = GROUP * count
    shift = 0
    while block << shift < TABLE_SIZE:
        shift += 1
    for index in range(len(rays) // count):
        owner = min(index, len(points) - 1)
        origin, normal = load(points[owner].origin), load(points[owner].normal)
        tangent, bitangent = tangents(normal)
        first_sample = (first_group * GROUP + index) * count % TABLE_SIZE
        for sample in range(first_sample, first_sample + count):
            ray = rays[index // GROUP * block + (samples.hemisphere_rank[sample] >> shift)]
            direction = combine(tangent, bitangent, normal, load(samples.hemisphere[sample]))
            aim(ray, origin, direction, reach if owner == index else -1.0, owner)


@helper
def sky_radiance(sky: Array, direction: Vec3) -> Vec3:
    rows, columns = sky.shape[0], sky.shape[1]
    if rows == 1:
        return load(sky[0, 0])
    row = int(math.acos(np.float32(clamp(-direction[2], -1.0, 1.0))) / math.pi * rows)
    column = int((math.atan2(np.float32(direction[1]), np.float32(direction[0])) / (2 * math.pi) + 0.5) * columns)
    return load(sky[min(row, rows - 1), min(max(column, 0), columns - 1)])


@kernel
def _look_up_sky(sky: Array, directions: Array, radiance: Array) -> None:
    for index in range(len(directions)):
        store(radiance[index], sky_radiance(sky, load(directions[index])))


def sky_light(sky: Array, directions: Array) -> Array:
    radiance = np.empty((len(directions), 3), np.float32)
    _look_up_sky(sky, np.ascontiguousarray(directions, np.float32), radiance)
    return radiance
