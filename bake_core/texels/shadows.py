"""A tile's direct light. A group of texels chooses its lights once, and casts shadow rays where they matter.

A few probes settle a weak light that is wholly seen or wholly hidden. Any other weak one is sampled thinly and
blurred. A strong one gets a ray for each texel, and more where those disagree.
"""

import math
from typing import NamedTuple

import numpy as np

from ..light.shapes import has_edges, polygon_weight
from ..light.tree import LightTree, choose_cut, importance, viewpoint
from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import helper, kernel, wide_int
from ..numeric.sampling import Samples, uniform
from ..numeric.vectors import TINY, ZERO, Vec3, add, dot, load, load_single, luminance, scale, store, sub
from ..post.denoise import Links, denoise, smooth
from ..quality import Quality
from ..scene import LUMINANCE
from ..trace.rays import bounding_sphere
from ..trace.tracer import Tracer
from .shadow_rays import GROUP, Scratch, Task, cast_wanted
from .tallies import add_known, deliver, has_formula, judge_noise, mean_light, restart
from .tile import Mapping, Tile

_PROBES = 4  # for a light whose share of the total is the noise allowed, and in proportion for others
# These two are multiples of the noise allowed, and are compared with a light's share of the total.
_EVEN = 0.4  # a light that varies less than this over a group is settled by its probes
_FAINT = 4  # a light weaker than this gets rays at only some texels, and is blurred
_FAINT_BLUR = 3.0  # texels
_NODES_IN_FULL = 3  # more strong nodes than this share out their rays
_BEAM_DOUBT = 4  # a beam's edge can fall between probes, so it is treated as this much stronger
_EDGE = 0.4  # relative step between two texels
_SUN_NODES = 6
_ROUNDS = 8


class _Shaded(NamedTuple):
    sharp: Floats  # (texels, moments, 3)
    variance: Floats  # (texels,) of its luminance
    faint: Floats  # (texels, moments, 3) to be blurred within each group
    group: Ints  # (texels,) the first of each one's group


def shade_tile(
    tracer: Tracer,
    mapping: Mapping,
    samples: Samples,
    tile: Tile,
    trees: list[LightTree],
    soft: Floats,
    quality: Quality,
    moments: int,
) -> Floats:
    """(texels, moments, 3), denoised. `soft` is each texel's other luminance, beside which noise shows less."""

    def shade(tile: Tile, soft: Floats, fewest_rays: int) -> _Shaded:
        sharp, faint = np.zeros((2, len(soft), moments, 3), np.float32)
        shaded = _Shaded(sharp, np.zeros(len(soft), np.float32), faint, np.zeros(len(soft), np.int64))
        for tree in trees:
            # Few lamps are cheap, and nothing else hides the noise in their wide penumbrae.
            effort = quality.few_lamps_effort if not tree.distant and len(tree.lights) <= _NODES_IN_FULL else 1
            task = Task(
                tracer,
                mapping,
                samples,
                tile,
                tree,
                quality.direct_noise / effort,
                fewest_rays,
                quality.most_shadow_rays * effort,
            )
            scratch = Scratch.of(
                min(len(tree.lights), _SUN_NODES if tree.distant else quality.light_nodes), task.most_rays
            )
            _shade(task, scratch, soft + np.abs(sharp[:, 0] @ LUMINANCE), shaded)
        return shaded

    sharp, variance, faint, _ = shaded = shade(tile, soft, 1)
    within, is_missed = tile.links.linked.copy(), np.zeros(len(soft), np.bool_)
    _part_groups(tile.links.previous, shaded, soft.astype(np.float32), quality.direct_noise, within, is_missed)
    if len(missed := np.flatnonzero(is_missed)):
        again = shade(tile.apart(missed), soft[missed], quality.most_shadow_rays)
        sharp[missed] = np.where(again.faint.any((1, 2), keepdims=True), sharp[missed], again.sharp)

    light = denoise(tile.links, sharp, variance) if variance.any() else sharp
    return light + smooth(Links(tile.links.previous, within), faint, 1 / _FAINT_BLUR) if faint.any() else light


