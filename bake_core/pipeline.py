"""The stages of a bake, in order."""

from collections.abc import Callable, Sequence

import numpy as np

from .atlas.existing import scale_offset
from .atlas.footprint import Grid
from .atlas.free_room import taken_cells
from .errors import BakeError
from .level import Level
from .limits import check_memory
from .numeric.arrays import Bools, Floats, Ints, Records
from .numeric.pool import Pool, Report
from .outputs.crowds import crowd_colors
from .outputs.probes import ProbeGrid
from .outputs.spot_check import SpotCheck
from .outputs.vertices import vertex_colors
from .outputs.warnings import darkness, idle_lamps
from .page_lighting import Baked, PageLighting, TileRunner, light_tiles_here
from .passes import Pass, adapted, passes_of, shown_at
from .quality import QUALITIES
from .result import Colored, Frame, Mapped, Page, Result
from .scene import Scene, is_patching, recentred
from .settings import Settings
from .texels.layers import masked_lamps
from .trace.rays import POINT

_JUDGED_TEXELS = 100_003  # that tell whether the level is nearly black
_PROBE_WALKS = 1 << 11  # probes that surfels are also scattered from


def bake(
    scene: Scene,
    settings: Settings,
    embree_path: str,
    report: Report = lambda *_: None,
    run_tiles: TileRunner = light_tiles_here,
    show: Callable[[Frame], None] | None = None,
) -> Result:
    with Pool(settings.threads, report) as pool:
        with pool.stage("Building the scene", 0.02):
            scene, centre = recentred(scene)
            masked_lamps(scene)
            main = Level(pool, shown_at(scene, 0), settings, embree_path)
            passes = passes_of(scene)
        crowd = [number for number, receiver in enumerate(scene.receivers) if receiver.in_crowd]
        if not (passes or crowd):
            raise BakeError("Nothing to bake: no face of the chosen objects has any area.")

        result = Result([], [None] * len(scene.receivers), None, 0.0, 0.0, [], pool.seconds)
        share = (0.98 - 0.1 * settings.probes - 0.1 * bool(crowd)) / max(len(passes), 1)
        for one in passes:
            its_scene, its_settings = adapted(one, settings, result.density / scene.unit)
            is_main_view = not one.lod and (settings.vertex_shadows or not one.by_vertex)
            level = (
                main.for_atlas(its_scene, its_settings)
                if is_main_view
                else Level(pool, its_scene, its_settings, embree_path)
            )
            check_memory(its_settings.quality, len(one.surface.areas), its_settings.size**2)
            with pool.stage("Laying out", 0.15 * share):
                level.lay_out(one.surface)
            if level.lights.is_dark:
                raise BakeError("Nothing gives light. Add a lamp, an emissive material or a world colour.")
            grid = _probe_grid(level, passes, settings) if settings.probes and one is passes[0] else None
            _solve(level, grid.some_points(_PROBE_WALKS) if grid else np.zeros(0, POINT), 0.55 * share)
            baked = PageLighting(level, run_tiles, None if one.lod else show).bake(0.3 * share, result.notices)
            with pool.stage("Finishing", 0):
                result = _with_pass(result, one, level, baked, settings)
                if one is passes[0] and not level.influence:
                    step = len(baked.owned) // _JUDGED_TEXELS + 1
                    result.notices.extend(
                        idle_lamps(level)
                        + darkness(baked.values[::step, :3][baked.owned[::step]]) * level.bakes_all_lamps
                    )
            if grid:
                with pool.stage("Lighting probes", 0.1):
                    result = result._replace(probes=grid.lit(pool, level.light_at, centre))
        if crowd:
            with pool.stage("Lighting instances", 0.1):
                for number, color in zip(crowd, crowd_colors(main, [scene.receivers[n] for n in crowd]), strict=True):
                    result.receivers[number] = color
        return result


def _solve(level: Level, starts: Records, share: float) -> None:
    quality = QUALITIES[level.settings.quality]
    if level.influence:
        check = SpotCheck(level)
        level.solve(quality, np.concatenate([starts, check.points]), share)
        with level.pool.stage("Checking the kept light", 0):
            if check.holds():
                return
        level.relight_more()
    level.solve(quality, starts, share)


