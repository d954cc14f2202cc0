"""The stages of a bake, in order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .atlas.existing import scale_offset
from .atlas.layout import lay_out
from .atlas.pages import Atlas
from .atlas.surface import Surface, real_receivers
from .errors import BakeError, Notice
from .light.lighting import Bounce, Lighting
from .light.radiosity import solve_bounce
from .light.sources import light_groups
from .limits import check_memory
from .numeric.arrays import Array
from .numeric.pool import Pool, Report
from .outputs.inspection import inside_out
from .outputs.probes import ProbeGrid
from .outputs.vertices import vertex_colors
from .post.dilate import BURIED, EMPTY, LIT, dilate
from .post.seams import close_seams, find_seams
from .process.farm import bake_tiles
from .quality import QUALITIES
from .result import GROUP_PREFIX, LIGHT, Colored, Mapped, Page, Result
from .scene import Scene, recentred
from .settings import Settings
from .texels.coverage import NO_CHART, cover_page, tiles_of
from .texels.layers import Recipe, TileBaker, masked_lamps
from .texels.points import points_on, scatter
from .trace.rays import POINT
from .trace.tracer import Tracer

_MOST_WALKS = 8  # times a quality's fewest
_PROBE_WALKS = 1 << 11  # probes that surfels are also scattered from


class _Job(NamedTuple):
    """One atlas to bake: the lightmap, or the one that vertex colours are fitted to."""

    pool: Pool
    scene: Scene
    settings: Settings
    surface: Surface
    tracer: Tracer
    scheduler: str
    share: float  # of the whole bake


class _Baked(NamedTuple):
    atlas: Atlas
    values: Array  # (texels, channels)
    channels: dict[str, slice]
    owned: Array  # (texels,) bool
    buried: Array  # (texels,) bool
    lightings: list[Lighting]
    notices: list[Notice]


def bake(
    scene: Scene, settings: Settings, embree_path: str, report: Report = lambda *_: None, scheduler: str = ""
) -> Result:
    with Pool(settings.threads, report) as pool:
        with pool.stage("Building the scene", 0.03):
            scene, centre = recentred(scene)
            masked_lamps(scene)
            building = pool.executor.submit(Tracer, scene, embree_path)
            kinds = [real_receivers(scene, by_vertex) for by_vertex in (False, True)]
            tracer = building.result()
            if Lighting.of(scene, tracer, settings.seed).is_dark:
                raise BakeError("Nothing gives light. Add a lamp, an emissive material or a world colour.")
            surfaces = [kind.surface for kind in kinds if kind]
            if not surfaces:
                raise BakeError("Nothing to bake: no face of the chosen objects has any area.")
            grid = None
            if settings.probes:
                corners = np.concatenate([surface.positions[surface.vertices.ravel()] for surface in surfaces])
                grid = ProbeGrid(tracer, corners, settings.probe_spacing)

        result = Result([], [None] * len(scene.receivers), None, 0.0, 0.0, [], pool.seconds)
        share = (0.87 if grid else 0.97) / len(surfaces)
        for by_vertex, kind in enumerate(kinds):
            if kind is None:
                continue
            job = _Job(pool, kind.scene, settings, kind.surface, tracer, scheduler, share)
            baked = _bake_atlas(_for_vertices(job, embree_path) if by_vertex else job, grid)
            result.notices.extend(baked.notices)
            with pool.stage("Finishing", 0):
                outputs: Sequence[Mapped | Colored] = _fit_vertices(job, baked) if by_vertex else _mapped(job, baked)
            for number, output in zip(kind.numbers, outputs, strict=True):
                result.receivers[number] = output
            if not by_vertex:
                fill = float(baked.atlas.areas.sum()) / baked.atlas.count
                result = result._replace(pages=_pages(baked), fill=fill, density=baked.atlas.density())
            if grid:
                with pool.stage("Lighting probes", 0.1):
                    result, grid = result._replace(probes=grid.lit(pool, baked.lightings, centre)), None
        return result


def _bake_atlas(job: _Job, grid: ProbeGrid | None) -> _Baked:
    pool, scene, settings, surface, tracer, _, share = job
    check_memory(len(surface.areas), settings.size**2)
    lighting = Lighting.of(scene, tracer, settings.seed)
    with pool.stage("Laying out", 0.12 * share):
        atlas = Atlas(surface, lay_out(pool, scene, surface, lighting, settings))

    groups = light_groups(scene) if settings.light_groups else [None]
    lightings, bounces = [], {}
    for group in groups:
        with pool.stage("Bouncing light", 0.18 * share / len(groups)):
            its_lighting = lighting if group is None else Lighting.of(scene, tracer, settings.seed, group)
            probes = (
                grid.points(np.flatnonzero(grid.valid)[:: grid.valid.size // _PROBE_WALKS + 1])
                if grid
                else np.zeros(0, POINT)
            )
            bounces[group] = bounce_for(pool, atlas, its_lighting, settings, probes)
            lightings.append(replace(its_lighting, bounce=bounces[group]))

    recipe = Recipe(
        scene, settings, QUALITIES[settings.quality].for_atlas(atlas.count), surface, atlas.layout.charts.uvs, bounces
    )
    baker = TileBaker(recipe, tracer)
    check_memory(len(surface.areas), atlas.count, baker.width)
    values, (owned, buried) = np.zeros((atlas.count, baker.width), np.float32), np.zeros((2, atlas.count), np.bool_)
    baked = _Baked(atlas, values, baker.channels, owned, buried, lightings, list(atlas.layout.notices))
    for page in range(len(atlas.layout.sides)):
        _bake_page(job, baked, recipe, baker, page)

    with pool.stage("Finishing", 0.04 * share):
        close_seams(pool, find_seams(pool, tracer, atlas), values)
        for name, channels in baker.channels.items():
            if name == LIGHT or name.startswith(GROUP_PREFIX):
                np.maximum(values[:, channels], 0, out=values[:, channels])
        for index in inside_out(surface, lighting):
            baked.notices.append(Notice(_name(job, index), "is inside out, so it bakes black. Flip its normals"))
    return baked


def bounce_for(pool: Pool, atlas: Atlas, lighting: Lighting, settings: Settings, other_starts: Array) -> Bounce | None:
    """Solve the radiosity for all that lights the atlas's texels and some other points."""
    if not settings.bounces:
        return None
    quality = QUALITIES[settings.quality]
    walks = int(
        np.clip(
            quality.walks * atlas.areas.sum(),
            min(quality.fewest_walks, 16 * atlas.count),
            _MOST_WALKS * quality.fewest_walks,
        )
    )
    starts = points_on(atlas.surface, lighting.tracer, *scatter(lighting.samples, atlas.areas, walks))
    return solve_bounce(pool, lighting, np.concatenate([starts, other_starts]), quality.patch_rays, settings.bounces)


