"""Sampling one light from one point, in Cycles' units."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.jit import Record, helper
from ..numeric.sampling import in_cone, in_triangle, on_circle
from ..numeric.vectors import TINY, ZERO, Vec3, along, around, clamp, cross, dot, length, load, scale, sub, unit
from ..scene import Shape
from ..trace.rays import FAR, VECTOR
from .profiles import NO_PROFILE

SOURCE = np.dtype(
    [
        ("shape", np.int32),
        ("color", VECTOR),  # watts; a sun has no area, so its is per square metre
        ("centre", VECTOR),
        ("axis", VECTOR),  # unit direction that it shines in
        ("radius", np.float32),  # of a sphere about the centre that holds it; a sun's is an angle
        ("cone_cosine", np.float64),  # of a sun's radius, or of a half spread
        ("x", VECTOR),  # with y, takes a flat shape's own coordinates to the world
        ("y", VECTOR),
        ("area", np.float32),  # of a flat shape
        ("half_spread", np.float32),  # of a flat shape's beam
        ("spot_cosine", np.float32),  # of a spot's half angle, or NO_SPOT
        ("spot_blend", np.float32),
        ("to_lamp", np.float32, (3, 3)),  # takes a world direction to a lamp's own space
        ("profile", np.int32),  # its number, or NO_PROFILE
        ("exposure", np.float32),  # share of those it faces that can see it; scales how often it is sampled
        ("lights", np.int32),  # link set
        ("blockers", np.int32),  # link set
    ]
)
NO_SPOT = -2.0
FULL_SPREAD = 1.57  # half angles above this are the whole hemisphere

_SUN, _SPHERE, _FACING_DISK = int(Shape.SUN), int(Shape.SPHERE), int(Shape.FACING_DISK)
_ELLIPSE, _TRIANGLE, _VIRTUAL = int(Shape.ELLIPSE), int(Shape.TRIANGLE), int(Shape.VIRTUAL)
_RECTANGLE = int(Shape.RECTANGLE)

# What one watt gives, as irradiance / pi a metre away, straight ahead.
POINT_INTENSITY, FLAT_INTENSITY = 1 / (4 * math.pi**2), 1 / math.pi**2

# A flat shape's `looming` is the square of the share of its beam's solid angle that it fills, seen from a point.
_LOOMING_TRIANGLE, _LOOMING_LAMP = 1e-3, 0.02  # from where on picking directions is less noisy than picking places
_PARALLEL_BEAM = 0.05  # half spread within which a looming lamp is sampled by direction alone
_MOST_BY_DIRECTION = 0.7  # share of the samples otherwise


class LightSample(NamedTuple):
    direction: Vec3  # from the point to the light
    distance: float
    weight: float  # times the light's colour and the receiver's cosine, it estimates irradiance / pi


@helper
def _sample_sun(light: Record, u: float, v: float) -> LightSample:
    cos_limit = light.cone_cosine
    direction = around(scale(load(light.axis), -1.0), in_cone(cos_limit, u, v))
    return LightSample(direction, FAR, 2 / (math.pi * (1 + cos_limit)))


@helper
def _sample_sphere(light: Record, offset: Vec3, normal: Vec3, u: float, v: float) -> LightSample:
    squared, radius_squared = dot(offset, offset), np.float64(light.radius) ** 2
    if squared > radius_squared:
        cos_limit = math.sqrt(1 - radius_squared / squared)
        direction = around(unit(offset), in_cone(cos_limit, u, v))
        weight, side = 2 / ((1 + cos_limit) * squared), -1.0
    else:
        direction = around(normal, in_cone(0.0, u, v))
        weight, side = 2 / (radius_squared + TINY), 1.0
    middle = dot(offset, direction)
    distance = middle + side * math.sqrt(max(radius_squared - squared + middle * middle, 0.0))
    return LightSample(direction, distance, POINT_INTENSITY * weight)


@helper
def _sample_facing_disk(light: Record, offset: Vec3, u: float, v: float) -> LightSample:
    centre_distance, radius = length(offset), light.radius * math.sqrt(u)
    x, y = on_circle(v)
    distance = math.sqrt(centre_distance**2 + radius**2) + 1e-9
    direction = around(unit(offset), scale((radius * x, radius * y, centre_distance), 1 / distance))
    return LightSample(direction, distance, POINT_INTENSITY * centre_distance / distance**3)


@helper
def leaving_direction(light: Record, direction: Vec3) -> Vec3:
    """In the lamp's own space, for the direction towards it."""
    rows = light.to_lamp
    return unit((-dot(load(rows[0]), direction), -dot(load(rows[1]), direction), -dot(load(rows[2]), direction)))


