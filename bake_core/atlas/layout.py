"""Where every receiving triangle lies in the atlas."""

import math
from typing import NamedTuple

import numpy as np

from ..errors import BakeError, Notice
from ..light.lighting import Lighting
from ..limits import LARGEST_PAGE, MOST_PAGES, MOST_TEXELS
from ..numeric.arrays import Array, grouped
from ..numeric.pool import Pool
from ..scene import Scene
from ..settings import Settings
from ..texels.importance import survey
from .charts import Charts, dominant_axis_charts, face_charts, uv_islands
from .existing import check_islands, stored_uvs, uv_areas
from .fit import Sizing, best_fit, fill_pages
from .footprint import Grid, Shapes
from .surface import Surface

_USUAL_FILL = 0.7
_BURIED_DENSITY = 1 / 64
# Adaptive sizing fades in between these texel sizes, in metres. Finer texels show all detail as they are.
_FINE_TEXEL, _COARSE_TEXEL = 0.02, 0.04
_DETAIL_EXPONENT = 1 / 3  # gives the least mean error, where error is slope times texel size
_VAST = 60  # metres; of a chart wider than this, most is only ever seen from afar
_MOST_DENSITY = 2  # times the usual


class Layout(NamedTuple):
    charts: Charts  # with UVs in texels
    page: Array  # (receivers,)
    sides: list[int]  # of each page
    notices: list[Notice]


def lay_out(pool: Pool, scene: Scene, surface: Surface, lighting: Lighting, settings: Settings) -> Layout:
    names = [scene.instances[receiver.instance].name for receiver in scene.receivers]
    scales = np.array([receiver.scale for receiver in scene.receivers])
    if scene.kept_pages:
        page = np.array([receiver.page for receiver in scene.receivers])
        sides = np.array(scene.kept_pages, np.float32)[page[surface.receiver], None, None]
        return Layout(uv_islands(pool, surface, stored_uvs(scene, surface) * sides), page, list(scene.kept_pages), [])
    if settings.layout == "existing":
        return _existing_layout(pool, surface, stored_uvs(scene, surface), names, scales, settings)
    if settings.layout == "per_face":
        charts = face_charts(pool, surface)
        sizing = _sizing(charts, charts.label, np.ones(1), settings)
        # The face's edges lie on the centres of its outermost texels.
        sizing = sizing._replace(weights=(int(settings.face_size) - 1) / np.maximum(sizing.extents, 1e-12))
        return _packed(pool, surface, charts, charts.label, sizing, names, settings, fixed_density=True)

    areas = np.bincount(surface.receiver, surface.areas, len(scales)) * scales**2
    texel = fine_texel = (
        1 / settings.density if settings.density else math.sqrt(areas.sum() / _USUAL_FILL) / settings.size
    )
    scarcity = settings.adaptive * (not settings.density) * np.interp(texel, [_FINE_TEXEL, _COARSE_TEXEL], [0, 1])
    if scarcity and len(areas) > 1:  # a vast ground will not get its share by area
        fine_texel *= math.sqrt(min(4 * (1 - areas.max() / areas.sum()) + 1e-9, 1))
    charts = dominant_axis_charts(pool, surface, fine_texel / scales, settings.size * texel / scales)
    chart_scales = scales[_receiver_of(surface, charts.label)]
    found = survey(pool, lighting.with_all_lamps(), surface, charts.label, fine_texel / chart_scales)
    weights = (
        chart_scales
        * _emphasis(found.detail, np.bincount(charts.label, surface.areas)) ** scarcity
        * np.where(found.buried, _BURIED_DENSITY, 1)
    )
    sizing = _sizing(charts, charts.label, weights * (settings.density or 1), settings)
    return _packed(pool, surface, charts, charts.label, sizing, names, settings, bool(settings.density))


def _emphasis(detail: Array, areas: Array) -> Array:
    """Each chart's adaptive density, against the usual."""
    nearby = np.minimum(_VAST / np.sqrt(areas), 1)
    emphasis = (detail * nearby**2) ** _DETAIL_EXPONENT
    return np.minimum(emphasis / np.average(emphasis, weights=np.sqrt(areas) * nearby), _MOST_DENSITY)


