"""Sites: the places where soft light is gathered, and finding those near a point.

They stand in world space, so that one serves every chart and object around it.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Ints, Records
from ..numeric.jit import Record, helper
from ..numeric.lanes import LANES, NUMBERS, VECTORS
from ..numeric.memory import array_at, stack_memory
from ..numeric.vectors import TINY, Vec3, add, along, combine, dot, load, load_single, luminance, sub
from ..trace.rays import VECTOR
from .moments import DIRECTIONAL

SITE = np.dtype(
    [
        ("origin", VECTOR),
        ("radius", np.float32),  # that it has any weight within
        ("normal", VECTOR),
        ("nearness", np.float32),  # inverse of the distance to what surrounds it
        ("emphasis", np.float32),  # multiplies its weight in a texel
        ("lookout", VECTOR),  # a point must see this to use the site
        ("light", np.float32, (DIRECTIONAL, 3)),
        ("gradient", VECTOR),  # relative change in the light, per metre
    ]
)

_OFF_PLANE = 40  # what a squared step along the normal counts for, over one along the surface
LEAST_COSINE = 0.4  # between the normals of a site and a point that uses it
# A lane for each child: its box, and its number or the complement of a site's.
_NODE = np.dtype([("low", VECTORS), ("high", VECTORS), ("child", NUMBERS)])
_STACK_BYTES, _GAP_BYTES = 4 * 8 * LANES, 4 * LANES


class Sites(NamedTuple):
    table: Records  # SITE, in Morton order
    nodes: Records  # _NODE of a tree over the table, the root last


def indexed_sites(table: Records) -> Sites:
    radii, nodes = table["radius"][:, None], np.empty(0, _NODE)
    # The high corners are negated, so that one minimum serves both.
    boxes, children = np.hstack([table["origin"] - radii, -table["origin"] - radii]), ~np.arange(len(table))
    while len(boxes) > min(len(nodes), 1):
        spare = -len(boxes) % LANES
        boxes = np.pad(boxes, ((0, spare), (0, 0)), constant_values=np.inf).reshape(-1, LANES, 6).swapaxes(1, 2)
        level = np.empty(len(boxes), _NODE)
        level["low"], level["high"] = boxes[:, :3], -boxes[:, 3:]
        level["child"] = np.pad(children, (0, spare)).reshape(-1, LANES)
        boxes, children = boxes.min(2), len(nodes) + np.arange(len(level))
        nodes = np.concatenate([nodes, level])
    return Sites(table, nodes)


@helper
def find_sites(sites: Sites, centre: Vec3, radius: float, found: Ints) -> int:
    """List the sites that reach into a sphere, as far as there is room. Returns their count."""
    stack = array_at(stack_memory(_STACK_BYTES), _STACK_BYTES // 4, np.int32)
    gaps = array_at(stack_memory(_GAP_BYTES), LANES, np.float32)
    stack[0], height, count, (x, y, z) = len(sites.nodes) - 1, min(len(sites.nodes), 1), 0, load_single(centre)
    squared = np.float32(radius * radius)
    while height and count < len(found):
        height -= 1
        if stack[height] < 0:
            found[count] = ~stack[height]
            site = sites.table[found[count]]
            offset = sub(load(site.origin), centre)
            count += dot(offset, offset) < (site.radius + radius) ** 2
            continue
        node = sites.nodes[stack[height]]
        for lane in range(LANES):
            gap = _gap(node, 0, lane, x), _gap(node, 1, lane, y), _gap(node, 2, lane, z)
            gaps[lane] = dot(gap, gap)
        for lane in range(LANES):
            stack[np.uint64(height)] = node.child[lane]
            height += gaps[lane] <= squared
    return count


@helper
def _gap(node: Record, axis: int, lane: int, place: float) -> np.float32:
    return max(node.low[axis, lane] - place, place - node.high[axis, lane], np.float32(0))


@helper
def site_weight(offset: Vec3, normal: Vec3, its_normal: Vec3, radius: float, nearness: float) -> float:
    """From 1 at a site to 0 at the radius.

    It falls sooner off the site's surface, as the normals part, and for a site in a nook, which says little
    about the places around it.
    """
    off_plane, squared = dot(offset, add(normal, its_normal)) / 2, dot(offset, offset)
    near = max(1 - (squared + _OFF_PLANE * off_plane * off_plane) * (1 / (radius * radius)), 0.0)
    alike = max(dot(normal, its_normal) - LEAST_COSINE, 0.0) * (1 / (1 - LEAST_COSINE))
    return near * near * near * (alike * alike) * (alike * alike) / (1 + squared * nearness * nearness) ** 2


@helper
def site_light(site: Record) -> tuple[Vec3, Vec3, Vec3, Vec3]:
    return load(site.light[0]), load(site.light[1]), load(site.light[2]), load(site.light[3])


@helper
def turned_light(light: tuple[Vec3, Vec3, Vec3, Vec3], turn: Vec3) -> Vec3:
    """A site's light, for a normal that differs from its own by `turn`."""
    change = combine(light[1], light[2], light[3], turn)
    # A straight line would reach zero too soon, so the loss is limited to half.
    return along(light[0], change, min(1.0, 0.5 * abs(luminance(light[0])) / (max(-luminance(change), 0.0) + TINY)))
