"""Filter functions, which Embree calls during traversal for each alpha-cut, glass or shadow-linked face it finds.

Layouts are those of RTCFilterFunctionNArguments, RTCRayN and RTCHitN.
"""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints
from ..numeric.jit import callback, helper, wide_int
from ..numeric.memory import array_at
from ..numeric.sampling import mix_bits, uniform
from ..numeric.vectors import load, mul, scale, store
from ..scene import COLORS, TRANSMITTANCE
from .materials import Materials, pixel_at

# Fields of a ray and of a hit. In a packet each is a row, with a column for each ray.
ORIGIN, NEAR, DIRECTION, TIME, REACH, MASK, NUMBER, FLAGS, RAY_FIELDS = 0, 3, 4, 7, 8, 9, 10, 11, 12
NORMAL, U, V, PRIMITIVE, GEOMETRY, INSTANCE = 0, 3, 4, 5, 6, 7

# A query's context, in 64-bit words: room for Embree's own, which grows with its instancing depth, then ours.
EMBREE_WORDS, TABLES, KEY, RECORDS, RECORD_COUNT, CONTEXT_WORDS = 8, 8, 9, 10, 11, 12
MOST_TINTS = 16
# A shadow ray's record: its transmittance so far, then these, then the distances of the last faces that dimmed it.
BLOCKERS, LAYERS, _DISTANCES, SHADOW_FIELDS = 3, 4, 5, 13

_DIM = 0.02  # transmittance below which a shadow ray is stopped at random


def table_addresses(materials: Materials, link_sets: Bools) -> Ints:
    """What a context's TABLES word points to."""
    return np.array([*(table.ctypes.data for table in (*materials, link_sets)), link_sets.shape[1]], np.int64)


@helper
def _tables(context: Ints) -> tuple[Materials, Ints]:
    """The lengths are not needed, since kernels check no bounds."""
    address = array_at(context[TABLES], 8, np.int64)
    materials = Materials(
        array_at(address[0], (0, 2), np.int64),
        array_at(address[1], 0, np.int32),
        array_at(address[2], (0, 3, 2), np.float32),
        array_at(address[3], (0, 3), np.int64),
        array_at(address[4], (0, COLORS, 3), np.float32),
        array_at(address[5], 0, np.float32),
    )
    return materials, array_at(address[6], (0, address[7]), np.uint8)


class _Call(NamedTuple):
    valid: Ints  # (lanes,) nonzero for the hits to judge; clearing one lets its ray go on
    context: Ints
    ray_ints: Ints  # (fields, lanes)
    ray_floats: Floats
    hit_ints: Ints
    hit_floats: Floats


@helper
def _unpack(arguments: int) -> _Call:
    words = array_at(arguments, 5, np.int64)
    lanes = wide_int(array_at(arguments + 40, 1, np.int32)[0])
    return _Call(
        array_at(words[0], lanes, np.int32),
        array_at(words[2], CONTEXT_WORDS, np.int64),
        array_at(words[3], (RAY_FIELDS, lanes), np.int32),
        array_at(words[3], (RAY_FIELDS, lanes), np.float32),
        array_at(words[4], (INSTANCE + 1, lanes), np.int32),
        array_at(words[4], (INSTANCE + 1, lanes), np.float32),
    )


@helper
def instance_number(geometry: int, embree_instance: int) -> int:
    """Each of the scene's instances has two Embree identifiers: for its opaque faces, and for the others."""
    return wide_int(embree_instance if embree_instance >= 0 else geometry) >> 1


@helper
def _surface(call: _Call, materials: Materials, lane: int) -> tuple[int, int]:
    """The instance that a lane has hit, and the pixel of its material."""
    instance = instance_number(call.hit_ints[GEOMETRY, lane], call.hit_ints[INSTANCE, lane])
    u, v = call.hit_floats[U, lane], call.hit_floats[V, lane]
    return instance, pixel_at(materials, instance, call.hit_ints[PRIMITIVE, lane], u, v)


@helper
def _is_among(distance: float, distances: Floats) -> bool:
    """A long triangle lies in several of Embree's boxes, and is reported for each."""
    found = False
    for other in distances:
        found |= other == distance
    return found


@callback
def pass_at_random(arguments: int) -> None:
    """For one closest-hit ray. Faces come in any order, so the tints that it passes are listed with their distances."""
    call = _unpack(arguments)
    materials, context = _tables(call.context)[0], call.context
    instance, pixel = _surface(call, materials, 0)
    clearness = materials.clearness[pixel]
    if uniform(mix_bits(mix_bits(context[KEY]) + instance) + call.hit_ints[PRIMITIVE, 0]) < abs(clearness):
        call.valid[0] = 0
        tints, count = array_at(context[RECORDS], (MOST_TINTS, 4), np.float32), context[RECORD_COUNT]
        if clearness < 0 and count < MOST_TINTS and not _is_among(call.ray_floats[REACH, 0], tints[:count, 3]):
            tint = tints[count]
            store(tint, scale(load(materials.pixels[pixel, TRANSMITTANCE]), -1 / clearness))
            tint[3] = call.ray_floats[REACH, 0]
            context[RECORD_COUNT] += 1


@callback
def dim_shadow_rays(arguments: int) -> None:
    """The context has a record for each ray."""
    call = _unpack(arguments)
    materials, link_sets = _tables(call.context)
    for lane in range(len(call.valid)):
        if not call.valid[lane]:
            continue
        record = array_at(call.context[RECORDS], (0, SHADOW_FIELDS), np.float32)[call.ray_ints[NUMBER, lane]]
        instance, pixel = _surface(call, materials, lane)
        clearness = np.float64(materials.clearness[pixel]) if link_sets[int(record[BLOCKERS]), instance] else 1.0
        layers, distance = int(record[LAYERS]), call.ray_floats[REACH, lane]
        if clearness == 1 or _is_among(distance, record[_DISTANCES : _DISTANCES + layers]):
            call.valid[lane] = 0
            continue
        record[_DISTANCES + layers % (SHADOW_FIELDS - _DISTANCES)], record[LAYERS] = distance, layers + 1
        passing = (clearness, clearness, clearness) if clearness >= 0 else load(materials.pixels[pixel, TRANSMITTANCE])
        passed = mul(load(record), passing)
        survival = max(passed[0], max(passed[1], passed[2])) / _DIM
        if survival >= 1 or uniform(wide_int(call.hit_ints[U, lane]) + call.hit_ints[V, lane]) < survival:
            store(record, scale(passed, 1 / min(survival, 1.0)))
            call.valid[lane] = 0
