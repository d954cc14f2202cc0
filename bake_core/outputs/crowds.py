"""One colour for each of very many copies of a mesh, such as scattered grass."""

import numpy as np

from ..level import Level
from ..light.radiosity import solve_bounce
from ..light.soft import point_light
from ..numeric.arrays import Floats, Ints, Records, spans
from ..numeric.sampling import systematic_choice
from ..quality import QUALITIES
from ..result import Colored
from ..scene import LUMINANCE, Receiver
from ..trace.rays import POINT

_POINTS = 4  # on each copy, and each on both sides
_RAYS_IN_ALL = 1 << 22
_MOST_WALKS = 1 << 15
_CHUNK = 1 << 9  # copies


def crowd_colors(level: Level, receivers: list[Receiver]) -> list[Colored]:
    """The mean, over a few points on each, of the light on their brighter side."""
    pool, tracer, samples = level.pool, level.tracer, level.samples
    points = _points(level, np.array([receiver.instance for receiver in receivers]))
    starts = points.ravel()[:: (points.size // _MOST_WALKS + 1) | 1].copy()
    bounce = solve_bounce(pool, tracer, samples, level.lights, starts, QUALITIES["draft"], level.settings.bounces)
    rays = 1 << int(np.clip(np.log2(_RAYS_IN_ALL / points.size), 2, 6))

    def colors(span: slice) -> Floats:
        some, index = points[span].ravel(), 2 * _POINTS * span.start
        light = point_light(tracer, samples, bounce, level.lights.baked, some, rays, index).reshape(-1, _POINTS, 2, 3)
        front, back = light[:, :, 0], light[:, :, 1]
        brighter = np.where(((front - back) @ LUMINANCE > 0)[..., None], front, back)
        return np.maximum(np.nan_to_num(brighter.mean(1, keepdims=True)), 0)

    return [Colored(color, None) for color in np.concatenate(pool.map(colors, spans(len(points), _CHUNK), share=1))]


def _points(level: Level, instances: Ints) -> Records:
    """(copies, _POINTS, 2 sides) POINTs."""
    scene = level.scene
    points = np.zeros((len(instances), _POINTS, 2), POINT)
    meshes = np.array([scene.instances[number].mesh for number in instances])
    for number in np.unique(meshes):
        mesh, copies = scene.meshes[number], np.flatnonzero(meshes == number)
        corners = np.nan_to_num(mesh.positions)[mesh.corner_vertices[mesh.triangles]]
        areas = np.linalg.norm(np.cross(*np.diff(corners, axis=1).swapaxes(0, 1)), axis=1)
        matrices = np.array([scene.instances[each].matrix for each in instances[copies]])
        chosen = corners[systematic_choice(areas + 1e-30, _POINTS)]
        placed = np.einsum("cij,ptj->cpti", matrices[:, :3, :3], chosen) + matrices[:, None, None, :3, 3]
        normals = np.cross(placed[:, :, 1] - placed[:, :, 0], placed[:, :, 2] - placed[:, :, 0])
        lengths = np.linalg.norm(normals, axis=2, keepdims=True)
        normals = np.where(lengths > 0, normals / (lengths + 1e-300), (0, 0, 1))[:, :, None] * [[1], [-1]]
        margins = level.tracer.margins[instances[copies], None, None, None]
        points["origin"][copies] = placed.mean(2)[:, :, None] + margins * normals
        points["normal"][copies] = points["face_normal"][copies] = normals
    points["instance"] = instances[:, None, None]
    return points
