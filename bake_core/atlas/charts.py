"""Charts: the flat pieces that the surface is cut into, before they are sized and packed."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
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


# Cuts a span of the surface's triangles, of whole receivers.
Cutter = Callable[[slice], Charts]


def cut_in_runs(pool: Pool, surface: Surface, cutters: list[Cutter]) -> Charts:
    """With a cutter for each receiver."""
    edges = [0, *(number for number in range(1, len(cutters)) if cutters[number] != cutters[number - 1]), len(cutters)]
    offsets = surface.triangle_offsets
    runs = [
        partial(cutters[first], slice(offsets[first] + span.start, offsets[first] + span.stop))
        for first, stop in pairwise(edges)
        for span in whole_spans(offsets[first : stop + 1] - offsets[first], _RUN_TRIANGLES)
    ]
    parts = pool.map(lambda run: run(), runs, share=0.8)
    starts = starts_of([part.label.max() + 1 for part in parts])
    return Charts(
        np.concatenate([part.label + offset for part, offset in zip(parts, starts, strict=False)], dtype=np.int32),
        np.concatenate([part.uvs for part in parts], dtype=np.float32),
        np.concatenate([part.outline for part in parts]),
        np.concatenate([part.open_edges for part in parts]),
    )


def _charts(mesh: HalfEdges, labels: Ints, uvs: Floats) -> Charts:
    return Charts(labels, uvs, ~same_label(mesh.twins, labels).reshape(-1, 3), (mesh.twins == NO_TWIN).reshape(-1, 3))


def dominant_axis_charts(surface: Surface, texel: Floats, longest: Floats, span: slice) -> Charts:
    """Few charts, none overlapping itself. Each receiver has a `texel` size and a `longest` chart, in metres."""
    mesh, receiver = half_edges_of(surface, span), surface.receiver[span]
    labels = segment(mesh, surface.normals.take(surface.corners[span].ravel(), axis=0), texel[receiver])
    return _flatten_and_split(mesh, labels, longest[receiver])


def face_charts(surface: Surface, span: slice) -> Charts:
    """One chart for each face."""
    mesh = half_edges_of(surface, span)
    return _flatten_and_split(mesh, mesh.faces, np.full(len(mesh.faces), np.inf))


def uv_islands(surface: Surface, uvs: Floats, span: slice) -> Charts:
    """The charts that the given (triangles, 3, 2) UVs already have."""
    mesh = half_edges_of(surface, span, uvs[span])
    islands = _charts(mesh, connected(mesh.twins, np.ones(len(mesh.twins), np.bool_), mesh.faces), uvs[span])
    # A seam in the UVs does not open a solid.
    return islands._replace(open_edges=(half_edges_of(surface, span).twins == NO_TWIN).reshape(-1, 3))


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