@helper
def _spot_factor(light: Record, direction: Vec3) -> float:
    cosine = -leaving_direction(light, direction)[2]
    t = clamp((cosine - light.spot_cosine) / ((1 - light.spot_cosine) * light.spot_blend + 1e-9), 0.0, 1.0)
    return t * t * (3 - 2 * t)


@helper
def _on_flat_shape(light: Record, u: float, v: float) -> tuple[float, float]:
    if light.shape == _TRIANGLE:
        _, a, b = in_triangle(u, v)
        return a - 1 / 3, b - 1 / 3
    if light.shape == _ELLIPSE:
        x, y = on_circle(v)
        return math.sqrt(u) * x, math.sqrt(u) * y
    return 2 * u - 1, 2 * v - 1


@helper
def _lamp_holds(light: Record, offset: Vec3) -> bool:
    x, y = load(light.x), load(light.y)
    xx, xy, yy, px, py = dot(x, x), dot(x, y), dot(y, y), dot(offset, x), dot(offset, y)
    a, b = (px * yy - py * xy) / (xx * yy - xy * xy), (py * xx - px * xy) / (xx * yy - xy * xy)
    return a * a + b * b <= 1 if light.shape == _ELLIPSE else abs(a) <= 1 and abs(b) <= 1


@helper
def _in_spherical_triangle(a: Vec3, b: Vec3, c: Vec3, u: float, v: float) -> tuple[Vec3, float]:
    """A uniform direction between three unit vectors, and their solid angle (Arvo 1995)."""
    volume, cos_side = abs(dot(a, cross(b, c))), dot(a, b)
    solid_angle = 2 * math.atan2(volume, 1 + cos_side + dot(b, c) + dot(a, c))
    corner = math.atan2(volume, dot(b, c) - cos_side * dot(a, c))
    sin_corner, cos_corner = math.sin(corner), math.cos(corner)
    s, t = math.sin(u * solid_angle - corner), math.cos(u * solid_angle - corner)
    p, q = t - cos_corner, s + sin_corner * cos_side
    cosine = clamp(((q * t - p * s) * cos_corner - q) / ((q * s + p * t) * sin_corner + TINY), -1.0, 1.0)
    cut = along(scale(a, cosine), unit(along(c, a, -dot(c, a))), math.sqrt(1 - cosine**2))
    z = clamp(1 - v * (1 - dot(cut, b)), -1.0, 1.0)
    return along(scale(b, z), unit(along(cut, b, -dot(cut, b))), math.sqrt(1 - z * z)), solid_angle


@helper
def _corner(light: Record, offset: Vec3, number: int) -> Vec3:
    """The direction to a corner of a triangle or a rectangle, whose centre is at the offset."""
    if light.shape == _TRIANGLE:
        a, b = (number == 1) - 1 / 3, (number == 2) - 1 / 3
    else:
        a, b = (1.0 if 1 <= number <= 2 else -1.0), (1.0 if number >= 2 else -1.0)
    return unit(along(along(offset, load(light.x), a), load(light.y), b))


