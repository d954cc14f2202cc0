"""A binary tree over lights, so that a point spends its shadow rays on those that matter to it."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel, wide_int
from ..numeric.sampling import Cube, morton_codes
from ..numeric.vectors import TINY, ZERO, Vec3, add, along, dot, length, load, load_single, scale, store, sub
from ..scene import LUMINANCE, Shape
from ..trace.rays import VECTOR
from ..trace.tracer import CASTERS
from .forks import forks_of
from .profiles import Profiles, profiles_of
from .shapes import FLAT_INTENSITY, NO_SPOT, POINT_INTENSITY

NODE = np.dtype(
    [
        ("centre", VECTOR),  # of a sphere that holds its lights
        ("radius", np.float32),
        ("power", np.float32),  # greatest intensity, summed over its lights
        ("beam", VECTOR),  # nothing shines in direction d unless dot(beam, d) + spill is positive
        ("spill", np.float32),
        ("leeway", np.float32),  # what its size adds to that sum, a metre away
        ("child", np.int32),  # the first of two, or the complement of a light's index
        ("fork", np.int32),  # the one that it is split in, or that complement
        ("first", np.int32),  # of its lights, in the tree's order
        ("last", np.int32),
    ]
)
_NARROWEST_BEAM = 0.01  # squared sine of a half spread
_NEAREST = 1e-6  # metres
_ONE_SHADOW = 0.04  # radians: lights within such a circle cast one shadow
_CUT_BIAS = 0.1  # lights side by side may still differ in their shadows, as if they were this many radians apart


class LightTree(NamedTuple):
    lights: Records  # SOURCE
    nodes: Records  # NODE, the root first
    forks: Records  # FORK
    distant: bool  # of suns, whose positions are directions
    mask: int  # of the faces that shadow it
    profiles: Profiles = profiles_of([])


def light_trees(lights: Records, mask: int = CASTERS) -> list[LightTree]:
    """Suns and local lights get a tree each: a sun outshines all lamps, even where it is shut out."""
    suns = lights["shape"] == Shape.SUN
    return [_build(lights[suns == distant], distant, mask) for distant in (True, False) if (suns == distant).any()]


def _leaves(lights: Records) -> Records:
    """Suns stand on the unit sphere, and are looked at from its centre."""
    leaves = np.zeros(len(lights), NODE)
    suns, flat = lights["shape"] == Shape.SUN, lights["area"] > 0
    leaves["centre"] = np.where(suns[:, None], -lights["axis"], lights["centre"])
    leaves["radius"], leaves["spill"] = lights["radius"], 1
    intensity = np.select([suns, flat], [1 / np.pi, FLAT_INTENSITY], POINT_INTENSITY)
    # A narrow spread gathers the power into a beam, up to the point where the beam is as wide as the lamp.
    intensity /= np.maximum(np.sin(lights["half_spread"]) ** 2, _NARROWEST_BEAM)
    leaves["power"] = np.abs(lights["color"]) @ LUMINANCE * intensity * lights["exposure"]
    leaves["child"] = ~np.arange(len(lights))

    one_sided = flat & (lights["shape"] != Shape.TRIANGLE)
    leaves["beam"][one_sided], leaves["spill"][one_sided] = lights["axis"][one_sided], 0

    spots = np.flatnonzero(lights["spot_cosine"] != NO_SPOT)
    sides = np.linalg.norm(lights["to_lamp"][spots], axis=2)
    spots = spots[np.ptp(sides, axis=1) < 1e-3 * sides[:, 2]]  # an uneven scale bends the cone
    cosine = np.minimum(lights["spot_cosine"][spots], 0.9)
    leaves["beam"][spots], leaves["spill"][spots] = (
        lights["axis"][spots] / (1 - cosine[:, None]),
        -cosine / (1 - cosine),
    )
    return leaves


def _build(lights: Records, distant: bool, mask: int) -> LightTree:
    leaves = _leaves(lights)
    codes = morton_codes(Cube.holding(leaves["centre"]), leaves["centre"])
    order = np.argsort(codes, kind="stable")
    nodes = np.zeros(2 * len(lights) - 1, NODE)
    _link_nodes(codes[order], leaves.take(order), nodes)
    nodes["leeway"] = math.sqrt(2) * nodes["radius"] * np.linalg.norm(nodes["beam"], axis=1)
    return LightTree(lights, nodes, forks_of(nodes), distant, mask)


@helper
def _split_point(codes: Ints, first: int, last: int) -> int:
    """The last index of the lower half, where the highest differing bit changes."""
    if codes[first] == codes[last]:
        return (first + last) // 2
    low, high = first, last
    while high - low > 1:
        middle = (low + high) // 2
        if codes[middle] ^ codes[first] < codes[middle] ^ codes[last]:
            low = middle
        else:
            high = middle
    return low


@kernel
def _link_nodes(codes: Ints, leaves: Records, nodes: Records) -> None:
    nodes[0].last, count = len(codes) - 1, 1
    for index in range(len(nodes)):
        first, last = wide_int(nodes[index].first), wide_int(nodes[index].last)
        if first == last:
            nodes[index] = leaves[first]
            nodes[index].first = nodes[index].last = first
            continue
        split = _split_point(codes, first, last)
        nodes[index].child = count
        nodes[count].first, nodes[count].last = first, split
        nodes[count + 1].first, nodes[count + 1].last = split + 1, last
        count += 2
    for index in range(len(nodes) - 1, -1, -1):
        if nodes[index].child >= 0:
            _enclose(nodes[index], nodes[nodes[index].child], nodes[nodes[index].child + 1])


@helper
def _enclose(node: Record, a: Record, b: Record) -> None:
    offset = sub(load(b.centre), load(a.centre))
    gap = length(offset)
    low, high = min(-a.radius, gap - b.radius), max(a.radius, gap + b.radius)
    store(node.centre, along(load(a.centre), offset, (low + high) / (2 * gap + TINY)))
    node.radius, node.power = (high - low) / 2, a.power + b.power
    store(node.beam, scale(add(load(a.beam), load(b.beam)), 0.5))
    node.spill = max(a.spill, b.spill) + length(sub(load(a.beam), load(b.beam))) / 2


@helper
def viewpoint(tree: LightTree, point: Record) -> Vec3:
    return load_single(ZERO) if tree.distant else load_single(point.origin)


@helper
def importance(node: Record, origin: Vec3, normal: Vec3) -> float:
    """Roughly the luminance of the node's unshadowed light at a point. It is zero only where that light is.

    All is in single precision and without branches, so that it becomes vector instructions.
    """
    offset = sub(load_single(node.centre), origin)
    squared, inner = dot(offset, offset), node.radius * node.radius
    spread = max(squared, np.float32(0.5) * (squared + inner) + np.float32(_NEAREST**2))
    distance = math.sqrt(spread)
    least = distance * (squared <= inner)
    received = min(max(dot(normal, offset) + node.radius, least), distance)
    sent = min(max(node.spill * distance + node.leeway - dot(load_single(node.beam), offset), least), distance)
    return node.power * (received * sent / (spread * spread))


@helper
def _prominence(node: Record, centre: Vec3, radius: float) -> float:
    """How much there is to gain from telling the node's two halves apart, near a group of points."""
    if node.child < 0:
        return -1.0
    gap = max(length(sub(load(node.centre), centre)) - radius, node.radius) + TINY
    return node.power * (node.radius / gap + _CUT_BIAS) / (gap * gap) if node.radius > _ONE_SHADOW * gap else -1.0


@helper
def choose_cut(nodes: Records, centre: Vec3, radius: float, cut: Ints, scores: Floats) -> int:
    """Fill `cut` with nodes that hold each light once, finest near a sphere, strongest first. Returns their count."""
    cut[0], scores[0], count = 0, _prominence(nodes[0], centre, radius), 1
    while count < len(cut):
        best = 0
        for index in range(count):
            if scores[index] > scores[best]:
                best = index
        if scores[best] < 0:
            break
        child = nodes[cut[best]].child
        cut[best], scores[best] = child, _prominence(nodes[child], centre, radius)
        cut[count], scores[count] = child + 1, _prominence(nodes[child + 1], centre, radius)
        count += 1
    for index in range(count):  # an insertion sort
        node, place = cut[index], index
        gap = max(length(sub(load(nodes[node].centre), centre)), radius, nodes[node].radius) + TINY
        score = nodes[node].power / (gap * gap)
        while place and scores[place - 1] < score:
            cut[place], scores[place], place = cut[place - 1], scores[place - 1], place - 1
        cut[place], scores[place] = node, score
    return count
