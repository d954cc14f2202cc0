"""Charts: the flat pieces that the surface is cut into, before they are sized and packed."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, grouped, starts_of, sums_by, whole_spans
from ..numeric.pool import Pool
from .flatten import flatten
from .half_edges import HalfEdges, half_edges_of
from .overlap import overlapping
from .segment import segment
from .surface import Surface
from .topology import NO_TWIN, connected, same_label

_RUN_TRIANGLES = 1 << 15


class Charts(NamedTuple):
    """A receiver's charts are consecutive."""

    label: Ints  # (triangles,) int32 each triangle's chart
    uvs: Floats  # (triangles, 3, 2) float32; in metres from the chart's corner, until packing makes them texels
    outline: Bools  # (triangles, 3) for each edge
    open_edges: Bools  # (triangles, 3) those of the outline that no other face shares


def _by_run(pool: Pool, surface: Surface, chart_run: Callable[[slice], Charts]) -> Charts:
    parts = pool.map(chart_run, whole_spans(surface.triangle_offsets, _RUN_TRIANGLES), share=0.8)
    starts = starts_of([part.label.max() + 1 for part in parts])
    return Charts(
        np.concatenate([part.label + offset for part, offset in zip(parts, starts, strict=False)], dtype=np.int32),
        np.concatenate([part.uvs for part in parts], dtype=np.float32),
        np.concatenate([part.outline for part in parts]),
        np.concatenate([part.open_edges for part in parts]),
    )


def _charts(mesh: HalfEdges, labels: Ints, uvs: Floats) -> Charts:
    return Charts(labels, uvs, ~same_label(mesh.twins, labels).reshape(-1, 3), (mesh.twins == NO_TWIN).reshape(-1, 3))


def dominant_axis_charts(pool: Pool, surface: Surface, texel: Floats, longest: Floats) -> Charts:
    """Few charts, none overlapping itself. Each receiver has a `texel` size and a `longest` chart, in metres."""

    def chart_run(span: slice) -> Charts:
        mesh, receiver = half_edges_of(surface, span), surface.receiver[span]
        labels = segment(mesh, surface.normals.take(surface.corners[span].ravel(), axis=0), texel[receiver])
        return _flatten_and_split(mesh, labels, longest[receiver])

    return _by_run(pool, surface, chart_run)


def face_charts(pool: Pool, surface: Surface) -> Charts:
    """One chart for each face."""

    def chart_run(span: slice) -> Charts:
        mesh = half_edges_of(surface, span)
        return _flatten_and_split(mesh, mesh.faces, np.full(len(mesh.faces), np.inf))

    return _by_run(pool, surface, chart_run)


def uv_islands(pool: Pool, surface: Surface, uvs: Floats) -> Charts:
    """The charts that the given (triangles, 3, 2) UVs already have."""

    def chart_run(span: slice) -> Charts:
        mesh = half_edges_of(surface, span, uvs[span])
        labels = connected(mesh.twins, np.ones(len(mesh.twins), np.bool_), mesh.faces)
        return _charts(mesh, labels, uvs[span])

    return _by_run(pool, surface, chart_run)


def _flatten_and_split(mesh: HalfEdges, labels: Ints, longest: Floats) -> Charts:
    uvs = np.empty(len(mesh.twins), complex)
    unsettled = np.arange(len(labels))
    while True:
        order, offsets = grouped(labels)
        inner = same_label(mesh.twins, labels)
        charts = np.flatnonzero(np.bincount(labels[unsettled]))
        folded = flatten(mesh, labels, order, offsets, inner, charts, uvs)
        on_outline = ~(inner[0::3] & inner[1::3] & inner[2::3])
        bad = folded | overlapping(uvs, labels, on_outline, unsettled)
        bad[labels[np.flatnonzero(uvs.real > np.repeat(longest, 3)) // 3]] = True
        bad &= mesh.faces[order[offsets[:-1]]] != mesh.faces[order[offsets[1:] - 1]]  # a face cannot be split
        unsettled = np.flatnonzero(bad[labels])
        if not len(unsettled):
            return _charts(mesh, labels, uvs.view(np.float64).reshape(-1, 3, 2))
        halves = 2 * labels
        halves[unsettled] += _upper_half(mesh, labels, unsettled, uvs)
        labels = connected(mesh.twins, same_label(mesh.twins, halves), mesh.faces)


def _upper_half(mesh: HalfEdges, labels: Ints, triangles: Ints, uvs: Floats) -> Bools:
    """For each of the triangles, whether its face is in the second half of its chart, along the chart's length."""
    faces, leader, face_of = np.unique(mesh.faces[triangles], return_index=True, return_inverse=True)
    sums = sums_by(face_of, np.column_stack([uvs.real.reshape(-1, 3)[triangles].mean(1), np.ones(len(triangles))]))
    order = np.lexsort((sums[:, 0] / sums[:, 1], labels[triangles[leader]]))
    _, starts, counts = np.unique(labels[triangles[leader[order]]], return_index=True, return_counts=True)
    upper = np.empty(len(faces), np.bool_)
    upper[order] = np.arange(len(faces)) >= np.repeat(starts + counts // 2, counts)
    return upper[face_of]
