"""All that is baked for a texel, as the channels of one array: the light, and whichever other layers are on."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..errors import BakeError
from ..light.lights import Lights
from ..light.moments import DIRECTIONAL, PLAIN
from ..light.sources import lamp_trees
from ..light.tree import LightTree
from ..numeric.arrays import Bools, Floats, Ints, starts_of
from ..numeric.sampling import Samples
from ..post.sharpen import sharpen
from ..quality import Quality
from ..result import DIRECTION, GROUP_PREFIX, HARMONICS, LIGHT, OCCLUSION, SHADOWMASK, UNGROUPED
from ..scene import LUMINANCE, NOTHING, Lamp, Scene
from ..trace.tracer import Tracer
from .blend import SoftLight, blend_sites
from .shadows import shade_tile
from .tile import Mapping, Tile, buried_texels

_MASKED_LAMPS = 4
_STEEPEST = 4  # slope that Unity's encoding keeps: its divisor falls as the slope grows


def masked_lamps(scene: Scene) -> list[Lamp]:
    lamps = [lamp for lamp in scene.lamps if lamp.masked]
    if len(lamps) > _MASKED_LAMPS:
        names = ", ".join(lamp.name for lamp in lamps)
        raise BakeError(
            f"A shadowmask holds {_MASKED_LAMPS} lamps, and these ask for it: {names}. Set some to Bounce Only."
        )
    return lamps


class LitTile(NamedTuple):
    values: Floats  # (texels, width) of all layers
    soft: Floats  # (texels, 3) the part of the light that is not direct
    buried: Bools
    near_walls: Bools
    corners: Ints  # as in a Tile


class FarSide(NamedTuple):
    mapping: Mapping
    shares: Floats  # (charts, 3) that its light has in a texel's
    glows: Bools  # (charts,) those with any


class Solution(NamedTuple):
    """All that is worked out once for a level, before its tiles are lit."""

    quality: Quality
    groups: dict[str | None, tuple[Lights, SoftLight]]  # for each light group, or under None for all light
    occlusion: SoftLight | None
    masks: list[tuple[list[LightTree], list[LightTree]]]  # each masked lamp in white, with its shadows and without
    far_side: FarSide | None  # if any chart is translucent
    directional: bool

    @property
    def channels(self) -> dict[str, slice]:
        widths = {LIGHT: 3} | {_group_layer(group): 3 for group in self.groups if group is not None}
        widths |= {DIRECTION: 4, **dict.fromkeys(HARMONICS, 3)} if self.directional else {}
        widths |= ({OCCLUSION: 1} if self.occlusion else {}) | ({SHADOWMASK: _MASKED_LAMPS} if self.masks else {})
        offsets = starts_of(list(widths.values())).tolist()
        return {name: slice(*span) for name, span in zip(widths, pairwise(offsets), strict=True)}

    @property
    def light_channels(self) -> list[slice]:
        """Those that hold plain light."""
        return [span for name, span in self.channels.items() if name == LIGHT or name.startswith(GROUP_PREFIX)]

    @property
    def width(self) -> int:
        return max(span.stop for span in self.channels.values())


def mask_trees(lamp: Lamp) -> tuple[list[LightTree], list[LightTree]]:
    white = lamp._replace(color=np.ones(3), profile=None)
    return lamp_trees([white]), lamp_trees([white._replace(blockers=NOTHING)])


def bake_layers(tracer: Tracer, mapping: Mapping, samples: Samples, solution: Solution, tile: Tile) -> LitTile:
    count, moments, layers = len(tile.texels), DIRECTIONAL if solution.directional else PLAIN, {}
    light, soft = np.zeros((2, count, moments, 3), np.float32)

    def shade(trees: list[LightTree], other: Floats, moments: int) -> Floats:
        return shade_tile(tracer, mapping, samples, tile, trees, other, solution.quality, moments)

    for group, (lights, soft_source) in solution.groups.items():
        its_soft = blend_sites(tracer, mapping, samples, soft_source, tile, moments)
        its_light = sharpen(tile.links, its_soft + shade(lights.baked, np.abs(its_soft[:, 0] @ LUMINANCE), moments))
        light += its_light
        soft += its_soft
        if group is not None:
            layers[_group_layer(group)] = np.maximum(its_light[:, 0], 0)
    layers[LIGHT] = np.maximum(light[:, 0], 0)
    if solution.directional:
        layers |= _directional(layers[LIGHT], soft[:, 0], light[:, 1:], tile.anchors["normal"])
    if solution.occlusion:
        layers[OCCLUSION] = np.clip(
            blend_sites(tracer, mapping, samples, solution.occlusion, tile, PLAIN)[:, 0, :1], 0, 1
        )
    if solution.masks:
        layers[SHADOWMASK] = np.ones((count, _MASKED_LAMPS), np.float32)
    for channel, (shadowed, free) in enumerate(solution.masks):
        whole = shade(free, np.zeros(count, np.float32), PLAIN)[:, 0, 0]
        layers[SHADOWMASK][:, channel] = np.clip(
            shade(shadowed, whole, PLAIN)[:, 0, 0] / np.maximum(whole, 1e-30), 0, 1
        )
    return LitTile(
        np.hstack([layers[name] for name in solution.channels], dtype=np.float32),
        soft[:, 0],
        buried_texels(tile),
        tile.near_walls,
        tile.corners,
    )


def _group_layer(group: str) -> str:
    return GROUP_PREFIX + (group or UNGROUPED)


def _directional(light: Floats, soft: Floats, slope: Floats, normal: Floats) -> dict[str, Floats]:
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
