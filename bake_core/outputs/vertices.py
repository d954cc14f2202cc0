"""Vertex lighting: colours fitted to a lightmap that is baked for the purpose, on faces divided where it varies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..atlas.existing import uv_areas
from ..atlas.surface import Surface
from ..atlas.topology import weld
from ..numeric.arrays import Bools, Floats, Ints, spans, sums_by
from ..numeric.pool import Pool
from ..numeric.sampling import triangle_pieces
from ..result import Colored, Division
from ..scene import LUMINANCE, Scene

# For triangles and (triangles, points, 3) barycentric weights: the light there, and whether it can be seen.
LightAt = Callable[[Ints, Floats], tuple[Floats, Bools]]

_TOLERANCE = 0.015  # relative error that is not worth a vertex
_SMALLEST = 6  # texels in a triangle that is divided
_COARSE, _FINE = (triangle_pieces(cuts).mean(1) for cuts in (2, 5))
_OVERSHOOT = 0.2  # of the samples' range, that a corner's value may lie outside it
_ROUNDS = 12
_CHUNK = 1 << 12


class _Mesh(NamedTuple):
    """Triangles that each lie within one of the surface's."""

    source: Ints  # (triangles,)
    weights: Floats  # (triangles, 3, 3) of the source's corners, at each of its own
    vertices: Ints  # (triangles, 3) welded
    values: Floats  # (triangles, 3, 3) colours at its corners that fit its light best
    seen: Floats  # (triangles,) share that is not buried
    error: Floats  # (triangles,) of that fit, relative; NaN until it is measured

    def take(self, chosen: Ints) -> "_Mesh":
        return _Mesh._make(field[chosen] for field in self)


def vertex_colors(
    pool: Pool, scene: Scene, surface: Surface, texels: Floats, light_at: LightAt, budget: int
) -> list[Colored]:
    """`texels` is each triangle's area in the lightmap. At most `budget` vertices are added."""
    count = len(surface.areas)
    welded = (
        weld(np.repeat(surface.receiver, 3), surface.positions[surface.vertices.ravel()])
        .reshape(-1, 3)
        .astype(np.int64)
    )
    corners = np.tile(np.eye(3, dtype=np.float32), (count, 1, 1))
    mesh = _Mesh(
        np.arange(count), corners, welded, np.zeros((count, 3, 3), "f"), np.zeros(count, "f"), np.full(count, np.nan)
    )
    divisible = np.array([receiver.divisible for receiver in scene.receivers])[surface.receiver]
    step = budget // _ROUNDS + 1  # a part at a time, so that the worst triangles can be divided again
    while True:
        sizes = texels[mesh.source] * uv_areas(mesh.weights[:, :, 1:]) * 2
        _fit(pool, mesh, sizes, light_at)
        gain = (mesh.error > _TOLERANCE) * (sizes > _SMALLEST) * divisible[mesh.source] * mesh.error * np.sqrt(sizes)
        if budget <= step // 4 or not gain.any():
            return _colored(scene, surface, mesh, sizes)
        worst = np.argsort(-gain, kind="stable")[: min(int(np.count_nonzero(gain)), step, budget)]
        mesh, added = _divide(surface, mesh, worst)
        budget -= added


def _fit(pool: Pool, mesh: _Mesh, sizes: Floats, light_at: LightAt) -> None:
    def fit(chosen: Ints, pattern: Floats) -> None:
        light, visible = light_at(mesh.source[chosen], pattern @ mesh.weights[chosen])
        mesh.seen[chosen] = visible.mean(1)
        mean = (light * visible[..., None]).sum(1, keepdims=True) / np.maximum(visible.sum(1), 1)[:, None, None]
        light = np.where(visible[..., None], light, mean)
        values, low, high = np.linalg.pinv(pattern) @ light, light.min(1, keepdims=True), light.max(1, keepdims=True)
        brightness = light @ LUMINANCE
        misfit = np.abs(values @ LUMINANCE @ pattern.T - brightness).mean(1)
        mesh.error[chosen] = misfit / (brightness.mean(1) + 1e-3)
        mesh.values[chosen] = np.clip(
            values, np.maximum(low - _OVERSHOOT * (high - low), low / 2), high + _OVERSHOOT * (high - low)
        )

    new = np.isnan(mesh.error)
    groups = ((np.flatnonzero(new & (sizes <= _SMALLEST)), _COARSE), (np.flatnonzero(new & (sizes > _SMALLEST)), _FINE))
    pool.map(
        lambda job: fit(*job),
        [(chosen[span], pattern) for chosen, pattern in groups for span in spans(len(chosen), _CHUNK)],
    )


