"""Lighting the texels of a solved level, page by page, and finishing the pages for bilinear filtering."""

import itertools
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .atlas.footprint import Grid
from .errors import Notice
from .level import Level
from .limits import check_memory
from .numeric.arrays import Bools, Floats, Ints, Records
from .numeric.jit import kernel
from .post.dilate import BURIED, EMPTY, LIT, NO_CHART, UNBURYING_ROUNDS, UNTOUCHED, dilate
from .post.seams import Seams, close_seams
from .result import Frame
from .scene import LUMINANCE, is_patching
from .texels.coverage import some_texels
from .texels.joints import light_joints
from .texels.layers import LitTile
from .texels.outlines import find_seams
from .texels.tile import texel_centres
from .texels.walls import settle_walls

_FRAME_INTERVAL = 0.4  # seconds
_FRAME_SIDE = 1024

# Lights the tiles of a page somewhere, given a function for each one's texels. It hands each tile's texels and its
# `Level.light_tile` to the last argument.
TileRunner = Callable[[Level, list[Callable[[], Records]], Callable[[Records, LitTile], None]], None]


class Baked(NamedTuple):
    values: Floats  # (texels, channels); with an influence, the last channel is its weight
    owned: Bools  # (texels,)
    buried: Bools
    backs: Bools


def light_tiles_here(
    level: Level, tiles: list[Callable[[], Records]], keep: Callable[[Records, LitTile], None]
) -> None:
    def light(listed: Callable[[], Records]) -> None:
        if len(texels := listed()):
            keep(texels, level.light_tile(texels))

    level.pool.map(light, tiles, share=1)


@kernel
def _store_tile(texels: Records, lit: LitTile, image: Floats, age: Ints, near_walls: Bools, corners: Ints) -> None:
    for index in range(len(texels)):
        y, x = texels[index].y, texels[index].x
        age[y, x], near_walls[y, x] = BURIED if lit.buried[index] else LIT, lit.near_walls[index]
        corners[y, x] = lit.corners[index]
        for channel in range(lit.values.shape[1]):
            image[y, x, channel] = lit.values[index, channel]


