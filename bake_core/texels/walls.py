"""Texels that a wall parts from a far brighter neighbour. Bilinear filtering mixes the two, so one has to give way.

Where the dark side is a room, a leak would show far more than a dark line does, and the bright texel gives way.
Any other dark side is a pocket, such as a crack or the inside of a pillar. Nobody looks there, so it gives way.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel, wide_int
from ..numeric.pool import Pool
from ..numeric.sampling import Samples
from ..numeric.vectors import along, cross, load, unit
from ..post.dilate import BURIED, LIT, POCKET
from ..trace.queries import is_walled_off, wall_between
from ..trace.rays import POINT
from ..trace.tracer import Tracer
from .backstage import is_backstage
from .burial import is_in_room
from .coverage import TEXEL, Coverage
from .tile import Mapping, are_parted, place_anchor

_CONTRAST = 3  # between the two sides, below which the mix shows less than giving way would
_BACKSTAGE_CONTRAST = 1.25  # the same behind the scenes, where giving way costs nothing
_BLACK = 0.002  # of the light beyond the wall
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
    corners: Ints


class _Scratch(NamedTuple):
    texels: Records  # (1,) TEXEL
    points: Records  # (2,) POINT
    found: Ints  # (texels, 4) the y and x of a texel, and of its neighbour


def settle_walls(
    pool: Pool, tracer: Tracer, mapping: Mapping, samples: Samples, coverage: Coverage, image: Floats, age: Ints,
    near_walls: Bools, corners: Ints, metre: float,
) -> None:  # fmt: skip
    """`image` is a page whose first three channels are the light, and `age` says which texels are LIT."""
    near_walls = near_walls | np.roll(near_walls, 1, 1) | np.roll(near_walls, -1, 1)  # dilation reads diagonals too
    page = _Page(coverage.quarters, coverage.owner, image, age, near_walls, corners)

    def pairs(search: Callable[[int, int, _Scratch], int]) -> Ints:
        def band(start: int, stop: int) -> Ints:
            found = np.empty((near_walls[start:stop].sum(), 4), np.int32)
            return found[: search(start, stop, _Scratch(np.empty(1, TEXEL), np.empty(2, POINT), found))]

        return np.concatenate(pool.over(len(age), _BAND, band)).T

    y, x, _, _ = pairs(partial(_find_pockets, tracer, mapping, samples, page, metre))
    age[y, x] = POCKET
    y, x, dark_y, dark_x = pairs(partial(_find_leaks, tracer, mapping, samples, page, metre))
    image[y, x] = image[dark_y, dark_x]


@helper
def _brightness(page: _Page, y: int, x: int) -> float:
    return float(page.image[y, x, 0] + page.image[y, x, 1] + page.image[y, x, 2])


@helper
def _place_pair(tracer: Tracer, mapping: Mapping, page: _Page, pair: Ints, scratch: _Scratch) -> float:
    """Put the scratch's points where the two texels were lit. Returns their size."""
    texel = scratch.texels[0]
    for end in range(2):
        texel.y, texel.x = pair[2 * end], pair[2 * end + 1]
        for quarter in range(4):
            texel.triangles[quarter] = page.quarters[texel.y, texel.x, quarter]
        place_anchor(tracer, mapping, texel, wide_int(page.corners[texel.y, texel.x]), scratch.points[end])
    return np.float64(mapping.texel_sizes[page.owner[pair[0], pair[1]]])


@helper
def _room_width(size: float, metre: float) -> float:
    return min(_ROOM_METRES * metre, _ROOM_TEXELS * size)


@helper
def _is_pocket(tracer: Tracer, mapping: Mapping, samples: Samples, points: Records, size: float, metre: float) -> bool:
    """Whether the first of two POINTs is parted from the second, and in no room."""
    return are_parted(tracer, points[0], points[1], size) and not is_in_room(
        tracer, mapping.hollows, samples, points[0], _room_width(size, metre)
    )


@helper
def _pair_with_brighter(page: _Page, y: int, x: int, pair: Ints) -> bool:
    """The lit texel of its chart that would mix most light into it, if any would."""
    own, best, side = _brightness(page, y, x), 0.0, len(page.age)
    for ny in range(max(y - _POCKET_REACH, 0), min(y + _POCKET_REACH + 1, side)):
        for nx in range(max(x - _POCKET_REACH, 0), min(x + _POCKET_REACH + 1, side)):
            bright = _brightness(page, ny, nx)
            if bright > _BACKSTAGE_CONTRAST * own and page.owner[ny, nx] == page.owner[y, x]:
                nearness = (bright - own) / ((ny - y) ** 2 + (nx - x) ** 2)
                if nearness > best and page.age[ny, nx] == LIT:
                    best, pair[0], pair[1], pair[2], pair[3] = nearness, y, x, ny, nx
    return best > 0


@kernel
def _find_pockets(
    tracer: Tracer, mapping: Mapping, samples: Samples, page: _Page, metre: float, start: int, stop: int,
    scratch: _Scratch,
) -> int:  # fmt: skip
    count, points = 0, scratch.points
    for y in range(start, stop):
        for x in range(len(page.age)):
            if not page.near_walls[y, x]:
                continue
            pair, own, is_lit = scratch.found[count], _brightness(page, y, x), page.age[y, x] == LIT
            if (is_lit or (page.age[y, x] == BURIED and own > 0)) and _pair_with_brighter(page, y, x, pair):
                size, bright = _place_pair(tracer, mapping, page, pair, scratch), _brightness(page, pair[2], pair[3])
                count += is_backstage(
                    tracer, mapping.hollows, points[0], points[1], size, metre, own < _BLACK * bright
                ) or (is_lit and bright > _CONTRAST * own and _is_pocket(tracer, mapping, samples, points, size, metre))
    return count


@helper
def _is_wall_between(tracer: Tracer, a: Record, b: Record, size: float) -> bool:
    up, height = load(a.face_normal), _HEIGHT * size
    hit, place = wall_between(
        tracer, along(load(a.origin), up, height), along(load(b.origin), load(b.face_normal), height)
    )
    if hit.instance < 0:
        return False
    # A post or a blade of grass is no wall.
    aside = unit(cross(hit.normal, up))
    for side in (-_LENGTH, _LENGTH):
        further = along(place, aside, side * size)
        if is_walled_off(tracer, along(further, hit.normal, size / 2), along(further, hit.normal, -size / 2)):
            return True
    return False


@helper
def _must_give_way(
    tracer: Tracer, mapping: Mapping, samples: Samples, points: Records, size: float, metre: float
) -> bool:
    """Whether the first of two POINTs is in a pocket, or behind a wall from a room that the second is in."""
    if _is_pocket(tracer, mapping, samples, points, size, metre):
        return True
    return _is_wall_between(tracer, points[0], points[1], size) and is_in_room(
        tracer, mapping.hollows, samples, points[1], _room_width(size, metre)
    )


@kernel
def _find_leaks(
    tracer: Tracer, mapping: Mapping, samples: Samples, page: _Page, metre: float, start: int, stop: int,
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
                        if _must_give_way(tracer, mapping, samples, scratch.points, size, metre):
                            darkest, dark_y, dark_x = _brightness(page, ny, nx), ny, nx
            pair[2], pair[3] = dark_y, dark_x
            count += dark_y != y or dark_x != x
    return count
