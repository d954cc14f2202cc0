"""A tile's soft light: each texel blends the sites that it can see, for its own place and normal."""

from typing import NamedTuple

import numpy as np

from ..light.radiosity import Bounce
from ..light.sites import LEAST_COSINE, Sites, find_sites, site_light, site_weight, turned_light
from ..light.soft import soft_light
from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel
from ..numeric.memory import array_at, stack_memory
from ..numeric.sampling import Samples
from ..numeric.vectors import TINY, accumulate, dot, length, load, scale, store, sub
from ..trace.queries import is_walled_off
from ..trace.rays import bounding_sphere
from ..trace.tracer import Tracer
from .burial import CRAMPED
from .tile import Mapping, Tile

_BLOCK = 64  # texels that share one search for sites
_FOUND = 256
_UNKNOWN, _VISIBLE, _HIDDEN = 0, 1, 2
_LEAST_SHIFT = 0.5  # of a site's light, along its gradient
_NEGLIGIBLE = 1e-6  # weight
_ORIGIN, _NORMAL, _COLOR, _WEIGHT, _TOTAL, _COLUMNS = 0, 3, 6, 9, 10, 11
_COLUMN_BYTES = 4 * _COLUMNS * _BLOCK
_EYE_HEIGHT = 0.9 * CRAMPED  # texels: nothing is that near above one that is not covered
_STRAY_RAYS, _BURIED_RAYS = 128, 8


class SoftLight(NamedTuple):
    sites: Sites
    bounce: Bounce


class _Scratch(NamedTuple):
    found: Ints  # (_FOUND,) sites near the block
    sight: Ints  # (_BLOCK,) whether the texels that follow each leader see the site at hand
    leaders: Ints  # (texels,) the first of the linked texels in each one's block
    eyes: Floats  # (texels, 3) where each looks for sites from


def blend_sites(
    tracer: Tracer, mapping: Mapping, samples: Samples, soft: SoftLight, tile: Tile, moments: int
) -> Floats:
    """(texels, moments, 3). Stray texels, which see no site, gather for themselves."""
    count = len(tile.texels)
    light, is_stray = np.zeros((count, moments, 3), np.float32), np.empty(count, np.bool_)
    # A ray that grazes the surface would find the dark sites in the crack behind a skirting board.
    heights = np.float32(_EYE_HEIGHT) * mapping.texel_sizes[tile.texels["chart"]] * ~tile.covered
    eyes = tile.anchors["origin"] + heights[:, None] * tile.anchors["face_normal"]
    scratch = _Scratch(np.empty(_FOUND, np.int64), np.empty(_BLOCK, np.uint8), np.empty(count, np.int64), eyes)
    _blend(tracer, soft.sites, tile, scratch, light, is_stray)
    strays = np.flatnonzero(is_stray)
    if len(strays):
        _, leading, group = np.unique(scratch.leaders[strays], return_index=True, return_inverse=True)
        chosen = strays[leading]
        counts = np.where(tile.buried[chosen], _BURIED_RAYS, _STRAY_RAYS)
        gathered = soft_light(tracer, samples, soft.bounce, tile.anchors.take(chosen), counts, 0)
        light[strays] = gathered[group, :moments]
    return light


@helper
def _follow_leaders(tile: Tile, start: int, leaders: Ints) -> int:
    """Returns the end of the block that begins at `start`: about an 8 by 8 square of one chart, in Z order."""
    first, stop = tile.texels[start], start
    left, bottom = np.int64(first.x) - 7, np.int64(first.y) - 7
    while stop < min(start + _BLOCK, len(leaders)):
        texel = tile.texels[stop]
        if texel.chart != first.chart or not (0 <= texel.x - left <= 14 and 0 <= texel.y - bottom <= 14):
            break
        leaders[stop] = stop
        for axis in range(2):
            other = tile.links.previous[axis, stop]
            # Through the gap behind a trim, open texels are linked to some that see quite other sites.
            is_alike = tile.buried[other] == tile.buried[stop] and tile.sheltered[other] == tile.sheltered[stop]
            if tile.links.linked[axis, stop] and other >= start and is_alike:
                leaders[stop] = leaders[other]
        stop += 1
    return stop


