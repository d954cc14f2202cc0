"""A level in the worker: its tracer, lights, layout and radiosity. A bake, Live and the farm all go through it."""

import copy
import math
from concurrent.futures import Future
from typing import Any

import numpy as np

from .atlas.footprint import Grid
from .atlas.pages import Atlas
from .atlas.surface import Surface, surface_of
from .light.lights import Lights
from .light.placement import intricacy, place_sites
from .light.radiosity import Bounce, solve_bounce
from .light.soft import light_sites, point_light
from .light.sources import light_groups
from .light.tree import LightTree
from .numeric.arrays import Bools, Floats, Ints, Records, spans
from .numeric.pool import Pool, SerialPool
from .numeric.sampling import samples, systematic_choice
from .quality import QUALITIES, Quality
from .scene import Relight, Scene
from .settings import Settings
from .texels.blend import SoftLight
from .texels.coverage import Coverage, cover_page
from .texels.influence import Influence
from .texels.layers import FarSide, LitTile, Solution, bake_layers, mask_trees, masked_lamps
from .texels.planning import plan_atlas
from .texels.points import points_on, scatter_points, spread_weights
from .texels.tile import Mapping, make_tile
from .texels.translucency import far_shares
from .trace.batches import see_through_share
from .trace.tracer import Tracer, build_tracer

_LEAF_RAY_COST = 4  # rays that a ray costs in addition, where the first face that it meets is see-through
_FEWEST, _SURVEYED, _CHUNK = 256, 1 << 12, 1 << 15
_MARGIN = 2  # gaps between candidates, by which sites reach past the texels that are lit


