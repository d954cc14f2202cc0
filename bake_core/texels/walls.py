"""Texels that a wall parts from a far brighter neighbour. Bilinear filtering mixes the two, so one has to give way.

Where the dark side is a room, a leak would show far more than a dark line does, and the bright texel gives way.
Where it is a crack, or the inside of solids that overlap, nobody can see it, and it counts as buried.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel
from ..numeric.pool import Pool
from ..numeric.sampling import Samples
from ..numeric.vectors import along, cross, length, load, sub, unit
from ..post.dilate import BURIED, LIT
from ..trace.queries import closest_hit, is_walled_off
from ..trace.rays import POINT
from ..trace.tracer import WALLS, Tracer
from .burial import is_in_room
from .coverage import TEXEL, Coverage
from .tile import Mapping, are_parted, place_in_texel

_CONTRAST = 3  # between the two sides, below which the mix does not show
_HEIGHT, _LENGTH = 0.5, 2.0  # texels: a wall stands taller than this, and runs on this far along one side
_ROOM_METRES, _ROOM_TEXELS = 1.0, 64  # a room is wider than the smaller of these
_POCKET_REACH = 2  # texels from the bright side; the first row is filled from its neighbours, so those count too
_BAND = 32


class _Page(NamedTuple):
    quarters: Ints  # as in a Coverage
    owner: Ints
    image: Floats
    age: Ints
    near_walls: Bools


class _Scratch(NamedTuple):
    texels: Records  # (1,) TEXEL
    points: Records  # (2,) POINT
    found: Ints  # (texels, 4) the y and x of a texel, and of its neighbour


def settle_walls(
    pool: Pool, tracer: Tracer, mapping: Mapping, samples: Samples, coverage: Coverage, image: Floats, age: Ints,
    near_walls: Bools, metre: float,
) -> None:  # fmt: skip
    """`image` is a page whose first three channels are the light, and `age` says which texels are LIT."""
    page = _Page(coverage.quarters, coverage.owner, image, age, near_walls)

    def pairs(search: Callable[[int, int, _Scratch], int]) -> Ints:
        def band(start: int, stop: int) -> Ints:
            found = np.empty((near_walls[start:stop].sum(), 4), np.int32)
            return found[: search(start, stop, _Scratch(np.empty(1, TEXEL), np.empty(2, POINT), found))]

        return np.concatenate(pool.over(len(age), _BAND, band)).T

    y, x, _, _ = pairs(partial(_find_pockets, tracer, mapping, samples, page, _ROOM_METRES * metre))
    age[y, x] = BURIED
    y, x, dark_y, dark_x = pairs(partial(_find_leaks, tracer, mapping, samples, page, _ROOM_METRES * metre))
    image[y, x] = image[dark_y, dark_x]


@helper
def _brightness(page: _Page, y: int, x: int) -> float:
    return float(page.image[y, x, 0] + page.image[y, x, 1] + page.image[y, x, 2])


@helper
def _place_pair(tracer: Tracer, mapping: Mapping, page: _Page, pair: Ints, scratch: _Scratch) -> float:
    """Put the scratch's points on the two texels. Returns their size."""
    texel = scratch.texels[0]
    for end in range(2):
        texel.y, texel.x = pair[2 * end], pair[2 * end + 1]
        for quarter in range(4):
            texel.triangles[quarter] = page.quarters[texel.y, texel.x, quarter]
        place_in_texel(tracer, mapping, texel, 0.5, 0.5, scratch.points[end])
    return np.float64(mapping.texel_sizes[page.owner[pair[0], pair[1]]])


@helper
def _is_pocket(tracer: Tracer, mapping: Mapping, samples: Samples, points: Records, size: float, room: float) -> bool:
    """Whether the first of two POINTs is parted from the second, and in no room."""
    return are_parted(tracer, points[0], points[1], size) and not is_in_room(
        tracer, mapping.hollows, samples, points[0], min(room, _ROOM_TEXELS * size)
    )


