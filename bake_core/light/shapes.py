"""Sampling one light from one point, in Cycles' units."""

import math
from typing import NamedTuple

import numpy as np

from ..numeric.jit import Record, helper
from ..numeric.sampling import in_cone, in_triangle, on_circle
from ..numeric.vectors import TINY, Vec3, add, along, around, clamp, cross, dot, length, load, scale, sub, unit
from ..scene import Shape
from ..trace.rays import FAR, VECTOR

LIGHT = np.dtype(
    [
        ("shape", np.int32),
        ("position", VECTOR),  # centre; a triangle's first corner; the direction towards a sun
        ("x", VECTOR),  # half width; a triangle's first edge; for a spot, with y and axis, the rows of world-to-lamp
        ("y", VECTOR),
        ("axis", VECTOR),  # where it shines
        ("color", VECTOR),  # watts; irradiance for a sun; pi * area * radiance for a flat shape
        ("radius", np.float32),  # a sun's half angle; a flat shape's bounding radius
        ("area", np.float32),
        ("cone", np.float32),  # cosine of a spot's half angle, or -2; an area lamp's half spread
        ("blend", np.float32),  # a spot's; the side of a speck's patch
        ("exposure", np.float32),  # of a speck: scales how often it is sampled
        ("lights", np.int32),  # link set
        ("blockers", np.int32),  # link set
    ]
)
NO_CONE = -2.0
FULL_SPREAD = 1.57  # half angles above this are the whole hemisphere

_SUN, _SPHERE, _FACING_DISK = int(Shape.SUN), int(Shape.SPHERE), int(Shape.FACING_DISK)
_ELLIPSE, _TRIANGLE, _SPECK = int(Shape.ELLIPSE), int(Shape.TRIANGLE), int(Shape.SPECK)
_NEAR_PATCH = 2.0  # sides
_POINT_INTENSITY = 1 / (4 * math.pi**2)


class LightSample(NamedTuple):
    direction: Vec3  # from the point to the light
    distance: float
    weight: float  # times the light's colour and the receiver's cosine, it estimates irradiance / pi


@helper
def _sample_sun(light: Record, u: float, v: float) -> LightSample:
    cos_limit = math.cos(np.float64(light.radius))
    direction = around(load(light.position), in_cone(cos_limit, u, v))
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
    return LightSample(direction, distance, _POINT_INTENSITY * weight)


@helper
def _sample_facing_disk(light: Record, offset: Vec3, u: float, v: float) -> LightSample:
    centre_distance, radius = length(offset), light.radius * math.sqrt(u)
    x, y = on_circle(v)
    distance = math.sqrt(centre_distance**2 + radius**2) + 1e-9
    direction = around(unit(offset), scale((radius * x, radius * y, centre_distance), 1 / distance))
    return LightSample(direction, distance, _POINT_INTENSITY * centre_distance / distance**3)


@helper
def _spot_factor(light: Record, direction: Vec3) -> float:
    local = (dot(load(light.x), direction), dot(load(light.y), direction), dot(load(light.axis), direction))
    t = clamp((-unit(local)[2] - light.cone) / ((1 - light.cone) * light.blend + 1e-9), 0.0, 1.0)
    return t * t * (3 - 2 * t)


@helper
def _on_flat_shape(light: Record, u: float, v: float) -> tuple[float, float]:
    if light.shape == _TRIANGLE:
        _, a, b = in_triangle(u, v)
        return a, b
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
def _sample_flat(light: Record, offset: Vec3, u: float, v: float) -> LightSample:
    """Pick a point on the shape. Where it looms large, pick a direction instead, some or all of the time."""
    toward = scale(load(light.axis), -1.0)
    height = dot(offset, toward)
    if light.shape == _TRIANGLE and height < 0:
        toward, height = scale(toward, -1.0), -height
    if height <= 1e-6 * light.radius:
        return LightSample(toward, 0.0, 0.0)

    half_spread = np.float64(light.cone)
    cos_limit = 0.0 if half_spread > FULL_SPREAD else math.cos(half_spread)
    cone_angle = 2 * math.pi * (1 - cos_limit)
    aside = max(math.sqrt(abs(dot(offset, offset) - height**2)) - light.radius, 0.0)
    looming = (light.area * height / cone_angle) ** 2 / (height**2 + aside**2) ** 3
    by_direction = (
        0.0
        if looming < (1e-3 if light.shape == _TRIANGLE else 0.02)
        else 1.0
        if half_spread < 0.05 and looming > 4
        else 0.7 * looming / (looming + 1)
    )

    if by_direction and light.shape == _TRIANGLE:
        second, third = unit(add(offset, load(light.x))), unit(add(offset, load(light.y)))
        direction, solid_angle = _in_spherical_triangle(unit(offset), second, third, u, v)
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
def near_share(distance: float, patch_size: float) -> float:
    """How much of a hot patch's light gather rays carry. From close by they find it easily; its specks do the rest."""
    return clamp(2 - distance / (_NEAR_PATCH * patch_size), 0.0, 1.0)


@helper
def _sample_speck(light: Record, offset: Vec3) -> LightSample:
    direction, distance = unit(offset), length(offset)
    cosine = max(-dot(direction, load(light.axis)), 0.0)
    return LightSample(
        direction, distance, cosine * (1 - near_share(distance, light.blend)) / ((math.pi * distance) ** 2 + TINY)
    )


@helper
def sample_light(light: Record, origin: Vec3, normal: Vec3, u: float, v: float) -> LightSample:
    if light.shape == _SUN:
        return _sample_sun(light, u, v)
    offset = sub(load(light.position), origin)
    if light.shape == _SPECK:
        return _sample_speck(light, offset)
    if light.shape == _SPHERE:
        sample = _sample_sphere(light, offset, normal, u, v)
    elif light.shape == _FACING_DISK:
        sample = _sample_facing_disk(light, offset, u, v)
    else:
        return _sample_flat(light, offset, u, v)
    if light.cone == NO_CONE:
        return sample
    return LightSample(sample.direction, sample.distance, sample.weight * _spot_factor(light, sample.direction))
