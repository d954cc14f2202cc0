"""Bounce light: build the patches, and let light pass between them until it settles.

A rough solution from unguided rays shows where the light comes from. The final one is traced with that knowledge.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Records, starts_of
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, mix_bits
from ..quality import Quality
from ..scene import ALBEDO, GRAZING, LUMINANCE, TRANSLUCENCY
from ..trace.rays import FAR
from ..trace.tracer import SURFACES, Tracer
from .bright_patches import doubtful_patches, measure_patches, peak_shares, virtual_lights
from .direct import direct_light
from .fans import Emitters
from .guides import BINS, even_guides, learned_guides, regions_of, typical_light
from .lights import Lights
from .moments import DIRECTIONAL, PLAIN
from .octree import octree_order
from .patches import make_patches, no_patches
from .surfels import Surfels, scatter_surfels
from .transfer import Transfer, find_transfer
from .tree import LightTree, light_trees

_CHUNK = 1 << 12
_LAMP_RAYS, _VIRTUAL_RAYS = 4, 8
_ROUGHLY_SETTLED, _SETTLED = 5e-3, 5e-4  # the last bounce's mean share of a patch's light
_LEAST_WEIGHT = 0.5  # of a surfel that its patch's rays start from, over the patch's greatest
_LUCKIEST = 4  # times the light of its region, that a patch is believed to get
_MEAN_GRAZING = 1 / 21  # of (1 - cosine)^5, over the cosine-weighted hemisphere
_UNSEEN = 0.1  # a patch that no ray found is judged as if this many viewers with the usual light had
_MOST_BOUNCES = 1000
_JUDGED_STEP = 3  # between the rows that tell whether the light has settled
_DARK = 1e-4  # of the mean: light that dies away in a closed hollow never stops changing by a large share


class Bounce(NamedTuple):
    """The radiosity solution: all soft light, ready to be gathered."""

    emitters: Emitters
    virtual_trees: list[LightTree]

    @staticmethod
    def of_sky(sky: Floats, reach: float = FAR) -> "Bounce":
        return Bounce(Emitters(no_patches(), sky, even_guides(), float(reach)), [])


def solve_bounce(
    pool: Pool, tracer: Tracer, samples: Samples, lights: Lights, starts: Records, quality: Quality, bounces: int
) -> Bounce:
    """Solve for the surfaces that light the starting POINTs. A negative `bounces` is no limit."""
    surfels = scatter_surfels(pool, tracer, samples, lights.trees, starts) if bounces else Surfels.empty(0)
    if not len(surfels.points):
        return Bounce.of_sky(lights.sky)
    return _Radiosity(pool, tracer, samples, lights, surfels, bounces).solve(quality)


class _Radiosity:
    """Light is gathered for rows: one for each patch, then one for the far side of each translucent patch."""

    def __init__(
        self, pool: Pool, tracer: Tracer, samples: Samples, lights: Lights, surfels: Surfels, bounces: int
    ) -> None:
        self._pool, self._tracer, self._samples, self._lights, self._bounces = pool, tracer, samples, lights, bounces
        cube, order, keys = octree_order(pool, surfels.points)
        surfels = surfels.take(pool, order)
        reflected = self._reflected(surfels)
        self._patches, clusters = make_patches(pool, tracer, cube, keys, surfels.points, reflected @ LUMINANCE)
        self._seen, self._sizes = clusters.sums(surfels.weight), clusters.sizes
        colors = surfels.colors
        self._source, albedo, grazing, through = pool.map(
            lambda values: clusters.sums(values * surfels.weight[:, None]) / self._seen[:, None],
            (reflected, colors[:, ALBEDO], colors[:, GRAZING], colors[:, TRANSLUCENCY]),
        )
        albedo += grazing * np.float32(_MEAN_GRAZING)
        self._brightest = np.maximum.reduceat((np.abs(reflected) @ LUMINANCE)[clusters.members], clusters.offsets[:-1])

        is_translucent = through.any(1)
        members, counts = clusters.weightiest(surfels.weight, _LEAST_WEIGHT)
        self._patch_of = np.append(np.arange(len(counts)), np.flatnonzero(is_translucent))
        self._albedo = np.vstack([albedo, through[is_translucent]])
        far_sides = surfels.take(pool, members[np.repeat(is_translucent, counts)]).turned_over()
        self._points = pool.take(surfels.points, members)
        if len(far_sides):
            self._points = np.concatenate([self._points, far_sides])
        self._offsets, self._regions = starts_of(counts[self._patch_of]), regions_of(clusters.leaf)[self._patch_of]
        self._tallies = np.zeros((2, self._regions.max() + 1, BINS), np.float32)

    def solve(self, quality: Quality) -> Bounce:
        nothing = np.zeros_like(self._albedo)
        rough = self._transfer(
            Emitters(self._patches, self._sky_alone(), even_guides()), nothing, quality.rough_patch_rays, 0
        )
        irradiance = self._settle(rough, nothing, None, _ROUGHLY_SETTLED)
        # Peaks keep this rough light for good, so they are judged the more strictly.
        virtual_trees = self._refine_bright_patches(rough, self._believed(irradiance, by_halves=False))
        irradiance = self._believed(irradiance, by_halves=True)

        final = self._transfer(self._emitters(rough, irradiance), irradiance, quality.patch_rays, 1)
        from_virtual = self._direct(virtual_trees, self._points.take(self._offsets[:-1]), _VIRTUAL_RAYS)[:, 0]
        irradiance = self._settle(final, from_virtual, irradiance, _SETTLED)
        return Bounce(self._emitters(final, irradiance), virtual_trees)

    def _direct(self, trees: list[LightTree], points: Records, rays: int, moments: int = PLAIN) -> Floats:
        def sample(start: int, stop: int) -> Floats:
            return direct_light(self._tracer, trees, self._samples, points[start:stop], rays, start, moments)

        return np.concatenate([np.zeros((0, moments, 3), np.float32), *self._pool.over(len(points), _CHUNK, sample)])

    def _reflected(self, surfels: Surfels) -> Floats:
        """The radiance that direct light gives each."""
        colors, trees = surfels.colors, self._lights.trees
        albedo, shines = colors[:, ALBEDO], self._tracer.materials.pixels[:, GRAZING].any()
        light = self._direct(trees, surfels.points, _LAMP_RAYS, DIRECTIONAL if shines else PLAIN)
        if shines:  # Schlick's approximation, for the mean direction of the light
            cosine = np.abs(light[:, 0] @ LUMINANCE) / (np.linalg.norm(light @ LUMINANCE, axis=1) + np.float32(1e-20))
            albedo = albedo + colors[:, GRAZING] * (1 - cosine[:, None]) ** 5
        reflected, far = albedo * light[:, 0], np.flatnonzero(colors[:, TRANSLUCENCY] @ LUMINANCE)
        reflected[far] += (
            colors[far, TRANSLUCENCY]
            * self._direct(trees, surfels.take(self._pool, far).turned_over(), _LAMP_RAYS)[:, 0]
        )
        return reflected

    def _transfer(self, emitters: Emitters, known: Floats, rays: int, number: int) -> Transfer:
        key = mix_bits(self._samples.key + 1 + number)
        return find_transfer(
            self._pool, self._tracer, emitters, self._points, self._offsets, known @ LUMINANCE, rays, key
        )

    def _sky_alone(self) -> Floats:
        return np.vstack([self._lights.sky, np.zeros_like(self._source)])

    def _bounced(self, irradiance: Floats) -> Floats:
        """The radiance that the rows' light gives each patch."""
        bounced, count = self._albedo * irradiance, len(self._source)
        bounced[self._patch_of[count:]] += bounced[count:]
        return bounced[:count]

    def _radiance(self, irradiance: Floats) -> Floats:
        return np.vstack([self._lights.sky, self._source + self._bounced(irradiance)])

    def _settle(self, transfer: Transfer, from_virtual: Floats, guess: Floats | None, settled: float) -> Floats:
        """The soft light on each row, one bounce short: the final gather adds the last."""
        irradiance = transfer.apply(self._pool, self._sky_alone()) if guess is None or self._bounces >= 0 else guess
        for _ in range(1, _MOST_BOUNCES if self._bounces < 0 else self._bounces):
            previous, irradiance = irradiance, transfer.apply(self._pool, self._radiance(irradiance)) + from_virtual
            before, now = (np.abs(each[::_JUDGED_STEP] @ LUMINANCE) for each in (previous, irradiance))
            if np.mean(np.abs(now - before) / (now + _DARK * now.mean() + 1e-20)) < settled:
                break
        return irradiance

    def _regional(self, irradiance: Floats, by_halves: bool) -> Floats:
        """For each row, the typical luminance on its side of its region."""
        is_far_side = np.arange(len(irradiance)) >= len(self._source)
        return typical_light(np.abs(irradiance @ LUMINANCE), 2 * self._regions + is_far_side, by_halves)

    def _believed(self, irradiance: Floats, by_halves: bool) -> Floats:
        """A patch whose one lucky ray found a bright spot must not pass for bright itself."""
        most = _LUCKIEST * self._regional(irradiance, by_halves)
        return irradiance * np.minimum(most / (np.abs(irradiance @ LUMINANCE) + 1e-20), 1)[:, None]

    def _usual(self, irradiance: Floats) -> Floats:
        return np.maximum(self._regional(irradiance, by_halves=True), np.abs(irradiance @ LUMINANCE) / _LUCKIEST)

    def _emitters(self, transfer: Transfer, irradiance: Floats) -> Emitters:
        radiance = self._radiance(irradiance)
        transfer.tally(np.abs(radiance @ LUMINANCE), self._usual(irradiance), self._regions, self._tallies)
        return Emitters(self._patches, radiance, learned_guides(self._pool, self._tallies))

    def _darkness(self, transfer: Transfer, irradiance: Floats) -> Floats:
        """For each patch, the mean inverse of the light on those that see it."""
        seen, total = (
            self._seen[self._patch_of],
            self._usual(irradiance) + np.abs(self._source @ LUMINANCE)[self._patch_of],
        )
        lit, count = total > 0, len(self._source)
        usual = float(np.median(total[lit & (seen >= 1)])) if (lit & (seen >= 1)).any() else np.inf
        inverses, viewers = (
            transfer.influence(seen * lit * each)[:count] for each in (1 / np.maximum(total, 1e-20), 1)
        )
        return (inverses + _UNSEEN / usual) / (viewers + _UNSEEN)

    def _refine_bright_patches(self, transfer: Transfer, irradiance: Floats) -> list[LightTree]:
        """Correct their sources, and take their peaks out. Returns the virtual lights that carry those."""
        darkness = self._darkness(transfer, irradiance)
        # Where bounces are counted, a virtual light can carry only the first.
        bounced = self._bounced(irradiance) * (self._bounces < 0)
        shares = peak_shares(np.abs((self._source + bounced) @ LUMINANCE) * darkness, self._seen).astype(np.float32)
        doubtful = doubtful_patches(
            self._patches, self._sizes, np.abs(self._source @ LUMINANCE), self._brightest, darkness, self._seen
        )
        chosen = np.flatnonzero(doubtful | (shares > 0))
        if not len(chosen):
            return []

        grid = measure_patches(self._pool, self._tracer, self._patches, self._sizes, chosen, self._samples.key)
        found, areas = np.flatnonzero(grid.weight), grid.weight.reshape(len(chosen), -1, 1)
        reflected: Floats = np.zeros((len(grid.weight), 3), np.float32)
        reflected[found] = self._reflected(grid.take(self._pool, found))
        reflected, measured = reflected.reshape(len(chosen), -1, 3), areas.any((1, 2))
        self._source[chosen[measured]] = (areas * reflected).sum(1)[measured] / areas.sum(1)[measured]

        is_peak = measured & (shares[chosen] > 0)
        peaks, on_peaks = chosen[is_peak], np.flatnonzero(np.repeat(is_peak, areas.shape[1]))
        moved = shares[peaks, None, None] * (reflected[is_peak] + bounced[peaks, None])
        self._source[peaks] = (1 - shares[peaks, None]) * (self._source + bounced)[peaks]
        self._albedo[np.isin(self._patch_of, peaks)] *= self._bounces >= 0
        return light_trees(
            virtual_lights(self._tracer, self._samples, grid.take(self._pool, on_peaks), moved.reshape(-1, 3)), SURFACES
        )
