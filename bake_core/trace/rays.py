"""The records that pass between stages: points on surfaces, rays, and what rays hit. All in world space."""

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import Record, helper, kernel
from ..numeric.vectors import Vec3, along, dot, length, load, scale, store, sub

VECTOR = (np.float32, 3)
FAR = 1e18

# Bounds float32's error in a hit, as a share of the coordinates and distances that went into it.
ROUNDING = 2e-6

POINT = np.dtype(
    [
        ("origin", VECTOR),  # just off the surface, where rays start
        ("normal", VECTOR),  # shading normal
        ("face_normal", VECTOR),
        ("bulge", np.float32),  # height of the smooth surface above the flat face
        ("instance", np.int32),  # -1 for a point on no object
    ]
)
RAY = np.dtype(
    [
        ("origin", VECTOR),
        ("direction", VECTOR),  # unit length
        ("reach", np.float32),  # negative for a ray that is not traced
        ("owner", np.int32),  # what the caller cast it for
    ]
)
HIT = np.dtype(
    [
        ("instance", np.int32),  # -1 for a miss
        ("triangle", np.int32),
        ("u", np.float32),  # weight of the second corner
        ("v", np.float32),  # weight of the third
        ("distance", np.float32),
        ("normal", VECTOR),  # unit, out of the front face
    ]
)


@helper
def aim(ray: Record, origin: Vec3, direction: Vec3, reach: float, owner: int) -> None:
    store(ray.origin, origin)
    store(ray.direction, direction)
    ray.reach = reach
    ray.owner = owner


@helper
def aim_between(ray: Record, start: Vec3, end: Vec3, owner: int) -> None:
    offset = sub(end, start)
    distance = length(offset)
    if distance > 0:
        aim(ray, start, scale(offset, 1.0 / distance), distance, owner)
    else:
        aim(ray, start, (0.0, 0.0, 1.0), -1.0, owner)


@kernel
def _fill_segments(starts: Array, ends: Array, rays: Array) -> None:
    for index in range(len(rays)):
        aim_between(rays[index], load(starts[index]), load(ends[index]), index)


def segments(starts: Array, ends: Array) -> Array:
    """Rays from each start to its end."""
    rays = np.empty(len(starts), RAY)
    _fill_segments(np.ascontiguousarray(starts, np.float32), np.ascontiguousarray(ends, np.float32), rays)
    return rays


@helper
def is_back_face(ray: Record, hit: Record) -> bool:
    return hit.instance >= 0 and dot(load(hit.normal), load(ray.direction)) > 0


@kernel
def _fill_hit_points(rays: Array, hits: Array, margins: Array, points: Array) -> None:
    for index in range(len(rays)):
        ray, hit, point = rays[index], hits[index], points[index]
        point.instance = hit.instance
        if hit.instance >= 0:
            normal = scale(load(hit.normal), -1.0 if is_back_face(ray, hit) else 1.0)
            margin = margins[hit.instance] + ROUNDING * hit.distance
            # Backing up along the ray keeps a hit in a corner on this side of the other wall too.
            position = along(load(ray.origin), load(ray.direction), max(hit.distance - margin, 0.0))
            store(point.origin, along(position, normal, margin))
            store(point.normal, normal)
            store(point.face_normal, normal)
            point.bulge = 0.0


def hit_points(rays: Array, hits: Array, margins: Array) -> Array:
    """The point that each ray hit, on the side that it came from. A miss has only its `instance`, -1."""
    points = np.empty(len(rays), POINT)
    _fill_hit_points(rays, hits, margins, points)
    return points