@kernel
def _part_groups(previous: Ints, shaded: _Shaded, soft: Floats, noise: float, linked: Bools, missed: Bools) -> None:
    """Cut the links between groups. Neither of two notices a shadow's edge that runs there: those texels are missed."""
    for axis in range(2):
        for index in range(len(soft)):
            other = wide_int(previous[axis, index])
            if not linked[axis, index] or shaded.group[other] == shaded.group[index]:
                continue
            linked[axis, index] = False
            own, its = abs(luminance(load(shaded.sharp[index, 0]))), abs(luminance(load(shaded.sharp[other, 0])))
            if abs(own - its) > _EDGE * max(own + soft[index], its + soft[other]):
                missed[index] |= shaded.variance[index] < (noise * own / 2) ** 2 + 1e-30
                missed[other] |= shaded.variance[other] < (noise * its / 2) ** 2 + 1e-30


@helper
def _group_end(task: Task, start: int) -> int:
    """A group is a 16 by 16 square, or some smaller pieces that lie as close together."""
    anchors, reach = task.tile.anchors, 1.5 * math.sqrt(GROUP) * task.mapping.texel_sizes[task.tile.texels[start].chart]
    for stop in range(start + 1, min(start + GROUP, len(anchors))):
        offset = sub(load(anchors[stop].origin), load(anchors[start].origin))
        if dot(offset, offset) > reach * reach and not (
            task.tile.links.linked[0, stop] and task.tile.links.linked[1, stop]
        ):
            return stop
    return min(start + GROUP, len(anchors))


@helper
def _bound(task: Task, start: int, node: int, known: Floats, tallies: Records) -> float:
    """Give the tallies their bounds. Returns the most that one of those is, as a share of its known light."""
    tree, strongest, is_exact = task.tree, 0.0, has_formula(task.tree, node)
    for member in range(len(tallies)):
        anchor, tally = task.tile.anchors[start + member], tallies[member]
        bound: float = np.float64(importance(tree.nodes[node], viewpoint(tree, anchor), load_single(anchor.normal)))
        if bound > 0 and tree.nodes[node].child < 0:
            light = tree.lights[~tree.nodes[node].child]
            if is_exact:
                bound = abs(luminance(load(light.color))) * polygon_weight(
                    light, load(anchor.origin), load(anchor.normal)
                )
            bound *= task.tracer.link_sets[light.lights, anchor.instance]
        tally.bound = bound
        strongest = max(strongest, bound / (known[member] + TINY))
    return strongest


@helper
def _judge_probes(task: Task, strongest: float, tallies: Records, is_exact: bool) -> float:
    """The share of the texels that need a ray. At 0, each has been given the probes' share of its bound."""
    light, toward, bounds, squares, products, bound_squares = ZERO, ZERO, 0.0, 0.0, 0.0, TINY
    for tally in tallies:
        if tally.count:
            mean, bound = mean_light(tally, is_exact), np.float64(tally.bound)
            light, toward, bounds = add(light, mean), add(toward, load(tally.toward)), bounds + bound
            brightness = abs(luminance(mean))
            squares, products, bound_squares = (
                squares + brightness**2,
                products + brightness * bound,
                bound_squares + bound**2,
            )
    if not bounds:
        return min(strongest / (_FAINT * task.noise), 1.0)
    share = abs(luminance(light)) / bounds
    unevenness = math.sqrt(max((squares - 2 * share * products) / bound_squares + share * share, 0.0))
    if strongest * unevenness > _EVEN * task.noise:
        return min(strongest * math.sqrt(squares / bound_squares) / (_FAINT * task.noise), 1.0)
    for tally in tallies:
        store(tally.light, scale(light, tally.bound / bounds))
        store(tally.toward, toward)
        tally.count, tally.unshadowed = 1, tally.bound
    return 0.0


