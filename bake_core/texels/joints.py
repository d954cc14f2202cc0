"""Light for the covered faces between kit pieces.

Antialiasing lets a trace of their edges through, so those must have the light of the faces that they meet.
"""

import numpy as np

from ..atlas.pages import Atlas
from ..numeric.arrays import Floats, sums_by
from ..numeric.pool import Pool
from ..numeric.sampling import Samples
from ..trace.batches import cast_around
from ..trace.tracer import Tracer
from .outlines import outline_samples
from .points import scatter_points, triangles_by_chart

_BLACK = 1e-3  # of the usual light
_RAYS, _LEAST_BACKS = 16, 0.3  # from a chart. In a grid of solids the others end on fronts that lie against backs
_INSET = 0.02  # of a triangle, from its corner


def light_joints(pool: Pool, tracer: Tracer, samples: Samples, atlas: Atlas, values: Floats, brightest: Floats) -> None:
    """`values` are the atlas's (texels, channels). `brightest` is each chart's, or NaN if it was not lit."""
    surface, label = atlas.surface, atlas.layout.charts.label
    if not (brightest > 0).any():
        return
    is_black = (brightest <= _BLACK * np.median(brightest[brightest > 0])) & (np.bincount(label, surface.is_back) == 0)
    triangles = triangles_by_chart(surface, label, _RAYS * is_black)
    hits = cast_around(tracer, samples, scatter_points(pool, tracer, surface, samples, triangles), 0)[0]
    is_covered = (
        np.bincount(label[triangles], hits["is_back"] & (hits["instance"] >= 0), len(is_black)) >= _LEAST_BACKS * _RAYS
    )

    covered, meets = np.flatnonzero(is_covered[label]), np.zeros(len(surface.positions), np.bool_)
    meets[surface.vertices[covered]] = True
    triangle, corner = np.nonzero(meets[surface.vertices] & (~np.isnan(brightest) & ~is_black)[label, None])
    if not len(triangle):
        return
    texels, shares = atlas.taps(triangle, (np.eye(3) * (1 - 3 * _INSET) + _INSET)[corner])
    vertices, number = np.unique(surface.vertices[triangle, corner], return_inverse=True)
    light = sums_by(number, np.einsum("pt,ptc->pc", shares, values[texels])) / np.bincount(number)[:, None]

    rows = np.full(len(meets), -1)
    rows[vertices] = np.arange(len(vertices))
    is_known = rows[surface.vertices[covered]] >= 0
    triangle, corner = np.nonzero(is_known & np.roll(is_known, -1, 1) & atlas.layout.charts.outline[covered])
    edge, weights = outline_samples(atlas.layout.charts.uvs, covered[triangle], corner, 3)
    texels, shares = atlas.taps(covered[triangle[edge]], weights)
    along = np.einsum("pv,pvc->pc", weights, light[rows[surface.vertices[covered[triangle[edge]]]]])
    values[texels[shares > 1e-3]] = along[np.nonzero(shares > 1e-3)[0]]