@helper
def _sites_of_block(sites: Sites, anchors: Records, found: Ints) -> int:
    """Those that can have weight for any of its texels."""
    centre, radius = bounding_sphere(anchors)
    normal, spread = load(anchors[0].normal), 0.0
    for anchor in anchors:
        spread = max(spread, length(sub(load(anchor.normal), normal)))
    count = 0
    for number in found[: find_sites(sites, centre, radius, found)]:
        found[count] = number
        count += dot(load(sites.table[number].normal), normal) + spread > LEAST_COSINE
    return count


@helper
def _weigh(site: Record, count: int, columns: Floats) -> bool:
    origin, normal, radius, nearness = (
        load(site.origin),
        load(site.normal),
        np.float64(site.radius),
        np.float64(site.nearness),
    )
    weighted, emphasis = 0, np.float64(site.emphasis)
    for member in range(count):
        offset = sub(load(columns[_ORIGIN:, member]), origin)
        weight = site_weight(offset, load(columns[_NORMAL:, member]), normal, radius, nearness)
        columns[_WEIGHT, member] = weight * emphasis
        weighted += weight > _NEGLIGIBLE
    return weighted > 0


@helper
def _hide(tracer: Tracer, site: Record, start: int, stop: int, scratch: _Scratch, columns: Floats) -> bool:
    """One ray decides for all the texels that follow one leader. Returns whether any sees the site."""
    any_sees = False
    for member in range(stop - start):
        scratch.sight[member] = _UNKNOWN
        leader = scratch.leaders[start + member] - start
        if scratch.sight[leader] == _UNKNOWN and columns[_WEIGHT, member]:
            is_hidden = is_walled_off(tracer, load(scratch.eyes[start + member]), load(site.lookout))
            scratch.sight[leader], any_sees = _HIDDEN if is_hidden else _VISIBLE, any_sees or not is_hidden
        columns[_WEIGHT, member] *= scratch.sight[leader] == _VISIBLE
    return any_sees


@helper
def _add(site: Record, count: int, columns: Floats) -> None:
    origin, normal, gradient = load(site.origin), load(site.normal), load(site.gradient)
    light = site_light(site)
    for member in range(count):
        shift = min(
            max(1 + dot(gradient, sub(load(columns[_ORIGIN:, member]), origin)), _LEAST_SHIFT), 1 / _LEAST_SHIFT
        )
        color, weight = turned_light(light, sub(load(columns[_NORMAL:, member]), normal)), columns[_WEIGHT, member]
        columns[_COLOR, member] += color[0] * shift * weight
        columns[_COLOR + 1, member] += color[1] * shift * weight
        columns[_COLOR + 2, member] += color[2] * shift * weight
        columns[_TOTAL, member] += weight


@kernel
def _blend(tracer: Tracer, sites: Sites, tile: Tile, scratch: _Scratch, light: Floats, is_stray: Bools) -> None:
    """One site at a time over a block's texels, in columns, so that the loops become vector instructions."""
    columns = array_at(stack_memory(_COLUMN_BYTES), (_COLUMNS, _BLOCK), np.float32)
    start = 0
    while start < len(light):
        stop = _follow_leaders(tile, start, scratch.leaders)
        for member in range(stop - start):
            anchor = tile.anchors[start + member]
            for axis in range(3):
                columns[_ORIGIN + axis, member], columns[_NORMAL + axis, member] = (
                    anchor.origin[axis],
                    anchor.normal[axis],
                )
                columns[_COLOR + axis, member] = 0
            columns[_TOTAL, member] = 0
        for number in scratch.found[: _sites_of_block(sites, tile.anchors[start:stop], scratch.found)]:
            site = sites.table[number]
            if _weigh(site, stop - start, columns) and _hide(tracer, site, start, stop, scratch, columns):
                _add(site, stop - start, columns)
                for member in range((stop - start) * (light.shape[1] > 1)):
                    for row in range(1, light.shape[1]):
                        accumulate(
                            light[start + member, row],
                            scale(load(site.light[row]), np.float64(columns[_WEIGHT, member])),
                        )
        for member in range(stop - start):
            is_stray[start + member] = columns[_TOTAL, member] == 0
            store(light[start + member, 0], load(columns[_COLOR:, member]))
            for row in light[start + member]:
                store(row, scale(load(row), 1 / (columns[_TOTAL, member] + TINY)))
        start = stop
