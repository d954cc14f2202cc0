"""What the panel says of the level: what is stale, what the button will do, and figures before and after a bake."""

import math
from collections import Counter
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.limits import USUAL_FILL, memory_needed
from ...bake_core.settings import Settings
from ..blender.arrays import read_array
from ..blender.rendered import has_faces, owner_of, rendered_objects
from ..read.scene import metre
from ..stored.instances import instance_carrier, page_areas
from ..stored.plan import settings_facts
from ..stored.record import Holder, holders, record_of
from ..stored.roles import Roles, is_drawn, unmarked_movers
from ..stored.staleness import Staleness, State, staleness


class Overview(NamedTuple):
    """It holds names, and no Blender data."""

    figures: dict[str, str]
    is_estimate: bool
    causes: list[Notice]
    movers: list[str]
    baked: set[str]
    changed: set[str]  # added, edited or removed since the bake
    is_all_stale: bool
    has_instances: bool
    is_whole: bool  # all that receives light is baked, or is new

    def action(self, selected: list[bpy.types.Object] | None) -> str:
        """The button's text."""
        names = {obj.name for obj in selected or ()}
        if self.is_all_stale:
            return "Bake All" if selected is None or self.is_whole else f"Update {_objects(names | self.baked)}"
        if self.changed:
            return f"Update {_objects(names | self.changed)}"
        return f"Bake {_objects(names)}" if names else "Bake All"


def _objects(names: set[str]) -> str:
    return f"{len(names):,} Object{'s' * (len(names) != 1)}"


def overview_of(context: bpy.types.Context) -> Overview:
    """Needs Object Mode."""
    held, saved, roles = holders(context.scene), context.scene.lumel, Roles()
    settings = Settings.of(saved, bake_normal_maps=saved.bake_normal_maps and not saved.directional)
    facts = settings_facts(settings)
    stale = staleness(context.scene, State(context)) if held else Staleness([], [], [], True, [])
    differing = {name for name, value in facts.items() for obj in held if record_of(held[obj]).get(name) != value}
    is_estimate = not held or "layout" in differing
    receiving = {
        obj.name
        for obj in rendered_objects(context.view_layer.layer_collection)
        if is_drawn(obj) and roles.of(obj) == "receive"
    }
    baked = {obj.name for obj in held}
    return Overview(
        _estimate(context, settings, roles) if is_estimate else _level_figures(context.scene, held),
        is_estimate,
        stale.causes(),
        [obj.name for obj in unmarked_movers(context.view_layer, roles)],
        baked,
        {thing.name for thing in stale.gone + stale.come} | set(stale.spoiled),
        bool(stale.objects) and (bool(differing) or not stale.is_local),
        any(map(instance_carrier, held.values())),
        receiving <= baked | stale.new_names,
    )


def _figures(sides: list[int], texels: float, square_metres: float) -> dict[str, str]:
    counts = sorted(Counter(sides).items(), reverse=True)
    return {
        "Pages": ", ".join(f"{count} × {side}²" for side, count in counts),
        "Texel": f"{100 * math.sqrt(square_metres / max(texels, 1e-9)):.3g} cm",
    }


def _level_figures(scene: bpy.types.Scene, held: dict[bpy.types.Object, Holder]) -> dict[str, str]:
    areas, figures = page_areas(held.values()), {"Objects": f"{len(held):,}"}
    sides, (texels, area) = [image.size[0] for image in areas], sum(areas.values(), np.zeros(2))
    if not (texels and any(sides)):
        return figures
    return (
        figures | _figures(sides, texels, area / metre(scene) ** 2) | {"Fill": f"{texels / np.square(sides).sum():.0%}"}
    )


def _estimate(context: bpy.types.Context, settings: Settings, roles: Roles) -> dict[str, str]:
    """From the viewport's meshes, as if each had one side and none were buried."""
    measured: dict[int, tuple[float, int, int]] = {}
    totals = np.zeros(4)
    for item in filter(has_faces, context.evaluated_depsgraph_get().object_instances):
        owner, source, mesh = owner_of(item), item.object.original, item.object.data
        if roles.of(owner) == roles.of(source) == "receive" and not owner.hide_render:
            if mesh.as_pointer() not in measured:
                area = float(np.nansum(read_array(mesh.polygons, "area")))
                measured[mesh.as_pointer()] = area, len(mesh.polygons), len(mesh.loops) - 2 * len(mesh.polygons)
            area, *counts = measured[mesh.as_pointer()]
            area *= math.prod(sorted(map(abs, item.matrix_world.to_scale()))[1:]) / metre(context.scene) ** 2
            totals += area, area * roles.scale(owner, source) ** 2, *counts
    area, scaled_area, faces, triangles = np.nan_to_num(totals).tolist()
    if not area:
        return {}
    room = USUAL_FILL * settings.size**2
    texels = (
        faces * int(settings.face_size) ** 2
        if settings.layout == "per_face"
        else scaled_area * settings.density**2 or room
    )
    pages = math.ceil(texels / room)
    channels = 3 + 16 * (settings.directional or settings.bake_normal_maps) + settings.ao
    memory = memory_needed(settings.quality, int(triangles), pages * settings.size**2, channels)
    return _figures([settings.size] * min(pages, 1 << 16), texels, area) | {"Memory": f"{memory / 1e9:.1f} GB"}
