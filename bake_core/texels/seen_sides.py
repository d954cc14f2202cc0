"""Which sides of each chart can be seen.

Short random walks start from both sides. A side is seen if a lamp or a camera sees it, or if it sees sides that
face open space. So the outside of a level's shell is not, nor is the underside of the ground.
"""

from typing import NamedTuple

import numpy as np

from ..atlas.charts import Charts
from ..atlas.layout import Cut
from ..atlas.sides import TriangleIndex
from ..atlas.surface import Surface
from ..light.direct import direct_light
from ..light.lights import Lights
from ..light.sources import eye_lights
from ..light.tree import light_trees
from ..numeric.arrays import Bools, Ints, Records, spans
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, mix_bits
from ..scene import BACK, FRONT, Scene, Shape
from ..trace.batches import cast_around
from ..trace.tracer import SURFACES, Tracer
from .chart_means import ChartMeans
from .points import scatter_points, triangles_by_chart, turned_over

_POINTS = 1 << 14  # shared out by the root of area
_POINTS_PER_CHART = 3
_STEPS = 4
_CHUNK = 1 << 12
_NARROW = 0.01  # metres; nobody looks into a narrower gap
_LOW = 0.3  # metres; nobody is under a sheet that lies this close to the ground
_OPEN_AIR = 0.5  # share of its walks that find the sky
_SKYWARD = 0.6  # share of its rays that do
_WATCHED = 0.03  # share of a side that a lamp or a camera must see
# Of a side's rays that end on an open side or in the sky, the share that must do the first.
_SEEN, _GLIMPSED = 0.3, 0.05  # the second is enough for a front, and out of doors
_STOOD_ON = 0.002  # and this for a front under the open sky, which something then stands on
_ROOMY = 1.5  # metres
_IN_ROOM = 0.15  # share of its walks that must be in a room, where they find no light
_FEW_POINTS = 8  # on a chart, which may all have missed the part of its front that shows
_UPWARD = 0.005  # what facing the sky is worth, in such shares, where neither side is seen
_REFLECTIONS = 6  # that a ray is followed through, between sides that are not open
_LOOSE_SHARE = 0.01  # of all area: a loose sheet up to this size is seen wherever light reaches it


class Survey(NamedTuple):
    """Points on the charts, and what they saw. Two-column fields are for the front and the back."""

    chart: Ints  # (points,)
    points: Records  # (points, 2) POINT
    hits: Records  # (points, 2) HIT of the walk's first ray
    falls: Bools  # (points, 2) that ray left the scene downwards
    watched: Bools  # (points, 2) by a lamp or a camera
    reached: Bools  # (points, 2) the walk found a light or the sky
    outdoors: Bools  # (points, 2) it found the sky
    in_room: Bools  # (points, 2) it went far from one front to another, as it could not inside a solid


def survey_charts(
    pool: Pool, tracer: Tracer, samples: Samples, scene: Scene, lights: Lights, surface: Surface, cut: Cut
) -> Survey:
    texels = np.bincount(cut.charts.label, surface.areas) / cut.texel**2
    counts = _POINTS_PER_CHART + np.rint(min(_POINTS, texels.sum()) * np.sqrt(texels) / np.sqrt(texels).sum())
    triangles = triangles_by_chart(surface, cut.charts.label, counts)
    fronts = scatter_points(pool, tracer, surface, samples, triangles)
    eyes = np.vstack([scene.cameras, *(lamp.matrix[:3, 3] for lamp in scene.lamps if lamp.shape != Shape.SUN)])
    watchers = light_trees(eye_lights(eyes[np.isfinite(eyes).all(1)], 1), SURFACES)
    local = [tree for tree in lights.trees if not tree.distant]
    # A backdrop far beyond the receivers is as good as the sky.
    reach = 2 * float(np.linalg.norm(np.ptp(fronts["origin"], axis=0))) + 10 * scene.unit

    def walk(span: slice) -> Survey:
        points = np.stack([fronts[span], turned_over(tracer, fronts[span])])
        walkers, reached = points.ravel(), np.zeros(points.size, np.bool_)
        watched = direct_light(tracer, watchers, samples, walkers, 2, 0).any((1, 2))
        going, (outdoors, in_room, on_front) = np.arange(points.size), np.zeros((3, points.size), np.bool_)
        for step in range(_STEPS):
            hits, directions = cast_around(tracer, samples, walkers, mix_bits(span.start + step), reach)
            if not step:
                first_hits, falls = hits, (hits["instance"] < 0) & (directions[:, 2] < 0)
            reached[going] |= hits["instance"] < 0
            unlit = np.flatnonzero(~reached[going])
            reached[going[unlit]] = direct_light(tracer, local, samples, walkers[unlit], 1, 0).any((1, 2))
            meets_front = (hits["instance"] >= 0) & ~hits["is_back"] & (hits["distance"] > _NARROW * scene.unit)
            in_room[going] |= on_front[going] & meets_front & (hits["distance"] > _ROOMY * scene.unit)
            outdoors[going] |= hits["instance"] < 0
            on_front[going] = meets_front
            walkers, going = hits["point"][hits["instance"] >= 0], going[hits["instance"] >= 0]
        fields = (
            field.reshape(2, -1).T
            for field in (points, first_hits, falls, watched, reached | watched, outdoors, in_room)
        )
        return Survey._make([cut.charts.label[triangles[span]], *fields])

    return Survey(
        *(np.concatenate(field) for field in zip(*pool.map(walk, spans(len(fronts), _CHUNK), share=0.3), strict=True))
    )


