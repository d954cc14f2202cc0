"""Lighting a tile of texels: a first estimate everywhere, more samples where it is noisy, then denoising.

Direct light has sharp shadows and is kept apart from the soft light of the sky and the bounces.
"""

import numpy as np

from ..light.lighting import Lighting
from ..light.patches import NO_PATCH, exact_patches
from ..numeric.arrays import Array
from ..post.denoise import denoise_sharp, denoise_soft, smooth, soft_cost
from ..quality import Quality
from ..scene import LUMINANCE
from .tile import Tile

_NARROWEST, _WIDEST = 1.1, 8.0  # texels
_STEEP = 0.1  # relative change across a texel, from which on the filter narrows
_PATCH_RADIUS = 0.45  # of a draft's filter, in patch sides
_PILOT_RAYS = 2
_SECOND_PASS = 64 * 211  # moves to other samples than the first pass took


def shade_tile(tile: Tile, lighting: Lighting, quality: Quality, moments: int) -> tuple[Array, Array]:
    """Direct and soft light, each (texels, moments, 3)."""
    direct, soft = _Direct(tile, lighting, quality, moments), _Soft(tile, lighting, moments)
    direct.add(tile.all, quality.texel_samples, 0)
    if quality.gather_effort:
        soft.add(tile.all, _PILOT_RAYS, 0)
        soft_light = soft.refined(quality, np.abs(direct.mean()[:, 0] @ LUMINANCE))
    else:
        soft_light = soft.interpolated()
    return direct.refined(soft_light[:, 0] @ LUMINANCE), soft_light


class _Estimate:
    """Sums of samples for each texel."""

    def __init__(self, tile: Tile, lighting: Lighting, moments: int) -> None:
        self.tile, self.lighting, self.moments = tile, lighting, moments
        self.total = np.zeros((len(tile.all), moments, 3), np.float32)
        self.squares, self.count = np.zeros((2, len(tile.all)), np.float32)

    def add(self, chosen: Array, count: int, first: int) -> None:
        raise NotImplementedError

    def mean(self) -> Array:
        return self.total / self.count[:, None, None]

    def add_wanted(self, wanted: Array, least: int, most: int) -> None:
        """Give each texel about the `wanted` number of further samples, as a power of two."""
        levels = np.rint(np.log2(np.clip(wanted, 0.1, most))).astype(np.int8)
        for level in range(least.bit_length() - 1, most.bit_length()):
            self.add(np.flatnonzero(levels == level), 1 << level, _SECOND_PASS)