class PageLighting:
    def __init__(self, level: Level, run_tiles: TileRunner, show: Callable[[Frame], None] | None) -> None:
        self._level, self._run_tiles, self._show = level, run_tiles, show
        atlas, width = level.atlas, level.solution.width + bool(level.influence)
        check_memory(level.settings.quality, len(atlas.areas), atlas.count, width)
        self._baked = Baked(np.zeros((atlas.count, width), np.float32), *np.zeros((3, atlas.count), np.bool_))
        self._brightest = np.full(len(atlas.texel), np.nan)  # of each chart that is lit
        self._showing, self._shown_at, self._shown_page = threading.Lock(), time.monotonic(), -1

    def bake(self, share: float, notices: list[Notice]) -> Baked:
        level, values = self._level, self._baked.values
        atlas, pool = level.atlas, level.pool
        for page in range(len(atlas.layout.sides)):
            self._bake_page(page, 0.9 * share / len(atlas.layout.sides), notices)
        with pool.stage("Finishing", 0.1 * share):
            reached = level.influence.reached if level.influence else np.ones(len(atlas.texel), np.bool_)
            seams = find_seams(pool, level.tracer, atlas, level.mapping, reached)
            if level.influence:  # elsewhere the earlier light has them closed
                seams = Seams(*(field[values[seams.texels, -1].all(1)] for field in seams))
            close_seams(pool, seams, values[:, : level.solution.width], level.solution.light_channels)
            if not level.scene.receivers[0].by_vertex:
                light_joints(pool, level.tracer, level.samples, atlas, values, self._brightest)
        return self._baked

    def _bake_page(self, page: int, share: float, notices: list[Notice]) -> None:
        level, baked = self._level, self._baked
        atlas, pool = level.atlas, level.pool
        image, patches = atlas.view(baked.values, page), is_patching(level.scene)
        age, near_walls = np.full(image.shape[:2], EMPTY, np.uint8), np.zeros(image.shape[:2], np.bool_)
        corners = np.zeros(image.shape[:2], np.uint8)
        peaks: list[tuple[Ints, Floats]] = []

        def listed(tile: Ints) -> Records:
            if level.influence is None:
                return coverage.texels(tile)
            texels = coverage.texels(tile[level.influence.on_parts(coverage, tile)])
            if not len(texels):
                return texels
            weights = level.influence.on_texels(texels, partial(texel_centres, level.tracer, level.mapping))
            image[texels["y"], texels["x"], -1] = weights
            return some_texels(texels, weights > 0)

        def keep(texels: Records, lit: LitTile) -> None:
            _store_tile(texels, lit, image, age, near_walls, corners)
            starts = np.flatnonzero(np.append(True, texels["chart"][1:] != texels["chart"][:-1]))
            peaks.append((texels["chart"][starts], np.maximum.reduceat(lit.values[:, :3] @ LUMINANCE, starts)))
            self._show_page(page, image, age)

        with pool.stage("Lighting texels", 0.9 * share):
            coverage = level.cover(page, level.influence.reached if level.influence and patches else None)
            self._run_tiles(level, [partial(listed, tile) for tile in coverage.tiles], keep)
        with pool.stage("Finishing", 0.1 * share):
            for charts, brightest in peaks:
                np.fmax.at(self._brightest, charts, brightest)
            owned = coverage.owner != NO_CHART
            atlas.view(baked.buried, page)[:], atlas.view(baked.owned, page)[:] = age == BURIED, owned
            if level.settings.directional:
                is_back = np.bincount(atlas.layout.charts.label, atlas.surface.is_back) > 0
                atlas.view(baked.backs, page)[:] = is_back[coverage.owner]
            settle_walls(
                pool,
                level.tracer,
                level.mapping,
                level.samples,
                coverage,
                image,
                age,
                near_walls,
                corners,
                level.scene.unit,
            )
            if level.influence:  # texels that keep their light: their weight of 0 spreads to their padding
                age[(age == EMPTY) & coverage.covered] = LIT
            grid = Grid.of(level.settings)
            if patches and grid.padding == 1:  # all padding has an owner
                age[~owned] = UNTOUCHED
            dilate(pool, image, age, coverage.owner, grid.padding + grid.cell - 1)
            if patches:  # past the padding there may be charts that were not drawn
                image[~owned & (age >= UNBURYING_ROUNDS + grid.padding), -1] = 0
            elif level.influence:  # no light stays where a chart used to be
                image[age == EMPTY, -1] = 1
        if level.settings.layout == "existing":
            message = (
                "has UV islands too close for this size, so light bleeds between them. Raise the size or their margin"
            )
            for index in np.unique(atlas.surface.receiver[coverage.contested[atlas.layout.charts.label]]):
                notices.append(Notice(level.scene.instances[atlas.surface.instance[index]].name, message))

    def _show_page(self, page: int, image: Floats, age: Ints) -> None:
        if not (self._show and time.monotonic() > self._shown_at + _FRAME_INTERVAL and self._showing.acquire(False)):
            return
        atlas, step, uvs = self._level.atlas, -(-len(image) // _FRAME_SIDE), None
        if page != self._shown_page:
            every = zip(
                atlas.surface.instance.tolist(), atlas.corner_uvs([(0, 0)] * len(atlas.layout.sides)), strict=True
            )
            uvs = dict(itertools.compress(every, (atlas.layout.page == page) & (atlas.surface.lies_on < 0)))
        is_lit = age[::step, ::step, None] == LIT
        self._show(Frame(np.concatenate([image[::step, ::step, :3] * is_lit, is_lit], 2), uvs, ""))
        self._shown_at, self._shown_page = time.monotonic(), page
        self._showing.release()
