"""What an export needs besides the meshes and their light."""

import bpy

from ...bake_core.result import Reflections
from ..blender.rendered import Placer, owner_of, with_rendered
from ..export.look import Surroundings
from ..read.lamps import LinkSets, engine_lamps, read_lamps
from ..read.parts import PlacedLamp
from ..read.shine import read_shine
from ..read.world import sky_picture
from ..stored.roles import Roles
from .worker_handle import Worker


def read_surroundings(context: bpy.types.Context, worker: Worker | None) -> Surroundings:
    """With a worker, the reflection probes too."""
    if worker:
        worker.send(read_shine(context))
    sky = sky_picture(context.view_layer.world_override or context.scene.world)
    lamps = engine_lamps(read_lamps(_lamps_to_draw(context), LinkSets([]), []))
    return Surroundings(sky, lamps, worker.answer(Reflections) if worker else None)


def _lamps_to_draw(context: bpy.types.Context) -> list[PlacedLamp]:
    """In the order that a bake finds them, instances included."""
    sources = {obj for obj in bpy.data.objects if obj.type == "LIGHT" and obj.lumel.lamp != "baked"}
    if not sources:
        return []
    placement, roles = Placer(context), Roles()
    placed = with_rendered(
        context,
        lambda items: [
            PlacedLamp(owner_of(item), item.object.original, placement(item))
            for item in items
            if item.object.original in sources
        ],
    )
    return [lamp for lamp in placed if roles.is_present(lamp.owner, lamp.source)]
