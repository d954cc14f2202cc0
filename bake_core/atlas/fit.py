"""Sizing charts and fitting them onto pages."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, starts_of
from ..numeric.pool import Pool
from .footprint import Footprints, Grid, Shapes, footprints_of
from .pack import Placement, pack

_SNAP = 0.04  # a side is stretched to whole texels if that is by less than this share
_THIN = 10  # texels; a shorter side is always stretched to whole texels
_FIRST_GUESS = 0.94  # share of a page that footprints usually fill
_CLOSE_ENOUGH = 0.004  # in density
_SEARCH_CHARTS = 50_000  # charts times packings that refining the density may cost
_MANY_CHARTS, _FULL = 1000, 0.02  # with so many charts, this share of a page is not worth another packing


class Sizing(NamedTuple):
    """Charts, and how many texels each gets."""

    shapes: Shapes
    extents: Floats  # (charts, 2) in the units of the shapes
    weights: Floats  # (charts, 2) texels per unit, at a density of 1
    grid: Grid
    rigid: bool = False  # no turning and no stretching

    def take(self, start: int, stop: int) -> "Sizing":
        offsets = self.shapes.offsets[start : stop + 1]
        shapes = Shapes(self.shapes.uvs[offsets[0] : offsets[-1]], offsets - offsets[0])
        return self._replace(shapes=shapes, extents=self.extents[start:stop], weights=self.weights[start:stop])

    def texels(self, density: float, side: int) -> Floats:
        """Each chart's size in texels. One too long for the page is shrunk to fit."""
        room = side // self.grid.cell * self.grid.cell - 2 * self.grid.reach
        sizes = self.extents * self.weights * density
        sizes *= np.minimum(room / np.maximum(sizes.max(1, keepdims=True), 1e-30), 1)
        whole = np.maximum(np.ceil(sizes - 1e-3), 1)
        return np.where(((whole < sizes * (1 + _SNAP)) | (whole <= _THIN)) & (not self.rigid), whole, sizes)

    def footprints(self, pool: Pool, density: float, side: int) -> tuple[Floats, Footprints]:
        sizes = self.texels(density, side)
        scales = sizes / np.maximum(self.extents, 1e-12)
        return scales, footprints_of(pool, self.shapes, scales, sizes, self.grid)


class Fit(NamedTuple):
    density: float
    scales: Floats  # (charts, 2) texels per unit
    cells: Ints  # (charts, 2) size of each footprint
    placement: Placement
    used: float  # share of the page that the footprints would cover

    def place(self, sizing: Sizing) -> Floats:
        """The shapes' UVs in texels of the page."""
        cell, turns = sizing.grid.cell, self.placement.turns
        width, height = (self.cells * cell).T
        chart = np.repeat(np.arange(len(turns)), np.diff(sizing.shapes.offsets))
        local = sizing.shapes.uvs * self.scales[chart, None] + sizing.grid.reach
        shift = np.choose(turns, [0 * width, height, width + 1j * height, 1j * width]) + self.placement.corners @ [
            cell,
            cell * 1j,
        ]
        placed = local.view(complex)[..., 0] * np.array([1, 1j, -1, -1j])[turns][chart, None] + shift[chart, None]
        return placed.astype(np.complex64).view(np.float32).reshape(-1, 3, 2)


def fit_at(pool: Pool, sizing: Sizing, density: float, side: int, taken: Bools | None = None) -> Fit:
    scales, footprints = sizing.footprints(pool, density, side)
    cells = side // sizing.grid.cell
    used = footprints.areas.sum() / cells**2
    placement = (
        pack(footprints, cells, 1 if sizing.rigid else 4, taken)
        if used <= 1 or taken is not None
        else Placement(np.zeros(0, int), np.zeros(0, int), _FIRST_GUESS / used - 1)
    )
    return Fit(density, scales, footprints.sizes, placement, used)


