"""What reflection probes are made from."""

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ...bake_core.limits import MOST_REFLECTIONS
from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ...bake_core.scene import Relight, Shine
from ...bake_core.settings import Settings
from ..blender.arrays import read_pixels
from ..blender.rendered import rendered_objects
from ..stored.lightmaps import stored_light
from ..stored.record import holder_of, holders
from .scene import read_scene
from .scope import Scope


def read_shine(context: bpy.types.Context) -> Shine:
    """Needs Object Mode, and a bake."""
    held, cache = holders(context.scene), dict[bpy.types.ID, Floats]()
    owners = {obj.session_uid: obj for obj in context.view_layer.objects if holder_of(context.scene, obj)}
    reading = read_scene(context, Scope(dict.fromkeys(owners.values(), Relight.ALL), set()), Settings(), by_face=False)
    pages, uvs = dict[bpy.types.Image, int](), {}
    for target in reading.targets:
        owner = owners[target.uid]
        holder = held.get(owner, owner)
        stored = stored_light(holder, owner, cache)
        for piece in (piece for piece in target.pieces if piece.receiver.lies_on < 0):
            light = stored.get((piece.key, len(piece.mesh.corner_vertices)))
            if light and light.images:
                uvs[piece.receiver.instance] = pages.setdefault(light.images[LIGHT], len(pages)), light.values
    probes = [
        obj
        for obj in dict.fromkeys(rendered_objects(context.view_layer.layer_collection))
        if obj.type == "LIGHT_PROBE" and obj.data.type == "SPHERE"
    ]
    if len(probes) > MOST_REFLECTIONS:
        raise BakeError(
            f"There are {len(probes)} sphere probes, and the limit is {MOST_REFLECTIONS}. Disable some in renders."
        )
    centres, boxes = (
        np.reshape(each, (-1, *shape))
        for each, shape in (([obj.matrix_world.translation for obj in probes], (3,)), (list(map(_box, probes)), (2, 3)))
    )
    return Shine(reading.scene, [read_pixels(page)[..., :3] for page in pages], uvs, centres, boxes)


def _box(obj: bpy.types.Object) -> Floats:
    probe, matrix = obj.data, np.array(obj.matrix_world)
    kind, size = (
        (probe.parallax_type, probe.parallax_distance)
        if probe.use_custom_parallax
        else (probe.influence_type, probe.influence_distance)
    )
    reach = np.abs(matrix[:3, :3]).sum(1) * (size if kind == "BOX" else np.nan)
    return np.array([matrix[:3, 3] - reach, matrix[:3, 3] + reach])
