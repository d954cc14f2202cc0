"""How much each place is looked at: from cameras, from marked volumes, and from wherever someone could stand."""

import numpy as np

from ..atlas.surface import Surface
from ..light.sources import eye_lights
from ..light.tree import LightTree, light_trees
from ..numeric.arrays import Floats
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, systematic_choice
from ..scene import Scene, transform
from ..trace.batches import cast_rays
from ..trace.tracer import SURFACES, WALLS, Tracer
from .points import scatter_points, turned_over

_EYE_HEIGHT, _HEADROOM = 1.6, 1.8  # metres
_LEVEL = 0.8  # least upward part of a floor's normal
_STANDING_PLACES = 1 << 12
_LAYERS = 4  # faces that a roof may have, above the room under it
# What a square metre of floor counts for, against one indoors.
_OUTDOORS, _ROOF = 0.25, 0.005
_CAMERA_SHARE, _FOCUS_SHARE = 0.5, 8  # of all the standing places together
_MOSTLY_OUTDOORS = 0.1  # share of the attention, under which the rooms tell nothing
_FOCUS_EYES = 256
_UP = np.array([0, 0, 1.0])


def viewers(
    pool: Pool, tracer: Tracer, samples: Samples, scene: Scene, surface: Surface
) -> tuple[list[LightTree], bool]:
    """As lamps, whose light on a surface is the attention that it gets. Also whether the scene tells where they are."""
    positions, weights = _standing_eyes(pool, tracer, samples, surface, scene.unit)
    groups = [(positions, weights / max(float(weights.sum()), 1e-30))]
    if len(scene.cameras):
        groups.append((scene.cameras, np.full(len(scene.cameras), _CAMERA_SHARE / len(scene.cameras))))
    for matrix in scene.focus:
        inside = transform(matrix, np.random.default_rng(0).uniform(-1, 1, (_FOCUS_EYES, 3)))
        groups.append((inside, np.full(_FOCUS_EYES, _FOCUS_SHARE / (_FOCUS_EYES * len(scene.focus)))))
    lights = eye_lights(*(np.concatenate(field) for field in zip(*groups, strict=True)))
    # The falloff of a disk keeps the nearest surfaces from taking all the attention.
    lights["radius"] = _EYE_HEIGHT * scene.unit / 4
    return light_trees(lights, SURFACES), len(groups) > 1 or weights[
        weights == 1
    ].sum() > _MOSTLY_OUTDOORS * weights.sum()


def _standing_eyes(
    pool: Pool, tracer: Tracer, samples: Samples, surface: Surface, unit: float
) -> tuple[Floats, Floats]:
    floors = surface.areas * (surface.face_normals[:, 2] > _LEVEL)
    if not floors.any():
        return np.zeros((0, 3)), np.zeros(0)
    feet = scatter_points(pool, tracer, surface, samples, systematic_choice(floors, _STANDING_PLACES))
    above = cast_rays(tracer, feet["origin"], _UP, WALLS)
    is_roof, origins = np.zeros(len(feet), np.bool_), turned_over(tracer, feet)["origin"]
    for _ in range(_LAYERS):
        below = cast_rays(tracer, origins, -_UP, WALLS)
        found = below["instance"] >= 0
        is_roof |= found & ~below["is_back"] & (below["distance"] > _HEADROOM * unit)
        origins[found] = turned_over(tracer, below["point"][found])["origin"]
    weights = np.where(above["instance"] >= 0, 1, np.where(is_roof, _ROOF, _OUTDOORS))
    fits = above["distance"] > _HEADROOM * unit
    return feet["origin"][fits] + _EYE_HEIGHT * unit * _UP, weights[fits]
