"""Points on surfaces, rays, and what rays hit. All in world space."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Records
from ..numeric.jit import Record, helper
from ..numeric.vectors import ZERO, Vec3, along, dot, load, store, sub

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
SHADOW_RAY = np.dtype(
    [
        ("origin", VECTOR),
        ("direction", VECTOR),  # unit length
        ("reach", np.float32),  # negative for a ray that nothing can stop
        ("light", VECTOR),  # that it carries
        ("blockers", np.int32),  # link set of the objects that dim it
        ("owner", np.int32),  # what the caller cast it for
    ]
)


class Hit(NamedTuple):
    instance: int  # -1 for a miss, whose other fields mean nothing
    triangle: int
    u: float  # weight of the second corner
    v: float  # weight of the third
    distance: float
    normal: Vec3  # unit, on the side that the ray came from
    is_back: bool  # that side is the face's back


@helper
def hit_margin(margins: Floats, hit: Hit) -> float:
    return float(margins[hit.instance] + ROUNDING * hit.distance)


@helper
def hit_position(margins: Floats, origin: Vec3, direction: Vec3, hit: Hit) -> Vec3:
    """Where further rays start from, just off the side that was hit."""
    margin = hit_margin(margins, hit)
    # Backing up along the ray keeps a hit in a corner on this side of the other wall too.
    return along(along(origin, direction, max(hit.distance - margin, 0.0)), hit.normal, margin)


@helper
def store_flat_point(point: Record, origin: Vec3, normal: Vec3, instance: int) -> None:
    store(point.origin, origin)
    store(point.normal, normal)
    store(point.face_normal, normal)
    point.bulge, point.instance = 0.0, instance


@helper
def bounding_sphere(points: Records) -> tuple[Vec3, float]:
    centre, squared = ZERO, 0.0
    for point in points:
        centre = along(centre, load(point.origin), 1 / len(points))
    for point in points:
        offset = sub(load(point.origin), centre)
        squared = max(squared, dot(offset, offset))
    return centre, math.sqrt(squared)