class Level:
    """Call `lay_out`, then `solve`, then `light_tile` for each tile. The scene must lie around the origin."""

    atlas: Atlas
    mapping: Mapping
    solution: Solution
    influence: Influence | None = None  # None if all texels are lit

    def __init__(self, pool: Pool, scene: Scene, settings: Settings, embree_path: str) -> None:
        self.pool, self.scene, self.settings, self._embree_path = pool, scene, settings, embree_path
        self.samples = samples(settings.seed)
        self._building: Future[tuple[Tracer, Lights]] = pool.executor.submit(self._build, scene, None)

    def _build(self, scene: Scene, tracer: Tracer | None) -> tuple[Tracer, Lights]:
        tracer = tracer or build_tracer(scene, self._embree_path)
        return tracer, Lights.of(scene, tracer.materials, None)

    @property
    def tracer(self) -> Tracer:
        return self._building.result()[0]

    @property
    def lights(self) -> Lights:
        return self._building.result()[1]

    @property
    def bakes_all_lamps(self) -> bool:
        return not self.lights.bounce_only

    def for_atlas(self, scene: Scene, settings: Settings) -> "Level":
        """With the same tracer and lights, for a scene that differs only in its receivers and their pages."""
        other = copy.copy(self)
        other.scene, other.settings = scene, settings
        return other

    def change(self, scene: Scene, moved: bool) -> None:
        """Take other lamps, and other places for the instances if they have `moved`. The layout stays."""
        self._building = self.pool.executor.submit(self._build, scene, None if moved else self.tracer)
        self.scene = scene
        if moved:
            self.atlas.surface = surface_of(scene, like=self.atlas.surface)
            self.mapping = self.mapping._replace(surface=self.atlas.surface)

    def lay_out(self, surface: Surface) -> None:
        self.atlas, hollows, self.scene = plan_atlas(
            self.pool, lambda: self.tracer, lambda: self.lights, self.scene, surface, self.settings
        )
        self.mapping = Mapping(self.atlas.surface, self.atlas.layout.charts.uvs, self.atlas.texel, hollows)
        self._find_influence()

    def relight_more(self) -> None:
        """Replace all the light that was to be replaced only near the changes."""
        receivers = [
            each._replace(relight=Relight.ALL) if each.relight == Relight.NEAR_CHANGES else each
            for each in self.scene.receivers
        ]
        self.scene = self.scene._replace(receivers=receivers)
        self._find_influence()

    def _find_influence(self) -> None:
        is_partial = any(receiver.relight != Relight.ALL for receiver in self.scene.receivers)
        self.influence = Influence(self.pool, self.scene, self.atlas, self.lights.trees) if is_partial else None

    def solve(self, quality: Quality, other_starts: Records, share: float = 0) -> None:
        """Solve the soft light of the atlas's texels, and the bounce light for some other POINTs."""
        pool, tracer, scene, settings = self.pool, self.tracer, self.scene, self.settings
        names = light_groups(scene) if settings.light_groups else [None]
        with pool.stage("Placing sites", 0.1 * share):
            some, gaps = self.scatter(_SURVEYED)
            # At a spacing that does not depend on the atlas's size, since intricacy belongs to the level.
            gaps *= math.sqrt(_SURVEYED / QUALITIES["standard"].candidates)
            quality = quality.for_intricacy(intricacy(tracer, self.samples, some, gaps)).for_atlas(self.atlas.count)
            candidates, spacings = self._scatter_where_lit(quality.candidates)
            quality = quality.for_share(len(candidates) / quality.candidates) if self.influence else quality
            quality = quality.for_ray_cost(1 + _LEAF_RAY_COST * see_through_share(tracer, self.samples, candidates))
            placed = place_sites(pool, tracer, self.samples, candidates, spacings, quality)
            origins = (
                candidates[systematic_choice(np.ones(len(candidates)), quality.walks)]
                if self.influence
                else self.scatter(quality.walks)[0]
            )
            starts = np.concatenate([origins, other_starts])

        def soft(bounce: Bounce, trees: list[LightTree], quality: Quality) -> SoftLight:
            with pool.stage("Gathering light", 0.6 * share / (len(names) + settings.ao)):
                return SoftLight(light_sites(pool, tracer, self.samples, bounce, trees, placed, quality), bounce)

        groups, occlusion = {}, None
        for name in names:
            with pool.stage("Bouncing light", 0.3 * share / len(names)):
                lights = self.lights if name is None else Lights.of(scene, tracer.materials, name)
                bounce = solve_bounce(pool, tracer, self.samples, lights, starts, quality, settings.bounces)
            groups[name] = lights, soft(bounce, lights.baked, quality)
        if settings.ao:  # the light of a white sky that begins at that distance
            # Its rays are short and cheap, and a map of greys hides no noise.
            occlusion = soft(
                Bounce.of_sky(np.ones_like(self.lights.sky), settings.ao_distance),
                [],
                quality._replace(site_noise=quality.site_noise / 3),
            )
        masks = [mask_trees(lamp) for lamp in masked_lamps(scene) if not scene.receivers[0].by_vertex]
        shares = far_shares(tracer.materials, self.atlas.surface, self.atlas.layout.charts.label)
        far = FarSide(self.mapping.turned_over(), shares, shares.max(1) > 0) if shares.any() else None
        self.solution = Solution(quality, groups, occlusion, masks, far, settings.directional)

    def scatter(self, count: int) -> tuple[Records, Floats]:
        """POINTs that are spread evenly over the atlas, and the distance from each to the next in the world."""
        triangles = systematic_choice(self.atlas.areas, count)
        points = scatter_points(self.pool, self.tracer, self.atlas.surface, self.samples, triangles)
        return points, self._spacings(triangles, count)

    def _spacings(self, triangles: Ints, count: int) -> Floats:
        return self.atlas.texel[self.atlas.layout.charts.label[triangles]] * math.sqrt(self.atlas.areas.sum() / count)

    def _scatter_where_lit(self, count: int) -> tuple[Records, Floats]:
        """Those of them that are near texels to be lit."""
        atlas, influence = self.atlas, self.influence
        if influence is None:
            return self.scatter(count)
        triangles = systematic_choice(atlas.areas, count)
        triangles = triangles[influence.reached[atlas.layout.charts.label[triangles]]]

        def near(span: slice) -> tuple[Records, Floats]:
            some, weights = triangles[span], spread_weights(self.samples, span)
            spacings = self._spacings(some, count)
            slack = _MARGIN * (spacings + atlas.texel[atlas.layout.charts.label[some]])
            chosen = influence.on_triangles(some, weights, slack)[0] > 0
            return points_on(self.tracer, atlas.surface, some[chosen], weights[chosen]), spacings[chosen]

        parts = self.pool.map(near, spans(len(triangles), _CHUNK))
        if not sum(len(points) for points, _ in parts):  # a change may reach nothing
            return self.scatter(_FEWEST)
        return np.concatenate([points for points, _ in parts]), np.concatenate([spacings for _, spacings in parts])

    def cover(self, page: int, charts: Bools | None = None) -> Coverage:
        """Of those charts, or of all."""
        layout, triangles = self.atlas.layout, self.atlas.triangles_on(page)
        chosen = triangles if charts is None else triangles[charts[layout.charts.label[triangles]]]
        return cover_page(self.pool, layout.charts, chosen, layout.sides[page], Grid.of(self.settings))

    def light_tile(self, texels: Records) -> LitTile:
        def light(mapping: Mapping, texels: Records) -> LitTile:
            tile = make_tile(self.tracer, mapping, self.samples, texels)
            return bake_layers(self.tracer, mapping, self.samples, self.solution, tile)

        lit, far = light(self.mapping, texels), self.solution.far_side
        if far and (glows := far.glows.take(texels["chart"])).any():
            behind, shares = light(far.mapping, texels[glows]), far.shares[texels["chart"][glows]]
            for span in self.solution.light_channels:
                lit.values[glows, span] += shares * (behind.values[:, span] - lit.values[glows, span])
        return lit

    def light_at(self, points: Records, rays: int, sample_index: int, direct: bool = True) -> Floats:
        """(points, 3): the light at any POINTs, from their own rays. It is only the soft light unless `direct`."""
        return np.sum(
            [
                point_light(self.tracer, self.samples, soft.bounce, lights.baked * direct, points, rays, sample_index)
                for lights, soft in self.solution.groups.values()
            ],
            axis=0,
        )

    def portable(self) -> dict[str, Any]:
        """What another machine needs to light tiles, as plain data."""
        return {name: getattr(self, name) for name in ("scene", "settings", "mapping", "solution")}

    @staticmethod
    def from_portable(data: dict[str, Any], embree_path: str) -> "Level":
        level = Level(SerialPool(1), data["scene"], data["settings"], embree_path)
        level.mapping, level.solution = data["mapping"], data["solution"]
        return level
