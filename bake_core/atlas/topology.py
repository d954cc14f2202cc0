"""Which triangles touch. Edge 3t + k of triangle t runs from its corner k to its corner k + 1."""

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints
from ..numeric.jit import helper, kernel
from ..numeric.sampling import mix_bits

NO_TWIN = -1


@helper
def next_edge(edge: int) -> int:
    return edge - 2 if edge % 3 == 2 else edge + 1


def _hash_table(count: int) -> Ints:
    return np.full(1 << (2 * count).bit_length(), -1, np.int32)


def weld(owners: Ints, coordinates: Floats) -> Ints:
    """Number rows so that those with one owner and equal coordinates match: imported meshes have split vertices."""
    keys = np.column_stack([owners.astype(np.int32), (coordinates + np.float32(0)).view(np.int32)])  # -0 + 0 is 0
    numbers = np.empty(len(keys), np.int32)
    _number_rows(keys, _hash_table(len(keys)), numbers)
    return numbers


@kernel
def _number_rows(keys: Ints, table: Ints, numbers: Ints) -> None:
    for row in range(len(keys)):
        slot = 0
        for key in keys[row]:
            slot = mix_bits(slot + (key & 0xFFFFFFFF)) & (len(table) - 1)
        while table[slot] >= 0 and not _same_row(keys, row, table[slot]):
            slot = (slot + 1) & (len(table) - 1)
        if table[slot] < 0:
            table[slot] = row
        numbers[row] = table[slot]


@helper
def _same_row(keys: Ints, a: int, b: int) -> bool:
    differences = 0
    for column in range(keys.shape[1]):
        differences |= keys[a, column] ^ keys[b, column]
    return differences == 0


def twin_edges(vertices: Ints, normals: Floats) -> Ints:
    """For each edge, the one that runs the other way, or NO_TWIN. `vertices` has each edge's welded start."""
    twins = np.full(len(vertices), NO_TWIN, np.int32)
    _pair_edges(vertices, normals, _hash_table(len(vertices)), twins)
    return twins


@kernel
def _pair_edges(vertices: Ints, normals: Floats, table: Ints, twins: Ints) -> None:
    for edge in range(len(vertices)):
        start, end = vertices[edge], vertices[next_edge(edge)]
        slot = mix_bits(mix_bits(min(start, end)) + max(start, end)) & (len(table) - 1)
        while start != end and table[slot] >= 0:
            other = table[slot]
            if twins[other] == NO_TWIN and vertices[other] == end and vertices[next_edge(other)] == start:
                a, b = normals[edge // 3], normals[other // 3]
                # The two sides of a double-sided card share all their edges, but are no neighbours.
                if a[0] * b[0] + a[1] * b[1] + a[2] * b[2] > -0.999:
                    twins[edge], twins[other] = other, edge
                    break
            slot = (slot + 1) & (len(table) - 1)
        if start != end and twins[edge] == NO_TWIN:
            table[slot] = edge


@helper
def root_of(parents: Ints, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = int(parents[item])
    return item


@helper
def _unite(parents: Ints, a: int, b: int) -> None:
    a, b = root_of(parents, a), root_of(parents, b)
    parents[max(a, b)] = min(a, b)


@kernel
def _join(twins: Ints, joined: Bools, faces: Ints, parents: Ints) -> None:
    for edge in range(len(twins)):
        if joined[edge] and twins[edge] > edge:
            _unite(parents, edge // 3, twins[edge] // 3)
    for triangle in range(1, len(parents)):
        if faces[triangle] == faces[triangle - 1]:
            _unite(parents, triangle, triangle - 1)
    for triangle in range(len(parents)):
        parents[triangle] = root_of(parents, triangle)


def renumbered(roots: Ints) -> Ints:
    """Labels from 0 up for items that name their group by one of its members."""
    return (np.cumsum(roots == np.arange(len(roots)), dtype=np.int32) - 1)[roots]


def connected(twins: Ints, joined: Bools, faces: Ints) -> Ints:
    """Label the groups of triangles that `joined` edges connect. A face is never divided."""
    parents = np.arange(len(faces), dtype=np.int32)
    _join(twins, joined, faces, parents)
    return renumbered(parents)


def same_label(twins: Ints, labels: Ints) -> Bools:
    """For each edge, whether the triangle across it has the same label."""
    return (twins != NO_TWIN) & (labels[twins // 3] == np.repeat(labels, 3))
