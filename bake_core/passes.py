"""The passes of a bake. Each has receivers, a view of the scene and an atlas of its own.

The main pass makes the lightmap. Each further level of detail has one, and so has vertex lighting.
"""

import math
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .atlas.surface import Surface, surface_of
from .limits import USUAL_FILL
from .scene import Relight, Scene, with_own_pages
from .settings import Settings

_VERTEX_TEXELS = 2.6  # along the side of the map that vertex colours are fitted to, for the root of each triangle


class Pass(NamedTuple):
    numbers: list[int]  # of its receivers, among all the scene's
    surface: Surface
    scene: Scene  # with only those, and only one level of detail of each thing
    lod: int
    by_vertex: bool


def shown_at(scene: Scene, lod: int) -> Scene:
    """With each thing at that level of detail, or at its last."""
    instances = [
        each
        if each.lod == lod or (each.lod < lod and each.last_lod)
        else each._replace(casts_shadow=False, bounces=False)
        for each in scene.instances
    ]
    return scene._replace(instances=instances)


def passes_of(scene: Scene) -> list[Pass]:
    """Those that have any area to light."""
    groups = defaultdict(list)
    for number, receiver in enumerate(scene.receivers):
        if not receiver.in_crowd:
            groups[receiver.by_vertex, scene.instances[receiver.instance].lod].append(number)
    passes = []
    for (by_vertex, lod), numbers in sorted(groups.items()):
        while any(scene.receivers[number].relight != Relight.NONE for number in numbers):
            chosen = scene._replace(receivers=[scene.receivers[number] for number in numbers])
            surface = surface_of(chosen)
            has_area = np.diff(surface.triangle_offsets) > 0
            if has_area.all():
                passes.append(Pass(numbers, surface, with_own_pages(shown_at(chosen, lod)), lod, by_vertex))
                break
            numbers = np.array(numbers)[has_area].tolist()
    return passes


def adapted(one: Pass, settings: Settings, density: float) -> tuple[Scene, Settings]:
    """What the pass bakes, and how. `density` is the main pass's texels per unit, or 0 if there is none yet."""
    if one.by_vertex:
        side = int(np.clip(_VERTEX_TEXELS * np.sqrt(len(one.surface.areas) + 2 * settings.vertex_budget), 512, 4096))
        simple = Settings(quality=settings.quality, size=side, bounces=settings.bounces, seed=settings.seed)
        if settings.vertex_shadows:
            return one.scene, simple
        ghosts = [instance._replace(casts_shadow=False, stops_rays=False) for instance in one.scene.instances]
        return one.scene._replace(instances=ghosts), replace(simple, quality="draft", bounces=0)
    if density and not (settings.density or one.scene.kept_pages):
        # The smallest page that comes near the main one's density, and has some room for each triangle.
        texels = max(float(one.surface.areas.sum()) * density**2 / USUAL_FILL, 16 * len(one.surface.areas))
        return one.scene, replace(settings, size=min(max(1 << round(math.log2(texels) / 2), 128), settings.size))
    return one.scene, settings
