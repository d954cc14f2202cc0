"""Choosing sites among candidate points.

Soft light changes over distances like those to the surfaces around it (Ward et al. 1988), and with the normal.
An octree over the candidates is split until little changes across a leaf, and each of its clusters is a site.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.sampling import Cube, Samples, cosine_direction, morton_codes
from ..numeric.vectors import load, store
from ..quality import Quality
from ..trace.queries import first_surface
from ..trace.rays import FAR
from ..trace.tracer import Tracer
from .clusters import find_clusters
from .octree import Leaves, build_octree, octree_order
from .sites import SITE, Sites, indexed_sites

_RADIUS = 1.6  # of a site, in leaf sides
_CLOSEST, _FARTHEST = 1.5, 4  # bounds on the side that a site stands for, in gaps between candidates, and for each one
_SITES_PER_LEAF = 6
_RAYS = 2  # from each candidate
_CRACK = 0.05  # of the candidates' spacing: no detail shows in a narrower gap
_TURN = 0.7  # relative change in the light, as the normal turns by a radian
_FEWEST_CANDIDATES = 5  # in a leaf that is split
_LARGEST_SHARE = 1 / 600  # of the candidates, in one leaf
_USUAL_SHARE = 1 / 25_000  # a leaf with more of them is split sooner, since its error shows on more texels
_OPEN = 30  # spacings: from this far on, a point is as exposed to view as any
_LEAST_EXPOSURE = 0.05
_CHUNK = 1 << 13

# Columns of the candidates' figures.
_NEARNESS, _EXPOSURE, _NORMAL, _FIGURES = 0, 1, 2, 5


class Placed(NamedTuple):
    sites: Sites
    points: Records  # POINT of each
    shares: Floats  # how much of what is seen each stands for


def place_sites(
    pool: Pool, tracer: Tracer, samples: Samples, candidates: Records, spacings: Floats, quality: Quality
) -> Placed:
    """`spacings` is the distance from each of the candidate POINTs to the next."""
    cube, order, keys = octree_order(pool, candidates)
    candidates, spacings = pool.take(candidates, order), spacings.astype(np.float32)[order]
    sums = np.zeros((len(keys) + 1, _FIGURES))
    pool.over(
        len(keys), _CHUNK, lambda start, stop: _measure(tracer, samples, candidates, spacings, start, stop, sums[1:])
    )
    exposure = np.minimum(sums[1:, _EXPOSURE], _OPEN * np.median(spacings[::16])) + 1e-20
    sums[1:, _EXPOSURE] = exposure = exposure / exposure.mean() + _LEAST_EXPOSURE
    clusters = find_clusters(
        pool, tracer, candidates, _leaves(cube, keys, np.cumsum(sums, axis=0, out=sums), quality), _SITES_PER_LEAF
    )

    order = np.argsort(morton_codes(cube, clusters.lookouts))
    points, table = candidates.take(clusters.anchors[order]), np.zeros(len(order), SITE)
    table["origin"], table["normal"], table["lookout"] = points["origin"], points["normal"], clusters.lookouts[order]
    gaps, counts = spacings[clusters.anchors], np.diff(clusters.offsets)
    table["radius"] = _RADIUS * np.clip(clusters.sizes, _CLOSEST * gaps, _FARTHEST * counts * gaps)[order]
    return Placed(indexed_sites(table), points, clusters.sums(exposure)[order])


def intricacy(tracer: Tracer, samples: Samples, points: Records, spacings: Floats) -> float:
    """The mean of each POINT's spacing over the distance to what it sees, which is at most 1."""
    sums = np.zeros((len(points), _FIGURES))
    _measure(tracer, samples, points, spacings.astype(np.float32), 0, len(points), sums)
    return float(np.mean(sums[:, _NEARNESS] * spacings))


def _leaves(cube: Cube, keys: Ints, sums: Floats, quality: Quality) -> Leaves:
    """`sums` are the running totals of the candidates' figures."""
    changes: list[Floats] = []

    def should_split(allowed: float, start: Ints, stop: Ints, size: float) -> Bools:
        count = stop - start
        means = (sums[stop] - sums[start]) / count[:, None]
        # Normals that are spread evenly over an angle have a mean that is 1 - angle^2 / 24 long.
        turn = np.sqrt(24 * np.maximum(1 - np.linalg.norm(means[:, _NORMAL:], axis=1), 0))
        shown = count / (_USUAL_SHARE * len(keys)) * np.sqrt(means[:, _EXPOSURE])
        change = np.where(
            count > _LARGEST_SHARE * len(keys), np.inf, (size * means[:, _NEARNESS] + _TURN * turn) * np.sqrt(shown)
        )
        splits = (count >= _FEWEST_CANDIDATES) & (change > allowed)
        changes.append(change[splits])
        return splits

    leaves = build_octree(cube, keys, partial(should_split, quality.site_spacing))[1]
    if len(leaves.sizes) <= quality.most_sites:
        return leaves
    # Each split adds about as many leaves as any other.
    allowed = np.quantile(np.concatenate(changes), 1 - quality.most_sites / len(leaves.sizes), method="lower")
    return build_octree(cube, keys, partial(should_split, min(float(allowed), FAR)))[1]


@kernel
def _measure(
    tracer: Tracer, samples: Samples, points: Records, spacings: Floats, start: int, stop: int, figures: Floats
) -> None:
    """The mean inverse distance and the mean distance to what each point sees, and its normal."""
    for index in range(start, stop):
        point = points[index]
        for number in range(index * _RAYS, (index + 1) * _RAYS):
            direction = cosine_direction(samples, load(point.face_normal), number)
            hit = first_surface(tracer, load(point.origin), direction, FAR, samples.key + number)[0]
            figures[index, _EXPOSURE] += hit.distance / _RAYS
            if hit.distance > _CRACK * spacings[index]:
                figures[index, _NEARNESS] += 1 / (_RAYS * max(hit.distance, spacings[index]))
        store(figures[index, _NORMAL:], load(point.normal))
