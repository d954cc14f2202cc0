"""Whether the space on one side of a wall is a room, where someone could be.

Levels leave out the faces that nobody sees. So light finds the inside of walls and pillars, and the underside of the
ground, and those are no rooms.
"""

from ..atlas.sides import triangle_hit
from ..numeric.jit import Record, helper
from ..numeric.sampling import Samples, cosine_direction, on_circle
from ..numeric.vectors import Vec3, along, cross, dot, length, load, scale, sub, unit
from ..trace.queries import closest_hit
from ..trace.rays import FAR, Hit, hit_position
from ..trace.tracer import WALLS, Tracer
from .burial import Hollows, is_covered, is_solid
from .tile import low_path

WALL_HEIGHT = 0.5  # texels: a wall stands taller than this
_ROOM_METRES, _ROOM_TEXELS = 1.0, 64  # a room is wider than the smaller of these
_LOWEST_ROOM = 0.06  # of that width
_RAYS, _LEAST_WIDE = 16, 3  # in the corner of a room, a quarter of them go far
_MOST_SOLID = 0.2
_HORIZON_RAYS, _DIP, _GAPS_PER_WALL = 8, 0.1, 2  # the rays dip, to pass under a bumpy ground
_UPRIGHT = 0.3  # most upward part of a wall's normal
# Metres between the backs of a shell's faces, that is thin, low, narrow both ways, or has no roof.
_THIN, _LOW, _NARROW, _ROOFLESS = 0.8, 1.5, 2.0, 15.0
_ASKEW = 0.6  # sine between a wall's two faces, past which they are the corner of a room
_UP = 0.0, 0.0, 1.0


@helper
def wall_between(tracer: Tracer, start: Vec3, end: Vec3) -> tuple[Hit, Vec3]:
    """The first face on the way, and the place on it."""
    way = sub(end, start)
    hit = closest_hit(tracer, start, unit(way), length(way), WALLS)
    return hit, hit_position(tracer.margins, start, unit(way), hit)


@helper
def _is_tight(tracer: Tracer, place: Vec3, axis: Vec3, span: float) -> bool:
    """Whether the faces on either side of a place are within that span of each other, and one shows its back."""
    one, other = (
        closest_hit(tracer, place, axis, span, WALLS),
        closest_hit(tracer, place, scale(axis, -1.0), span, WALLS),
    )
    return (one.is_back or other.is_back) and one.distance + other.distance < span


@helper
def _is_in_shell(
    tracer: Tracer, near: Hit, foot: Vec3, normal: Vec3, texel: float, is_watched: bool, metre: float
) -> bool:
    """Whether the back of a wall faces other backs. Its foot is on a surface with that normal."""
    aside = unit(cross(near.normal, normal))
    place, inward = along(foot, cross(aside, near.normal), WALL_HEIGHT * texel), cross(normal, aside)
    far = closest_hit(tracer, place, inward, _ROOFLESS * metre, WALLS)
    if far.is_back and far.distance < _THIN * metre and abs(dot(aside, far.normal)) < _ASKEW:
        return True
    if far.instance < 0 or is_watched:
        return False
    middle = along(place, inward, far.distance / 2)
    if far.is_back and closest_hit(tracer, middle, _UP, FAR, WALLS).instance < 0:
        return True
    return _is_tight(tracer, middle, _UP, _LOW * metre) or (
        far.distance < _NARROW * metre and _is_tight(tracer, middle, aside, _NARROW * metre)
    )


@helper
def _is_walled_in(tracer: Tracer, place: Vec3, metre: float) -> bool:
    """Whether a fair share of the horizon is upright faces. Near ones do not count, as the point itself is on one."""
    walls, gaps = 0, 0
    for ray in range(_HORIZON_RAYS):
        x, y = on_circle((ray + 0.3) / _HORIZON_RAYS)
        hit = closest_hit(tracer, place, unit((x, y, -_DIP)), FAR, WALLS)
        if hit.distance > _ROOM_METRES * metre:
            is_wall = hit.instance >= 0 and abs(hit.normal[2]) < _UPRIGHT
            walls, gaps = walls + is_wall, gaps + (not is_wall)
    return gaps <= _GAPS_PER_WALL * walls


@helper
def is_backstage(tracer: Tracer, hollows: Hollows, point: Record, beyond: Record, texel: float, metre: float) -> bool:
    """Whether a POINT, which a wall parts from the one beyond, is inside a shell or under the ground."""
    start, end = low_path(point, beyond, texel)
    near, foot = wall_between(tracer, start, end)
    if near.instance < 0:
        return False
    triangle = triangle_hit(hollows.lookup, near)
    is_watched = triangle >= 0 and hollows.watched[triangle]
    if near.is_back and _is_in_shell(tracer, near, foot, load(point.face_normal), texel, is_watched, metre):
        return True
    is_beneath = near.normal[2] < -_UPRIGHT and (near.is_back or triangle < 0)
    return is_beneath and not is_watched and not _is_walled_in(tracer, start, metre)


@helper
def is_in_room(
    tracer: Tracer, hollows: Hollows, samples: Samples, point: Record, beyond: Record, texel: float, metre: float
) -> bool:
    """Likewise. Inside solids that overlap, some rays meet fronts, but not all."""
    width = min(_ROOM_METRES * metre, _ROOM_TEXELS * texel)
    if is_covered(tracer, point, _LOWEST_ROOM * width) or is_backstage(tracer, hollows, point, beyond, texel, metre):
        return False
    wide, solid = 0, 0
    for ray in range(_RAYS):
        direction = cosine_direction(samples, load(point.face_normal), ray)
        hit = closest_hit(tracer, load(point.origin), direction, FAR, WALLS)
        if hit.distance > width:
            wide, solid = wide + 1, solid + is_solid(hollows, hit)
    return wide >= _LEAST_WIDE and solid <= _MOST_SOLID * wide