def _probe_grid(level: Level, passes: list[Pass], settings: Settings) -> ProbeGrid:
    corners = np.concatenate([each.surface.positions[each.surface.vertices.ravel()] for each in passes])
    return ProbeGrid(level.tracer, level.mapping.hollows, corners, settings.probe_spacing)


def _with_pass(result: Result, one: Pass, level: Level, baked: Baked, settings: Settings) -> Result:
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


def _mapped(level: Level, baked: Baked, pages_before: int) -> list[Mapped]:
    """Faces that were not baked are sent to a texel that no chart reads, which is made black."""
    atlas, spare, outputs = level.atlas, [], []
    has_bare_faces = any(receiver.faces is not None for receiver in level.scene.receivers)
    for page, side in enumerate(atlas.layout.sides):
        if is_patching(level.scene) and not has_bare_faces:
            spare.append((side - 0.5, side - 0.5))
            continue
        owned = atlas.view(baked.owned, page)
        if is_patching(level.scene):  # which has drawn only some charts
            owned = taken_cells(level.pool, atlas.layout.charts.uvs[atlas.triangles_on(page)], side, Grid(1, 1))
        y, x = divmod(side * side - 1 - int(owned.ravel()[::-1].argmin()), side)
        if not owned[y, x]:
            atlas.view(baked.values, page)[y, x] = np.arange(baked.values.shape[1]) == level.solution.width
        spare.append((x + 0.5, y + 0.5))
    areas = [np.bincount(atlas.surface.receiver, each).tolist() for each in (atlas.areas, atlas.surface.areas)]
    for index, (uvs, receiver) in enumerate(zip(atlas.corner_uvs(spare), level.scene.receivers, strict=True)):
        if receiver.kept_uvs is not None:  # exactly, where a page's side is no power of two
            is_same = receiver.faces is None or np.abs(uvs - receiver.kept_uvs) < 1e-6
            uvs = np.where(is_same, receiver.kept_uvs, uvs)
        placement = () if receiver.uvs is None else scale_offset(atlas.surface, index, receiver.uvs, uvs[0])
        backs = None if np.array_equal(*uvs) else uvs[1]
        page = pages_before + int(atlas.layout.page[index])
        outputs.append(Mapped(page, uvs[0], backs, (areas[0][index], areas[1][index]), placement))
    return outputs


def _pages(level: Level, baked: Baked) -> list[Page]:
    pages, kept = [], level.scene.kept_pages
    for number in range(len(level.atlas.layout.sides)):
        values, owned, backs = (level.atlas.view(each, number) for each in (baked.values, baked.owned, baked.backs))
        page = Page({}, owned, backs, kept[number].number if number < len(kept) else -1)
        if level.influence and number < len(kept):
            texels = np.flatnonzero(values[..., -1] > 0)
            values = values.reshape(owned.size, -1).take(texels, axis=0)[None]
            page = page._replace(
                backs=backs.ravel()[None, texels], texels=texels, weights=np.minimum(values[0, :, -1], 1)
            )
        pages.append(page._replace(layers={name: values[..., part] for name, part in level.solution.channels.items()}))
    return pages


def _fit_vertices(level: Level, baked: Baked, settings: Settings) -> list[Colored]:
    # A texel that only looks buried, from the back faces around it, has light.
    hidden = baked.buried & (baked.values.sum(1) < 1e-3 * baked.values[baked.owned].mean() * 3)

    def light_at(triangles: Ints, weights: Floats) -> tuple[Floats, Bools]:
        texels, shares = level.atlas.taps(np.repeat(triangles, weights.shape[1]), weights.reshape(-1, 3))
        light = np.einsum("pt,ptc->pc", shares, baked.values[texels])
        return light.reshape(weights.shape), ~hidden[texels].any(1).reshape(weights.shape[:2])

    return vertex_colors(
        level.pool, level.scene, level.atlas.surface, level.atlas.areas, light_at, settings.vertex_budget
    )
