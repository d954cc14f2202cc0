"""From a surface to its atlas: cut charts, find their seen sides and their importance, and pack them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..atlas.charts import Charts
from ..atlas.existing import stored_uvs
from ..atlas.layout import cut_charts, kept_layout, pack_charts
from ..atlas.pages import Atlas
from ..atlas.sides import TriangleIndex, with_sides
from ..atlas.surface import Surface
from ..light.lights import Lights
from ..numeric.arrays import Floats, Ints
from ..numeric.pool import Pool
from ..numeric.sampling import samples
from ..scene import BACK, BOTH, FRONT, Scene
from ..settings import Settings
from ..trace.tracer import Tracer
from .burial import Hollows
from .importance import ChartJudge, Looks
from .seen_sides import Survey, judge_sides, survey_charts

_MISSING_BACKS = 0.01  # share of the area that a kept layout may lack a side for


class Planned(NamedTuple):
    atlas: Atlas
    hollows: Hollows
    is_kept: bool  # it has the layout that the scene came with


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
    survey = survey_charts(pool, tracer(), pattern, scene, lights(), surface, cut)
    verdict = judge_sides(scene, surface, cut.charts, survey)
    sides = _with_settled_sides(scene, surface, cut.charts, verdict.sides)
    if settings.layout == "existing" or scene.receivers[0].by_vertex:
        sides = np.where(sides == BOTH, verdict.favourite, sides)
    elif scene.kept_pages:
        backs = stored_uvs(scene, surface._replace(is_back=~surface.is_back))
        has_both = np.bincount(cut.charts.label, (backs != cut.charts.uvs).any((1, 2))) > 0
        if surface.areas[((sides == BOTH) & ~has_both)[cut.charts.label]].sum() > _MISSING_BACKS * surface.areas.sum():
            return plan_atlas(pool, tracer, lights, scene._replace(kept_pages=()), surface, settings)
        sides = np.where(has_both, BOTH, np.where(sides == BOTH, verdict.favourite, sides))

    surface, charts, original = with_sides(surface, cut.charts, sides)
    is_hollow = surface.is_back & verdict.hollow[original][charts.label]
    hollows = Hollows(TriangleIndex.of(surface, len(scene.instances)), is_hollow, verdict.hollow_instances)
    if scene.kept_pages:
        return Planned(Atlas(surface, kept_layout(scene, surface, charts)), hollows, True)
    importance: Floats = np.ones(len(original))
    if settings.layout == "charts":
        cut = cut._replace(charts=charts, texel=cut.texel[original])
        judge = ChartJudge(pool, tracer(), pattern, surface, cut, _looks(survey, sides, original))
        importance = judge.burial(hollows) * (judge.emphasis(scene, lights().trees) if settings.adapts else 1)
    return Planned(Atlas(surface, pack_charts(pool, scene, surface, charts, importance, settings)), hollows, False)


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
