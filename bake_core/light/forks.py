"""Forks: several levels of a light tree taken as one step, with a vector lane for each node that it can lead to."""

import numpy as np

from ..numeric.arrays import Ints, Records
from ..numeric.jit import kernel
from ..numeric.lanes import LANES, NUMBERS, VALUES, VECTORS

FORK = np.dtype(  # fields of each prong's NODE; a spare prong has no power
    [
        ("centre", VECTORS),
        ("radius", VALUES),
        ("power", VALUES),
        ("beam", VECTORS),
        ("spill", VALUES),
        ("leeway", VALUES),
        ("first", NUMBERS),
        ("fork", NUMBERS),
    ]
)
_SPARE, _UNREACHED = -1, np.iinfo(np.int32).max


def forks_of(nodes: Records) -> Records:
    """It also gives each NODE its fork."""
    nodes["fork"] = np.where(nodes["child"] < 0, nodes["child"], _UNREACHED)
    prongs = np.empty((len(nodes) // 2, LANES), np.int32)
    prongs = prongs[: _find_prongs(nodes, prongs)]
    forks = np.empty(len(prongs), FORK)
    for name in FORK.names or ():
        forks[name] = np.moveaxis(nodes[name][prongs], 1, -1)
    forks["power"][prongs == _SPARE] = 0
    return forks


@kernel
def _find_prongs(nodes: Records, prongs: Ints) -> int:
    """Split a fork's largest prong, over and over. One that can fill a fork of its own stays whole."""
    count = 0
    for root in range(len(nodes)):  # parents come before their children
        if nodes[root].fork != _UNREACHED:
            continue
        row, whole = prongs[count], LANES if nodes[root].last - nodes[root].first >= LANES else 1
        for lane in range(LANES):
            row[lane] = _SPARE if lane else root
        for used in range(1, LANES):
            largest, most = 0, 0
            for lane in range(used):
                lights = nodes[row[lane]].last - nodes[row[lane]].first + 1
                largest, most = lane if lights > most else largest, max(lights, most)
            if most <= whole:
                break
            split = nodes[row[largest]]
            for lane in range(used, largest + 1, -1):  # near lights stay side by side, for the strata
                row[lane] = row[lane - 1]
            row[largest], row[largest + 1], split.fork = split.child, split.child + 1, count
        count += 1
    return count
