"""Kernels that pass rays to Embree eight at a time. Layouts are RTCRayHit8 and RTCIntersectArguments."""

from typing import NamedTuple

import numpy as np
from numba import types

from ..numeric.arrays import Array
from ..numeric.jit import helper, kernel
from ..numeric.vectors import combine, load, store, unit

LANES = 8

# Rows of a packet. Rows after _INSTANCE leave room for builds with deeper instancing.
_ORIGIN, _NEAR, _DIRECTION, _FAR, _MASK = 0, 3, 4, 8, 9
_NORMAL, _U, _V, _PRIMITIVE, _GEOMETRY, _INSTANCE = 12, 15, 16, 17, 18, 19
_VALID, _ARGUMENTS, _ROWS = 40, 41, 44
_COHERENT, _ALL_FEATURES = 1 << 16, -1

_QUERY = types.void(types.uintp, types.uintp, types.uintp, types.uintp)
_intersect = types.ExternalFunction("rtcIntersect8", _QUERY)
_occluded = types.ExternalFunction("rtcOccluded8", _QUERY)


class Packet(NamedTuple):
    """One block of memory, seen two ways, and the addresses of its parts."""

    floats: Array  # (_ROWS, LANES)
    ints: Array
    address: int
    valid: int
    arguments: int


def new_packet(mask: int, coherent: bool) -> Packet:
    block = np.zeros((_ROWS + 2) * LANES, np.int32)
    start = -block.ctypes.data % 64 // 4
    ints = block[start : start + _ROWS * LANES].reshape(_ROWS, LANES)
    ints[_MASK] = mask
    ints[_ARGUMENTS, :2] = _COHERENT * coherent, _ALL_FEATURES
    address, row = ints.ctypes.data, ints.strides[0]
    return Packet(ints.view(np.float32), ints, address, address + _VALID * row, address + _ARGUMENTS * row)


@helper
def _load_rays(packet: Packet, rays: Array, first: int) -> int:
    count = min(LANES, len(rays) - first)
    for lane in range(LANES):
        ray = rays[first + min(lane, count - 1)]
        for axis in range(3):
            packet.floats[_ORIGIN + axis, lane] = ray.origin[axis]
            packet.floats[_DIRECTION + axis, lane] = ray.direction[axis]
        packet.floats[_FAR, lane] = ray.reach
        packet.ints[_VALID, lane] = -1 if ray.reach >= 0 else 0
        packet.ints[_GEOMETRY, lane] = -1
        packet.ints[_INSTANCE, lane] = -1
    return count


@kernel
def find_blocked(scene: int, packet: Packet, rays: Array, blocked: Array) -> None:
    for first in range(0, len(rays), LANES):
        count = _load_rays(packet, rays, first)
        _occluded(packet.valid, scene, packet.address, packet.arguments)
        for lane in range(count):
            blocked[first + lane] = packet.floats[_FAR, lane] == -np.inf


@kernel
def find_closest(scene: int, packet: Packet, normal_bases: Array, rays: Array, hits: Array) -> None:
    """Each instance has two Embree identifiers. `normal_bases` turns Embree's normals outward in world space."""
    floats, ints = packet.floats, packet.ints
    for first in range(0, len(rays), LANES):
        count = _load_rays(packet, rays, first)
        _intersect(packet.valid, scene, packet.address, packet.arguments)
        for lane in range(count):
            hit = hits[first + lane]
            hit.distance = floats[_FAR, lane]
            if ints[_GEOMETRY, lane] < 0:
                hit.instance = -1
                continue
            hit.instance = (ints[_INSTANCE, lane] if ints[_INSTANCE, lane] >= 0 else ints[_GEOMETRY, lane]) >> 1
            hit.triangle, hit.u, hit.v = ints[_PRIMITIVE, lane], floats[_U, lane], floats[_V, lane]
            basis = normal_bases[hit.instance]
            local = load((floats[_NORMAL, lane], floats[_NORMAL + 1, lane], floats[_NORMAL + 2, lane]))
            store(hit.normal, unit(combine(load(basis[0]), load(basis[1]), load(basis[2]), local)))
