"""Everything that gives light, as one table: lamps, the sky's peaks and emissive triangles."""

import math

import numpy as np

from ..numeric.arrays import Array
from ..numeric.sampling import triangle_pieces
from ..scene import EMISSION, Instance, Lamp, Scene, Shape, Sky, transform
from ..trace.materials import Materials
from ..trace.rays import HIT
from .shapes import LIGHT, NO_CONE

_NARROWEST_SPREAD = 1e-3  # half angle that stands for a parallel beam
_PIECE_PIXELS = 6  # a textured emitter is cut into pieces about this many swatch pixels across
_PIECES = 1 << 13  # at most, for one instance


def _emitting_triangles(scene: Scene) -> dict[int, Array]:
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


def scene_lights(scene: Scene, materials: Materials, group: str | None) -> tuple[Array, Array]:
    """The lights of one group, or of all: those whose direct light is baked, and those of which only the bounce is."""
    lamps = [lamp for lamp in scene.lamps if group in (None, lamp.group)]
    tables = [lamp_lights([lamp for lamp in lamps if lamp.direct])]
    tables += [_sky_lights(scene.sky)] if group in (None, scene.sky.group) else []
    tables += [
        _shining(_mesh_lights(scene, materials, index, triangles))
        for index, triangles in _emitting_triangles(scene).items()
        if group in (None, scene.instances[index].group)
    ]
    return np.concatenate(tables), lamp_lights([lamp for lamp in lamps if not lamp.direct])


def lamp_lights(lamps: list[Lamp]) -> Array:
    return _shining(np.array([_lamp_light(lamp) for lamp in lamps], LIGHT))


def _shining(lights: Array) -> Array:
    return lights[lights["color"].any(1) & np.isfinite(lights["color"] + lights["position"]).all(1)]


def _lamp_light(lamp: Lamp) -> Array:
    light = np.zeros((), LIGHT)
    x, y, z, position = lamp.matrix[:3].T
    axis = -z / (np.linalg.norm(z) or 1)
    light["shape"], light["color"], light["position"], light["axis"] = lamp.shape, lamp.color, position, axis
    light["lights"], light["blockers"] = lamp.lights, lamp.blockers
    light["radius"], light["cone"] = lamp.size[0], NO_CONE
    if lamp.shape == Shape.SUN:
        light["position"] = -axis
    elif lamp.shape in (Shape.RECTANGLE, Shape.ELLIPSE):
        x, y = x * max(lamp.size[0], 1e-6) / 2, y * max(lamp.size[1], 1e-6) / 2
        normal = np.cross(x, y)
        area = np.linalg.norm(normal)
        light["x"], light["y"], light["radius"] = x, y, np.linalg.norm(np.abs(x) + np.abs(y))
        light["area"] = area * (math.pi if lamp.shape == Shape.ELLIPSE else 4)
        light["axis"] = normal * math.copysign(1 / (area or 1), normal @ axis)
        light["cone"] = max(lamp.spread / 2, _NARROWEST_SPREAD)
        light["color"] *= area > 0
    elif lamp.spot:
        light["x"], light["y"], light["axis"] = np.linalg.pinv(lamp.matrix[:3, :3]) * [[1], [1], [-1]]
        light["cone"], light["blend"] = math.cos(lamp.spot[0] / 2), lamp.spot[1]
    return light


def _sky_lights(sky: Sky) -> Array:
    lights = np.zeros(len(sky.peak_radii), LIGHT)
    lights["shape"], lights["cone"] = Shape.SUN, NO_CONE
    lights["position"], lights["color"], lights["radius"] = sky.peak_directions, sky.peak_irradiance, sky.peak_radii
    return lights


def _mesh_lights(scene: Scene, materials: Materials, index: int, triangles: Array) -> Array:
    """One light for each piece of each emitting triangle, with that piece's mean colour."""
    instance = scene.instances[index]
    mesh, binding = scene.meshes[instance.mesh], scene.bindings[instance.binding]
    corners = transform(instance.matrix, mesh.positions[mesh.corner_vertices[mesh.triangles[triangles]]])
    pixels = np.zeros(len(triangles))
    if len(binding.uvs):
        sizes = materials.sizes[binding.swatch[triangles]]
        pixels = (np.ptp(binding.uvs[triangles], axis=1) * sizes[:, ::-1]).max(1) * (sizes.prod(1) > 1)
    most = min(64, max(1, math.isqrt(_PIECES // len(triangles))))
    cuts = np.clip(np.ceil(pixels / _PIECE_PIXELS), 1, most).astype(int)
    probes = triangle_pieces(_PIECE_PIXELS if pixels.any() else 1).mean(1)

    tables = []
    for count in np.unique(cuts).tolist():
        pieces, chosen = triangle_pieces(count), cuts == count
        hits = np.zeros((chosen.sum(), len(pieces), len(probes)), HIT)
        hits["instance"], hits["triangle"] = index, triangles[chosen, None, None]
        _, hits["u"], hits["v"] = np.moveaxis(probes @ pieces, 2, 0)
        radiance = materials.at(hits.ravel())[:, EMISSION].reshape(-1, len(probes), 3).mean(1)
        tables.append(_triangle_lights(instance, (pieces @ corners[chosen, None]).reshape(-1, 3, 3), radiance))
    return np.concatenate(tables)


def _triangle_lights(instance: Instance, corners: Array, radiance: Array) -> Array:
    lights = np.zeros(len(corners), LIGHT)
    edges = corners[:, 1:] - corners[:, :1]
    normals = np.cross(edges[:, 0], edges[:, 1])
    area = np.linalg.norm(normals, axis=1, keepdims=True) / 2
    lights["shape"], lights["cone"] = Shape.TRIANGLE, math.pi / 2
    lights["lights"], lights["blockers"] = instance.lights, instance.blockers
    lights["position"], lights["x"], lights["y"] = corners[:, 0], edges[:, 0], edges[:, 1]
    lights["axis"], lights["radius"] = normals / np.maximum(2 * area, 1e-30), np.linalg.norm(edges, axis=2).max(1)
    lights["area"], lights["color"] = area[:, 0], math.pi * area * radiance
    return lights
