"""Laying each chart flat, in metres: projected onto its own plane, or unrolled if that stretches it less."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Complexes, Floats, Ints
from ..numeric.jit import helper, kernel
from ..numeric.vectors import TINY, ZERO, along, cross, dot, length, load, sub, tangents, unit
from .half_edges import HalfEdges
from .topology import next_edge

_FLAT_ENOUGH = 1e-3  # stretch that is not worth unrolling for
_FOLDED = 1e6
_TRIAL_TURNS = 48


class _Scratch(NamedTuple):
    """Positions in the plane are complex numbers."""

    rigid: Complexes  # (edges,) where each edge starts when its triangle is hinged out from a neighbour
    unrolled: Complexes  # (edges,) the same, with one position for each vertex
    first_use: Ints  # (edges,) for each vertex, the edge that placed it
    queue: Ints  # (triangles,)
    reached: Bools  # (triangles,)


def flatten(
    mesh: HalfEdges, labels: Ints, order: Ints, offsets: Ints, inner: Bools, charts: Ints, uvs: Complexes
) -> Bools:
    """Write the (edges,) complex `uvs` of the given charts, from 0 up on both axes. Returns which are folded."""
    edges = len(mesh.twins)
    scratch = _Scratch(
        np.empty(edges, complex), np.empty(edges, complex), np.full(edges, -1),
        np.empty(edges // 3, np.int64), np.zeros(edges // 3, np.bool_),
    )  # fmt: skip
    folded = np.zeros(len(offsets) - 1, np.bool_)
    _lay_flat(mesh, labels, order, offsets, inner, charts, scratch, uvs, folded)
    _turn_tight(mesh.areas, order, offsets, inner, charts, np.empty(edges, np.int64), uvs)
    return folded


@helper
def signed_area(uvs: Complexes, triangle: int) -> float:
    a, b = uvs[3 * triangle + 1] - uvs[3 * triangle], uvs[3 * triangle + 2] - uvs[3 * triangle]
    return (a.real * b.imag - a.imag * b.real) / 2


@helper
def _stretch(mesh: HalfEdges, triangles: Ints, uvs: Complexes) -> float:
    """Mean relative change in edge length and area, or _FOLDED if a triangle is face down."""
    total, area = 0.0, TINY
    for triangle in triangles:
        flat_area, longest = signed_area(uvs, triangle), 0.0
        total, area = total + abs(flat_area - mesh.areas[triangle]), area + mesh.areas[triangle]
        for edge in range(3 * triangle, 3 * triangle + 3):
            true = length(sub(load(mesh.positions[next_edge(edge)]), load(mesh.positions[edge])))
            total += mesh.areas[triangle] * abs(abs(uvs[next_edge(edge)] - uvs[edge]) / (true + TINY) - 1)
            longest = max(longest, true)
        if flat_area < 0.05 * mesh.areas[triangle] and mesh.areas[triangle] > 1e-5 * longest**2:
            return _FOLDED
    return total / area


@helper
def _project(mesh: HalfEdges, triangles: Ints, uvs: Complexes) -> None:
    normal = ZERO
    for triangle in triangles:
        normal = along(normal, load(mesh.normals[triangle]), np.float64(mesh.areas[triangle]))
    right, up = tangents(unit(normal))
    origin = load(mesh.positions[3 * triangles[0]])
    for triangle in triangles:
        for edge in range(3 * triangle, 3 * triangle + 3):
            offset = sub(load(mesh.positions[edge]), origin)
            uvs[edge] = complex(dot(offset, right), dot(offset, up))


@helper
def _hinge(mesh: HalfEdges, edge: int, start: complex, end: complex, rigid: Complexes) -> None:
    """Place a triangle, undistorted, on the given ends of one of its edges."""
    second = next_edge(edge)
    base = sub(load(mesh.positions[second]), load(mesh.positions[edge]))
    side = sub(load(mesh.positions[next_edge(second)]), load(mesh.positions[edge]))
    ratio = complex(dot(base, side), length(cross(base, side))) * (1 / (dot(base, base) + TINY))
    rigid[edge], rigid[second], rigid[next_edge(second)] = start, end, start + (end - start) * ratio


@helper
def _unroll(mesh: HalfEdges, labels: Ints, triangles: Ints, inner: Bools, scratch: _Scratch) -> bool:
    """Exact for arches, cylinders and folded strips. False if some triangle could not be reached."""
    seed = triangles[len(triangles) // 2]
    width = length(sub(load(mesh.positions[3 * seed + 1]), load(mesh.positions[3 * seed])))
    _hinge(mesh, 3 * seed, 0j, complex(width, 0.0), scratch.rigid)
    scratch.queue[0], scratch.reached[seed], done, queued = seed, True, 0, 1
    while done < queued:
        triangle, done = scratch.queue[done], done + 1
        for edge in range(3 * triangle, 3 * triangle + 3):
            vertex, twin = mesh.vertices[edge], int(mesh.twins[edge])
            if scratch.first_use[vertex] < 0 or labels[scratch.first_use[vertex] // 3] != labels[triangle]:
                scratch.first_use[vertex] = edge
            scratch.unrolled[edge] = scratch.rigid[scratch.first_use[vertex]]
            if inner[edge] and not scratch.reached[twin // 3]:
                _hinge(mesh, twin, scratch.rigid[next_edge(edge)], scratch.rigid[edge], scratch.rigid)
                scratch.queue[queued], scratch.reached[twin // 3], queued = twin // 3, True, queued + 1
    return queued == len(triangles)


@kernel
def _lay_flat(
    mesh: HalfEdges, labels: Ints, order: Ints, offsets: Ints, inner: Bools, charts: Ints,
    scratch: _Scratch, uvs: Complexes, folded: Bools,
) -> None:  # fmt: skip
    for chart in charts:
        triangles = order[offsets[chart] : offsets[chart + 1]]
        _project(mesh, triangles, uvs)
        stretch = _stretch(mesh, triangles, uvs)
        if stretch > _FLAT_ENOUGH and _unroll(mesh, labels, triangles, inner, scratch):
            unrolled_stretch = _stretch(mesh, triangles, scratch.unrolled)
            if unrolled_stretch < stretch:
                stretch = unrolled_stretch
                for triangle in triangles:
                    for edge in range(3 * triangle, 3 * triangle + 3):
                        uvs[edge] = scratch.unrolled[edge]
        folded[chart] = stretch == _FOLDED


@helper
def _bounds(uvs: Complexes, edges: Ints, turn: complex) -> tuple[complex, complex]:
    """The low corner and the size of the box around the turned starts of some edges."""
    left, bottom, right, top = np.inf, np.inf, -np.inf, -np.inf
    for edge in edges:
        point = uvs[edge] * turn
        left, right = min(left, point.real), max(right, point.real)
        bottom, top = min(bottom, point.imag), max(top, point.imag)
    return complex(left, bottom), complex(right - left, top - bottom)


@helper
def _tightest_turn(uvs: Complexes, outline: Ints) -> complex:
    """Try levelling the longest edge of each stretch of the outline, and the chord across that stretch."""
    best, least, step = 1 + 0j, np.inf, len(outline) // _TRIAL_TURNS + 1
    for start in range(0, len(outline), step):
        longest = 0j
        for edge in outline[start : start + step]:
            side = uvs[next_edge(edge)] - uvs[edge]
            longest = side if abs(side) > abs(longest) else longest
        for side in (longest, uvs[outline[start]] - uvs[outline[(start + len(outline) // 2) % len(outline)]]):
            turn = side.conjugate() * (1 / abs(side)) if abs(side) > 0 else 1 + 0j
            size = _bounds(uvs, outline, turn)[1]
            if size.real * size.imag < least * 0.9999:
                best, least = turn if size.real >= size.imag else turn * 1j, size.real * size.imag
    return best


@kernel
def _turn_tight(
    areas: Floats, order: Ints, offsets: Ints, inner: Bools, charts: Ints, outline: Ints, uvs: Complexes
) -> None:
    """Turn each chart to its tightest rectangle, lying down, and give it its true area."""
    for chart in charts:
        triangles = order[offsets[chart] : offsets[chart + 1]]
        count, area, flat_area = 0, 0.0, TINY
        for triangle in triangles:
            area, flat_area = area + areas[triangle], flat_area + abs(signed_area(uvs, triangle))
            for edge in range(3 * triangle, 3 * triangle + 3):
                outline[count] = edge
                count += not inner[edge] or len(triangles) <= 2
        turn = _tightest_turn(uvs, outline[:count]) * min(math.sqrt(area / flat_area), 2.0)
        low = complex(np.inf, np.inf)
        for triangle in triangles:
            for edge in range(3 * triangle, 3 * triangle + 3):
                uvs[edge] *= turn
                low = complex(min(low.real, uvs[edge].real), min(low.imag, uvs[edge].imag))
        for triangle in triangles:
            for edge in range(3 * triangle, 3 * triangle + 3):
                uvs[edge] -= low
