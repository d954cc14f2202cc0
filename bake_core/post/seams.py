"""Making light continuous where charts meet, within an object or between two."""

from typing import NamedTuple

import numpy as np

from ..atlas.pages import Atlas
from ..atlas.surface import Surface
from ..numeric.arrays import Array, spans, starts_of
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..scene import LUMINANCE
from ..texels.points import points_on
from ..trace.rays import segments
from ..trace.tracer import RECEIVERS, Tracer

_SAMPLES_PER_TEXEL = 1.5  # from each side
_SAME_NORMAL = 0.97  # across a sharper edge the light really does jump
_STEP = 0.02  # texels past the edge, where the other side is looked for
_CLEARANCE = 1.5  # texels on both sides that must be free of walls
_STIFFNESS = 30  # a step's cost, against that of changing a texel
_SWEEPS = 12
_CHUNK = 1 << 13


class Seams(NamedTuple):
    """Each sample reads four texels on either side. Texels are numbered across all pages."""

    texels: Array  # (samples, 8) int64
    weights: Array  # (samples, 8) float32 bilinear, negative on the far side


def find_seams(pool: Pool, tracer: Tracer, atlas: Atlas) -> Seams:
    """Find the far side of each chart's outline by ray, so that T-junctions and separate objects work too."""
    surface, charts = atlas.surface, atlas.layout.charts
    triangle, corner = np.nonzero(charts.outline & (surface.areas > 0)[:, None])
    receiver_of = np.full(len(tracer.margins) + 1, -1, np.int64)
    receiver_of[surface.instance] = np.arange(len(surface.instance))
    keys = surface.receiver.astype(np.int64) << 32 | surface.source

    def sample_edges(span: slice) -> Seams:
        near, weights, outward = _edge_samples(surface, charts.uvs, triangle[span], corner[span])
        points = points_on(surface, tracer, near, weights)
        size, origins, up = atlas.texel[charts.label[near], None], points["origin"], points["face_normal"]
        step = _STEP * size + 8 * tracer.margins[points["instance"], None]
        hits = tracer.closest(segments(origins + step * (outward + up), origins + step * (outward - up)), RECEIVERS)
        found = np.flatnonzero(hits["instance"] >= 0)
        hits, receiver = hits.take(found), receiver_of[hits["instance"][found]]
        wanted = receiver << 32 | hits["triangle"]
        far = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        far_weights = np.stack([1 - hits["u"] - hits["v"], hits["u"], hits["v"]], 1)
        far_weights = np.where(surface.mirrored[receiver, None], far_weights[:, ::-1], far_weights)
        far_points = points_on(surface, tracer, far, far_weights)
        reach = _CLEARANCE * size[found]
        middle = origins[found] + up[found] * reach / 3
        walled = tracer.blocked(segments(middle - reach * outward[found], middle + reach * outward[found]))
        joined = (
            (keys[far] == wanted) & ~walled & ((far_points["normal"] * points["normal"][found]).sum(1) > _SAME_NORMAL)
        )
        ours, theirs = (
            atlas.taps(near[found[joined]], weights[found[joined]]),
            atlas.taps(far[joined], far_weights[joined]),
        )
        return Seams(np.hstack([ours[0], theirs[0]]), np.hstack([ours[1], -theirs[1]], dtype=np.float32))

    parts = [
        Seams(np.zeros((0, 8), np.int64), np.zeros((0, 8), np.float32)),
        *pool.map(sample_edges, spans(len(triangle), _CHUNK)),
    ]
    return Seams(*(np.concatenate(field) for field in zip(*parts, strict=True)))


def _edge_samples(surface: Surface, uvs: Array, triangle: Array, corner: Array) -> tuple[Array, Array, Array]:
    """Triangle, barycentric weights and outward direction of points along the given edges."""
    following = (corner + 1) % 3
    lengths = np.linalg.norm(uvs[triangle, following] - uvs[triangle, corner], axis=1)
    counts = np.diff(np.floor(starts_of(lengths * _SAMPLES_PER_TEXEL * 256) / 256)).astype(np.int64)
    edge = np.repeat(np.arange(len(counts)), counts)
    along = (np.arange(len(edge)) - starts_of(counts)[edge] + 0.5) / counts[edge]
    weights = np.zeros((len(edge), 3))
    weights[np.arange(len(edge)), corner[edge]], weights[np.arange(len(edge)), following[edge]] = 1 - along, along
    sides = (
        surface.positions[surface.vertices[triangle, following]] - surface.positions[surface.vertices[triangle, corner]]
    )
    outward = np.cross(sides, surface.face_normals[triangle])
    outward /= np.maximum(np.linalg.norm(outward, axis=1, keepdims=True), 1e-30)
    return triangle[edge], weights, outward[edge]


def close_seams(pool: Pool, seams: Seams, atlas: Array) -> None:
    """Least squares over (texels, channels), in place: no step at the seams, for the least relative change."""
    touched = np.zeros(len(atlas), np.bool_)
    touched[seams.texels] = True
    texels = np.flatnonzero(touched)
    local = seams._replace(texels=(np.cumsum(touched, dtype=np.int32) - 1)[seams.texels])
    values = atlas[texels].T.copy()
    mobility = np.abs(LUMINANCE @ values[:3]) + np.float32(1e-12)
    pool.map(lambda channel: _relax(local, mobility, channel, np.zeros(len(seams.texels), np.float32)), values)
    atlas[texels] = values.T


@kernel
def _relax(seams: Seams, mobility: Array, values: Array, tension: Array) -> None:
    """Gauss-Seidel on the dual problem: each sample pulls its texels together as far as its stiffness allows."""
    for _ in range(_SWEEPS):
        for sample in range(len(tension)):
            texels, weights = seams.texels[sample], seams.weights[sample]
            step = give = np.float32(0)
            for tap in range(8):
                step += weights[tap] * values[texels[tap]]
                give += weights[tap] * weights[tap] * mobility[texels[tap]]
            slack = give / _STIFFNESS
            pull = -(step + slack * tension[sample]) / (give + slack)
            tension[sample] += pull
            for tap in range(8):
                values[texels[tap]] += pull * weights[tap] * mobility[texels[tap]]
