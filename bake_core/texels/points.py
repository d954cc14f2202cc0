"""Sample points on the receivers."""

import numpy as np

from ..atlas.surface import Surface, corner_values
from ..numeric.arrays import Array
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import TABLE_SIZE, Samples, in_triangle
from ..numeric.vectors import Vec3, along, combine, dot, length, load, scale, store, sub
from ..trace.rays import FAR, POINT, hit_points, segments
from ..trace.tracer import SURFACES, WALLS, Tracer

_INSET = 4  # margins from a triangle's edge: on the edge itself, a point is in the plane of the next wall


@helper
def _inset(corners: tuple[Vec3, Vec3, Vec3], weights: Vec3, inset_per_area: float) -> Vec3:
    a, b, c = corners
    u = max(weights[0], min(length(sub(b, c)) * inset_per_area, 0.3))
    v = max(weights[1], min(length(sub(c, a)) * inset_per_area, 0.3))
    w = max(weights[2], min(length(sub(a, b)) * inset_per_area, 0.3))
    return scale((u, v, w), 1 / (u + v + w))


@helper
def place_point(surface: Surface, margins: Array, triangle: int, weights: Vec3, point: Record) -> None:
    point.instance = surface.instance[surface.receiver[triangle]]
    margin, face_normal = margins[point.instance], load(surface.face_normals[triangle])
    corners = corner_values(surface.positions, surface.vertices[triangle])
    if min(weights[0], min(weights[1], weights[2])) < 0.05:
        weights = _inset(corners, weights, _INSET * margin / (2 * surface.areas[triangle] + 1e-30))
    position = combine(corners[0], corners[1], corners[2], weights)
    normals = corner_values(surface.normals, surface.corners[triangle])
    normal = combine(normals[0], normals[1], normals[2], weights)
    normal = scale(normal, 1 / length(normal)) if dot(normal, normal) > 1e-8 else face_normal
    if dot(normal, face_normal) < 0:
        face_normal = scale(face_normal, -1.0)
    bulge = 0.0
    for corner in range(3):  # how far the point is below each corner's tangent plane (Hanika 2021)
        bulge += weights[corner] * max(dot(sub(corners[corner], position), normals[corner]), 0.0)
    store(point.origin, along(position, face_normal, margin))
    store(point.normal, normal)
    store(point.face_normal, face_normal)
    point.bulge = bulge if bulge > margin else 0.0


@kernel
def _place_points(surface: Surface, margins: Array, triangles: Array, weights: Array, points: Array) -> None:
    for index in range(len(points)):
        place_point(surface, margins, triangles[index], load(weights[index]), points[index])


def points_on(surface: Surface, tracer: Tracer, triangles: Array, weights: Array) -> Array:
    """The points with the given barycentric weights."""
    points = np.empty(len(triangles), POINT)
    _place_points(
        surface, tracer.margins, triangles.astype(np.int64), np.ascontiguousarray(weights, np.float64), points
    )
    rise_to_rendered(surface, tracer, surface.receiver[triangles], points)
    return points


def rise_to_rendered(surface: Surface, tracer: Tracer, receivers: Array, points: Array) -> None:
    """Lift points of a mesh's viewport version out of the version that renders, where they lie inside it."""
    rendered = surface.lies_on[receivers]
    chosen = np.flatnonzero(rendered >= 0)
    if not len(chosen):
        return
    rays = segments(points["origin"][chosen], points["origin"][chosen] + points["face_normal"][chosen])
    rays["reach"] = FAR
    hits = tracer.closest(rays, SURFACES)
    inside = (hits["instance"] == rendered[chosen]) & ((hits["normal"] * rays["direction"]).sum(1) > 0)
    under = hit_points(rays, hits, tracer.margins)[inside]
    points["origin"][chosen[inside]] = under["origin"] - under["normal"] * (4 * tracer.margins[under["instance"], None])


def limit_bulges(tracer: Tracer, points: Array) -> None:
    """Keep the smooth surface from passing through whatever lies over the flat one."""
    curved = np.flatnonzero(points["bulge"])
    origins, bulges = points["origin"][curved], points["bulge"][curved]
    hits = tracer.closest(segments(origins, origins + points["face_normal"][curved] * bulges[:, None]), WALLS, True)
    points["bulge"][curved] = np.where(hits["instance"] >= 0, hits["distance"] / 2, bulges)


def scatter(samples: Samples, shares: Array, count: int) -> tuple[Array, Array]:
    """Triangles and barycentric weights of evenly spread points, in proportion to each triangle's share."""
    total = np.cumsum(shares, dtype=np.float64)
    triangles = np.searchsorted(total, (np.arange(count) + 0.5) * (total[-1] / max(count, 1)))
    return triangles, np.stack(in_triangle(*samples.texel[np.arange(count) % TABLE_SIZE].T), 1)