@kernel
def _find_pockets(
    tracer: Tracer, mapping: Mapping, samples: Samples, page: _Page, room: float, start: int, stop: int,
    scratch: _Scratch,
) -> int:  # fmt: skip
    count, side = 0, len(page.age)
    for y in range(start, stop):
        for x in range(side):
            if not page.near_walls[y, x] or page.age[y, x] != LIT:
                continue
            pair, best = scratch.found[count], 0.0
            for ny in range(max(y - _POCKET_REACH, 0), min(y + _POCKET_REACH + 1, side)):
                for nx in range(max(x - _POCKET_REACH, 0), min(x + _POCKET_REACH + 1, side)):
                    bright = _brightness(page, ny, nx)
                    if bright > _CONTRAST * _brightness(page, y, x) and page.owner[ny, nx] == page.owner[y, x]:
                        nearness = bright / ((ny - y) ** 2 + (nx - x) ** 2)
                        if nearness > best and page.age[ny, nx] == LIT:
                            best, pair[0], pair[1], pair[2], pair[3] = nearness, y, x, ny, nx
            if best:
                size = _place_pair(tracer, mapping, page, pair, scratch)
                count += _is_pocket(tracer, mapping, samples, scratch.points, size, room)
    return count


@helper
def _is_wall_between(tracer: Tracer, a: Record, b: Record, size: float) -> bool:
    up = load(a.face_normal)
    start, end = along(load(a.origin), up, _HEIGHT * size), along(load(b.origin), load(b.face_normal), _HEIGHT * size)
    hit = closest_hit(tracer, start, unit(sub(end, start)), length(sub(end, start)), WALLS)
    if hit.instance < 0:
        return False
    # A post or a blade of grass is no wall.
    place, aside = along(start, unit(sub(end, start)), hit.distance), unit(cross(hit.normal, up))
    for side in (-_LENGTH, _LENGTH):
        further = along(place, aside, side * size)
        if is_walled_off(tracer, along(further, hit.normal, size / 2), along(further, hit.normal, -size / 2)):
            return True
    return False


@helper
def _must_give_way(
    tracer: Tracer, mapping: Mapping, samples: Samples, points: Records, size: float, room: float
) -> bool:
    """Whether the first of two POINTs is in a pocket, or behind a wall from a room that the second is in."""
    if _is_pocket(tracer, mapping, samples, points, size, room):
        return True
    return _is_wall_between(tracer, points[0], points[1], size) and is_in_room(
        tracer, mapping.hollows, samples, points[1], min(room, _ROOM_TEXELS * size)
    )


@kernel
def _find_leaks(
    tracer: Tracer, mapping: Mapping, samples: Samples, page: _Page, room: float, start: int, stop: int,
    scratch: _Scratch,
) -> int:  # fmt: skip
    count, side = 0, len(page.age)
    for y in range(start, stop):
        for x in range(side):
            if not page.near_walls[y, x] or page.age[y, x] != LIT:
                continue
            pair, darkest, dark_y, dark_x = scratch.found[count], _brightness(page, y, x) / _CONTRAST, y, x
            for ny in range(max(y - 1, 0), min(y + 2, side)):
                for nx in range(max(x - 1, 0), min(x + 2, side)):
                    is_darker = _brightness(page, ny, nx) < darkest and page.age[ny, nx] == LIT
                    if is_darker and page.owner[ny, nx] == page.owner[y, x]:
                        pair[0], pair[1], pair[2], pair[3] = y, x, ny, nx
                        size = _place_pair(tracer, mapping, page, pair, scratch)
                        if _must_give_way(tracer, mapping, samples, scratch.points, size, room):
                            darkest, dark_y, dark_x = _brightness(page, ny, nx), ny, nx
            pair[2], pair[3] = dark_y, dark_x
            count += dark_y != y or dark_x != x
    return count
