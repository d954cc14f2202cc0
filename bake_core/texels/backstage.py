"""Backstage: the inside of shells, and the underside of the ground.

Levels leave out the faces that nobody sees. So there is space and often light in walls, pillars and scenery houses,
but nobody is there.
"""

from ..atlas.sides import triangle_hit
from ..numeric.jit import Record, helper
from ..numeric.sampling import on_circle
from ..numeric.vectors import Vec3, along, cross, dot, load, scale, unit
from ..trace.queries import closest_hit, is_walled_off, wall_between
from ..trace.rays import FAR, Hit
from ..trace.tracer import WALLS, Tracer
from .burial import Hollows
from .tile import low_path

_HEIGHT = 0.5  # texels above a wall's foot, from where it looks around
# Metres between the faces of a shell that is thin, low, narrow both ways, or has no roof.
_THIN, _LOW, _NARROW, _ROOFLESS = 0.8, 1.5, 2.0, 15.0
_ASKEW = 0.6  # sine between a wall's two faces, past which they are the corner of a room
_UPRIGHT = 0.3  # most upward part of a wall's normal
_HORIZON_RAYS, _DIP = 16, 0.15  # they dip, to pass under bumps and foundations
_NEAR = 1.0  # metres
_UP, _DOWN = (0.0, 0.0, 1.0), (0.0, 0.0, -1.0)


@helper
def is_backstage(
    tracer: Tracer, hollows: Hollows, point: Record, beyond: Record, texel: float, metre: float, is_black: bool
) -> bool:
    """For a POINT that a wall may part from the one beyond."""
    start, end = low_path(point, beyond, texel)
    wall, foot = wall_between(tracer, start, end)
    if wall.instance < 0:
        return False
    if wall.is_back and _is_in_shell(tracer, hollows, wall, foot, load(point.face_normal), texel, metre, is_black):
        return True
    is_hidden = _is_hidden_back(hollows, wall) or triangle_hit(hollows.lookup, wall) < 0
    if not (is_hidden and wall.normal[2] < -_UPRIGHT):
        return False
    return (is_black and _hangs(tracer, start, load(point.face_normal), metre)) or not _is_walled_in(
        tracer, start, metre
    )


@helper
def _is_hidden_back(hollows: Hollows, hit: Hit) -> bool:
    """From all lamps and cameras."""
    triangle = triangle_hit(hollows.lookup, hit) if hit.is_back else -1
    return hit.is_back and not (triangle >= 0 and hollows.watched[triangle])


@helper
def _is_in_shell(
    tracer: Tracer, hollows: Hollows, wall: Hit, foot: Vec3, normal: Vec3, texel: float, metre: float, is_black: bool
) -> bool:
    """Whether the back of a wall faces other backs. Its foot is on a surface with that normal."""
    aside = unit(cross(wall.normal, normal))
    place, inward = along(foot, cross(aside, wall.normal), _HEIGHT * texel), cross(normal, aside)
    far = closest_hit(tracer, place, inward, _ROOFLESS * metre, WALLS)
    if far.is_back and far.distance < _THIN * metre and abs(dot(aside, far.normal)) < _ASKEW:
        return True
    if not _is_hidden_back(hollows, wall):
        return False
    middle = along(place, inward, far.distance / 2)
    roof, floor = closest_hit(tracer, middle, _UP, FAR, WALLS), closest_hit(tracer, middle, _DOWN, FAR, WALLS)
    left = closest_hit(tracer, middle, aside, FAR, WALLS)
    right = closest_hit(tracer, middle, scale(aside, -1.0), FAR, WALLS)
    is_sealed = is_black and _is_hidden_back(hollows, left) and _is_hidden_back(hollows, right)
    if _is_hidden_back(hollows, roof) and (is_sealed or roof.distance + floor.distance < _LOW * metre):
        return True
    is_narrow = max(far.distance, left.distance + right.distance) < _NARROW * metre
    is_roofless = roof.instance < 0 and _is_hidden_back(hollows, far)
    return (is_narrow or is_roofless) and (_is_hidden_back(hollows, left) or _is_hidden_back(hollows, right))


@helper
def _hangs(tracer: Tracer, place: Vec3, normal: Vec3, metre: float) -> bool:
    """Whether the surface at a place ends above the floor, as a sunken rock does. The wall of a cellar does not."""
    drop = closest_hit(tracer, place, _DOWN, FAR, WALLS).distance
    low = along(place, _DOWN, 0.9 * drop)
    return not (_NEAR * metre < drop < FAR and is_walled_off(tracer, low, along(low, normal, -_NEAR * metre / 4)))


@helper
def _is_walled_in(tracer: Tracer, place: Vec3, metre: float) -> bool:
    """Whether most of the horizon is upright faces. Near ones do not count, since the place is on one."""
    votes = 0
    for ray in range(_HORIZON_RAYS):
        x, y = on_circle((ray + 0.3) / _HORIZON_RAYS)
        hit = closest_hit(tracer, place, unit((x, y, -_DIP)), FAR, WALLS)
        if hit.distance > _NEAR * metre:
            votes += 1 if hit.instance >= 0 and abs(hit.normal[2]) < _UPRIGHT else -1
    return votes >= 0