@helper
def _want_more(task: Task, most: int, known: Floats, tallies: Records) -> bool:
    """Stratified samples lose their variance as their count to the power 1.5."""
    any_more = False
    for member in range(len(tallies)):
        tally, allowed = tallies[member], (task.noise * known[member]) ** 2
        if tally.wanted < task.fewest_rays:
            tally.wanted, any_more = task.fewest_rays, True
        while tally.wanted < min(4 * tally.count, most) and tally.variance > allowed * tally.wanted * math.sqrt(
            tally.wanted
        ):
            tally.wanted, any_more = 2 * tally.wanted, True
    return any_more


@helper
def _first_look(
    task: Task, scratch: Scratch, start: int, node: int, tallies: Records, centre: Vec3, shaded: _Shaded
) -> bool:
    """Returns whether the node is strong, and so still to be refined and delivered."""
    is_exact, strongest = has_formula(task.tree, node), _bound(task, start, node, scratch.known, tallies)
    if not strongest:
        return False
    if task.tree.nodes[node].child < 0 and has_edges(task.tree.lights[~task.tree.nodes[node].child]):
        strongest *= _BEAM_DOUBT
    share = (_PROBES * strongest / task.noise + 1) / len(tallies)
    share, is_probing = share if share < 0.5 else 1.0, share < 0.5
    while True:
        restart(tallies, share, uniform(task.samples.key + start + node + is_probing))
        cast_wanted(task, scratch, start, node, tallies, centre)
        if not is_probing:
            break
        share, is_probing = _judge_probes(task, strongest, tallies, is_exact), False
        if not share:
            break
    if 0 < share < 1:
        deliver(task.tile, start, tallies, is_exact, 1 / share, shaded.faint)
        return False
    add_known(tallies, is_exact, 1.0, scratch.known)
    if not share:
        deliver(task.tile, start, tallies, is_exact, 1.0, shaded.sharp)
    return bool(share)


@helper
def _refine(
    task: Task, most: int, scratch: Scratch, start: int, node: int, tallies: Records, centre: Vec3, shaded: _Shaded
) -> None:
    is_exact = has_formula(task.tree, node)
    for attempt in range(_ROUNDS + 1):
        judge_noise(task.tile.links, start, tallies, is_exact, scratch.spare)
        if attempt == _ROUNDS or not _want_more(task, most, scratch.known, tallies):
            break
        add_known(tallies, is_exact, -1.0, scratch.known)
        cast_wanted(task, scratch, start, node, tallies, centre)
        add_known(tallies, is_exact, 1.0, scratch.known)
    deliver(task.tile, start, tallies, is_exact, 1.0, shaded.sharp)
    for member in range(len(tallies)):
        shaded.variance[start + member] += tallies[member].variance / (
            tallies[member].count * math.sqrt(tallies[member].count)
        )


@kernel
def _shade(task: Task, scratch: Scratch, soft: Floats, shaded: _Shaded) -> None:
    start, tree = 0, task.tree
    while start < len(soft):
        stop = _group_end(task, start)
        centre, radius = (ZERO, 0.0) if tree.distant else bounding_sphere(task.tile.anchors[start:stop])
        for member in range(stop - start):
            scratch.known[member], scratch.placed[member], shaded.group[start + member] = soft[start + member], 0, start
        # Every node is looked at before any is refined, so that its noise is judged against all the light.
        strong = 0
        for node in scratch.cut[: choose_cut(tree.nodes, centre, radius, scratch.cut, scratch.scores)]:
            scratch.cut[strong] = node
            strong += _first_look(task, scratch, start, node, scratch.tallies[strong, : stop - start], centre, shaded)
        for slot in range(strong):
            _refine(
                task,
                min(task.most_rays, _NODES_IN_FULL * task.most_rays // strong),
                scratch,
                start,
                scratch.cut[slot],
                scratch.tallies[slot, : stop - start],
                centre,
                shaded,
            )
        start = stop