def _edge_keys(vertices: Ints) -> Ints:
    ends = np.roll(vertices, -1, 1)
    return np.minimum(vertices, ends) << 32 | np.maximum(vertices, ends)


def _edge_lengths(surface: Surface, mesh: _Mesh) -> Floats:
    corners = mesh.weights @ surface.positions[surface.vertices[mesh.source]]
    return np.linalg.norm(np.roll(corners, -1, 1) - corners, axis=2)


def _divide(surface: Surface, mesh: _Mesh, worst: Ints) -> tuple[_Mesh, int]:
    """Halve the longest edge of the given triangles, in every triangle that has it, so that no crack opens."""
    chosen = mesh.take(worst)
    cuts = np.unique(_edge_keys(chosen.vertices)[np.arange(len(worst)), _edge_lengths(surface, chosen).argmax(1)])
    first_new = mesh.vertices.max() + 1
    while True:
        keys = _edge_keys(mesh.vertices)
        places = np.minimum(np.searchsorted(cuts, keys), len(cuts) - 1)
        marked = cuts[places] == keys
        split = marked.any(1)
        if not split.any():
            return mesh, len(cuts)
        parents, rows = mesh.take(split), np.arange(split.sum())
        edge = np.where(marked[split], _edge_lengths(surface, parents), -1).argmax(1)
        middle = (parents.weights[rows, edge] + parents.weights[rows, (edge + 1) % 3]) / 2
        halves = [mesh.take(split), mesh.take(split)]
        for half, corner in zip(halves, (edge, (edge + 1) % 3), strict=True):
            half.weights[rows, corner], half.vertices[rows, corner] = middle, first_new + places[split][rows, edge]
            half.error[:] = np.nan
        mesh = _Mesh(*(np.concatenate(field) for field in zip(mesh.take(~split), *halves, strict=True)))


def _colored(scene: Scene, surface: Surface, mesh: _Mesh, sizes: Floats) -> list[Colored]:
    """Corners that share a vertex and a normal take the light of the visible surface around them."""
    normals = mesh.weights @ surface.normals[surface.corners[mesh.source]]
    wedge = weld(mesh.vertices.ravel(), np.rint(16 * normals).reshape(-1, 3).astype(np.float32))
    shares = np.repeat(mesh.seen * np.sqrt(sizes) + 1e-9, 3)[:, None]
    sums = sums_by(wedge, np.hstack([mesh.values.reshape(-1, 3) * shares, shares]))[wedge]
    order = np.argsort(mesh.source, kind="stable")
    mesh, colors = mesh.take(order), (sums[:, :3] / sums[:, 3:]).astype(np.float32).reshape(-1, 3, 3)[order]

    results, first = [], np.searchsorted(mesh.source, surface.triangle_offsets)
    for index, receiver in enumerate(scene.receivers):
        span, original = slice(*first[index : index + 2]), scene.meshes[scene.instances[receiver.instance].mesh]
        corners = surface.corners[mesh.source[span]] - surface.corner_offsets[index]
        if span.stop - span.start == surface.triangle_offsets[index + 1] - surface.triangle_offsets[index]:
            by_corner = np.zeros((len(original.corner_vertices), 3), np.float32)
            by_corner[corners] = colors[span]
            results.append(Colored(by_corner, None))
            continue
        wound = span, slice(None, None, -1 if surface.mirrored[index] else 1)
        division = Division(
            corners, mesh.weights[wound], mesh.vertices[wound], original.faces[surface.source[mesh.source[span]]]
        )
        results.append(Colored(colors[wound].reshape(-1, 3), division))
    return results
