"""The stages of a bake, in order."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .atlas.existing import scale_offset
from .atlas.footprint import Grid
from .errors import BakeError, Notice
from .level import Level
from .limits import check_memory
from .numeric.arrays import Bools, Floats, Ints, Records
from .numeric.pool import Pool, Report
from .outputs.probes import ProbeGrid
from .outputs.vertices import vertex_colors
from .outputs.warnings import darkness, idle_lamps
from .passes import Pass, adapted, passes_of, shown_at
from .post.dilate import BURIED, EMPTY, LIT, NO_CHART, dilate
from .post.seams import close_seams
from .quality import QUALITIES
from .result import Colored, Mapped, Page, Result
from .scene import Scene, recentred
from .settings import Settings
from .texels.layers import LitTile, masked_lamps
from .texels.outlines import find_seams
from .texels.walls import settle_walls
from .trace.rays import POINT

_JUDGED_TEXELS = 100_003  # that tell whether the level is nearly black
_PROBE_WALKS = 1 << 11  # probes that surfels are also scattered from

# Lights the tiles of a page somewhere, given a function for each one's texels. It hands each tile's texels and its
# `Level.light_tile` to the last argument.
TileRunner = Callable[[Level, list[Callable[[], Records]], Callable[[Records, LitTile], None]], None]


class _Baked(NamedTuple):
    values: Floats  # (texels, channels)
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


def bake(
    scene: Scene,
    settings: Settings,
    embree_path: str,
    report: Report = lambda *_: None,
    run_tiles: TileRunner = light_tiles_here,
) -> Result:
    with Pool(settings.threads, report) as pool:
        with pool.stage("Building the scene", 0.02):
            scene, centre = recentred(scene)
            masked_lamps(scene)
            main = Level(pool, shown_at(scene, 0), settings, embree_path)
            passes = passes_of(scene)
        if not passes:
            raise BakeError("Nothing to bake: no face of the chosen objects has any area.")

        result = Result([], [None] * len(scene.receivers), None, 0.0, 0.0, [], pool.seconds, True)
        share = (0.88 if settings.probes else 0.98) / len(passes)
        for one in passes:
            its_scene, its_settings = adapted(one, settings, result.density / scene.unit)
            is_main_view = not one.lod and (settings.vertex_shadows or not one.by_vertex)
            level = (
                main.for_atlas(its_scene, its_settings)
                if is_main_view
                else Level(pool, its_scene, its_settings, embree_path)
            )
            check_memory(len(one.surface.areas), its_settings.size**2)
            with pool.stage("Laying out", 0.15 * share):
                is_kept = level.lay_out(one.surface)
            if level.lights.is_dark:
                raise BakeError("Nothing gives light. Add a lamp, an emissive material or a world colour.")
            grid = _probe_grid(level, passes, settings) if settings.probes and one is passes[0] else None
            starts = grid.some_points(_PROBE_WALKS) if grid else np.zeros(0, POINT)
            level.solve(QUALITIES[its_settings.quality], starts, 0.55 * share)
            baked = _bake_pages(level, run_tiles, 0.3 * share, result.notices)
            with pool.stage("Finishing", 0):
                result = _with_pass(result, one, level, baked, settings)
                result = result._replace(kept_layout=result.kept_layout and (is_kept or one.by_vertex))
                if one is passes[0]:
                    step = len(baked.owned) // _JUDGED_TEXELS + 1
                    result.notices.extend(
                        idle_lamps(level)
                        + darkness(baked.values[::step, :3][baked.owned[::step]]) * level.bakes_all_lamps
                    )
            if grid:
                with pool.stage("Lighting probes", 0.1):
                    result = result._replace(probes=grid.lit(pool, level.light_at, centre))
        return result


def _probe_grid(level: Level, passes: list[Pass], settings: Settings) -> ProbeGrid:
    corners = np.concatenate([each.surface.positions[each.surface.vertices.ravel()] for each in passes])
    return ProbeGrid(level.tracer, level.mapping.hollows, corners, settings.probe_spacing)


def _with_pass(result: Result, one: Pass, level: Level, baked: _Baked, settings: Settings) -> Result:
    atlas = level.atlas
    outputs: Sequence[Mapped | Colored] = (
        _fit_vertices(level, baked, settings) if one.by_vertex else _mapped(level, baked, len(result.pages))
    )
    for number, output in zip(one.numbers, outputs, strict=True):
        result.receivers[number] = output
    result.notices.extend(atlas.layout.notices)
    if one.by_vertex:
        return result
    if not result.pages:
        result = result._replace(
            fill=float(atlas.areas.sum()) / atlas.count, density=atlas.density() * level.scene.unit
        )
    return result._replace(pages=result.pages + _pages(level, baked))


def _bake_pages(level: Level, run_tiles: TileRunner, share: float, notices: list[Notice]) -> _Baked:
    atlas, pool = level.atlas, level.pool
    check_memory(len(atlas.areas), atlas.count, level.solution.width)
    baked = _Baked(np.zeros((atlas.count, level.solution.width), np.float32), *np.zeros((3, atlas.count), np.bool_))
    for page in range(len(atlas.layout.sides)):
        _bake_page(level, run_tiles, baked, page, 0.9 * share / len(atlas.layout.sides), notices)
    with pool.stage("Finishing", 0.1 * share):
        close_seams(
            pool, find_seams(pool, level.tracer, atlas, level.mapping), baked.values, level.solution.light_channels
        )
    return baked


def _bake_page(
    level: Level, run_tiles: TileRunner, baked: _Baked, page: int, share: float, notices: list[Notice]
) -> None:
    atlas, pool = level.atlas, level.pool
    image = atlas.view(baked.values, page)
    age, near_walls = np.full(image.shape[:2], EMPTY, np.uint8), np.zeros(image.shape[:2], np.bool_)

    def keep(texels: Records, lit: LitTile) -> None:
        at = texels["y"], texels["x"]
        image[at], age[at], near_walls[at] = lit.values, np.where(lit.buried, BURIED, LIT), lit.near_walls

    with pool.stage("Lighting texels", 0.9 * share):
        coverage = level.cover(page)
        run_tiles(level, [partial(coverage.texels, tile) for tile in coverage.tiles], keep)
    with pool.stage("Finishing", 0.1 * share):
        atlas.view(baked.buried, page)[:], atlas.view(baked.owned, page)[:] = age == BURIED, coverage.owner != NO_CHART
        if level.settings.directional:
            is_back = np.bincount(atlas.layout.charts.label, atlas.surface.is_back) > 0
            atlas.view(baked.backs, page)[:] = is_back[coverage.owner]
        settle_walls(
            pool, level.tracer, level.mapping, level.samples, coverage, image, age, near_walls, level.scene.unit
        )
        grid = Grid.of(level.settings)
        dilate(pool, image, age, coverage.owner, grid.padding + grid.cell - 1)
    if level.settings.layout == "existing":
        message = "has UV islands too close for this size, so light bleeds between them. Raise the size or their margin"
        for index in np.unique(atlas.surface.receiver[coverage.contested[atlas.layout.charts.label]]):
            notices.append(Notice(level.scene.instances[atlas.surface.instance[index]].name, message))


def _mapped(level: Level, baked: _Baked, pages_before: int) -> list[Mapped]:
    """Faces that were not baked are sent to a texel that no chart reads, which is made black."""
    atlas, spare, outputs = level.atlas, [], []
    for page, side in enumerate(atlas.layout.sides):
        y, x = divmod(side * side - 1 - int(atlas.view(baked.owned, page).ravel()[::-1].argmin()), side)
        atlas.view(baked.values, page)[y, x] *= atlas.view(baked.owned, page)[y, x]
        spare.append((x + 0.5, y + 0.5))
    for index, (fronts, backs) in enumerate(atlas.corner_uvs(spare)):
        is_existing, own = level.settings.layout == "existing", level.scene.receivers[index].uvs
        placement = scale_offset(atlas.surface, index, own, fronts) if is_existing else ()
        outputs.append(
            Mapped(
                pages_before + int(atlas.layout.page[index]),
                fronts,
                None if np.array_equal(fronts, backs) else backs,
                placement,
            )
        )
    return outputs


def _pages(level: Level, baked: _Baked) -> list[Page]:
    view, channels = level.atlas.view, level.solution.channels
    return [
        Page(
            {name: view(baked.values, page)[..., part] for name, part in channels.items()},
            view(baked.owned, page),
            view(baked.backs, page),
        )
        for page in range(len(level.atlas.layout.sides))
    ]


def _fit_vertices(level: Level, baked: _Baked, settings: Settings) -> list[Colored]:
    # A texel that only looks buried, from the back faces around it, has light.
    hidden = baked.buried & (baked.values.sum(1) < 1e-3 * baked.values[baked.owned].mean() * 3)

    def light_at(triangles: Ints, weights: Floats) -> tuple[Floats, Bools]:
        texels, shares = level.atlas.taps(np.repeat(triangles, weights.shape[1]), weights.reshape(-1, 3))
        light = np.einsum("pt,ptc->pc", shares, baked.values[texels])
        return light.reshape(weights.shape), ~hidden[texels].any(1).reshape(weights.shape[:2])

    return vertex_colors(
        level.pool, level.scene, level.atlas.surface, level.atlas.areas, light_at, settings.vertex_budget
    )