def _bake_page(job: _Job, baked: _Baked, recipe: Recipe, baker: TileBaker, page: int) -> None:
    pool, atlas = job.pool, baked.atlas
    image, share = atlas.view(baked.values, page), job.share / len(atlas.layout.sides)
    with pool.stage("Lighting texels", 0.63 * share):
        coverage = cover_page(pool, job.surface, atlas.layout.charts, atlas.triangles_on(page), len(image))
        tiles, age = tiles_of(coverage, atlas.texel), np.full(image.shape[:2], EMPTY, np.uint8)

        def keep(tile: tuple[Array, Array], output: tuple[Array, Array]) -> None:
            at = tile[0]["y"], tile[0]["x"]
            image[at], age[at] = output[0], np.where(output[1], BURIED, LIT)

        if job.scheduler:
            pool.collect(map(keep, tiles, bake_tiles(job.scheduler, recipe, tiles)), len(tiles), share=1)
        else:
            pool.map(lambda tile: keep(tile, baker.bake(pool, *tile)), tiles, share=1)
    with pool.stage("Finishing", 0.03 * share):
        atlas.view(baked.buried, page)[:], atlas.view(baked.owned, page)[:] = age == BURIED, coverage.owner != NO_CHART
        dilate(pool, image, age, coverage.owner, job.settings.padding)
    if job.settings.layout == "existing":
        for index in np.unique(job.surface.receiver[coverage.contested[atlas.layout.charts.label]]):
            message = (
                "has UV islands too close for this size, so light bleeds between them. Raise the size or their margin"
            )
            baked.notices.append(Notice(_name(job, index), message))


def _name(job: _Job, receiver: int) -> str:
    return job.scene.instances[job.surface.instance[receiver]].name


def _mapped(job: _Job, baked: _Baked) -> list[Mapped]:
    """Faces that were not baked are sent to a texel that no chart reads, which is made black."""
    atlas, spare = baked.atlas, []
    for page, side in enumerate(atlas.layout.sides):
        y, x = divmod(side * side - 1 - int(atlas.view(baked.owned, page).ravel()[::-1].argmin()), side)
        atlas.view(baked.values, page)[y, x] *= atlas.view(baked.owned, page)[y, x]
        spare.append((x + 0.5, y + 0.5))
    return [
        Mapped(
            int(page),
            uvs,
            scale_offset(atlas.surface, index, receiver.uvs, uvs) if job.settings.layout == "existing" else (),
        )
        for index, (receiver, page, uvs) in enumerate(
            zip(job.scene.receivers, atlas.layout.page, atlas.corner_uvs(spare), strict=True)
        )
    ]


def _pages(baked: _Baked) -> list[Page]:
    view = baked.atlas.view
    return [
        Page(
            {name: view(baked.values, page)[..., part] for name, part in baked.channels.items()},
            view(baked.owned, page),
        )
        for page in range(len(baked.atlas.layout.sides))
    ]


def _for_vertices(job: _Job, embree_path: str) -> _Job:
    """Vertices need only the light, and a smaller map. Without ray casts, nothing is in the light's way."""
    asked = job.settings
    side = int(np.clip(2.6 * np.sqrt(len(job.surface.areas) + 2 * asked.vertex_budget), 512, 4096))
    settings = Settings(quality=asked.quality, size=side, bounces=asked.bounces, seed=asked.seed)
    scene = job.scene._replace(lamps=[lamp._replace(masked=False) for lamp in job.scene.lamps], kept_pages=())
    if asked.vertex_shadows:
        return job._replace(scene=scene, settings=settings)
    ghosts = scene._replace(
        instances=[instance._replace(casts_shadow=False, bounces=False) for instance in scene.instances]
    )
    return job._replace(
        scene=scene,
        settings=replace(settings, quality="draft", bounces=0),
        tracer=Tracer(ghosts._replace(receivers=[]), embree_path),
    )


def _fit_vertices(job: _Job, baked: _Baked) -> list[Colored]:
    # A texel that only looks buried, from the back faces around it, has light.
    hidden = baked.buried & (baked.values.sum(1) < 1e-3 * baked.values[baked.owned].mean() * 3)

    def light_at(triangles: Array, weights: Array) -> tuple[Array, Array]:
        texels, shares = baked.atlas.taps(np.repeat(triangles, weights.shape[1]), weights.reshape(-1, 3))
        light = np.einsum("pt,ptc->pc", shares, baked.values[texels])
        return light.reshape(weights.shape), ~hidden[texels].any(1).reshape(weights.shape[:2])

    return vertex_colors(job.pool, job.scene, job.surface, baked.atlas.areas, light_at, job.settings.vertex_budget)
