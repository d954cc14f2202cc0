"""Picking lights from a tree by their importance, for many shadow rays at once."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Records
from ..numeric.jit import Record, helper
from ..numeric.lanes import LANES
from ..numeric.memory import array_at, stack_memory
from ..numeric.vectors import TINY, load_single, store
from ..trace.rays import VECTOR
from .tree import LightTree, importance, viewpoint

PICK = np.dtype(
    [
        ("place", np.float64),  # from 0 to 1, in the importance of the lights that are left
        ("viewpoint", VECTOR),
        ("normal", VECTOR),
        ("fork", np.int32),  # that it has come to, and at last the complement of a light's index
        ("chance", np.float32),  # that it got so far with; 0 if no light there can shine on it
        ("owner", np.int32),  # what the caller picks it for
        ("number", np.int32),  # among its owner's
    ]
)
_SIDE_BY_SIDE = 64
_GOING_BYTES, _SUM_BYTES = 8 * _SIDE_BY_SIDE, 4 * _SIDE_BY_SIDE * (LANES + 1)


class _Prong(NamedTuple):
    """What `importance` reads of a NODE."""

    centre: Floats
    radius: float
    power: float
    beam: Floats
    spill: float
    leeway: float


@helper
def start_pick(pick: Record, tree: LightTree, point: Record, place: float, owner: int, number: int) -> None:
    store(pick.viewpoint, viewpoint(tree, point))
    store(pick.normal, load_single(point.normal))
    pick.place, pick.chance, pick.owner, pick.number = place, 1, owner, number


@helper
def pick_lights(tree: LightTree, node: Record, picks: Records) -> None:
    """Among those under a node. The PICKs descend side by side, so that no step waits for the one before."""
    going = array_at(stack_memory(_GOING_BYTES), _SIDE_BY_SIDE, np.uint64)
    sums = array_at(stack_memory(_SUM_BYTES), (_SIDE_BY_SIDE, LANES + 1), np.float32)
    for start in range(0, len(picks), _SIDE_BY_SIDE):
        count = 0
        for index in range(start, min(start + _SIDE_BY_SIDE, len(picks))):
            picks[index].fork, going[np.uint64(count)], count = node.fork, index, count + (node.fork >= 0)
        while count:
            earlier, count = count, 0
            for slot in range(earlier):
                pick = picks[going[slot]]
                _weigh(tree.forks[np.uint32(pick.fork)], node, pick, sums[slot])
            for slot in range(earlier):
                pick = picks[going[slot]]
                _descend(tree.forks[np.uint32(pick.fork)], pick, sums[slot])
                going[np.uint64(count)], count = going[slot], count + ((pick.fork >= 0) & (pick.chance > 0))


@helper
def _weigh(fork: Record, node: Record, pick: Record, sums: Floats) -> None:
    """The running sums of the prongs' importance. Those that are not under the node have none."""
    origin, normal, first, last = load_single(pick.viewpoint), load_single(pick.normal), node.first, node.last
    for lane in range(LANES):
        prong = _Prong(
            fork.centre[:, lane], fork.radius[lane], fork.power[lane], fork.beam[:, lane], fork.spill[lane],
            fork.leeway[lane],
        )  # fmt: skip
        sums[lane + 1] = importance(prong, origin, normal) * ((fork.first[lane] >= first) & (fork.first[lane] <= last))
    sums[0] = 0
    for lane in range(LANES):
        sums[lane + 1] += sums[lane]


@helper
def _descend(fork: Record, pick: Record, sums: Floats) -> None:
    place, lane, step = min(pick.place, 1 - 1e-9) * sums[LANES], 0, LANES // 2
    while step:
        lane, step = lane + step * (sums[lane + step] <= place), step // 2
    own = sums[lane + 1] - sums[lane]
    pick.fork, pick.place = fork.fork[lane], (place - sums[lane]) / own
    pick.chance *= own / (sums[LANES] + TINY)