def _existing_layout(
    pool: Pool, surface: Surface, uvs: Array, names: list[str], scales: Array, settings: Settings
) -> Layout:
    """Each receiver's UVs move as one, by a scale and an offset."""
    charts = uv_islands(pool, surface, uvs)
    check_islands(surface, charts, names)
    starts = surface.first_triangle[:-1]
    moved = charts._replace(uvs=uvs - np.minimum.reduceat(uvs.min(1), starts)[surface.receiver, None])
    metres = np.sqrt(np.add.reduceat(surface.areas, starts) / np.add.reduceat(uv_areas(uvs), starts))
    sizing = _sizing(moved, surface.receiver, metres * scales * (settings.density or 1), settings)._replace(rigid=True)
    return _packed(pool, surface, charts, surface.receiver, sizing, names, settings, bool(settings.density))


def _receiver_of(surface: Surface, label: Array) -> Array:
    receivers = np.empty(label.max() + 1, np.int64)
    receivers[label] = surface.receiver
    return receivers


def _sizing(charts: Charts, label: Array, weights: Array, settings: Settings) -> Sizing:
    order, first = grouped(label)
    uvs = charts.uvs.take(order, axis=0)
    extents = np.maximum.reduceat(uvs.reshape(-1, 2), 3 * first[:-1]).astype(np.float64)
    grid = Grid(settings.padding, 4 if settings.block_align else 1)
    if settings.size < 4 * grid.padding + grid.cell:
        raise BakeError(f"A padding of {grid.padding} leaves no room on a page of {settings.size}. Lower the padding.")
    return Sizing(Shapes(uvs, first), extents, np.repeat(weights[:, None], 2, 1), grid)


def _packed(
    pool: Pool, surface: Surface, charts: Charts, label: Array, sizing: Sizing, names: list[str],
    settings: Settings, fixed_density: bool,
) -> Layout:  # fmt: skip
    """Pack the shapes that `label` groups the triangles into."""
    first_chart = np.searchsorted(_receiver_of(surface, label), np.arange(len(names) + 1))
    areas = np.add.reduceat(uv_areas(sizing.shapes.uvs), sizing.shapes.first[:-1]).astype(np.float64)
    page, notices = np.zeros(len(names), np.int64), []
    if fixed_density:
        _check_texels((areas * sizing.weights.prod(1)).sum(), settings.size)
        # An object has one image, so its viewport version goes on the same page.
        objects = np.append(np.flatnonzero(surface.lies_on < 0), len(names))
        pages = [
            (objects[start], side, fit)
            for start, side, fit in fill_pages(pool, sizing, first_chart[objects], settings.size, LARGEST_PAGE)
        ]
        _check_texels(sum(side**2 for _, side, _ in pages), settings.size)
    else:
        pages = [(0, settings.size, best_fit(pool, sizing, areas, settings.size))]

    uvs, order = np.empty_like(charts.uvs), grouped(label)[0]
    for index, ((start, side, fit), stop) in enumerate(
        zip(pages, [*(page[0] for page in pages[1:]), len(names)], strict=True)
    ):
        if fit is None and fixed_density:
            raise BakeError(
                f"{names[start]} does not fit the largest page. Lower the density or its scale, or split it."
            )
        if fit is None:
            raise BakeError(
                f"{len(areas):,} charts do not fit a page of {side}, even at their smallest. "
                "Raise the size, set a density to use more pages, or bake fewer objects."
            )
        if side > settings.size:
            notices.append(
                Notice(names[start], f"needs more than one page at this density, so its page is {side} texels wide")
            )
        page[start:stop] = index
        triangles = order[surface.first_triangle[start] : surface.first_triangle[stop]]
        uvs[triangles] = fit.place(sizing.take(first_chart[start], first_chart[stop]))
    return Layout(charts._replace(uvs=uvs), page, [side for _, side, _ in pages], notices)


def _check_texels(texels: float, side: int) -> None:
    most = min(MOST_TEXELS, max(MOST_PAGES * side**2, 4096**2))
    if texels > most:
        raise BakeError(
            f"This layout needs {texels / 1e6:,.0f} million texels, and the limit for pages of {side} is "
            f"{most / 1e6:,.0f} million. Lower the density, or bake fewer objects at a time."
        )
