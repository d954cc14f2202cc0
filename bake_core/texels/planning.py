"""From a surface to its atlas: cut charts, find their seen sides and their importance, and pack them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..atlas.charts import Charts
from ..atlas.existing import keeping
from ..atlas.free_room import kept_layout, with_new_charts
from ..atlas.layout import check_chart_count, cut_charts, pack_charts, receiver_of, size_charts
from ..atlas.pages import Atlas
from ..atlas.sides import TriangleIndex, stored_sides, with_backs_mirrored, with_sides
from ..atlas.surface import Surface
from ..light.lights import Lights
from ..numeric.arrays import Bools, Floats, Ints
from ..numeric.pool import Pool
from ..numeric.sampling import samples
from ..scene import BACK, BOTH, FRONT, Relight, Scene, with_own_pages
from ..settings import Settings
from ..trace.tracer import Tracer
from .burial import Hollows
from .chart_means import ChartMeans
from .importance import ChartJudge, Looks
from .influence import chart_boxes
from .seen_sides import Survey, judge_sides, survey_charts

_BURIED_DENSITY = 1 / 64
# Shares of a receiver's area, and of the level's, that a kept layout may lack a side for. Beside a change even a
# small receiver must have its sides.
_MISSING, _MISSING_OF_ALL, _MISSING_NEARBY = 0.5, 0.01, 0.3
# A kept chart was taken for buried if it has so few texels, or under this share of the usual.
_FEW_TEXELS, _STARVED = 2.5, 1 / 200
_WATCHED = 0.3  # share of a side
_TOUCHING = 0.02  # metres
_WORTH_TEXELS = 16  # at the usual density


class Planned(NamedTuple):
    atlas: Atlas
    hollows: Hollows
    scene: Scene  # less what could not be kept of its earlier layout


def plan_atlas(
    pool: Pool,
    tracer: Callable[[], Tracer],
    lights: Callable[[], Lights],
    scene: Scene,
    surface: Surface,
    settings: Settings,
) -> Planned:
    """The tracer and the lights are asked for once the charts are cut, so that they can be built meanwhile."""
    cut, pattern = cut_charts(pool, scene, surface, settings), samples(0)  # the layout is the same for every seed
    check_chart_count(scene, cut.charts, settings)
    survey = survey_charts(pool, tracer(), pattern, scene, lights(), surface, cut)
    verdict = judge_sides(scene, surface, cut.charts, survey)
    sides = _with_settled_sides(scene, surface, cut.charts, verdict.sides)
    if settings.layout == "existing" or scene.receivers[0].by_vertex:
        sides = np.where(sides == BOTH, verdict.favourite, sides)
    lacking, whole = np.zeros(len(scene.receivers), np.bool_), surface
    if scene.kept_pages and settings.layout != "existing":
        stored = stored_sides(scene, surface, cut.charts)
        lacking = _lacking_sides(scene, surface, cut.charts, (stored > 0) * (sides & ~stored), survey)
        sides = np.where(stored, stored, sides)

    surface, charts, original = with_sides(surface, cut.charts, sides)
    is_hollow, is_watched = (
        surface.is_back & flags[original][charts.label] for flags in (verdict.hollow, verdict.watched)
    )
    hollows = Hollows(TriangleIndex.of(surface, len(scene.instances)), is_hollow, is_watched, verdict.hollow_instances)
    is_new = ~keeping(scene)[receiver_of(surface, charts.label)]
    charts = with_backs_mirrored(surface, charts, is_new & (settings.layout != "existing"))
    cut = cut._replace(charts=charts, texel=cut.texel[original])
    judge = ChartJudge(pool, tracer(), pattern, surface, cut, _looks(survey, sides, original))

    def importance() -> Floats:
        if settings.layout != "charts":
            return np.ones(len(original))
        emphasis = judge.emphasis(scene, lights().trees) if settings.adapts else 1
        return np.where(judge.buried(hollows, is_new), _BURIED_DENSITY, 1) * emphasis

    if not scene.kept_pages:
        layout = pack_charts(pool, size_charts(scene, surface, charts, importance(), settings), settings.size)
        return Planned(Atlas(surface, layout), hollows, scene)
    kept = Atlas(surface, kept_layout(scene, surface, charts))
    if settings.layout == "charts" and (starved := _starved(scene, kept) & ~is_new).any():
        lacking[receiver_of(surface, charts.label)[starved & ~judge.buried(hollows, starved)]] = True
    lacking &= [receiver.relight != Relight.NONE for receiver in scene.receivers]
    if lacking.any():
        return plan_atlas(pool, tracer, lights, _without_places(scene, lacking), whole, settings)
    if not is_new.any():
        return Planned(kept, hollows, scene)
    if grown := with_new_charts(pool, scene, kept, importance(), settings):
        return Planned(Atlas(surface, grown), hollows, scene)
    return plan_atlas(pool, tracer, lights, _without_places(scene, keeping(scene)), whole, settings)


def _lacking_sides(scene: Scene, surface: Surface, charts: Charts, missing: Ints, survey: Survey) -> Bools:
    """The receivers that need new charts, since too much of them is now seen from a side that has no texels.

    A verdict on a side that no lamp or camera sees may well differ from the last by chance.
    """

    def areas(chosen: Bools) -> Floats:
        return np.bincount(surface.receiver, surface.areas * chosen[charts.label]).astype(float)

    sees = (survey.watched & (missing[survey.chart, None] & np.array([FRONT, BACK]) > 0)).any(1)
    is_watched = ChartMeans(survey.chart, survey.points[:, 0], len(missing)).own(sees) > _WATCHED
    whole, is_relit = areas(missing >= 0), np.array([receiver.relight == Relight.ALL for receiver in scene.receivers])
    lacking = np.where(areas(missing > 0) > _MISSING * whole, areas(missing > 0), areas(is_watched))
    is_beside = areas(_beside_changes(scene, surface, charts, missing > 0)) > _MISSING_NEARBY * whole
    return is_beside | (is_relit & (lacking > _MISSING_OF_ALL * whole.sum()))


def _starved(scene: Scene, kept: Atlas) -> Bools:
    """The charts that were buried when they were sized, and that a change may have laid open."""
    label = kept.layout.charts.label
    scales = np.array([receiver.scale for receiver in scene.receivers])[receiver_of(kept.surface, label)]
    usual = np.bincount(label, kept.surface.areas) * (kept.density(scales) * scales) ** 2
    starved = (usual > _WORTH_TEXELS) & (np.bincount(label, kept.areas) < np.maximum(_FEW_TEXELS, _STARVED * usual))
    return _beside_changes(scene, kept.surface, kept.layout.charts, starved)


def _beside_changes(scene: Scene, surface: Surface, charts: Charts, among: Bools) -> Bools:
    beside = np.zeros_like(among)
    if among.any() and len(scene.changes):
        boxes, gap = chart_boxes(surface, charts.label)[among], _TOUCHING * scene.unit
        for low, high in scene.changes:
            beside[among] |= ((boxes[:, 0] <= high + gap) & (boxes[:, 1] >= low - gap)).all(1)
    return beside


def _without_places(scene: Scene, chosen: Bools) -> Scene:
    """With those receivers, and the other versions of their meshes, to be laid out again."""
    mesh = np.cumsum([receiver.lies_on < 0 for receiver in scene.receivers])
    receivers = [
        receiver._replace(kept_uvs=None, relight=Relight.ALL) if is_chosen else receiver
        for receiver, is_chosen in zip(scene.receivers, np.isin(mesh, mesh[chosen]), strict=True)
    ]
    return with_own_pages(scene._replace(receivers=receivers))


def _with_settled_sides(scene: Scene, surface: Surface, charts: Charts, sides: Ints) -> Ints:
    """A chart whose faces are all settled, by the artist or their material, has the sides that any of them asks for."""
    asked = np.zeros(len(charts.label), np.int64)
    for number, receiver in enumerate(scene.receivers):
        if receiver.sides is not None:
            span = slice(*surface.triangle_offsets[number : number + 2])
            asked[span] = receiver.sides[
                scene.meshes[scene.instances[receiver.instance].mesh].faces[surface.source[span]]
            ]
    wanted = np.where(asked > 0, asked, sides[charts.label])
    return FRONT * (np.bincount(charts.label, wanted & FRONT) > 0) + BACK * (
        np.bincount(charts.label, wanted & BACK) > 0
    )


def _looks(survey: Survey, sides: Ints, original: Ints) -> Looks:
    """The survey's points on the sides that have charts."""
    point, side = np.nonzero(sides[survey.chart, None] & np.array([FRONT, BACK]))
    chart = np.searchsorted(original, survey.chart[point]) + (side & (sides[survey.chart[point]] == BOTH))
    return Looks(chart, survey.points[point, side], survey.hits["distance"][point, side])