def best_fit(pool: Pool, sizing: Sizing, areas: Floats, side: int) -> Fit | None:
    """The highest density at which all charts fit one page, or None if even their smallest size is too much."""
    coverage = np.minimum(areas / np.maximum(sizing.extents.prod(1), 1e-30), 1)

    def estimate(density: float) -> float:
        sizes = sizing.texels(density, side)
        return float(((sizing.grid.cells(sizes) * sizing.grid.cell).prod(1) - sizes.prod(1) * (1 - coverage)).sum())

    longest = (sizing.extents * sizing.weights).max()
    least = 0.5 / longest  # all charts are at their smallest
    # Shrinking a few long charts to the page is worth a higher density for the rest, but only so far.
    most = min(side / math.sqrt((areas * sizing.weights.prod(1)).sum()), 4 * side / longest)

    def density_for(texels: float) -> float:
        low, high = float(least), float(most)
        while high > low * 1.001:
            middle = math.sqrt(low * high)
            low, high = (middle, high) if estimate(middle) <= texels else (low, middle)
        return low

    best, too_high = None, most * (1 + _CLOSE_ENOUGH)
    density, tries = density_for(_FIRST_GUESS * side**2), min(max(_SEARCH_CHARTS // len(areas), 3), 7)
    # The estimate misses the ragged outlines, which are far cheaper to draw than to pack.
    drawn = sizing.footprints(pool, density, side)[1].areas.sum() * sizing.grid.cell**2
    density = density_for(_FIRST_GUESS * side**2 * estimate(density) / drawn)
    while True:
        fit, tries = fit_at(pool, sizing, density, side), tries - 1
        spare = fit.placement.spare
        best, too_high = (fit, too_high) if spare >= 0 else (best, density)
        if best is None and density <= least:
            return None
        is_full = 0 <= spare < _FULL and fit.used > _FIRST_GUESS - 2 * _FULL and len(areas) > _MANY_CHARTS
        if best is not None and (tries <= 0 or is_full or too_high < best.density * (1 + 2 * _CLOSE_ENOUGH)):
            return best
        step = max(spare, 0.3 * (1 - fit.used)) if spare >= 0 else max(spare - 0.01 * 2 ** max(-tries, 0), -0.3)
        density = min(density_for(estimate(density) * (1 + step)), density * 2 if spare >= 0 else density * 0.998)
        if best is not None and not best.density * (1 + _CLOSE_ENOUGH) < density < too_high * (1 - _CLOSE_ENOUGH):
            density = min(math.sqrt(best.density * too_high), best.density * 1.05)


def fill_pages(
    pool: Pool, sizing: Sizing, chart_offsets: Ints, side: int, largest: int
) -> list[tuple[int, int, Fit | None]]:
    """Put whole receivers on pages at a density of 1: each page's first receiver, its side, and its fit.

    A receiver too large for a page gets a larger one to itself, and None if `largest` is still too small.
    """
    sizes = sizing.grid.cells(sizing.texels(1.0, largest)) * sizing.grid.cell
    needed = starts_of(sizes.prod(1))[chart_offsets]
    pages: list[tuple[int, int, Fit | None]] = []
    start = 0
    while start < len(chart_offsets) - 1:
        page_side, room = side, 1.3 * side**2
        while True:
            stop = max(int(np.searchsorted(needed, needed[start] + room, "right")) - 1, start + 1)
            charts = slice(chart_offsets[start], chart_offsets[stop])
            spare = -0.3
            if sizes[charts].max() <= page_side or (page_side == largest and stop == start + 1):
                hopeless = needed[stop] - needed[start] > 8 * page_side**2
                fit = None if hopeless else fit_at(pool, sizing.take(charts.start, charts.stop), 1.0, page_side)
                spare = fit.placement.spare if fit else spare
            if spare >= 0 or (stop == start + 1 and page_side == largest):
                pages.append((start, page_side, fit if spare >= 0 else None))
                break
            room = (needed[stop] - needed[start]) * (0.98 + max(spare, -0.3))
            if stop == start + 1:
                page_side = min(2 * page_side, largest)
        start = stop
    return pages
