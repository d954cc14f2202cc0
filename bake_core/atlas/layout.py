"""Where every receiving triangle lies in the atlas."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from ..errors import BakeError, Notice
from ..limits import LARGEST_PAGE, MOST_PAGES, MOST_TEXELS, USUAL_FILL
from ..numeric.arrays import Floats, Ints, grouped
from ..numeric.pool import Pool
from ..scene import Scene
from ..settings import Settings
from .charts import Charts, Cutter, cut_in_runs, dominant_axis_charts, face_charts, uv_islands
from .existing import check_islands, given_uvs, keeping, uv_areas
from .fit import Sizing, best_fit, fill_pages
from .footprint import Grid, Shapes
from .surface import Surface


class Layout(NamedTuple):
    charts: Charts  # with UVs in texels
    page: Ints  # (receivers,)
    sides: list[int]  # of each page
    notices: list[Notice]


class Cut(NamedTuple):
    """A surface's charts, before they are sized."""

    charts: Charts
    texel: Floats  # (charts,) side in metres, roughly
    usual_texel: float  # at a scale of 1, if all area were treated alike


def cut_charts(pool: Pool, scene: Scene, surface: Surface, settings: Settings) -> Cut:
    scales = np.array([receiver.scale for receiver in scene.receivers])
    areas = np.bincount(surface.receiver, surface.areas, len(scales)) * scales**2
    texel = fine_texel = (
        scene.unit / settings.density if settings.density else math.sqrt(areas.sum() / USUAL_FILL) / settings.size
    )
    if settings.adapts and len(areas) > 1:  # a vast ground will not get its share by area
        fine_texel *= math.sqrt(min(4 * (1 - areas.max() / areas.sum()) + 1e-9, 1))
    given = given_uvs(scene, surface) if scene.kept_pages or settings.layout == "existing" else np.zeros(0)
    islands = partial(uv_islands, surface, given)
    anew: Cutter = {
        "existing": islands,
        "per_face": partial(face_charts, surface),
        "charts": partial(dominant_axis_charts, surface, fine_texel / scales, settings.size * texel / scales),
    }[settings.layout]
    charts = cut_in_runs(pool, surface, [islands if keeps else anew for keeps in keeping(scene)])
    return Cut(charts, fine_texel / scales[receiver_of(surface, charts.label)], texel)


class Sized(NamedTuple):
    """Charts that are ready to be packed."""

    surface: Surface
    charts: Charts
    names: list[str]  # of the receivers
    label: Ints  # (triangles,) the shape that each is packed with
    sizing: Sizing
    is_fixed: bool  # the sizing's density of 1 is the one to pack at

    @property
    def areas(self) -> Floats:
        """Of each shape, in its own units."""
        return np.add.reduceat(uv_areas(self.sizing.shapes.uvs), self.sizing.shapes.offsets[:-1]).astype(np.float64)

    def at(self, density: float) -> "Sized":
        return self._replace(sizing=self.sizing._replace(weights=self.sizing.weights * density), is_fixed=True)


def size_charts(scene: Scene, surface: Surface, charts: Charts, importance: Floats, settings: Settings) -> Sized:
    """`importance` multiplies each chart's texels per metre, where the layout leaves that free."""
    names = [scene.instances[receiver.instance].name for receiver in scene.receivers]
    densities = np.array([receiver.scale for receiver in scene.receivers]) * (settings.density / scene.unit or 1)
    label, fixed_density = charts.label, bool(settings.density)
    if settings.layout == "existing":  # each receiver's UVs move as one, by a scale and an offset
        check_islands(surface, charts, names)
        label, starts = surface.receiver, surface.triangle_offsets[:-1]
        moved = charts._replace(uvs=charts.uvs - np.minimum.reduceat(charts.uvs.min(1), starts)[label, None])
        metres = np.sqrt(np.add.reduceat(surface.areas, starts) / np.add.reduceat(uv_areas(charts.uvs), starts))
        sizing = _sizing(moved, label, metres * densities, settings)._replace(rigid=True)
    elif settings.layout == "per_face":  # a face's edges lie on the centres of its outermost texels
        sizing, fixed_density = _sizing(charts, label, np.ones(1), settings), True
        sizing = sizing._replace(weights=(int(settings.face_size) - 1) / np.maximum(sizing.extents, 1e-12))
    else:
        sizing = _sizing(charts, label, importance * densities[receiver_of(surface, label)], settings)
    return Sized(surface, charts, names, label, sizing, fixed_density)


