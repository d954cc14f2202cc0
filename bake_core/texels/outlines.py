"""Finding the far side of each chart's outline. It is found by ray, so T-junctions and separate objects work too."""

import numpy as np

from ..atlas.pages import Atlas
from ..atlas.sides import triangle_hit
from ..atlas.surface import corner_values
from ..numeric.arrays import Bools, Floats, Ints, Records, spans, starts_of
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.sampling import systematic_choice
from ..numeric.vectors import add, along, combine, cross, dot, load, scale, store, sub, unit
from ..post.seams import Seams
from ..trace.queries import closest_hit, is_walled_off
from ..trace.tracer import RECEIVERS, Tracer
from .points import points_on
from .tile import Mapping

_SAMPLES_PER_TEXEL = 2  # from each side
_SAME_NORMAL = 0.97  # across a sharper edge the light really does jump
_STEP = 0.02  # texels past the edge, where the other side is looked for
_CLEARANCE = 1.5  # texels on both sides that must be free of walls
_CHUNK = 1 << 13  # samples


def outline_samples(uvs: Floats, triangle: Ints, corner: Ints, per_texel: float) -> tuple[Ints, Floats]:
    """The edge and the barycentric weights of points along the edges that start at those corners."""
    following = (corner + 1) % 3
    lengths = np.linalg.norm(uvs[triangle, following] - uvs[triangle, corner], axis=1)
    edge = systematic_choice(lengths, int(lengths.sum() * per_texel)) if lengths.any() else triangle[:0]
    counts = np.bincount(edge)
    rows = np.arange(len(edge))
    place = (rows - starts_of(counts)[edge] + 0.5) / counts[edge]
    weights = np.zeros((len(edge), 3))
    weights[rows, corner[edge]], weights[rows, following[edge]] = 1 - place, place
    return edge, weights


def find_seams(pool: Pool, tracer: Tracer, atlas: Atlas, mapping: Mapping, charts: Bools) -> Seams:
    """Along the outlines of those charts."""
    chosen = (atlas.surface.areas > 0) & charts[atlas.layout.charts.label]
    triangle, corner = np.nonzero(atlas.layout.charts.outline & chosen[:, None])
    edge, weights = outline_samples(mapping.uvs, triangle, corner, _SAMPLES_PER_TEXEL)

    def cross_edges(span: slice) -> Seams:
        near, count = triangle[edge[span]], span.stop - span.start
        far, far_weights = np.full(count, -1), np.empty((count, 3))
        texel = mapping.texel_sizes[atlas.layout.charts.label[near]]
        points = points_on(tracer, atlas.surface, near, weights[span])
        _cross(tracer, mapping, near, corner[edge[span]], points, texel, far, far_weights)
        ours, theirs = (
            atlas.taps(near[far >= 0], weights[span][far >= 0]),
            atlas.taps(far[far >= 0], far_weights[far >= 0]),
        )
        return Seams(np.hstack([ours[0], theirs[0]]), np.hstack([ours[1], -theirs[1]], dtype=np.float32))

    none = Seams(np.zeros((0, 8), np.int64), np.zeros((0, 8), np.float32))
    return Seams(
        *(np.concatenate(field) for field in zip(none, *pool.map(cross_edges, spans(len(edge), _CHUNK)), strict=True))
    )


@kernel
def _cross(
    tracer: Tracer,
    mapping: Mapping,
    near: Ints,
    corners: Ints,
    points: Records,
    texel: Floats,
    far: Ints,
    far_weights: Floats,
) -> None:
    surface = mapping.surface
    for index in range(len(near)):
        point, vertices, corner = points[index], surface.vertices[near[index]], corners[index]
        origin, up, normal = load(point.origin), load(point.face_normal), load(point.normal)
        edge = sub(load(surface.positions[vertices[(corner + 1) % 3]]), load(surface.positions[vertices[corner]]))
        outward = scale(unit(cross(edge, up)), -1.0 if surface.is_back[near[index]] else 1.0)
        step = _STEP * texel[index] + 8 * tracer.margins[point.instance]
        hit = closest_hit(tracer, along(origin, add(outward, up), step), scale(up, -1.0), 2 * step, RECEIVERS)
        other = triangle_hit(mapping.hollows.lookup, hit)
        if other < 0:
            continue
        w = 1 - hit.u - hit.v
        weights = (hit.v, hit.u, w) if surface.mirrored[surface.receiver[other]] else (w, hit.u, hit.v)
        a, b, c = corner_values(surface.normals, surface.corners[other])
        reach = _CLEARANCE * texel[index]
        middle = along(origin, up, reach / 3)
        if abs(dot(unit(combine(a, b, c, weights)), normal)) > _SAME_NORMAL and not is_walled_off(
            tracer, along(middle, outward, -reach), along(middle, outward, reach)
        ):
            far[index] = other
            store(far_weights[index], weights)
