"""A tile's direct light. A group of texels chooses its lights once, and casts shadow rays where they matter.

A few probes settle a weak light that is wholly seen or wholly hidden. Any other weak one is sampled thinly and
blurred. A strong one gets a ray for each texel, and more where those disagree.
"""

import math
from typing import NamedTuple

import numpy as np

from ..light.direct import aim_shadow_ray, shadow_origin
from ..light.moments import add_light
from ..light.shapes import has_edges, is_polygon, polygon_weight, sample_light
from ..light.tree import LightTree, choose_cut, importance, pick_light, viewpoint
from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import GOLDEN, PLASTIC, Samples, fraction, square_sample, uniform
from ..numeric.vectors import TINY, ZERO, Vec3, accumulate, add, dot, length, load, luminance, scale, store, sub, unit
from ..post.denoise import Links, denoise, smooth
from ..quality import Quality
from ..scene import LUMINANCE
from ..trace.queries import cast_shadows
from ..trace.rays import POINT, SHADOW_RAY, VECTOR, bounding_sphere
from ..trace.tracer import Tracer
from .tile import Mapping, Tile, are_parted, is_covered, place_in_texel

GROUP = 256
_SPOTS = 64  # sample points in a texel
_PROBES = 4  # for a light whose share of the total is the noise allowed, and in proportion for others
# These two are multiples of the noise allowed, and are compared with a light's share of the total.
_EVEN = 0.4  # a light that varies less than this over a group is settled by its probes
_FAINT = 4  # a light weaker than this gets rays at only some texels, and is blurred
_FAINT_BLUR = 3.0  # texels
_CONTAGION = 0.25  # of a texel's variance, that its neighbours are suspected of
_NARROW = 0.15  # radians: rays to a node within this run side by side
_NODES_IN_FULL = 3  # more strong nodes than this share out their rays
_BEAM_DOUBT = 4  # a beam's edge can fall between probes, so it is treated as this much stronger
_EDGE = 0.4  # relative step between two texels
_SUN_NODES = 6
_ROUNDS = 8
_BATCH = 512

