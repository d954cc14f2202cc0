"""Grouping faces into charts: by dominant axis offsets, then slivers into their neighbours."""

import math

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records, grouped, sums_by
from ..numeric.jit import Record, helper, kernel
from ..numeric.vectors import Vec3, add, clamp, dot, facing, length, load, store, sub, unit
from ..trace.rays import VECTOR
from .half_edges import HalfEdges
from .topology import NO_TWIN, connected, next_edge, renumbered, root_of

_CREASE = math.cos(math.radians(20))  # shading normals that differ more make an edge in the light
_COPLANAR = 0.9995
_WIDEST_CONE = math.radians(72)  # of a merged chart's normals, about their mean
_CORNER = math.cos(math.radians(60))
_TRIM = 0.1  # of a region's area: a smaller one may join it around a corner
_SLIVER_WIDTH = 3  # texels
_SMALL_AREA = 30  # texels

_REGION = np.dtype(
    [
        ("normal", np.float64, 3),  # sum of area times normal
        ("area", np.float64),
        ("cone", np.float64),  # bounds the angle between that and any of its faces' normals
        ("low", VECTOR),
        ("high", VECTOR),
        ("texel", np.float64),  # metres
        ("next", np.int64),  # in the ring of regions merged with it
    ]
)


def segment(mesh: HalfEdges, shading: Floats, texel: Floats) -> Ints:
    """Each triangle's chart. `shading` is the normal at each edge's start, `texel` each triangle's texel size."""
    face_normals = sums_by(mesh.faces, mesh.normals * mesh.areas[:, None])
    joined = np.empty(len(mesh.twins), np.bool_)
    _mark_joined(mesh, face_normals, shading, joined)
    labels = connected(mesh.twins, joined, mesh.faces)

    order, offsets = grouped(labels)
    regions = np.zeros(len(offsets) - 1, _REGION)
    regions["texel"] = texel[order[offsets[:-1]]]
    _describe(mesh, order, offsets, regions)
    parents = np.arange(len(regions), dtype=np.int32)
    _merge(mesh, order, offsets, _neighbours(mesh, labels, regions), regions, parents)
    return renumbered(parents)[labels]


@kernel
def _mark_joined(mesh: HalfEdges, face_normals: Floats, shading: Floats, joined: Bools) -> None:
    for edge in range(len(joined)):
        twin = mesh.twins[edge]
        joined[edge] = (
            twin != NO_TWIN
            and facing(load(face_normals[mesh.faces[edge // 3]])) == facing(load(face_normals[mesh.faces[twin // 3]]))
            and dot(load(shading[edge]), load(shading[next_edge(twin)])) > _CREASE
        )


@helper
def _angle(a: Vec3, b: Vec3) -> float:
    return math.acos(clamp(dot(a, b), -1.0, 1.0))


@helper
def _cone(mesh: HalfEdges, triangles: Ints, axis: Vec3) -> float:
    least = 1.0
    for triangle in triangles:
        if mesh.areas[triangle] > 0:
            least = min(least, dot(axis, load(mesh.normals[triangle])))
    return math.acos(max(least, -1.0))


@kernel
def _describe(mesh: HalfEdges, order: Ints, offsets: Ints, regions: Records) -> None:
    for index in range(len(regions)):
        region, triangles = regions[index], order[offsets[index] : offsets[index + 1]]
        for axis in range(3):
            region.low[axis], region.high[axis] = np.inf, -np.inf
        for triangle in triangles:
            region.area += mesh.areas[triangle]
            for axis in range(3):
                region.normal[axis] += mesh.normals[triangle, axis] * mesh.areas[triangle]
                for edge in range(3 * triangle, 3 * triangle + 3):
                    region.low[axis] = min(region.low[axis], mesh.positions[edge, axis])
                    region.high[axis] = max(region.high[axis], mesh.positions[edge, axis])
        region.cone, region.next = _cone(mesh, triangles, unit(load(region.normal))), index


def _neighbours(mesh: HalfEdges, labels: Ints, regions: Records) -> Ints:
    """(pairs, 2) regions that touch, those with the flattest and longest borders first."""
    own, other = np.repeat(labels, 3), labels[mesh.twins // 3]
    edges = np.flatnonzero((mesh.twins != NO_TWIN) & (own < other))
    lengths = np.linalg.norm(mesh.positions[edges] - mesh.positions[mesh.twins[edges]], axis=1)
    keys, pair_of = np.unique(own[edges].astype(np.int64) * len(regions) + other[edges], return_inverse=True)
    pairs = np.stack(np.divmod(keys, len(regions)), 1)
    axes = regions["normal"] / np.maximum(np.linalg.norm(regions["normal"], axis=1, keepdims=True), 1e-30)
    flatness = 1 + (axes[pairs[:, 0]] * axes[pairs[:, 1]]).sum(1)
    return pairs[np.argsort(-np.bincount(pair_of, lengths) * flatness**4, kind="stable")]


@helper
def _is_small(region: Record) -> bool:
    extent = length(sub(load(region.high), load(region.low)))
    return region.area < region.texel * max(_SLIVER_WIDTH * extent, _SMALL_AREA * region.texel)


@kernel
def _merge(mesh: HalfEdges, order: Ints, offsets: Ints, pairs: Ints, regions: Records, parents: Ints) -> None:
    for pair in range(len(pairs)):
        a, b = root_of(parents, pairs[pair, 0]), root_of(parents, pairs[pair, 1])
        if regions[a].area < regions[b].area:
            a, b = b, a
        large, small = regions[a], regions[b]
        old_axis, total = unit(load(large.normal)), add(load(large.normal), load(small.normal))
        flat = small.cone + large.cone < 0.03 and dot(old_axis, unit(load(small.normal))) > _COPLANAR
        # The sides of a thin bar are all small, and each has light of its own.
        is_corner = dot(old_axis, unit(load(small.normal))) < _CORNER and small.area > _TRIM * large.area
        if a == b or is_corner or not (flat or _is_small(small)):
            continue
        cone, member = large.cone + _angle(old_axis, unit(total)), b
        while cone <= _WIDEST_CONE:
            cone = max(cone, _cone(mesh, order[offsets[member] : offsets[member + 1]], unit(total)))
            member = regions[member].next
            if member == b:
                break
        if cone > _WIDEST_CONE:
            continue
        parents[b] = a
        store(large.normal, total)
        large.area, large.cone, large.next, small.next = large.area + small.area, cone, small.next, large.next
        for axis in range(3):
            large.low[axis], large.high[axis] = (
                min(large.low[axis], small.low[axis]),
                max(large.high[axis], small.high[axis]),
            )
    for index in range(len(parents)):
        parents[index] = root_of(parents, index)
