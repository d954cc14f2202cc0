"""Soft light, from the smooth sky and all bounces: gathered at sites, with most rays where there is most noise."""

from itertools import pairwise

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, mix_bits
from ..quality import Quality
from ..scene import LUMINANCE
from ..trace.tracer import Tracer
from .direct import add_direct_light, direct_light
from .gather import CONVERGENCE, Gathered, gather
from .moments import DIRECTIONAL
from .neighbours import find_neighbours
from .placement import Placed
from .radiosity import Bounce
from .sites import Sites
from .smoothing import smooth_sites
from .tree import LightTree

_CHUNK_RAYS = 1 << 15
_MOST_RAYS = 128  # times the pilot's, for one site
_USUAL_NOISE = 1.4  # relative, of one ray; a level with more or less gets that many more or fewer, within limits
_RAYS_PER_VIRTUAL_SAMPLE = 4  # of the gather, at a point on its own
_VIRTUAL_EFFORT = 0.3  # shadow rays for virtual lights that give all the light, over the gather rays that it would need
_NOOK_SIZE = 0.8  # of the distance to what surrounds a site: its weight is a quarter there
_SOFTNESS_POWER = 0.7  # under 1, since a shadow may fall between the sites
_SHARE_POWER = 0.5  # a site that stands for more of the atlas is held to less noise


def soft_light(
    tracer: Tracer, samples: Samples, bounce: Bounce, points: Records, counts: Ints, sample_index: int
) -> Floats:
    """(points, DIRECTIONAL, 3) at POINTs that have no neighbours to share with, with a count of rays for each."""
    light = gather(tracer, bounce.emitters, points, counts, np.zeros(len(points)), sample_index, samples.key).light
    for tree in bounce.virtual_trees:
        add_direct_light(tracer, tree, samples, points, -(-counts // _RAYS_PER_VIRTUAL_SAMPLE), sample_index, light)
    return light


def point_light(
    tracer: Tracer, samples: Samples, bounce: Bounce, trees: list[LightTree], points: Records, rays: int,
    sample_index: int,
) -> Floats:  # fmt: skip
    """(points, 3): that, and the direct light of the trees."""
    soft = soft_light(tracer, samples, bounce, points, np.full(len(points), rays), sample_index)
    return soft[:, 0] + direct_light(tracer, trees, samples, points, rays, sample_index)[:, 0]


def light_sites(
    pool: Pool,
    tracer: Tracer,
    samples: Samples,
    bounce: Bounce,
    trees: list[LightTree],
    placed: Placed,
    quality: Quality,
) -> Sites:
    """A few pilot rays tell how many more each site needs. `trees` have the direct light, which hides noise."""
    sites, sampler = (
        placed.sites._replace(table=placed.sites.table.copy()),
        _Sampler(pool, tracer, samples, placed.points),
    )
    ones = np.ones(len(placed.points), np.int64)
    pilot = sampler.gather(bounce, quality.pilot_rays * ones, np.zeros(len(ones)), 0.1)
    sites.table["nearness"] = pilot.nearness / _NOOK_SIZE
    neighbours = find_neighbours(pool, tracer, sites)
    direct, virtual = (
        np.abs(sampler.direct(each, 2 * ones)[:, 0] @ LUMINANCE) for each in (trees, bounce.virtual_trees)
    )
    # Twice, so that a site's own luck hardly decides how many rays follow, which would bias it.
    figures = np.column_stack([np.abs(pilot.light[:, 0] @ LUMINANCE) + virtual, pilot.variance, virtual, placed.shares])
    brightness, variance, virtual, shares = neighbours.mean(pool, neighbours.mean(pool, figures)).T
    brightness += np.float32(1e-20)
    softness = neighbours.mean(pool, (brightness / (brightness + direct))[:, None])[:, 0]
    multiples = _further_rays(np.sqrt(variance) / brightness * softness**_SOFTNESS_POWER, shares, quality)
    further = sampler.gather(bounce, multiples * quality.pilot_rays, brightness, 0.9)

    later = (1 - 1 / (1 + multiples ** (2 * CONVERGENCE))).astype(np.float32)
    sites.table["light"] = pilot.light + later[:, None, None] * (further.light - pilot.light)
    variance = (1 - later) ** 2 * pilot.variance + later**2 * further.variance
    if bounce.virtual_trees:
        half = 2 + virtual / brightness * _VIRTUAL_EFFORT * quality.site_noise ** (-1 / CONVERGENCE)
        one, other = (sampler.direct(bounce.virtual_trees, half.astype(np.int64)) for _ in range(2))
        sites.table["light"] += (one + other) / 2
        variance += np.square((one - other)[:, 0] @ LUMINANCE) / 2
    smooth_sites(pool, sites, neighbours, 1 + multiples, variance)
    return sites


def _further_rays(noise: Floats, shares: Floats, quality: Quality) -> Ints:
    """Multiples of the pilot, given each site's relative error after it.

    They are powers of two, so that neighbours mostly have the same number and fill each other's gaps.
    """
    enough = np.minimum(
        (noise * (shares / shares.mean()) ** _SHARE_POWER / quality.site_noise) ** (1 / CONVERGENCE), _MOST_RAYS
    )
    # For a fixed number of rays, this gives the least mean error.
    multiples = (np.minimum(noise, 1) * shares) ** (1 / (1 + CONVERGENCE))
    difficulty = np.average(np.minimum(noise, 1), weights=shares) * quality.pilot_rays**CONVERGENCE / _USUAL_NOISE
    budget = max(np.clip(difficulty, 0.6, 2) * quality.site_rays / quality.pilot_rays - len(noise), 0)
    for _ in range(5):
        multiples = np.minimum(multiples * (budget / (np.minimum(multiples, enough).sum() + 1e-9)), _MOST_RAYS)
    return (2 ** np.rint(np.log2(np.minimum(multiples, enough) + 1e-9))).astype(np.int64)


class _Sampler:
    """Casts rays from all sites, on all threads. Each call is independent of those before it."""

    def __init__(self, pool: Pool, tracer: Tracer, samples: Samples, points: Records) -> None:
        self._pool, self._tracer, self._samples, self._points = pool, tracer, samples, points

    def _start(self, counts: Ints) -> list[slice]:
        """Returns spans of about equal work."""
        self._samples = self._samples._replace(key=mix_bits(self._samples.key))
        ends = np.searchsorted(np.cumsum(counts + 1), np.arange(_CHUNK_RAYS, counts.sum() + len(counts), _CHUNK_RAYS))
        return [slice(*pair) for pair in pairwise([0, *ends.tolist(), len(counts)])]

    def gather(self, bounce: Bounce, counts: Ints, expected: Floats, share: float) -> Gathered:
        def some(span: slice) -> Gathered:
            return gather(
                self._tracer,
                bounce.emitters,
                self._points[span],
                counts[span],
                expected[span],
                span.start,
                self._samples.key,
            )

        return Gathered(
            *(np.concatenate(field) for field in zip(*self._pool.map(some, self._start(counts), share), strict=True))
        )

    def direct(self, trees: list[LightTree], counts: Ints) -> Floats:
        light = np.zeros((len(counts), DIRECTIONAL, 3), np.float32)

        def some(span: slice) -> None:
            for tree in trees:
                add_direct_light(
                    self._tracer, tree, self._samples, self._points[span], counts[span], span.start, light[span]
                )

        self._pool.map(some, self._start(counts))
        return light
