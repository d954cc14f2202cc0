"""A tile: some texels, each with a sample point outside walls, and links to its neighbours.

Tiles are lit and denoised independently of each other, on any thread or machine.
"""

from typing import NamedTuple

import numpy as np

from ..atlas.raster import nearest_weights
from ..atlas.surface import Surface
from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel, wide_int
from ..numeric.sampling import Samples
from ..numeric.vectors import Vec3, along, length, load, sub
from ..post.denoise import Links, smooth
from ..trace.queries import closest_hit, is_walled_off
from ..trace.rays import POINT
from ..trace.tracer import WALLS, Tracer
from .burial import CRAMPED, Hollows, is_buried, is_covered
from .points import place_point

_CORNER = 0.05  # texels in from a corner, where a buried anchor looks for open space
# Levels have round sizes, so a wall often runs through texels' very centres, which then see both of its sides.
_OFF_CENTRE = 0.043, 0.027  # added to the sum over a texel's quarters
_SHELTER = 3  # texels


class Mapping(NamedTuple):
    """All that takes a texel to the world."""

    surface: Surface
    uvs: Floats  # (triangles, 3, 2) in texels
    texel_sizes: Floats  # (charts,) in metres
    hollows: Hollows

    def turned_over(self) -> "Mapping":
        surface = self.surface
        return self._replace(surface=surface._replace(is_back=~surface.is_back, face_normals=-surface.face_normals))


class Tile(NamedTuple):
    texels: Records  # TEXEL
    anchors: Records  # POINT
    links: Links
    covered: Bools  # its anchor lies under a sheet, such as a decal
    sheltered: Bools  # something stands a few texels off the surface there, such as a rail on a wall
    near_walls: Bools  # it or a neighbour has a broken link
    examined: Bools  # it has a broken link, and so was tested for being buried
    buried: Bools  # of those examined
    corners: Ints  # uint8: the one that its anchor has moved to, from 1 to 4, or 0

    def apart(self, chosen: Ints) -> "Tile":
        """Some of its texels, with no links."""
        links = Links(np.tile(np.arange(len(chosen)), (2, 1)), np.zeros((2, len(chosen)), np.bool_))
        return Tile._make([self.texels[chosen], self.anchors[chosen], links, *(field[chosen] for field in self[3:])])


def make_tile(tracer: Tracer, mapping: Mapping, samples: Samples, texels: Records) -> Tile:
    count = len(texels)
    links = Links(np.arange(count) - np.ascontiguousarray(texels["previous"].T), np.zeros((2, count), np.bool_))
    flags, corners = np.zeros((5, count), np.bool_), np.zeros(count, np.uint8)
    tile = Tile._make([texels, texel_centres(tracer, mapping, texels), links, *flags, corners])
    _link(tracer, mapping, tile, np.ones(count, np.bool_))
    _mark_walls(tile, np.zeros(count, np.uint8))
    _leave_walls(tracer, mapping, samples, tile, np.empty(1, POINT))
    _link(tracer, mapping, tile, tile.corners > 0)
    return tile


def texel_centres(tracer: Tracer, mapping: Mapping, texels: Records) -> Records:
    """The POINT in the middle of what each texel covers."""
    points = np.empty(len(texels), POINT)
    _place_centres(tracer, mapping, texels, points)
    return points


def buried_texels(tile: Tile) -> Bools:
    """A texel that was not examined is as the nearest examined ones on its side of the walls are."""
    if not tile.buried.any():
        return tile.buried
    return np.where(tile.examined, tile.buried, smooth(tile.links, tile.buried, 0.1, tile.examined) > 0.5)


@helper
def place_in_texel(tracer: Tracer, mapping: Mapping, texel: Record, x: float, y: float, point: Record) -> None:
    """The point of the surface that is nearest to an offset from the texel's lower left corner."""
    quarter, flip = 2 * (y > 0.5) + (x > 0.5), 0
    while texel.triangles[quarter ^ flip] < 0:  # mirror the offset into a quarter that the chart covers
        flip += 1
    triangle = wide_int(texel.triangles[quarter ^ flip])
    weights = nearest_weights(
        mapping.uvs[triangle], texel.x + (1 - x if flip & 1 else x), texel.y + (1 - y if flip & 2 else y)
    )
    place_point(tracer, mapping.surface, triangle, weights, point)