class _Direct(_Estimate):
    def __init__(self, tile: Tile, lighting: Lighting, quality: Quality, moments: int) -> None:
        super().__init__(tile, lighting, moments)
        self.quality = quality

    def add(self, chosen: Array, count: int, first: int) -> None:
        def sample(texels: Array, start: int) -> None:
            points = self.tile.spread_points(texels, count, first + start)
            light = self.lighting.direct(points, self.quality.lamp_rays, (first + start) * count, self.moments)
            ones = np.ones(count, np.float32)
            self.total[texels] += np.einsum("tsc->tc", light.reshape(len(texels), count, -1)).reshape(
                -1, self.moments, 3
            )
            self.squares[texels] += np.square(light[:, 0] @ LUMINANCE).reshape(-1, count) @ ones
            self.count[texels] += count

        self.tile.map(sample, chosen, count)

    def refined(self, soft: Array) -> Array:
        """Sample more where a texel stands out from its neighbours: that is noise, or a shadow's edge."""
        if not self.total.any():
            return self.total
        brightness = self.mean()[:, 0] @ LUMINANCE
        local = smooth(self.tile, brightness, 1.0)[0]
        scale = np.abs(local) + np.abs(soft) + np.float32(1e-20)
        spread = np.maximum(self.squares / self.count - brightness**2, 0) / self.count
        roughness = smooth(self.tile, np.maximum((brightness - local) ** 2, spread) / scale / scale, 1.5)[0]
        wanted = self.count * (np.sqrt(roughness) / self.quality.direct_noise - 1)
        rays_per_sample = sum(min(len(tree.lights), self.quality.lamp_rays) for tree in self.lighting.trees)
        self.add_wanted(
            wanted, 2, 1 << (min(max(self.quality.most_shadow_rays // rays_per_sample, 4), 64).bit_length() - 1)
        )
        light = self.mean()
        variance = (
            np.maximum(self.squares / self.count - (light[:, 0] @ LUMINANCE) ** 2, 0) / self.count**1.5
        )  # as they are stratified
        return denoise_sharp(self.tile, light, variance)


class _Soft(_Estimate):
    def __init__(self, tile: Tile, lighting: Lighting, moments: int) -> None:
        super().__init__(tile, lighting, moments)
        self.nearness, self.expected = np.zeros((len(tile.all), 2), np.float32), np.zeros(len(tile.all), np.float32)

    def add(self, chosen: Array, count: int, first: int) -> None:
        lighting = self.lighting

        def sample(texels: Array, start: int) -> None:
            points, axes = self.tile.anchors.take(texels), self.tile.axes(texels)
            light, tally = lighting.gather(points, count, first + start, self.expected[texels], axes, self.moments)
            hot = lighting.from_hot_spots(points, count, first + start, self.moments)
            brightness = hot[:, 0] @ LUMINANCE
            # Hot spots are counted as noisy as gather rays of twice their light that hit half the time.
            tally["squares"] += 2 * count * brightness * (brightness + light[:, 0] @ LUMINANCE)
            light += hot
            self.total[texels] += light * np.float32(count)
            self.squares[texels] += tally["squares"]
            self.nearness[texels] += tally["nearness"]
            self.count[texels] += count

        self.tile.map(sample, chosen, count // 4 or 1)

    def _radius(self, quality: Quality) -> Array:
        """Soft light changes over distances like those to the surfaces around it (Ward et al. 1988)."""
        nearness = smooth(self.tile, self.nearness / self.count[:, None], 0.7)[0].T
        radius = quality.soft_radius / np.sqrt(np.abs(nearness) + np.float32(1e-12))
        # In a corner both radii grow alike, so that the filter still runs along the wall.
        return np.minimum(radius * np.maximum(_NARROWEST / np.minimum(*radius), 1), _WIDEST)

    def refined(self, quality: Quality, direct: Array) -> Array:
        """Gather more where the filter will find too few neighbours to average the noise away."""
        radius = self._radius(quality)
        figures = np.stack([self.mean()[:, 0] @ LUMINANCE, self.squares / self.count, direct], 1)
        mean, mean_square, direct = smooth(self.tile, figures, soft_cost(self.tile, np.maximum(radius, 2)))[0].T
        neighbours = smooth(self.tile, mean, soft_cost(self.tile, radius))[1]
        self.expected = mean
        # Few rays can all agree by chance, so some noise is always assumed.
        deviation = np.sqrt(np.maximum(mean_square - mean**2, 0.2 * mean**2)) / (
            np.abs(mean) + direct + np.float32(1e-20)
        )
        wanted = quality.gather_effort * deviation**0.8 / neighbours**0.25
        # The first rays chose how many follow, so keeping their light would bias it downward.
        for sums in (self.total, self.nearness, self.count):
            sums[:] = 0
        self.add_wanted(
            np.maximum(wanted, quality.fewest_gather_rays), quality.fewest_gather_rays, quality.most_gather_rays
        )
        steepness = np.abs(mean - mean[self.tile.previous]) / (np.abs(mean) + np.float32(1e-20))
        return denoise_soft(self.tile, self.mean(), self._radius(quality) / np.clip(steepness / _STEEP, 1, 4))

    def interpolated(self) -> Array:
        """A draft's soft light: that of each texel's patch, smoothed. Texels without one gather their own."""
        bounce, tile = self.lighting.bounce, self.tile
        radius = np.full(len(tile.all), 2, np.float32)

        def look_up(texels: Array, _: int) -> None:
            if bounce is not None:
                patch = exact_patches(self.lighting.tracer, bounce.patches, tile.anchors.take(texels))
                texels, patch = texels[patch != NO_PATCH], patch[patch != NO_PATCH]
                self.total[texels, 0], self.count[texels] = bounce.irradiance[patch], 1
                radius[texels] = _PATCH_RADIUS * bounce.patches.table["size"][patch] / tile.size[texels]

        tile.map(look_up, tile.all)
        self.add(np.flatnonzero(self.count == 0), 8, 0)
        return denoise_soft(tile, self.mean(), np.clip(smooth(tile, radius, 0.3)[0], _NARROWEST, 2 * _WIDEST))
