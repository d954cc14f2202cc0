"""The ray queries that kernels make. Layouts are RTCRayHit, RTCRay8 and RTCIntersectArguments."""

import numpy as np
from numba import types

from ..numeric.arrays import Records
from ..numeric.jit import helper, wide_int
from ..numeric.memory import array_at, stack_memory
from ..numeric.vectors import ONE, ZERO, Vec3, combine, dot, length, load, mul, scale, store, sub, unit
from .rays import Hit, hit_position
from .see_through import (
    BLOCKERS,
    CONTEXT_WORDS,
    DIRECTION,
    EMBREE_WORDS,
    FLAGS,
    GEOMETRY,
    INSTANCE,
    KEY,
    LAYERS,
    MASK,
    MOST_TINTS,
    NEAR,
    NORMAL,
    NUMBER,
    ORIGIN,
    PRIMITIVE,
    RAY_FIELDS,
    REACH,
    RECORD_COUNT,
    RECORDS,
    SHADOW_FIELDS,
    TABLES,
    TIME,
    U,
    V,
    instance_number,
)
from .tracer import SURFACES, WALLS, Tracer

_LANES = 8
_COHERENT, _ALL_FEATURES = 1 << 16, -1

_SINGLE = types.void(types.intp, types.intp, types.intp)
_intersect = types.ExternalFunction("rtcIntersect1", _SINGLE)
_occluded = types.ExternalFunction("rtcOccluded1", _SINGLE)
_occluded_packet = types.ExternalFunction("rtcOccluded8", types.void(types.intp, types.intp, types.intp, types.intp))

# Bytes of scratch memory.
_FIELDS = 32  # of a ray and its hit, with room for builds with deeper instancing
_RAY_BYTES, _PACKET_BYTES = 4 * _FIELDS, 4 * _LANES * (RAY_FIELDS + 1)
_ARGUMENT_WORDS = 5
_ARGUMENT_BYTES = 8 * (_ARGUMENT_WORDS + CONTEXT_WORDS)
_TINT_BYTES, _SHADOW_BYTES = 16 * MOST_TINTS, 4 * SHADOW_FIELDS * _LANES


@helper
def _write_ray(address: int, lanes: int, lane: int, origin: Vec3, direction: Vec3, reach: float, mask: int) -> None:
    floats, ints = array_at(address, (_FIELDS, lanes), np.float32), array_at(address, (_FIELDS, lanes), np.int32)
    floats[ORIGIN, lane], floats[ORIGIN + 1, lane], floats[ORIGIN + 2, lane] = origin
    floats[DIRECTION, lane], floats[DIRECTION + 1, lane], floats[DIRECTION + 2, lane] = direction
    floats[NEAR, lane], floats[TIME, lane], floats[REACH, lane] = 0.0, 0.0, reach
    ints[MASK, lane], ints[NUMBER, lane], ints[FLAGS, lane] = mask, lane, 0


@helper
def _write_arguments(address: int, tracer: Tracer, flags: int, function: int, records: int, key: int) -> None:
    """The context follows the arguments in memory."""
    words, context_address = array_at(address, _ARGUMENT_WORDS, np.int64), address + 8 * _ARGUMENT_WORDS
    words[0], words[1], words[2], words[3], words[4] = _ALL_FEATURES << 32 | flags, context_address, function, 0, 0
    context = array_at(context_address, CONTEXT_WORDS, np.int64)
    for word in range(EMBREE_WORDS):
        context[word] = -1
    context[TABLES], context[RECORDS], context[RECORD_COUNT] = tracer.tables, records, 0
    context[KEY] = key


