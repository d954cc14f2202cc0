"""Sites: the places where soft light is gathered, and finding those near a point.

They stand in world space, so that one serves every chart and object around it.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import Record, helper
from ..numeric.memory import array_at, stack_memory
from ..numeric.vectors import ONE, TINY, Vec3, add, along, combine, dot, load, luminance, sub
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
_BRANCHES = 8
_STACK_BYTES = 8 * 128


class Sites(NamedTuple):
    table: Records  # SITE, in Morton order
    boxes: Floats  # (nodes, 2, 3) of a complete tree over the table: node n has the children 8n + 1 to 8n + 8


def indexed_sites(table: Records) -> Sites:
    count = _BRANCHES
    while count * _BRANCHES < len(table):
        count *= _BRANCHES
    starts, radii = np.arange(0, len(table), _BRANCHES), table["radius"][:, None]
    # The high corners are negated, so that one minimum serves both.
    level = np.full((count, 2, 3), np.inf, np.float32)
    level[: len(starts)] = np.minimum.reduceat(np.stack([table["origin"] - radii, -table["origin"] - radii], 1), starts)
    levels = [level]
    while len(levels[0]) > 1:
        levels.insert(0, levels[0].reshape(-1, _BRANCHES, 2, 3).min(1))
    return Sites(table, np.concatenate(levels) * np.array([[1], [-1]], np.float32))


@helper
def find_sites(sites: Sites, centre: Vec3, radius: float, found: Ints) -> int:
    """List the sites that reach into a sphere, as far as there is room. Returns their count."""
    stack, boxes = array_at(stack_memory(_STACK_BYTES), _STACK_BYTES // 8, np.int64), sites.boxes
    first_leaf, height, count = (len(boxes) - 1) // _BRANCHES, 1, 0
    low, high = along(centre, ONE, -radius), along(centre, ONE, radius)
    stack[0] = 0
    while height:
        height -= 1
        node = stack[height]
        if node < first_leaf:
            for child in range(_BRANCHES * node + 1, _BRANCHES * (node + 1) + 1):
                box, stack[height] = boxes[child], child
                below = (box[0, 0] <= high[0]) & (box[0, 1] <= high[1]) & (box[0, 2] <= high[2])
                height += below & (box[1, 0] >= low[0]) & (box[1, 1] >= low[1]) & (box[1, 2] >= low[2])
            continue
        start = (node - first_leaf) * _BRANCHES
        for number in range(start, min(start + _BRANCHES, len(sites.table), start + len(found) - count)):
            offset, found[count] = sub(load(sites.table[number].origin), centre), number
            count += dot(offset, offset) < (sites.table[number].radius + radius) ** 2
    return count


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
