"""Casting the shadow rays that the tallies of a group of texels want."""

import math
from typing import NamedTuple

import numpy as np

from ..light.direct import aim_shadow_ray, shadow_origin
from ..light.picks import PICK, pick_lights, start_pick
from ..light.shapes import has_edges, sample_light
from ..light.tree import LightTree
from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import Record, helper, wide_int
from ..numeric.sampling import GOLDEN, PLASTIC, Samples, fraction, square_sample, uniform
from ..numeric.vectors import Vec3, accumulate, dot, length, load, luminance, scale, sub
from ..trace.queries import cast_shadows
from ..trace.rays import POINT, SHADOW_RAY
from ..trace.tracer import Tracer
from .burial import CRAMPED, is_covered
from .tallies import TALLY
from .tile import Mapping, Tile, are_parted, place_in_texel

GROUP = 256
_SPOTS = 64  # sample points in a texel
_NARROW = 0.15  # radians: rays to a node within this run side by side
_BATCH = 512


class Scratch(NamedTuple):
    cut: Ints  # (nodes,)
    scores: Floats  # (nodes,)
    tallies: Records  # (nodes, GROUP)
    spots: Records  # (_SPOTS, GROUP) POINT, placed when they are first needed
    placed: Ints  # (GROUP,)
    known: Floats  # (GROUP,) luminance of all light so far
    spare: Floats  # (2, GROUP)
    picks: Records  # PICK
    rays: Records  # SHADOW_RAY

    @staticmethod
    def of(nodes: int, most_rays: int) -> "Scratch":
        return Scratch(
            np.empty(nodes, np.int64),
            np.empty(nodes),
            np.empty((nodes, GROUP), TALLY),
            np.empty((_SPOTS, GROUP), POINT),
            np.empty(GROUP, np.int64),
            np.empty(GROUP),
            np.empty((2, GROUP)),
            np.empty(_BATCH + most_rays, PICK),
            np.empty(_BATCH + most_rays, SHADOW_RAY),
        )


class Task(NamedTuple):
    tracer: Tracer
    mapping: Mapping
    samples: Samples
    tile: Tile
    tree: LightTree
    noise: float
    fewest_rays: int  # for each texel and strong node
    most_rays: int


@helper
def _spot(task: Task, scratch: Scratch, index: int, member: int, number: int) -> Record:
    """A sample point in a texel, on the same side of any wall as its anchor."""
    tile, spots = task.tile, scratch.spots[:, member]
    while scratch.placed[member] <= number:
        spot, texel = spots[scratch.placed[member]], tile.texels[index]
        x, y = square_sample(task.samples.texel, index * _SPOTS + scratch.placed[member])
        place_in_texel(task.tracer, task.mapping, texel, x, y, spot)
        spot.bulge = tile.anchors[index].bulge
        size = np.float64(task.mapping.texel_sizes[texel.chart])
        if tile.near_walls[index] and (
            are_parted(task.tracer, tile.anchors[index], spot, size) or is_covered(task.tracer, spot, CRAMPED * size)
        ):
            spots[scratch.placed[member]] = tile.anchors[index]
        scratch.placed[member] += 1
    return spots[number]


@helper
def _aim(task: Task, scratch: Scratch, start: int, shift: float, pick: Record, ray: Record) -> bool:
    """The light is measured from the anchor, which adds no noise, and only its shadow from across the texel."""
    member, number, index = wide_int(pick.owner), wide_int(pick.number), start + pick.owner
    tree, anchor = task.tree, task.tile.anchors[index]
    light, normal = tree.lights[~pick.fork], load(anchor.normal)
    if not task.tracer.link_sets[light.lights, anchor.instance]:
        return False
    spot = _spot(task, scratch, index, member, number % _SPOTS)
    seen_from = load(spot.origin if has_edges(light) else anchor.origin)
    u, v = square_sample(task.samples.lamp, index)
    sample = sample_light(
        light, seen_from, normal, fraction(u + number * PLASTIC[0] + shift), fraction(v + number * PLASTIC[1])
    )
    weight = sample.weight * dot(normal, sample.direction) / pick.chance
    aim_shadow_ray(ray, tree, light, shadow_origin(spot, sample.direction), seen_from, sample, weight)
    ray.owner = member
    return bool(weight > 0)


@helper
def cast_wanted(task: Task, scratch: Scratch, start: int, node: int, tallies: Records, centre: Vec3) -> None:
    """Bring each tally's count up to what it wants. `centre` is the group's."""
    picked, bounds, shift = 0, task.tree.nodes[node], uniform(task.samples.key + node)
    coherent = bounds.radius < _NARROW * length(sub(load(bounds.centre), centre))
    for member in range(len(tallies)):
        tally, index = tallies[member], start + member
        for number in range(tally.count, tally.wanted if tally.bound > 0 else 0):
            place = fraction(index * GOLDEN + number * (math.sqrt(2) - 1) + shift)
            start_pick(scratch.picks[picked], task.tree, task.tile.anchors[index], place, member, number)
            picked += 1
        tally.count = max(tally.count, tally.wanted)
        if picked >= _BATCH or member == len(tallies) - 1:
            pick_lights(task.tree, bounds, scratch.picks[:picked])
            _cast(task, scratch, start, shift, scratch.picks[:picked], coherent, tallies)
            picked = 0


@helper
def _cast(
    task: Task, scratch: Scratch, start: int, shift: float, picks: Records, coherent: bool, tallies: Records
) -> None:
    used = 0
    for pick in picks:
        if pick.chance > 0 and _aim(task, scratch, start, shift, pick, scratch.rays[used]):
            tallies[pick.owner].unshadowed += abs(luminance(load(scratch.rays[used].light)))
            used += 1
    cast_shadows(task.tracer, scratch.rays[:used], task.tree.mask, coherent)
    for ray in scratch.rays[:used]:
        owner, brightness = tallies[ray.owner], abs(luminance(load(ray.light)))
        if brightness:
            cosine = max(dot(load(ray.direction), load(task.tile.anchors[start + ray.owner].normal)), 1e-3)
            accumulate(owner.light, load(ray.light))
            accumulate(owner.toward, scale(load(ray.direction), brightness / cosine))
            owner.squares += brightness * brightness