@helper
def _sample_flat(light: Record, offset: Vec3, u: float, v: float) -> LightSample:
    """Pick a point on the shape. Where it looms large, pick a direction instead, some or all of the time."""
    toward = scale(load(light.axis), -1.0)
    height = dot(offset, toward)
    if light.shape == _TRIANGLE and height < 0:
        toward, height = scale(toward, -1.0), -height
    if height <= 1e-6 * light.radius:
        return LightSample(toward, 0.0, 0.0)

    half_spread, cos_limit = np.float64(light.half_spread), light.cone_cosine
    cone_angle = 2 * math.pi * (1 - cos_limit)
    aside = max(math.sqrt(abs(dot(offset, offset) - height**2)) - light.radius, 0.0)
    looming = (light.area * height / cone_angle) ** 2 / (height**2 + aside**2) ** 3
    by_direction = (
        0.0
        if looming < (_LOOMING_TRIANGLE if light.shape == _TRIANGLE else _LOOMING_LAMP)
        else 1.0
        if half_spread < _PARALLEL_BEAM and looming > 4
        else _MOST_BY_DIRECTION * looming / (looming + 1)
    )

    if by_direction and light.shape == _TRIANGLE:
        corners = _corner(light, offset, 0), _corner(light, offset, 1), _corner(light, offset, 2)
        direction, solid_angle = _in_spherical_triangle(corners[0], corners[1], corners[2], u, v)
        return LightSample(
            direction, height / max(dot(direction, toward), 1e-9), solid_angle / (math.pi**2 * light.area)
        )
    if u < by_direction:
        direction = around(toward, in_cone(cos_limit, u / by_direction, v))
        distance = height / (dot(direction, toward) + TINY)
        if not _lamp_holds(light, sub(scale(direction, distance), offset)):
            return LightSample(direction, 0.0, 0.0)
    else:
        a, b = _on_flat_shape(light, (u - by_direction) / (1 - by_direction), v)
        target = along(along(offset, load(light.x), a), load(light.y), b)
        direction, distance = unit(target), length(target)

    cosine = height / distance
    density = by_direction / cone_angle + (1 - by_direction) * distance**2 / (light.area * cosine)
    weight = 1 / (math.pi**2 * light.area * density)
    if half_spread <= FULL_SPREAD:
        tangent, limit = length(along(direction, toward, -dot(direction, toward))) / cosine, math.tan(half_spread)
        weight *= max(limit - tangent, 0.0) / (limit - half_spread)
    return LightSample(direction, distance, weight)


@helper
def _sample_virtual(light: Record, offset: Vec3) -> LightSample:
    """With the falloff of a disk, which stays finite close by."""
    direction, squared = unit(offset), dot(offset, offset)
    cosine = max(-dot(direction, load(light.axis)), 0.0)
    return LightSample(direction, math.sqrt(squared), FLAT_INTENSITY * cosine / (squared + light.area / math.pi))


@helper
def sample_light(light: Record, origin: Vec3, normal: Vec3, u: float, v: float) -> LightSample:
    if light.shape == _SUN:
        return _sample_sun(light, u, v)
    offset = sub(load(light.centre), origin)
    if light.shape == _VIRTUAL:
        return _sample_virtual(light, offset)
    if light.shape == _SPHERE:
        sample = _sample_sphere(light, offset, normal, u, v)
    elif light.shape == _FACING_DISK:
        sample = _sample_facing_disk(light, offset, u, v)
    else:
        return _sample_flat(light, offset, u, v)
    if light.spot_cosine == NO_SPOT:
        return sample
    return LightSample(sample.direction, sample.distance, sample.weight * _spot_factor(light, sample.direction))


@helper
def has_edges(light: Record) -> bool:
    """Whether its beam can end sharply without any shadow."""
    return bool(light.spot_cosine != NO_SPOT or light.half_spread <= FULL_SPREAD or light.profile != NO_PROFILE)


@helper
def is_polygon(light: Record) -> bool:
    return bool((light.shape == _TRIANGLE or light.shape == _RECTANGLE) and not has_edges(light))


@helper
def _edge_term(a: Vec3, b: Vec3, normal: Vec3) -> float:
    across = cross(a, b)
    sine = length(across)
    return math.atan2(np.float32(sine), np.float32(dot(a, b))) * dot(across, normal) / (sine + TINY)


@helper
def polygon_weight(light: Record, origin: Vec3, normal: Vec3) -> float:
    """Times the light's colour, its exact unshadowed irradiance / pi: Lambert's formula, clipped at the horizon."""
    offset = sub(load(light.centre), origin)
    height = -dot(offset, load(light.axis))
    if (abs(height) if light.shape == _TRIANGLE else height) <= 1e-6 * light.radius:
        return 0.0
    corners = 3 if light.shape == _TRIANGLE else 4
    total, start, rising, setting = 0.0, _corner(light, offset, corners - 1), ZERO, ZERO
    for number in range(corners):
        end = _corner(light, offset, number)
        start_height, end_height = dot(start, normal), dot(end, normal)
        if start_height > 0 and end_height > 0:
            total += _edge_term(start, end, normal)
        elif start_height > 0:
            setting = along(scale(end, start_height), start, -end_height)
            total += _edge_term(start, setting, normal)
        elif end_height > 0:
            rising = along(scale(start, end_height), end, -start_height)
            total += _edge_term(rising, end, normal)
        start = end
    if setting != ZERO:
        total += _edge_term(setting, rising, normal)
    return FLAT_INTENSITY * abs(total) / (2 * light.area)
