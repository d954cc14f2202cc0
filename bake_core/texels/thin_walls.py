"""Stopping leaks under walls that are too thin to bury a row of texels.

Bilinear filtering mixes the texels on the two sides of such a wall. A leak shows far more than a dark line along
the bright side does, so the bright texel takes the dark one's light.
"""

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel
from ..numeric.pool import Pool
from ..numeric.vectors import along, cross, length, load, sub, unit
from ..post.dilate import LIT
from ..trace.queries import closest_hit, is_walled_off
from ..trace.rays import POINT
from ..trace.tracer import WALLS, Tracer
from .coverage import TEXEL, Coverage
from .tile import Mapping, place_in_texel

_CONTRAST = 3  # between the two sides, below which the mix does not show
_HEIGHT, _LENGTH = 0.5, 2.0  # texels: a wall stands taller than this, and runs on this far along one side
_BAND = 32


def darken_thin_walls(
    pool: Pool, tracer: Tracer, mapping: Mapping, coverage: Coverage, image: Floats, age: Ints
) -> None:
    """`image` is a page whose first three channels are the light, and `age` says which texels are LIT."""

    def find(start: int, stop: int) -> Ints:
        pairs = np.empty(((stop - start) * len(age), 4), np.int32)
        scratch = np.empty(1, TEXEL), np.empty(2, POINT)
        return pairs[
            : _find_leaks(tracer, mapping, coverage.quarters, coverage.owner, image, age, start, stop, *scratch, pairs)
        ].copy()

    y, x, dark_y, dark_x = np.concatenate(pool.over(len(age), _BAND, find)).T
    image[y, x] = image[dark_y, dark_x]


@helper
def _brightness(image: Floats, y: int, x: int) -> float:
    return float(image[y, x, 0] + image[y, x, 1] + image[y, x, 2])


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


@kernel
def _find_leaks(
    tracer: Tracer, mapping: Mapping, quarters: Ints, owner: Ints, image: Floats, age: Ints, start: int, stop: int,
    texels: Records, points: Records, pairs: Ints,
) -> int:  # fmt: skip
    count, texel = 0, texels[0]
    for y in range(start, stop):
        for x in range(len(age)):
            if age[y, x] != LIT:
                continue
            darkest, found = _brightness(image, y, x) / _CONTRAST, False
            for ny in range(max(y - 1, 0), min(y + 2, len(age))):
                for nx in range(max(x - 1, 0), min(x + 2, len(age))):
                    if _brightness(image, ny, nx) >= darkest or age[ny, nx] != LIT or owner[ny, nx] != owner[y, x]:
                        continue
                    for end in range(2):
                        texel.x, texel.y = (nx, ny) if end else (x, y)
                        for quarter in range(4):
                            texel.triangles[quarter] = quarters[texel.y, texel.x, quarter]
                        place_in_texel(tracer, mapping, texel, 0.5, 0.5, points[end])
                    if _is_wall_between(tracer, points[0], points[1], np.float64(mapping.texel_sizes[owner[y, x]])):
                        darkest, found = _brightness(image, ny, nx), True
                        pairs[count, 0], pairs[count, 1], pairs[count, 2], pairs[count, 3] = y, x, ny, nx
            count += found
    return count
