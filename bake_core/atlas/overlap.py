"""Finding charts that cover a place twice."""

import numpy as np

from ..numeric.arrays import Bools, Complexes, Floats, Ints
from ..numeric.jit import helper, kernel
from .flatten import signed_area
from .topology import next_edge

_TOLERANCE = 1e-6  # of the chart's width


def overlapping(uvs: Complexes, labels: Ints, suspects: Bools, triangles: Ints) -> Bools:
    """For each label, whether two of its `triangles` overlap, one of them a suspect. `uvs` is (edges,) complex.

    Where no triangle is face down, an overlap always involves the outline, so only that need be suspected.
    """
    xs = uvs.real.reshape(-1, 3)[triangles]
    lefts, rights = (
        np.minimum(np.minimum(xs[:, 0], xs[:, 1]), xs[:, 2]),
        np.maximum(np.maximum(xs[:, 0], xs[:, 1]), xs[:, 2]),
    )
    widths = np.zeros(labels.max() + 1)
    np.maximum.at(widths, labels[triangles], np.maximum(rights, -lefts))
    order = np.argsort(labels[triangles] + lefts / (4 * widths[labels[triangles]] + 1e-30))
    triangles = triangles[order]
    places = np.where(suspects[triangles], np.arange(len(triangles)), len(triangles))
    next_suspect = np.append(np.minimum.accumulate(places[::-1])[::-1], len(triangles))
    found = np.zeros(len(widths), np.bool_)
    _sweep(uvs, labels, triangles, lefts[order], rights[order], next_suspect, widths, found)
    return found


@helper
def _has_separating_edge(uvs: Complexes, a: int, b: int, tolerance: float) -> bool:
    area = signed_area(uvs, a)
    for edge in range(3 * a, 3 * a + 3):
        side, deepest = uvs[next_edge(edge)] - uvs[edge], -np.inf
        for corner in range(3 * b, 3 * b + 3):
            offset = uvs[corner] - uvs[edge]
            inward = side.real * offset.imag - side.imag * offset.real
            deepest = max(deepest, inward if area > 0 else -inward)
        if min(deepest, 2 * abs(area)) <= tolerance * (abs(side.real) + abs(side.imag)):
            return True
    return False


@kernel
def _sweep(
    uvs: Complexes, labels: Ints, triangles: Ints, lefts: Floats, rights: Floats, next_suspect: Ints,
    widths: Floats, found: Bools,
) -> None:  # fmt: skip
    for place in range(len(triangles)):
        a, is_suspect = triangles[place], next_suspect[place] == place
        label, other = labels[a], place
        while not found[label]:
            other = other + 1 if is_suspect else next_suspect[other + 1]
            if other == len(triangles) or labels[triangles[other]] != label or lefts[other] >= rights[place]:
                break
            b, tolerance = triangles[other], _TOLERANCE * widths[label]
            found[label] = not (
                _has_separating_edge(uvs, a, b, tolerance) or _has_separating_edge(uvs, b, a, tolerance)
            )