def receiver_of(surface: Surface, label: Ints) -> Ints:
    receivers = np.empty(label.max() + 1, np.int64)
    receivers[label] = surface.receiver
    return receivers


def _sizing(charts: Charts, label: Ints, weights: Floats, settings: Settings) -> Sizing:
    order, offsets = grouped(label)
    uvs = charts.uvs.take(order, axis=0)
    extents = np.maximum.reduceat(uvs.reshape(-1, 2), 3 * offsets[:-1]).astype(np.float64)
    grid = Grid.of(settings)
    if settings.size < 4 * grid.padding + grid.cell:
        raise BakeError(
            f"A padding of {grid.padding} leaves no room on a page of {settings.size}. Lower it, or the mip levels."
        )
    return Sizing(Shapes(uvs, offsets), extents, np.repeat(weights[:, None], 2, 1), grid)


def pack_charts(pool: Pool, sized: Sized, size: int) -> Layout:
    """On new pages."""
    (surface, charts, names, label, sizing, fixed_density), areas = sized, sized.areas
    chart_offsets = np.searchsorted(receiver_of(surface, label), np.arange(len(names) + 1))
    page, notices = np.zeros(len(names), np.int64), []
    if fixed_density:
        _check_texels((areas * sizing.weights.prod(1)).sum(), size)
        # An object has one image, so its viewport version goes on the same page.
        objects = np.append(np.flatnonzero(surface.lies_on < 0), len(names))
        pages = [
            (objects[start], side, fit)
            for start, side, fit in fill_pages(pool, sizing, chart_offsets[objects], size, LARGEST_PAGE)
        ]
        _check_texels(sum(side**2 for _, side, _ in pages), size)
    else:
        pages = [(0, size, best_fit(pool, sizing, areas, size))]

    uvs, order = np.empty_like(charts.uvs), grouped(label)[0]
    for index, ((start, side, fit), stop) in enumerate(
        zip(pages, [*(page[0] for page in pages[1:]), len(names)], strict=True)
    ):
        if fit is None and fixed_density:
            raise BakeError(
                f"{names[start]} does not fit the largest page. Lower the density or its scale, or split it."
            )
        if fit is None:
            raise _too_many(len(areas), side)
        if side > size:
            notices.append(
                Notice(names[start], f"needs more than one page at this density, so its page is {side} texels wide")
            )
        page[start:stop] = index
        triangles = order[surface.triangle_offsets[start] : surface.triangle_offsets[stop]]
        uvs[triangles] = fit.place(sizing.take(chart_offsets[start], chart_offsets[stop]))
    return Layout(charts._replace(uvs=uvs), page, [side for _, side, _ in pages], notices)


def _check_texels(texels: float, side: int) -> None:
    most = min(MOST_TEXELS, max(MOST_PAGES * side**2, 4096**2))
    if texels > most:
        raise BakeError(
            f"This layout needs {texels / 1e6:,.0f} million texels, and the limit for pages of {side} is "
            f"{most / 1e6:,.0f} million. Lower the density, or bake fewer objects at a time."
        )


def check_chart_count(scene: Scene, charts: Charts, settings: Settings) -> None:
    """Before any time is spent on them."""
    count, grid = int(charts.label.max()) + 1, Grid.of(settings)
    is_one_page = settings.layout == "charts" and not (settings.density or scene.kept_pages)
    if is_one_page and count * (grid.cells(np.ones(1))[0] * grid.cell) ** 2 > settings.size**2:
        raise _too_many(count, settings.size)


def _too_many(charts: int, side: int) -> BakeError:
    return BakeError(
        f"{charts:,} charts do not fit a page of {side}, even at their smallest. "
        "Raise the size, set a density to use more pages, or bake fewer objects."
    )
