"""All that is baked for a texel, as the channels of one array: the light, and whichever other layers are on."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..atlas.surface import Surface
from ..errors import BakeError
from ..light.hemisphere import hemisphere_rays
from ..light.lighting import Bounce, Lighting
from ..light.moments import DIRECTIONAL, PLAIN
from ..light.sources import lamp_lights
from ..light.tree import light_trees
from ..numeric.arrays import Array
from ..numeric.pool import Pool
from ..post.denoise import denoise_sharp, denoise_soft
from ..post.dilate import buried_texels
from ..quality import Quality
from ..result import DIRECTION, GROUP_PREFIX, HARMONICS, LIGHT, OCCLUSION, SHADOWMASK, UNGROUPED
from ..scene import LUMINANCE, NOTHING, Lamp, Scene
from ..settings import Settings
from ..trace.tracer import Tracer
from ..trace.transparency import first_surfaces
from .shading import shade_tile
from .tile import Tile

_MASKED_LAMPS = 4
_MASK_SAMPLES = 4
_OCCLUSION_RAYS, _OCCLUSION_RADIUS = 8, 0.04  # of the filter, as a share of the distance
_STEEPEST = 4  # slope that Unity's encoding keeps: its divisor falls as the slope grows


class Recipe(NamedTuple):
    """All that lighting a tile depends on, as plain data that can go to another machine."""

    scene: Scene
    settings: Settings
    quality: Quality
    surface: Surface
    uvs: Array  # (triangles, 3, 2) in texels
    bounces: dict[str | None, Bounce | None]  # for each light group, or under None for all light


def masked_lamps(scene: Scene) -> list[Lamp]:
    lamps = sorted((lamp for lamp in scene.lamps if lamp.masked), key=lambda lamp: lamp.name)
    if len(lamps) > _MASKED_LAMPS:
        names = ", ".join(lamp.name for lamp in lamps)
        raise BakeError(
            f"A shadowmask holds {_MASKED_LAMPS} lamps, and these ask for it: {names}. Set some to Bounce Only."
        )
    return lamps


class TileBaker:
    def __init__(self, recipe: Recipe, tracer: Tracer) -> None:
        scene, settings = recipe.scene, recipe.settings
        self._recipe, self._tracer, self._masked = recipe, tracer, masked_lamps(scene)
        self._lightings = {
            group: replace(Lighting.of(scene, tracer, settings.seed, group), bounce=bounce)
            for group, bounce in recipe.bounces.items()
        }
        widths = {LIGHT: 3} | {_group_layer(group): 3 for group in recipe.bounces if group is not None}
        widths |= {DIRECTION: 4, **dict.fromkeys(HARMONICS, 3)} if settings.directional else {}
        widths |= ({OCCLUSION: 1} if settings.ao else {}) | ({SHADOWMASK: 4} if self._masked else {})
        ends = np.cumsum(list(widths.values())).tolist()
        self.channels = {name: slice(end - width, end) for (name, width), end in zip(widths.items(), ends, strict=True)}
        self.width = ends[-1]

    def bake(self, pool: Pool, texels: Array, size: Array) -> tuple[Array, Array]:
        """The (texels, width) values, and which texels are buried."""
        recipe, settings, any_lighting = self._recipe, self._recipe.settings, next(iter(self._lightings.values()))
        tile = Tile(
            pool,
            self._tracer,
            any_lighting.samples,
            recipe.surface,
            recipe.uvs,
            texels,
            size,
            settings.quality != "draft",
        )
        moments, layers = DIRECTIONAL if settings.directional else PLAIN, {}
        light, soft = np.zeros((2, len(texels), moments, 3), np.float32)
        for group, lighting in self._lightings.items():
            its_direct, its_soft = shade_tile(tile, lighting, recipe.quality, moments)
            light += its_direct + its_soft
            soft += its_soft
            if group is not None:
                layers[_group_layer(group)] = np.maximum(its_direct + its_soft, 0)[:, 0]
        layers[LIGHT] = np.maximum(light[:, 0], 0)
        if settings.directional:
            layers |= _directional(layers[LIGHT], soft[:, 0], light[:, 1:], tile.anchors["normal"])
        if settings.ao:
            layers[OCCLUSION] = _openness(tile, any_lighting, settings.ao_distance)
        if self._masked:
            layers[SHADOWMASK] = np.ones((len(texels), _MASKED_LAMPS), np.float32)
            for channel, lamp in enumerate(self._masked):
                layers[SHADOWMASK][:, channel] = _visibility(tile, any_lighting, lamp)
        return np.hstack([layers[name] for name in self.channels], dtype=np.float32), buried_texels(tile)


def _group_layer(group: str) -> str:
    return GROUP_PREFIX + (group or UNGROUPED)


def _directional(light: Array, soft: Array, slope: Array, normal: Array) -> dict[str, Array]:
    """Both encodings give the plain light for the surface's own normal, and its true slope as that tilts."""
    # Light from all around fades half as fast, as the normal tilts away, as light from one direction.
    constant = np.clip(soft / 2, 0, light)
    linear = slope + normal[:, :, None] * (light - constant)[:, None]
    tilt = slope @ LUMINANCE / (light @ LUMINANCE + 1e-20)[:, None]
    tilt *= np.minimum(_STEEPEST / (np.linalg.norm(tilt, axis=1, keepdims=True) + 1e-20), 1)
    # Unity shades by half-Lambert, whose slope is tan(angle / 2): so the direction leans twice as far as the light.
    divisor = 1 / (1 + (tilt**2).sum(1, keepdims=True))
    direction = tilt * divisor + normal * (divisor - 0.5)
    harmonics = dict(zip(HARMONICS, (constant, *linear.swapaxes(0, 1)), strict=True))
    return {DIRECTION: np.hstack([direction + 0.5, divisor]), **harmonics}


def _openness(tile: Tile, lighting: Lighting, distance: float) -> Array:
    """The cosine-weighted share of directions in which nothing is within the distance."""

    def sample(texels: Array, start: int) -> Array:
        rays = hemisphere_rays(lighting.samples, tile.anchors.take(texels), _OCCLUSION_RAYS, start, distance)
        if lighting.tracer.has_filters:
            shut = first_surfaces(lighting.tracer, rays, start)[0]["instance"] >= 0
        else:
            shut = lighting.tracer.blocked(rays, coherent=True)
        return 1 - np.bincount(rays["owner"], shut, len(texels)) / _OCCLUSION_RAYS

    radius = np.clip(_OCCLUSION_RADIUS * distance / tile.size, 0.8, 4)
    return denoise_soft(tile, np.concatenate(tile.map(sample, tile.all, 2))[:, None], radius)


def _visibility(tile: Tile, lighting: Lighting, lamp: Lamp) -> Array:
    """The share of a lamp's light that its shadows let through."""
    white = lamp._replace(color=np.ones(3))
    shadowed, free = (light_trees(lamp_lights([version])) for version in (white, white._replace(blockers=NOTHING)))

    def sample(texels: Array, start: int) -> Array:
        points = tile.spread_points(texels, _MASK_SAMPLES, start)
        lit, unshadowed = (
            lighting.from_trees(trees, points, 1, start * _MASK_SAMPLES).reshape(len(texels), -1).sum(1)
            for trees in (shadowed, free)
        )
        return lit / np.maximum(unshadowed, 1e-30)

    share = np.concatenate(tile.map(sample, tile.all, _MASK_SAMPLES))
    variance = np.abs(share * (1 - share)) / _MASK_SAMPLES
    return denoise_sharp(tile, np.repeat(share[:, None, None], 3, 2), variance)[:, 0, 0]