@helper
def _closest(tracer: Tracer, origin: Vec3, direction: Vec3, reach: float, mask: int, arguments: int) -> Hit:
    ray = stack_memory(_RAY_BYTES)
    _write_ray(ray, 1, 0, origin, direction, reach, mask)
    floats, ints = array_at(ray + 4 * RAY_FIELDS, 8, np.float32), array_at(ray + 4 * RAY_FIELDS, 8, np.int32)
    ints[GEOMETRY] = ints[INSTANCE] = -1
    _intersect(tracer.world, ray, arguments)
    if ints[GEOMETRY] < 0:
        return Hit(wide_int(-1), wide_int(0), 0.0, 0.0, np.float64(reach), ZERO, False)
    instance = instance_number(ints[GEOMETRY], ints[INSTANCE])
    basis = tracer.normal_bases[instance]
    front = unit(combine(load(basis[0]), load(basis[1]), load(basis[2]), load(floats[NORMAL:])))
    is_back, distance = dot(front, direction) > 0, np.float64(array_at(ray, RAY_FIELDS, np.float32)[REACH])
    u, v = np.float64(floats[U]), np.float64(floats[V])
    return Hit(instance, wide_int(ints[PRIMITIVE]), u, v, distance, scale(front, 1.0 - 2 * is_back), is_back)


@helper
def closest_hit(tracer: Tracer, origin: Vec3, direction: Vec3, reach: float, mask: int) -> Hit:
    """The first face of the mask, see-through or not."""
    return _closest(tracer, origin, direction, reach, mask, 0)


@helper
def first_surface(tracer: Tracer, origin: Vec3, direction: Vec3, reach: float, key: int) -> tuple[Hit, Vec3]:
    """Where a bounce ray stops, passing see-through faces at random, and the tint that it takes on."""
    arguments, records = stack_memory(_ARGUMENT_BYTES), stack_memory(_TINT_BYTES)
    _write_arguments(arguments, tracer, 0, tracer.bounce_filter, records, key)
    context = array_at(arguments + 8 * _ARGUMENT_WORDS, CONTEXT_WORDS, np.int64)
    hit, tint = _closest(tracer, origin, direction, reach, SURFACES, arguments), ONE
    for passed in array_at(records, (context[RECORD_COUNT], 4), np.float32):
        if passed[3] < hit.distance:
            tint = mul(tint, load(passed))
    return hit, tint


@helper
def wall_between(tracer: Tracer, start: Vec3, end: Vec3) -> tuple[Hit, Vec3]:
    """The first opaque face on the way, and the place on it."""
    way = sub(end, start)
    hit = closest_hit(tracer, start, unit(way), length(way), WALLS)
    return hit, hit_position(tracer.margins, start, unit(way), hit)


@helper
def is_walled_off(tracer: Tracer, start: Vec3, end: Vec3) -> bool:
    """Whether an opaque face lies between two places."""
    ray = stack_memory(_RAY_BYTES)
    _write_ray(ray, 1, 0, start, sub(end, start), 1.0, WALLS)
    _occluded(tracer.world, ray, 0)
    return bool(array_at(ray, RAY_FIELDS, np.float32)[REACH] < 0)


@helper
def cast_shadows(tracer: Tracer, rays: Records, mask: int, coherent: bool) -> None:
    """Multiply each SHADOW_RAY's light by what gets through. `coherent` says that they run side by side."""
    packet, arguments, records = stack_memory(_PACKET_BYTES), stack_memory(_ARGUMENT_BYTES), stack_memory(_SHADOW_BYTES)
    _write_arguments(arguments, tracer, _COHERENT * coherent, tracer.shadow_filter, records, 0)
    valid_address = packet + 4 * _LANES * RAY_FIELDS
    valid, passed = array_at(valid_address, _LANES, np.int32), array_at(records, (_LANES, SHADOW_FIELDS), np.float32)
    reaches = array_at(packet, (RAY_FIELDS, _LANES), np.float32)[REACH]
    for start in range(0, len(rays), _LANES):
        count = min(_LANES, len(rays) - start)
        for lane in range(_LANES):
            ray = rays[start + min(lane, count - 1)]
            _write_ray(packet, _LANES, lane, load(ray.origin), load(ray.direction), max(ray.reach, 0.0), mask)
            valid[lane] = -1 if lane < count and ray.reach > 0 else 0
            store(passed[lane], ONE)
            passed[lane, BLOCKERS], passed[lane, LAYERS] = ray.blockers, 0
        _occluded_packet(valid_address, tracer.world, packet, arguments)
        for lane in range(count):
            light = rays[start + lane].light
            store(light, mul(load(light), load(passed[lane])) if reaches[lane] >= 0 else ZERO)
