"""Tallies: what each texel of a group has found of one node of the light tree, and how noisy that is."""

import numpy as np

from ..light.moments import add_light
from ..light.shapes import is_polygon
from ..light.tree import LightTree
from ..numeric.arrays import Floats, Records
from ..numeric.jit import Record, helper
from ..numeric.vectors import TINY, ZERO, Vec3, load, luminance, scale, store, unit
from ..post.denoise import Links
from ..trace.rays import VECTOR
from .tile import Tile

_CONTAGION = 0.25  # of a texel's variance, that its neighbours are suspected of

TALLY = np.dtype(
    [
        ("bound", np.float32),  # unshadowed luminance: exact for a polygon, and otherwise the node's importance
        ("count", np.int32),
        ("wanted", np.int32),  # count to reach
        ("light", VECTOR),  # sums over its samples
        ("squares", np.float32),
        ("unshadowed", np.float32),
        ("toward", VECTOR),  # luminance times direction, without the receiver's cosine
        ("variance", np.float32),  # of one sample, judged by the neighbours too
    ]
)


@helper
def has_formula(tree: LightTree, node: int) -> bool:
    return bool(tree.nodes[node].child < 0 and is_polygon(tree.lights[~tree.nodes[node].child]))


@helper
def mean_light(tally: Record, is_exact: bool) -> Vec3:
    """For a polygon, the formula times the share that got through (Heitz et al. 2018)."""
    return scale(load(tally.light), tally.bound / (tally.unshadowed + TINY) if is_exact else 1 / max(tally.count, 1))


@helper
def judge_noise(links: Links, start: int, tallies: Records, is_exact: bool, spare: Floats) -> None:
    """A few samples may agree by chance, so a difference from a neighbour counts as variance too."""
    shares, variances = spare[0], spare[1]
    for member in range(len(tallies)):
        tally = tallies[member]
        total, bound = abs(luminance(load(tally.light))), np.float64(tally.bound) + TINY
        shares[member] = abs(luminance(mean_light(tally, is_exact))) / bound
        if is_exact:
            variances[member] = max(shares[member] * (1 - shares[member]), 0.0)
        else:
            variances[member] = max(tally.squares - total * total / tally.count, 0.0) / (
                max(tally.count - 1, 1) * bound * bound
            )
        for axis in range(2):
            other = links.previous[axis, start + member] - start
            if links.linked[axis, start + member] and other >= 0 and tally.bound > 0 and tallies[other].bound > 0:
                difference = (shares[member] - shares[other]) ** 2 / 2
                for one in (member, other):
                    variances[one] = max(variances[one], difference / tallies[one].count)
    for member in range(len(tallies)):
        shares[member] = variances[member]
    for member in range(len(tallies)):
        for axis in range(2):
            other = links.previous[axis, start + member] - start
            if links.linked[axis, start + member] and other >= 0:
                shares[member] = max(shares[member], _CONTAGION * variances[other])
                shares[other] = max(shares[other], _CONTAGION * variances[member])
    for member in range(len(tallies)):
        tallies[member].variance = shares[member] * tallies[member].bound ** 2


@helper
def add_known(tallies: Records, is_exact: bool, sign: float, known: Floats) -> None:
    for member in range(len(tallies)):
        known[member] = abs(known[member] + sign * abs(luminance(mean_light(tallies[member], is_exact))))


@helper
def restart(tallies: Records, share: float, phase: float) -> None:
    """Start the tallies afresh, with an evenly spread share of them wanting one sample."""
    for member in range(len(tallies)):
        tally = tallies[member]
        tally.wanted = int((member + 1) * share + phase) - int(member * share + phase)
        tally.count, tally.squares, tally.unshadowed, tally.variance = 0, 0, 0, 0
        store(tally.light, ZERO)
        store(tally.toward, ZERO)


@helper
def deliver(tile: Tile, start: int, tallies: Records, is_exact: bool, weight: float, light: Floats) -> None:
    for member in range(len(tallies)):
        color = scale(mean_light(tallies[member], is_exact), weight)
        if color != ZERO:
            add_light(
                light[start + member],
                color,
                unit(load(tallies[member].toward)),
                load(tile.anchors[start + member].normal),
            )
