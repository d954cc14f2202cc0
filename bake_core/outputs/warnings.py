"""Mistakes in the scene that show in its light."""

import numpy as np

from ..errors import Notice
from ..level import Level
from ..light.direct import direct_light
from ..light.sources import lamp_trees
from ..numeric.arrays import Floats
from ..numeric.harmonics import even_directions
from ..scene import EVERYTHING, LUMINANCE, TRANSLUCENCY, Shape
from ..trace.batches import cast_around, cast_rays
from ..trace.tracer import WALLS

_RAYS = even_directions(64)
_FITTING = 0.5  # metres: a lamp that gets no farther than this is shut in
_UNSHADOW = "turn off that object's Shadow visibility"
_POINTS = 1 << 12
_NEARLY_BLACK, _BRIGHTEST = 0.003, 99  # luminance, which even that percentile of the texels stays under


def idle_lamps(level: Level) -> list[Notice]:
    """Lamps that light nothing."""
    scene, tracer = level.scene, level.tracer
    lamps = [
        lamp
        for lamp in scene.lamps
        if lamp.blockers == EVERYTHING and lamp.color.any() and np.isfinite(lamp.matrix).all()
    ]
    if not lamps:
        return []
    origins = np.repeat([lamp.matrix[:3, 3] for lamp in lamps], len(_RAYS), 0)
    hits = cast_rays(tracer, origins, np.tile(_RAYS, (len(lamps), 1)), WALLS).reshape(len(lamps), -1)
    is_translucent = np.array([swatch[:, :, TRANSLUCENCY].any() for swatch in scene.swatches])
    receiving = np.isin(hits["instance"], level.atlas.surface.instance)
    # A lamp may well miss the few objects of a partial bake.
    is_whole = 2 * len(scene.receivers) > sum(instance.casts_shadow for instance in scene.instances)
    points, notices = level.scatter(_POINTS)[0], []
    around = cast_around(tracer, level.samples, points, 0)[0]
    points = np.concatenate([points, around["point"][around["instance"] >= 0]])  # which would bounce it to them
    for lamp, its_hits, on_receivers in zip(lamps, hits, receiving, strict=True):
        is_sun = lamp.shape == Shape.SUN
        if not is_sun and (its_hits["distance"] < _FITTING * scene.unit).all():
            shells = [scene.instances[number] for number in np.unique(its_hits["instance"]).tolist()]
            is_opaque = all(
                each.casts_shadow and not is_translucent[scene.bindings[each.binding].swatch].any() for each in shells
            )
            if is_opaque and its_hits["is_back"].all() and lamp.radius < its_hits["distance"].min():
                message = f"is shut inside {shells[0].name}, so it lights nothing. Move it out, or {_UNSHADOW}"
                notices.append(Notice(lamp.name, message))
        elif (is_sun or (is_whole and not on_receivers.any())) and not direct_light(
            tracer, lamp_trees([lamp]), level.samples, points, 1, 0
        ).any():
            message = f"lights nothing that is baked. If a dome or a roof is in its way, {_UNSHADOW}"
            notices.append(Notice(lamp.name, message))
    return notices


def darkness(light: Floats) -> list[Notice]:
    """For the (texels, 3) light of a sample of the atlas."""
    if not len(light) or np.percentile(light @ LUMINANCE, _BRIGHTEST) >= _NEARLY_BLACK:
        return []
    return [
        Notice(
            "",
            "The level is nearly black. Raise the lamps' power, and check that light can get in "
            "and that the level is not modelled far too large",
        )
    ]
