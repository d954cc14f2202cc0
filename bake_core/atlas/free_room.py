"""Adding charts to a kept layout: in its free room, at its density, or else on further pages."""

import itertools
import math

import numpy as np

from ..limits import LARGEST_PAGE
from ..numeric.arrays import Bools, Floats, Ints, grouped
from ..numeric.pool import Pool
from ..scene import Scene
from ..settings import Settings
from .charts import Charts
from .existing import given_uvs, keeping
from .fit import fit_at
from .footprint import Grid, Shapes, footprints_of
from .layout import Layout, Sized, pack_charts, receiver_of, size_charts
from .pages import Atlas
from .surface import Surface, take_triangles

_SHRINKING = 1.0, 0.85, 0.7, 0.55  # of the level's density, rather than open another page
_SMALLEST_PAGE = 64
_ROOMY, _FULL = 0.4, 0.8  # shares of a page that footprints take


def kept_layout(scene: Scene, surface: Surface, charts: Charts) -> Layout:
    """The receivers that keep no place are left as they were cut, on page -1."""
    page = np.where(keeping(scene), [receiver.page for receiver in scene.receivers], -1)
    sides, on_page = [each.side for each in scene.kept_pages], page[surface.receiver, None, None]
    uvs = np.where(on_page < 0, charts.uvs, given_uvs(scene, surface) * np.array(sides, np.float32)[on_page])
    return Layout(charts._replace(uvs=uvs), page, sides, [])


def with_new_charts(pool: Pool, scene: Scene, kept: Atlas, importance: Floats, settings: Settings) -> Layout | None:
    """None if they do not all fit, and the scene allows no further page."""
    surface, layout, grid = kept.surface, kept.layout, Grid.of(settings)
    uvs, page, sides = layout.charts.uvs.copy(), layout.page.copy(), layout.sides
    scales = np.array([receiver.scale for receiver in scene.receivers])[receiver_of(surface, layout.charts.label)]
    density = kept.density(importance * scales)

    def waiting() -> tuple[Sized, Ints]:
        triangles = np.flatnonzero(page[surface.receiver] < 0)
        labels, label = np.unique(layout.charts.label[triangles], return_inverse=True)
        charts = Charts._make([label, *(field[triangles] for field in layout.charts[1:])])
        some = scene._replace(receivers=[scene.receivers[number] for number in np.flatnonzero(page < 0)])
        return size_charts(some, take_triangles(surface, triangles), charts, importance[labels], settings), triangles

    is_fixed = waiting()[0].is_fixed
    for share, number in itertools.product(_SHRINKING[: 1 if is_fixed else None], range(len(sides))):
        sized, triangles = waiting()
        taken = taken_cells(pool, uvs[page[surface.receiver] == number], sides[number], grid)
        placed, fitted = _fit_between(pool, sized if is_fixed else sized.at(share * density), sides[number], taken)
        moved = fitted[sized.surface.receiver]
        uvs[triangles[moved]], page[np.flatnonzero(page < 0)[fitted]] = placed[moved], number
        if fitted.all():
            return Layout(layout.charts._replace(uvs=uvs), page, sides, [])
    if not (is_fixed or scene.may_spill):
        return None
    sized, triangles = waiting()
    more = pack_charts(pool, sized, settings.size) if is_fixed else _spilled(pool, sized, density, settings.size)
    uvs[triangles], page[page < 0] = more.charts.uvs, len(sides) + more.page
    return Layout(layout.charts._replace(uvs=uvs), page, sides + more.sides, more.notices)


def taken_cells(pool: Pool, uvs: Floats, side: int, grid: Grid) -> Bools:
    """The footprint of a page's (triangles, 3, 2), as if they were one chart."""
    cells = side // grid.cell
    whole = Shapes(uvs - np.float32(grid.reach), np.array([0, len(uvs)]))
    extent = np.full((1, 2), cells * grid.cell - 2 * grid.reach)
    return footprints_of(pool, whole, np.ones((1, 2)), extent, grid).cells.reshape(cells, cells) > 0


def _fit_between(pool: Pool, sized: Sized, side: int, taken: Bools) -> tuple[Floats, Bools]:
    """The triangles' places, and the receivers all of whose charts found one at their full size."""
    sizing = sized.sizing
    fit = fit_at(pool, sizing, 1.0, side, taken)
    is_cramped = (sizing.texels(1.0, LARGEST_PAGE) > 1.5 * sizing.texels(1.0, side)).any(1)
    # A mesh and its viewport version share a page.
    mesh = np.cumsum(sized.surface.lies_on < 0)
    misses = np.bincount(mesh[receiver_of(sized.surface, sized.label)], is_cramped | (fit.placement.corners[:, 0] < 0))
    placed = np.empty_like(sized.charts.uvs)
    placed[grouped(sized.label)[0]] = fit.place(sizing)
    return placed, misses[mesh] == 0


def _spilled(pool: Pool, sized: Sized, density: float, size: int) -> Layout:
    """On one page that leaves room for more, or if no page holds them at that density, at a lower one."""
    grid = sized.sizing.grid
    boxes = grid.cells(sized.sizing.texels(density, LARGEST_PAGE)) * grid.cell
    if boxes.prod(1).sum() > _FULL * size**2 or boxes.max() > size:
        return pack_charts(pool, sized, size)
    least = max(math.sqrt(boxes.prod(1).sum() / _ROOMY), float(boxes.max()), _SMALLEST_PAGE)
    return pack_charts(pool, sized.at(density), min(1 << math.ceil(math.log2(least)), size))
