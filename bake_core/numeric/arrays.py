"""Array types, and arrays that hold consecutive groups of items."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Complexes = NDArray[np.complexfloating[Any, Any]]
Records = NDArray[np.void]  # of a structured type, which a comment names
Array = NDArray[Any]  # for code that works on any of them


def spans(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def whole_spans(starts: Array, size: int) -> list[slice]:
    """Spans of about `size` items that cut no group. `starts` has each group's first item, then the total."""
    cuts = np.unique(starts[np.searchsorted(starts, np.append(np.arange(0, starts[-1], size), starts[-1]))]).tolist()
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def starts_of(counts: Array | list[int]) -> Array:
    """Where each of consecutive groups begins, then the total."""
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def grouped(labels: Array) -> tuple[Array, Array]:
    """The items in order of label, and where each label's begin."""
    return np.argsort(labels, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(labels))])


def sums_by(labels: Array, values: Array) -> Array:
    return np.stack([np.bincount(labels, column) for column in values.T], 1)