@helper
def place_anchor(tracer: Tracer, mapping: Mapping, texel: Record, corner: int, point: Record) -> None:
    """In a corner, from 1 to 4, or for 0 in the middle of what the texel covers."""
    (x, y), count = _OFF_CENTRE, 0
    for quarter in range(4):
        if texel.triangles[quarter] >= 0:
            x, y, count = x + 0.25 + 0.5 * (quarter & 1), y + 0.25 + 0.5 * (quarter >> 1), count + 1
    if corner:
        x, y, count = (_CORNER if corner & 1 else 1 - _CORNER), (_CORNER if corner & 2 else 1 - _CORNER), 1
    place_in_texel(tracer, mapping, texel, x / count, y / count, point)


@helper
def low_path(a: Record, b: Record, texel: float) -> tuple[Vec3, Vec3]:
    """The ends of a ray between two near POINTs, which clears the surface's own curve, and a mere crack."""
    turn = length(sub(load(a.face_normal), load(b.face_normal)))
    height = length(sub(load(a.origin), load(b.origin))) * 0.5 * turn + CRAMPED / 4 * texel
    return along(load(a.origin), load(a.face_normal), height), along(load(b.origin), load(b.face_normal), height)


@helper
def are_parted(tracer: Tracer, a: Record, b: Record, texel: float) -> bool:
    start, end = low_path(a, b, texel)
    return is_walled_off(tracer, start, end)


@helper
def _limit_bulge(tracer: Tracer, point: Record) -> None:
    """Keep the smooth surface from passing through whatever lies over the flat one."""
    if point.bulge:
        hit = closest_hit(tracer, load(point.origin), load(point.face_normal), np.float64(point.bulge), WALLS)
        point.bulge = hit.distance / 2 if hit.instance >= 0 else point.bulge


@kernel
def _place_centres(tracer: Tracer, mapping: Mapping, texels: Records, points: Records) -> None:
    for index in range(len(texels)):
        place_anchor(tracer, mapping, texels[index], 0, points[index])
        _limit_bulge(tracer, points[index])


@kernel
def _link(tracer: Tracer, mapping: Mapping, tile: Tile, chosen: Bools) -> None:
    """Renew the links of those texels, and the links to them."""
    previous = tile.links.previous
    for index in range(len(chosen)):
        if not (chosen[index] | chosen[previous[0, index]] | chosen[previous[1, index]]):
            continue
        anchor, size = tile.anchors[index], np.float64(mapping.texel_sizes[tile.texels[index].chart])
        tile.sheltered[index] = is_covered(tracer, anchor, _SHELTER * size)
        tile.covered[index] = tile.sheltered[index] and is_covered(tracer, anchor, CRAMPED * size)
        for axis in range(2):
            other = previous[axis, index]
            is_alike = other != index and tile.covered[other] == tile.covered[index]
            tile.links.linked[axis, index] = is_alike and not are_parted(tracer, anchor, tile.anchors[other], size)


@kernel
def _mark_walls(tile: Tile, counts: Ints) -> None:
    previous, linked = tile.links
    for index in range(len(counts)):
        for axis in range(2):
            counts[index] += linked[axis, index]
            counts[previous[axis, index]] += linked[axis, index]
    for index in range(len(counts)):
        tile.examined[index] = tile.near_walls[index] = counts[index] < 4
        for other in previous[:, index]:
            tile.near_walls[index] |= tile.examined[other]
            tile.near_walls[other] |= tile.examined[index]


@kernel
def _leave_walls(tracer: Tracer, mapping: Mapping, samples: Samples, tile: Tile, trial: Records) -> None:
    """Move buried anchors to an open corner of their texels."""
    for index in range(len(tile.texels)):
        if not tile.examined[index]:
            continue
        texel, buried = tile.texels[index], True
        trial[0] = tile.anchors[index]
        for corner in range(5):
            if corner:
                place_anchor(tracer, mapping, texel, corner, trial[0])
            size = np.float64(mapping.texel_sizes[texel.chart])
            buried = is_covered(tracer, trial[0], CRAMPED * size) or is_buried(
                tracer, mapping.hollows, samples, trial[0], size, index
            )
            if not buried:
                tile.corners[index], trial[0].bulge = corner, min(trial[0].bulge, tile.anchors[index].bulge)
                tile.anchors[index] = trial[0]
                break
        tile.buried[index] = buried
