"""Whether the space on one side of a wall is a room, where someone could be.

Levels leave out the faces that nobody sees. So light finds the inside of walls and pillars, and the underside of the
ground, and those are no rooms.
"""

from ..atlas.sides import triangle_hit
from ..numeric.jit import Record, helper
from ..numeric.sampling import Samples, cosine_direction
from ..numeric.vectors import Vec3, along, cross, dot, length, load, scale, sub, unit
from ..trace.queries import closest_hit
from ..trace.rays import FAR, Hit, hit_position
from ..trace.tracer import WALLS, Tracer
from .burial import Hollows, is_covered, is_solid

_HEIGHT = 0.5  # texels: a wall stands taller than this
_ROOM_METRES, _ROOM_TEXELS = 1.0, 64  # a room is wider than the smaller of these
_LOWEST_ROOM = 0.06  # of that width
_RAYS, _LEAST_WIDE = 16, 3  # in the corner of a room, a quarter of them go far
_MOST_SOLID = 0.2
_ABYSS = 50  # metres: a ray that goes further down has found no floor
_LEVEL, _FALLS_PER_LANDING = 0.7, 3  # the first is the least upward part of a floor's normal
# Metres between the backs of a shell's faces, that is thin, narrow both ways, or has no roof.
_THIN, _NARROW, _ROOFLESS = 0.8, 2.0, 15.0
_PARALLEL = 0.8  # cosine between a wall's two faces
_UP = 0.0, 0.0, 1.0


@helper
def wall_between(tracer: Tracer, a: Record, b: Record, texel: float) -> tuple[Hit, Vec3]:
    """The first face on the way from one POINT to another, a little off their surface, and the place on it."""
    start = along(load(a.origin), load(a.face_normal), _HEIGHT * texel)
    way = sub(along(load(b.origin), load(b.face_normal), _HEIGHT * texel), start)
    hit = closest_hit(tracer, start, unit(way), length(way), WALLS)
    return hit, hit_position(tracer.margins, start, unit(way), hit)


@helper
def _is_in_shell(tracer: Tracer, near: Hit, place: Vec3, normal: Vec3, is_watched: bool, metre: float) -> bool:
    """Whether the back of a wall, which was hit at that place, faces other backs. The wall stands on the normal."""
    far = closest_hit(tracer, place, near.normal, _ROOFLESS * metre, WALLS)
    if far.is_back and far.distance < _THIN * metre and dot(near.normal, far.normal) < -_PARALLEL:
        return True
    if far.instance < 0 or is_watched:
        return False
    middle, aside = along(place, near.normal, far.distance / 2), unit(cross(near.normal, normal))
    if far.is_back and closest_hit(tracer, middle, _UP, FAR, WALLS).instance < 0:
        return True
    left = closest_hit(tracer, middle, aside, _NARROW * metre, WALLS)
    right = closest_hit(tracer, middle, scale(aside, -1.0), _NARROW * metre, WALLS)
    return (left.is_back or right.is_back) and max(far.distance, left.distance + right.distance) < _NARROW * metre


@helper
def _is_over_void(tracer: Tracer, samples: Samples, point: Record, metre: float) -> bool:
    """Whether the rays that go down from a POINT find no floor."""
    falls, landings = 0, 0
    for ray in range(_RAYS):
        direction = cosine_direction(samples, load(point.face_normal), ray)
        if direction[2] < 0:
            hit = closest_hit(tracer, load(point.origin), direction, _ABYSS * metre, WALLS)
            falls, landings = falls + (hit.instance < 0), landings + (hit.normal[2] > _LEVEL)
    return falls > _FALLS_PER_LANDING * landings


@helper
def is_backstage(
    tracer: Tracer, hollows: Hollows, samples: Samples, point: Record, beyond: Record, texel: float, metre: float
) -> bool:
    """Whether a POINT, which a wall parts from the one beyond, is inside a shell or under the ground."""
    near, place = wall_between(tracer, point, beyond, texel)
    if near.instance < 0:
        return False
    triangle = triangle_hit(hollows.lookup, near)
    is_watched = triangle >= 0 and hollows.watched[triangle]
    if near.is_back and _is_in_shell(tracer, near, place, load(point.face_normal), is_watched, metre):
        return True
    return (near.is_back or triangle < 0) and not is_watched and _is_over_void(tracer, samples, point, metre)


@helper
def is_in_room(
    tracer: Tracer, hollows: Hollows, samples: Samples, point: Record, beyond: Record, texel: float, metre: float
) -> bool:
    """Likewise. Inside solids that overlap, some rays meet fronts, but not all."""
    width = min(_ROOM_METRES * metre, _ROOM_TEXELS * texel)
    if is_covered(tracer, point, _LOWEST_ROOM * width) or is_backstage(
        tracer, hollows, samples, point, beyond, texel, metre
    ):
        return False
    wide, solid = 0, 0
    for ray in range(_RAYS):
        direction = cosine_direction(samples, load(point.face_normal), ray)
        hit = closest_hit(tracer, load(point.origin), direction, FAR, WALLS)
        if hit.distance > width:
            wide, solid = wide + 1, solid + is_solid(hollows, hit)
    return wide >= _LEAST_WIDE and solid <= _MOST_SOLID * wide
