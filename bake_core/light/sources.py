"""Everything that gives light, as one table: lamps, the sky's peaks and emissive triangles."""

import math

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.sampling import triangle_pieces
from ..scene import EMISSION, Instance, Lamp, Scene, Shape, Sky, transform
from ..trace.materials import Materials, colors_at
from .profiles import NO_PROFILE, distinct_profiles, profiles_of
from .shapes import FULL_SPREAD, NO_SPOT, SOURCE
from .tree import LightTree, light_trees

_NARROWEST_SPREAD = 1e-3  # half angle that stands for a parallel beam
_PIECE_PIXELS = 6  # a textured emitter is cut into pieces about this many swatch pixels across
_PIECES = 1 << 13  # at most, for one instance


def _emitting_triangles(scene: Scene) -> dict[int, Ints]:
    """For each instance that has any."""
    emissive = np.array([swatch[:, :, EMISSION].any() for swatch in scene.swatches])
    by_binding = [np.flatnonzero(emissive[binding.swatch]) for binding in scene.bindings] if emissive.any() else []
    return {
        index: by_binding[instance.binding]
        for index, instance in enumerate(scene.instances)
        if by_binding and instance.bounces and len(by_binding[instance.binding])
    }


def light_groups(scene: Scene) -> list[str | None]:
    """The groups that give light. The empty name is that of light in no group."""
    groups = {lamp.group for lamp in scene.lamps} | {
        scene.instances[index].group for index in _emitting_triangles(scene)
    }
    if scene.sky.radiance.any() or len(scene.sky.peak_radii):
        groups.add(scene.sky.group)
    return [*sorted(groups)]


def scene_trees(scene: Scene, materials: Materials, group: str | None) -> tuple[list[LightTree], list[LightTree]]:
    """The lights of one group, or of all: those whose direct light is baked, and those of which only the bounce is."""
    lamps = [lamp for lamp in scene.lamps if group in (None, lamp.group)]
    others = [_sky_lights(scene.sky)] if group in (None, scene.sky.group) else []
    others += [
        _shining(_mesh_lights(scene, materials, index, triangles))
        for index, triangles in _emitting_triangles(scene).items()
        if group in (None, scene.instances[index].group)
    ]
    return lamp_trees([lamp for lamp in lamps if lamp.direct], *others), lamp_trees(
        [lamp for lamp in lamps if not lamp.direct]
    )


def lamp_trees(lamps: list[Lamp], *others: Records) -> list[LightTree]:
    profiles = profiles_of(lamps)
    return [tree._replace(profiles=profiles) for tree in light_trees(np.concatenate([_lamp_lights(lamps), *others]))]


def _lamp_lights(lamps: list[Lamp]) -> Records:
    """Their profiles are numbered as `profiles_of` stacks them."""
    lights, numbers = np.array([_lamp_light(lamp) for lamp in lamps], SOURCE), list(distinct_profiles(lamps))
    lights["profile"] = [numbers.index(id(lamp.profile)) if lamp.profile else NO_PROFILE for lamp in lamps]
    return _shining(lights)


def _shining(lights: Records) -> Records:
    return lights[lights["color"].any(1) & np.isfinite(lights["color"] + lights["centre"]).all(1)]


def blank_lights(count: int, shape: Shape) -> Records:
    """SOURCEs with no spot and a full spread."""
    lights = np.zeros(count, SOURCE)
    lights["shape"], lights["spot_cosine"], lights["half_spread"] = shape, NO_SPOT, math.pi / 2
    lights["exposure"], lights["profile"] = 1, NO_PROFILE
    return lights


