"""Sample points on the receivers."""

import numpy as np

from ..atlas.surface import Surface, corner_values
from ..numeric.arrays import Floats, Ints, Records, grouped, spans
from ..numeric.jit import Record, helper, kernel
from ..numeric.pool import Pool
from ..numeric.sampling import TABLE_SIZE, Samples, in_triangle, systematic_choice
from ..numeric.vectors import TINY, Vec3, along, combine, dot, length, load, scale, store, sub
from ..trace.queries import closest_hit
from ..trace.rays import FAR, POINT, hit_position
from ..trace.tracer import SURFACES, Tracer

_INSET = 4  # margins from a triangle's edge: on the edge itself, a point is in the plane of the next wall
_NEAR_EDGE, _MOST_INSET = 0.05, 0.3  # barycentric weights
_CHUNK = 1 << 14


@helper
def _inset(corners: tuple[Vec3, Vec3, Vec3], weights: Vec3, inset_per_area: float) -> Vec3:
    a, b, c = corners
    u = max(weights[0], min(length(sub(b, c)) * inset_per_area, _MOST_INSET))
    v = max(weights[1], min(length(sub(c, a)) * inset_per_area, _MOST_INSET))
    w = max(weights[2], min(length(sub(a, b)) * inset_per_area, _MOST_INSET))
    return scale((u, v, w), 1 / (u + v + w))


@helper
def _risen(tracer: Tracer, rendered: int, origin: Vec3, up: Vec3) -> Vec3:
    """Lift a point of a mesh's viewport version out of the version that renders, where it lies inside that."""
    hit = closest_hit(tracer, origin, up, FAR, SURFACES)
    if hit.instance != rendered or not hit.is_back:
        return origin
    return along(hit_position(tracer.margins, origin, up, hit), hit.normal, -_INSET * tracer.margins[rendered])


@helper
def place_point(tracer: Tracer, surface: Surface, triangle: int, weights: Vec3, point: Record) -> None:
    receiver, side = surface.receiver[triangle], -1.0 if surface.is_back[triangle] else 1.0
    point.instance = surface.instance[receiver]
    margin, face_normal = tracer.margins[point.instance], load(surface.face_normals[triangle])
    corners = corner_values(surface.positions, surface.vertices[triangle])
    if min(weights[0], min(weights[1], weights[2])) < _NEAR_EDGE:
        weights = _inset(corners, weights, _INSET * margin / (2 * surface.areas[triangle] + TINY))
    position = combine(corners[0], corners[1], corners[2], weights)
    normals = corner_values(surface.normals, surface.corners[triangle])
    normal = combine(normals[0], normals[1], normals[2], weights)
    normal = scale(normal, side / length(normal)) if dot(normal, normal) > 1e-8 else face_normal
    if dot(normal, face_normal) < 0:  # as a renderer does, take the shading normal on the side that is seen
        normal, side = scale(normal, -1.0), -side
    bulge = 0.0
    for corner in range(3):  # how far the point is below each corner's tangent plane (Hanika 2021)
        bulge += weights[corner] * max(side * dot(sub(corners[corner], position), normals[corner]), 0.0)
    origin = along(position, face_normal, margin)
    if surface.lies_on[receiver] >= 0 and not surface.is_back[triangle]:
        origin = _risen(tracer, surface.lies_on[receiver], origin, face_normal)
    store(point.origin, origin)
    store(point.normal, normal)
    store(point.face_normal, face_normal)
    point.bulge = bulge if bulge > margin else 0.0


@kernel
def _place_points(tracer: Tracer, surface: Surface, triangles: Ints, weights: Floats, points: Records) -> None:
    for index in range(len(points)):
        place_point(tracer, surface, triangles[index], load(weights[index]), points[index])


def points_on(tracer: Tracer, surface: Surface, triangles: Ints, weights: Floats) -> Records:
    """The POINTs with the given barycentric weights."""
    points = np.empty(len(triangles), POINT)
    _place_points(tracer, surface, triangles.astype(np.int64), np.ascontiguousarray(weights, np.float64), points)
    return points


def spread_weights(samples: Samples, span: slice) -> Floats:
    """Barycentric weights, of which any run is evenly spread."""
    return np.stack(in_triangle(*samples.texel[np.arange(span.start, span.stop) % TABLE_SIZE].T), 1)


def scatter_points(pool: Pool, tracer: Tracer, surface: Surface, samples: Samples, triangles: Ints) -> Records:
    """A POINT on each of the triangles. Those on a run of one triangle are evenly spread."""
    points = np.empty(len(triangles), POINT)

    def place(span: slice) -> None:
        points[span] = points_on(tracer, surface, triangles[span], spread_weights(samples, span))

    pool.map(place, spans(len(triangles), _CHUNK))
    return points


def triangles_by_chart(surface: Surface, label: Ints, counts: Ints) -> Ints:
    """For each chart in turn, its count of triangles, chosen evenly by area."""
    order = grouped(label)[0]
    shares = surface.areas * (counts / np.maximum(np.bincount(label, surface.areas), 1e-30))[label]
    return order[systematic_choice(shares[order], int(counts.sum()))] if counts.any() else order[:0]


def turned_over(tracer: Tracer, points: Records) -> Records:
    """The same POINTs, on the other side of their faces."""
    backs = points.copy()
    backs["origin"] -= 2 * tracer.margins[points["instance"], None] * points["face_normal"]
    backs["normal"], backs["face_normal"], backs["bulge"] = -points["normal"], -points["face_normal"], 0
    return backs