class Verdict(NamedTuple):
    sides: Ints  # (charts,) FRONT, BACK or BOTH
    hollow: Bools  # (charts,) its back bounds open space
    hollow_instances: Bools  # the same for whole instances that have no part in the surface
    watched: Bools  # (charts,) a lamp or a camera sees its back
    favourite: Ints  # (charts,) FRONT or BACK, where there is room for only one


def judge_sides(scene: Scene, surface: Surface, charts: Charts, survey: Survey) -> Verdict:
    hits, means = survey.hits, ChartMeans(survey.chart, survey.points[:, 0], charts.label.max() + 1)
    triangle = TriangleIndex.of(surface, len(scene.instances)).fronts(hits)
    target = charts.label[triangle], hits["is_back"].astype(np.int64)
    escapes, wide = hits["instance"] < 0, (hits["instance"] >= 0) & (hits["distance"] > _NARROW * scene.unit)
    on_surface, elsewhere = wide & (triangle >= 0), wide & (triangle < 0)
    behind = elsewhere & hits["is_back"]
    entered, lit = (
        np.bincount(hits["instance"][flags], minlength=len(scene.instances))
        for flags in (behind, behind & survey.reached)
    )
    hollow_instances = lit > entered / 4

    areas = np.bincount(charts.label, surface.areas)
    edges, open_edges = (np.bincount(charts.label, flags.sum(1)) for flags in (charts.outline, charts.open_edges))
    watched, reached = means.own(survey.watched) > _WATCHED, means.own(survey.reached & (wide | escapes)) > 0
    # Sides that face their like share one space. But the inside of a sunken rock is not the underside of the ground.
    meets_like = on_surface & (hits["is_back"] == [False, True])
    meets_like[:, 1] &= (open_edges > 0)[survey.chart] | (hits["instance"] == survey.points["instance"])[:, 1]
    for _ in range(2):
        reached |= means.own(meets_like & reached[target]) > 0.5
    is_loose = (open_edges > 0.9 * edges) & (areas < _LOOSE_SHARE * areas.sum())
    is_low = means.own(hits["distance"][:, 0] < _LOW * scene.unit) > 0.75
    is_space = reached | (means.own(survey.in_room) > _IN_ROOM)
    is_space[:, 1] &= reached[:, 1] | (open_edges > 0)
    sky, void = means.own(escapes & ~survey.falls), means.own(survey.falls)

    # At first fronts are taken at their word. Then a back is believed where it is the better side.
    is_open = np.column_stack([np.ones(len(areas), np.bool_), watched[:, 1] | (reached[:, 1] & ~is_space[:, 0])])
    for _ in range(2):
        sees = (on_surface & is_open[target]) | (elsewhere & (~hits["is_back"] | hollow_instances[hits["instance"]]))
        passes, endings = on_surface & ~sees, [sees * 1.0, escapes * 1.0]
        for _ in range(_REFLECTIONS):
            endings = [np.where(passes, means.own(ending)[target], ending) for ending in endings]
        on_open, in_sky = map(means.pooled, endings)
        view = on_open / (on_open + in_sky + 1e-9)
        seen = is_space & (watched | (view > [_GLIMPSED, _SEEN]) | (is_loose[:, None] & reached))
        # The far side of a canopy or a fence is on show, and the top of a sheet on the ground. A room's outside is not.
        is_free = (seen & (means.pooled(survey.outdoors) > _OPEN_AIR))[:, ::-1]
        seen |= is_free & reached & (view > _GLIMPSED) | (sky > _SKYWARD) & (is_free | is_low[:, None])
        seen[:, 1] |= (open_edges == 0) & reached[:, 1] & ~reached[:, 0]  # a solid that is inside out
        merit = (view + watched + _UPWARD * (sky - void + 1)) * is_space
        prefers_back = merit[:, 1] > 2 * merit[:, 0]
        is_open = np.column_stack([seen[:, 0] | ~prefers_back, watched[:, 1] | prefers_back])
    has_back = seen[:, 1] | prefers_back
    is_doubtful = (np.bincount(survey.chart, minlength=len(areas)) < _FEW_POINTS) & (
        means.pooled(sees)[:, 0] > _IN_ROOM / 2
    )
    is_ground = (sky[:, 0] > _SKYWARD) & (view[:, 0] > _STOOD_ON)  # even if it is also a cellar's ceiling
    sides = FRONT * (is_open[:, 0] | is_doubtful | is_ground) + BACK * has_back
    return Verdict(
        sides, has_back & reached[:, 1], hollow_instances, watched[:, 1], np.where(prefers_back, BACK, FRONT)
    )
