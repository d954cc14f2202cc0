"""All the lightmaps of one object, whether its mesh, its modifier or a carrier holds them."""

import bpy

from ...bake_core.numeric.arrays import Floats
from .digests import values_digest
from .instances import OWN, MeshLight, instance_light, own_light
from .modifier import our_modifiers
from .record import Holder, images_of, own_values, record_of
from .storing_group import stored_values


def stored_light(
    holder: Holder, obj: bpy.types.Object, cache: dict[bpy.types.ID, Floats]
) -> dict[tuple[int, int], MeshLight]:
    """By key and number of corners. The vertex light of its own mesh is left out."""
    own = {(OWN, uvs.shape[1]): own_light(holder, uvs) for uvs in _own_uvs(holder, obj, cache)}
    return instance_light(holder).meshes | own


def _own_uvs(holder: Holder, obj: bpy.types.Object, cache: dict[bpy.types.ID, Floats]) -> list[Floats]:
    """For each version of its own mesh. Empty once the artist has edited them."""
    if not images_of(holder):
        return []
    if modifiers := our_modifiers(obj):
        versions = [values[..., :2] for values in stored_values(modifiers[0], cache)]
    else:
        values = own_values(obj, obj.data) if obj.type == "MESH" else None
        versions = [] if values is None else [values]
    is_edited = versions and record_of(holder).get("values", "") not in ("", values_digest(versions[0]))
    return [] if is_edited else versions
