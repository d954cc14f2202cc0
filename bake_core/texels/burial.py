"""The one test of whether a point is buried: inside a solid, or under something that rests on its surface."""

from typing import NamedTuple

import numpy as np

from ..atlas.sides import TriangleIndex, triangle_hit
from ..numeric.arrays import Bools, Floats, Records
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import Samples, cosine_direction
from ..numeric.vectors import along, load
from ..trace.queries import closest_hit, is_walled_off
from ..trace.rays import FAR, Hit
from ..trace.tracer import WALLS, Tracer

CRAMPED = 0.15  # texels; a face nearer than this covers a point as surely as a wall around it does
_RAYS, _MOST_OPEN = 8, 2
_ROOM_RAYS, _LEAST_WIDE = 16, 3  # in the corner of a room, a quarter of them go far
_MOST_SOLID = 0.2
_LOWEST_ROOM = 0.06  # of its width


class Hollows(NamedTuple):
    """The backs of faces that bound open space, as those of a room made from a plain cube do."""

    lookup: TriangleIndex
    triangles: Bools  # for each of the surface's: it is such a back
    watched: Bools  # the same, and a lamp or a camera sees it
    instances: Bools  # for each instance that has no part in the surface: its backs are


@helper
def _is_solid(hollows: Hollows, hit: Hit) -> bool:
    if hit.instance < 0 or not hit.is_back or hollows.instances[hit.instance]:
        return False
    triangle = triangle_hit(hollows.lookup, hit)
    return bool(triangle < 0 or not hollows.triangles[triangle])


@helper
def is_covered(tracer: Tracer, point: Record, height: float) -> bool:
    """Whether a wall lies over a POINT, within that height."""
    return is_walled_off(tracer, load(point.origin), along(load(point.origin), load(point.face_normal), height))


@helper
def is_buried(tracer: Tracer, hollows: Hollows, samples: Samples, point: Record, texel: float, number: int) -> bool:
    """Whether nearly all rays from it meet the inside of something. The first two clear most points."""
    open_rays = 0
    for ray in range(_RAYS):
        direction = cosine_direction(samples, load(point.face_normal), number * _RAYS + ray)
        hit = closest_hit(tracer, load(point.origin), direction, FAR, WALLS)
        open_rays += not (hit.distance < CRAMPED * texel or _is_solid(hollows, hit))
        if open_rays > _MOST_OPEN or open_rays == ray + 1 == 2:
            return False
        if open_rays == 0 and ray + 1 == _RAYS // 2:
            break
    return True


@helper
def is_in_room(tracer: Tracer, hollows: Hollows, samples: Samples, point: Record, width: float) -> bool:
    """Whether it opens onto a space of that width. Inside solids that overlap, some rays meet fronts, but not all."""
    if is_covered(tracer, point, _LOWEST_ROOM * width):
        return False
    wide, solid = 0, 0
    for ray in range(_ROOM_RAYS):
        hit = closest_hit(
            tracer, load(point.origin), cosine_direction(samples, load(point.face_normal), ray), FAR, WALLS
        )
        if hit.distance > width:
            wide, solid = wide + 1, solid + _is_solid(hollows, hit)
    return wide >= _LEAST_WIDE and solid <= _MOST_SOLID * wide


def buried_points(tracer: Tracer, hollows: Hollows, samples: Samples, points: Records, texel: Floats) -> Bools:
    buried = np.empty(len(points), np.bool_)
    _test_points(tracer, hollows, samples, points, texel.astype(np.float64), buried)
    return buried


@kernel
def _test_points(
    tracer: Tracer, hollows: Hollows, samples: Samples, points: Records, texel: Floats, buried: Bools
) -> None:
    for index in range(len(points)):
        buried[index] = is_buried(tracer, hollows, samples, points[index], texel[index], index)