# What one texel has found of one node.
_TALLY = np.dtype(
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


class _Scratch(NamedTuple):
    cut: Ints  # (nodes,)
    scores: Floats  # (nodes,)
    tallies: Records  # (nodes, GROUP)
    spots: Records  # (_SPOTS, GROUP) POINT, placed when they are first needed
    placed: Ints  # (GROUP,)
    known: Floats  # (GROUP,) luminance of all light so far
    spare: Floats  # (2, GROUP)
    rays: Records  # SHADOW_RAY

    @staticmethod
    def of(nodes: int, most_rays: int) -> "_Scratch":
        return _Scratch(
            np.empty(nodes, np.int64),
            np.empty(nodes),
            np.empty((nodes, GROUP), _TALLY),
            np.empty((_SPOTS, GROUP), POINT),
            np.empty(GROUP, np.int64),
            np.empty(GROUP),
            np.empty((2, GROUP)),
            np.empty(_BATCH + most_rays, SHADOW_RAY),
        )


class _Shaded(NamedTuple):
    sharp: Floats  # (texels, moments, 3)
    variance: Floats  # (texels,) of its luminance
    faint: Floats  # (texels, moments, 3) to be blurred within each group
    group: Ints  # (texels,) the first of each one's group


class _Task(NamedTuple):
    tracer: Tracer
    mapping: Mapping
    samples: Samples
    tile: Tile
    tree: LightTree
    noise: float
    fewest_rays: int  # for each texel and strong node
    most_rays: int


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
            task = _Task(
                tracer,
                mapping,
                samples,
                tile,
                tree,
                quality.direct_noise / effort,
                fewest_rays,
                quality.most_shadow_rays * effort,
            )
            scratch = _Scratch.of(
                min(len(tree.lights), _SUN_NODES if tree.distant else quality.light_nodes), task.most_rays
            )
            _shade(task, scratch, soft + np.abs(sharp[:, 0] @ LUMINANCE), shaded)
        return shaded

    sharp, variance, faint, group = shade(tile, soft, 1)
    previous, within = tile.links.previous, tile.links.linked & (group[tile.links.previous] == group)
    # Neither of two groups notices a shadow's edge that runs between them.
    brightness = np.abs(sharp[:, 0] @ LUMINANCE)
    axis, after = np.nonzero(tile.links.linked & ~within)
    pairs = np.stack([after, previous[axis, after]])
    missed = np.unique(pairs[:, np.ptp(brightness[pairs], axis=0) > _EDGE * (brightness + soft)[pairs].max(0)])
    missed = missed[variance[missed] < (quality.direct_noise * brightness[missed] / 2) ** 2 + 1e-30]
    if len(missed):
        again = shade(tile.apart(missed), soft[missed], quality.most_shadow_rays)
        sharp[missed] = np.where(again.faint.any((1, 2), keepdims=True), sharp[missed], again.sharp)

    light = denoise(tile.links, sharp, variance) if variance.any() else sharp
    return light + smooth(Links(previous, within), faint, 1 / _FAINT_BLUR) if faint.any() else light


@helper
def _group_end(task: _Task, start: int) -> int:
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
def _is_exact(tree: LightTree, node: int) -> bool:
    return bool(tree.nodes[node].child < 0 and is_polygon(tree.lights[~tree.nodes[node].child]))


@helper
def _bound(task: _Task, start: int, node: int, known: Floats, tallies: Records) -> float:
    """Give the tallies their bounds. Returns the most that one of those is, as a share of its known light."""
    tree, strongest, is_exact = task.tree, 0.0, _is_exact(task.tree, node)
    for member in range(len(tallies)):
        anchor, tally = task.tile.anchors[start + member], tallies[member]
        bound = importance(tree.nodes[node], viewpoint(tree, anchor), load(anchor.normal))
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
def _spot(task: _Task, scratch: _Scratch, index: int, member: int, number: int) -> Record:
    """A sample point in a texel, on the same side of any wall as its anchor."""
    tile, spots = task.tile, scratch.spots[:, member]
    while scratch.placed[member] <= number:
        spot, texel = spots[scratch.placed[member]], tile.texels[index]
        x, y = square_sample(task.samples.texel, index * _SPOTS + scratch.placed[member])
        place_in_texel(task.tracer, task.mapping, texel, x, y, spot)
        spot.bulge = tile.anchors[index].bulge
        size = np.float64(task.mapping.texel_sizes[texel.chart])
        if tile.near_walls[index] and (
            are_parted(task.tracer, tile.anchors[index], spot, size) or is_covered(task.tracer, spot, size)
        ):
            spots[scratch.placed[member]] = tile.anchors[index]
        scratch.placed[member] += 1
    return spots[number]


@helper
def _aim(task: _Task, scratch: _Scratch, index: int, member: int, node: int, number: int, ray: Record) -> bool:
    """The light is measured from the anchor, which adds no noise, and only its shadow from across the texel."""
    tree, anchor = task.tree, task.tile.anchors[index]
    normal, shift = load(anchor.normal), uniform(task.samples.key + node)
    pick = fraction(index * GOLDEN + number * (math.sqrt(2) - 1) + shift)
    chosen, chance = pick_light(tree.nodes, node, viewpoint(tree, anchor), normal, pick)
    light = tree.lights[chosen]
    if chance == 0 or not task.tracer.link_sets[light.lights, anchor.instance]:
        return False
    spot = _spot(task, scratch, index, member, number % _SPOTS)
    seen_from = load(spot.origin if has_edges(light) else anchor.origin)
    u, v = square_sample(task.samples.lamp, index)
    sample = sample_light(
        light, seen_from, normal, fraction(u + number * PLASTIC[0] + shift), fraction(v + number * PLASTIC[1])
    )
    weight = sample.weight * dot(normal, sample.direction) / chance
    aim_shadow_ray(ray, tree, light, shadow_origin(spot, sample.direction), seen_from, sample, weight)
    ray.owner = member
    return bool(weight > 0)


@helper
def _sample(task: _Task, scratch: _Scratch, start: int, node: int, tallies: Records, centre: Vec3) -> None:
    """Bring each tally's count up to what it wants. `centre` is the group's."""
    used, bounds = 0, task.tree.nodes[node]
    coherent = bounds.radius < _NARROW * length(sub(load(bounds.centre), centre))
    for member in range(len(tallies)):
        tally = tallies[member]
        while tally.count < tally.wanted:
            if tally.bound > 0 and _aim(task, scratch, start + member, member, node, tally.count, scratch.rays[used]):
                tally.unshadowed += abs(luminance(load(scratch.rays[used].light)))
                used += 1
            tally.count += 1
        if used >= _BATCH or member == len(tallies) - 1:
            cast_shadows(task.tracer, scratch.rays[:used], task.tree.mask, coherent)
            for ray in scratch.rays[:used]:
                owner, brightness = tallies[ray.owner], abs(luminance(load(ray.light)))
                if brightness:
                    cosine = max(dot(load(ray.direction), load(task.tile.anchors[start + ray.owner].normal)), 1e-3)
                    accumulate(owner.light, load(ray.light))
                    accumulate(owner.toward, scale(load(ray.direction), brightness / cosine))
                    owner.squares += brightness * brightness
            used = 0


@helper
def _mean(tally: Record, is_exact: bool) -> Vec3:
    """For a polygon, the formula times the share that got through (Heitz et al. 2018)."""
    return scale(load(tally.light), tally.bound / (tally.unshadowed + TINY) if is_exact else 1 / max(tally.count, 1))


@helper
def _judge_probes(task: _Task, strongest: float, tallies: Records, is_exact: bool) -> float:
    """The share of the texels that need a ray. At 0, each has been given the probes' share of its bound."""
    light, toward, bounds, squares, products, bound_squares = ZERO, ZERO, 0.0, 0.0, 0.0, TINY
    for tally in tallies:
        if tally.count:
            mean, bound = _mean(tally, is_exact), np.float64(tally.bound)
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
def _judge_noise(links: Links, start: int, tallies: Records, is_exact: bool, spare: Floats) -> None:
    """A few samples may agree by chance, so a difference from a neighbour counts as variance too."""
    shares, variances = spare[0], spare[1]
    for member in range(len(tallies)):
        tally = tallies[member]
        total, bound = abs(luminance(load(tally.light))), np.float64(tally.bound) + TINY
        shares[member] = abs(luminance(_mean(tally, is_exact))) / bound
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
def _want_more(task: _Task, most: int, known: Floats, tallies: Records) -> bool:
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
def _add_known(tallies: Records, is_exact: bool, sign: float, known: Floats) -> None:
    for member in range(len(tallies)):
        known[member] = abs(known[member] + sign * abs(luminance(_mean(tallies[member], is_exact))))


@helper
def _choose(tallies: Records, share: float, phase: float) -> None:
    """Start the tallies afresh, with an evenly spread share of them wanting one sample."""
    for member in range(len(tallies)):
        tally = tallies[member]
        tally.wanted = int((member + 1) * share + phase) - int(member * share + phase)
        tally.count, tally.squares, tally.unshadowed, tally.variance = 0, 0, 0, 0
        store(tally.light, ZERO)
        store(tally.toward, ZERO)


@helper
def _deliver(tile: Tile, start: int, tallies: Records, is_exact: bool, weight: float, light: Floats) -> None:
    for member in range(len(tallies)):
        color = scale(_mean(tallies[member], is_exact), weight)
        if color != ZERO:
            add_light(
                light[start + member],
                color,
                unit(load(tallies[member].toward)),
                load(tile.anchors[start + member].normal),
            )


@helper
def _first_look(
    task: _Task, scratch: _Scratch, start: int, node: int, tallies: Records, centre: Vec3, shaded: _Shaded
) -> bool:
    """Returns whether the node is strong, and so still to be refined and delivered."""
    is_exact, strongest = _is_exact(task.tree, node), _bound(task, start, node, scratch.known, tallies)
    if not strongest:
        return False
    if task.tree.nodes[node].child < 0 and has_edges(task.tree.lights[~task.tree.nodes[node].child]):
        strongest *= _BEAM_DOUBT
    share = (_PROBES * strongest / task.noise + 1) / len(tallies)
    share, is_probing = share if share < 0.5 else 1.0, share < 0.5
    while True:
        _choose(tallies, share, uniform(task.samples.key + start + node + is_probing))
        _sample(task, scratch, start, node, tallies, centre)
        if not is_probing:
            break
        share, is_probing = _judge_probes(task, strongest, tallies, is_exact), False
        if not share:
            break
    if 0 < share < 1:
        _deliver(task.tile, start, tallies, is_exact, 1 / share, shaded.faint)
        return False
    _add_known(tallies, is_exact, 1.0, scratch.known)
    if not share:
        _deliver(task.tile, start, tallies, is_exact, 1.0, shaded.sharp)
    return bool(share)


@helper
def _refine(
    task: _Task, most: int, scratch: _Scratch, start: int, node: int, tallies: Records, centre: Vec3, shaded: _Shaded
) -> None:
    is_exact = _is_exact(task.tree, node)
    for attempt in range(_ROUNDS + 1):
        _judge_noise(task.tile.links, start, tallies, is_exact, scratch.spare)
        if attempt == _ROUNDS or not _want_more(task, most, scratch.known, tallies):
            break
        _add_known(tallies, is_exact, -1.0, scratch.known)
        _sample(task, scratch, start, node, tallies, centre)
        _add_known(tallies, is_exact, 1.0, scratch.known)
    _deliver(task.tile, start, tallies, is_exact, 1.0, shaded.sharp)
    for member in range(len(tallies)):
        shaded.variance[start + member] += tallies[member].variance / (
            tallies[member].count * math.sqrt(tallies[member].count)
        )


@kernel
def _shade(task: _Task, scratch: _Scratch, soft: Floats, shaded: _Shaded) -> None:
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
