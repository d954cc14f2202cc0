"""Direct light with shadows at sample points."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import TABLE_SIZE, Samples, fraction, uniform
from ..numeric.vectors import ZERO, Vec3, add, along, clamp, dot, length, load, scale, store, sub
from ..scene import NOTHING
from ..trace.rays import RAY, ROUNDING, VECTOR, aim
from ..trace.tracer import BLOCKERS, Tracer
from ..trace.transparency import filter_shadows
from .moments import add_light
from .shapes import LightSample, sample_light
from .tree import LightTree, choose_cut, importance, pick_light

_GROUP = 64  # consecutive points that share a cut through the light tree
_GRAZING = 0.1  # cosine below which a shadow ray starts from the smooth surface, not the flat face

# What a shadow ray delivers if nothing stops it.
_CARGO = np.dtype([("light", VECTOR), ("blockers", np.int32)])


class _Plan(NamedTuple):
    """Which nodes each point of a group samples."""

    cut: Array  # (nodes,) int64
    scores: Array  # (nodes,)
    chances: Array  # (nodes, _GROUP)
    credit: Array  # (_GROUP,) a point casts a ray whenever its summed chances pass a whole number


def add_direct_light(
    tracer: Tracer, tree: LightTree, samples: Samples, points: Array, budget: int, first: int, light: Array
) -> None:
    """Add one estimate for each point to `light`, from at most `budget` shadow rays each.

    `first` is the index of the first point's sample. Consecutive points should be near each other.
    """
    width = min(len(tree.lights), 3 * budget)
    plan = _Plan(np.empty(width, np.int64), np.empty(width), np.empty((width, _GROUP)), np.empty(_GROUP))
    rays = np.empty(len(points) * min(width, budget + 1), RAY)
    cargo = np.empty(len(rays), _CARGO)
    count = _aim_rays(tree, tracer.link_sets, samples.lamp, points, budget, first, plan, rays, cargo)
    rays, cargo = rays[:count], cargo[:count]
    blocked = tracer.blocked(rays, BLOCKERS, coherent=True)
    if tracer.has_filters:
        filter_shadows(tracer, rays, blocked, cargo["blockers"], cargo["light"])
    _deliver(points, rays, cargo, blocked, light)


@helper
def _viewpoint(tree: LightTree, point: Record) -> Vec3:
    return ZERO if tree.distant else load(point.origin)


@helper
def _plan_group(tree: LightTree, points: Array, budget: int, plan: _Plan) -> int:
    centre, radius = ZERO, 0.0
    for member in range(len(points)):
        centre = add(centre, scale(_viewpoint(tree, points[member]), 1 / len(points)))
    for member in range(len(points)):
        radius = max(radius, length(sub(_viewpoint(tree, points[member]), centre)))
    width = choose_cut(tree.nodes, centre, radius, plan.cut, plan.scores)
    for member in range(len(points)):
        origin, normal, total = _viewpoint(tree, points[member]), load(points[member].normal), 1e-300
        for slot in range(width):
            plan.chances[slot, member] = importance(tree.nodes[plan.cut[slot]], origin, normal)
            total += plan.chances[slot, member]
        for slot in range(width):
            chance = plan.chances[slot, member] * budget / total
            plan.chances[slot, member] = 1.0 if chance > 1 or (chance > 0 and width <= budget) else chance
    return width


@helper
def _shadow_origin(point: Record, direction: Vec3) -> Vec3:
    """Without the bulge, the flat faces of a smooth-shaded mesh would cast a faceted shadow on it."""
    face_normal = load(point.face_normal)
    return along(
        load(point.origin), face_normal, point.bulge * clamp(1 - dot(face_normal, direction) / _GRAZING, 0.0, 1.0)
    )


@helper
def _short_of(light: Record, origin: Vec3, sample: LightSample) -> float:
    """How far a shadow ray goes: not so far that an emissive face shadows itself, nor much less."""
    cosine = max(abs(dot(load(light.axis), sample.direction)), 0.01)
    return sample.distance - ROUNDING / 2 * (length(origin) + sample.distance + light.radius) / cosine


@kernel
def _aim_rays(
    tree: LightTree, link_sets: Array, squares: Array, points: Array, budget: int, first: int,
    plan: _Plan, rays: Array, cargo: Array,
) -> int:  # fmt: skip
    """Rays come out node by node within each group, so that those of a packet run side by side."""
    count = 0
    for start in range(0, len(points), _GROUP):
        group = points[start : start + _GROUP]
        width = _plan_group(tree, group, budget, plan)
        for member in range(len(group)):
            plan.credit[member] = fraction((first + start + member) * 0.6180339887498949)
        for slot in range(width):
            node = plan.cut[slot]
            shift_u, shift_v = uniform(3 * node), uniform(3 * node + 1)
            for member in range(len(group)):
                plan.credit[member] += plan.chances[slot, member]
                if plan.credit[member] < 1:
                    continue
                plan.credit[member] -= 1
                point, number = group[member], first + start + member
                normal = load(point.normal)
                pick = fraction(number * 0.7548776662466927 + shift_v)
                index, chance = pick_light(tree.nodes, node, _viewpoint(tree, point), normal, pick)
                light, square = tree.lights[index], squares[number % TABLE_SIZE]
                if chance == 0 or not link_sets[light.lights, point.instance]:
                    continue
                u, v = fraction(square[0] + shift_u), fraction(square[1] + shift_v)
                sample = sample_light(light, load(point.origin), normal, u, v)
                weight = sample.weight * dot(normal, sample.direction) / (chance * plan.chances[slot, member])
                if weight > 0:
                    reach = -1.0 if light.blockers == NOTHING else _short_of(light, load(point.origin), sample)
                    aim(rays[count], _shadow_origin(point, sample.direction), sample.direction, reach, start + member)
                    store(cargo[count].light, scale(load(light.color), weight))
                    cargo[count].blockers = light.blockers
                    count += 1
    return count


@kernel
def _deliver(points: Array, rays: Array, cargo: Array, blocked: Array, light: Array) -> None:
    for index in range(len(rays)):
        if not blocked[index]:
            ray = rays[index]
            add_light(light[ray.owner], load(cargo[index].light), load(ray.direction), load(points[ray.owner].normal))