def _lamp_light(lamp: Lamp) -> np.void:
    light = blank_lights(1, lamp.shape)[0]
    x, y, z, centre = lamp.matrix[:3].T
    axis = -z / (np.linalg.norm(z) or 1)
    light["color"], light["centre"], light["axis"] = lamp.color, centre, axis
    light["lights"], light["blockers"] = lamp.lights, lamp.blockers
    light["radius"] = lamp.radius
    if lamp.shape == Shape.SUN:
        light["radius"], light["cone_cosine"] = lamp.half_angle, math.cos(lamp.half_angle)
    if lamp.spot or lamp.profile:
        light["to_lamp"] = np.linalg.pinv(lamp.matrix[:3, :3])
    if lamp.shape in (Shape.RECTANGLE, Shape.ELLIPSE):
        x, y = x * max(lamp.size[0], 1e-6) / 2, y * max(lamp.size[1], 1e-6) / 2
        normal = np.cross(x, y)
        area = np.linalg.norm(normal)
        light["x"], light["y"], light["radius"] = x, y, max(np.linalg.norm(x + y), np.linalg.norm(x - y))
        light["area"] = area * (math.pi if lamp.shape == Shape.ELLIPSE else 4)
        light["axis"] = normal * math.copysign(1 / (area or 1), normal @ axis)
        light["half_spread"] = max(lamp.spread / 2, _NARROWEST_SPREAD)
        light["cone_cosine"] = math.cos(light["half_spread"]) * (light["half_spread"] <= FULL_SPREAD)
        light["color"] *= area > 0
    elif lamp.spot:
        light["spot_cosine"], light["spot_blend"] = math.cos(lamp.spot[0] / 2), lamp.spot[1]
    return light


def _sky_lights(sky: Sky) -> Records:
    lights = blank_lights(len(sky.peak_radii), Shape.SUN)
    lights["axis"], lights["color"], lights["radius"] = -sky.peak_directions, sky.peak_irradiance, sky.peak_radii
    lights["cone_cosine"] = np.cos(sky.peak_radii, dtype=np.float64)
    return lights


def _mesh_lights(scene: Scene, materials: Materials, index: int, triangles: Ints) -> Records:
    """One light for each piece of each emitting triangle, with that piece's mean colour."""
    instance = scene.instances[index]
    mesh, binding = scene.meshes[instance.mesh], scene.bindings[instance.binding]
    corners = transform(instance.matrix, mesh.positions[mesh.corner_vertices[mesh.triangles[triangles]]])
    pixels = np.zeros(len(triangles))
    if len(binding.uvs):
        sizes = materials.swatches[binding.swatch[triangles], 1:]
        pixels = (np.ptp(binding.uvs[triangles], axis=1) * sizes[:, ::-1]).max(1) * (sizes.prod(1) > 1)
    most = min(64, max(1, math.isqrt(_PIECES // len(triangles))))
    cuts = np.clip(np.ceil(pixels / _PIECE_PIXELS), 1, most).astype(int)
    probes = triangle_pieces(_PIECE_PIXELS if pixels.any() else 1).mean(1)

    tables = []
    for count in np.unique(cuts).tolist():
        pieces, chosen = triangle_pieces(count), cuts == count
        colors = colors_at(materials, index, triangles[chosen], (probes @ pieces).reshape(-1, 3), EMISSION)
        radiance = colors.reshape(-1, len(probes), 3).mean(1)
        tables.append(_triangle_lights(instance, (pieces @ corners[chosen, None]).reshape(-1, 3, 3), radiance))
    return np.concatenate(tables)


def _triangle_lights(instance: Instance, corners: Floats, radiance: Floats) -> Records:
    lights = blank_lights(len(corners), Shape.TRIANGLE)
    edges, centres = corners[:, 1:] - corners[:, :1], corners.mean(1)
    normals = np.cross(edges[:, 0], edges[:, 1])
    area = np.linalg.norm(normals, axis=1, keepdims=True) / 2
    lights["lights"], lights["blockers"] = instance.lights, instance.blockers
    lights["centre"], lights["x"], lights["y"] = centres, edges[:, 0], edges[:, 1]
    lights["axis"] = normals / np.maximum(2 * area, 1e-30)
    lights["radius"] = np.linalg.norm(corners - centres[:, None], axis=2).max(1)
    lights["area"], lights["color"] = area[:, 0], math.pi * area * radiance
    return lights


def eye_lights(positions: Floats, weights: Floats | float) -> Records:
    """White point lights that stand for viewers: what they light is what those see."""
    lights = blank_lights(len(positions), Shape.FACING_DISK)
    lights["centre"], lights["color"] = positions, np.reshape(weights, (-1, 1))
    return lights
