"""What an export needs besides the meshes and their light."""

import bpy
import numpy as np

from ...bake_core.result import Reflections
from ..blender.rendered import rendered_objects
from ..export.look import Surroundings
from ..read.lamps import LinkSets, read_lamps
from ..read.parts import PlacedLamp
from ..read.shine import read_shine
from ..read.world import sky_picture
from .worker_handle import Worker


def read_surroundings(context: bpy.types.Context, worker: Worker | None) -> Surroundings:
    """With a worker, the reflection probes too."""
    if worker:
        worker.send(read_shine(context))
    sky = sky_picture(context.view_layer.world_override or context.scene.world)
    lamps = [obj for obj in rendered_objects(context.view_layer.layer_collection) if obj.type == "LIGHT"]
    placed = [PlacedLamp(obj, obj, np.array(obj.matrix_world, np.float64)) for obj in dict.fromkeys(lamps)]
    drawn = [lamp for lamp in read_lamps(placed, LinkSets([]), []) if not lamp.direct]
    return Surroundings(sky, drawn, worker.answer(Reflections) if worker else None)
