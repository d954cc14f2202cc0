"""What shader nodes read from a mesh or an object, as RGBA values."""

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import Mesh
from ..blender.arrays import rgba
from ..blender.meshes import corner_attribute, uv_map
from ..stored.artists_data import global_holders
from .info import GENERATED, OBJECT_NORMAL, OBJECT_POSITION, Input

_WORD = 0xFFFFFFFF


def mesh_input(mesh: bpy.types.Mesh, geometry: Mesh, key: Input) -> Floats:
    """(corners, 1 to 4)."""
    kind, name = key
    if key in (GENERATED, OBJECT_POSITION):
        positions = geometry.positions[geometry.corner_vertices]
        if key == OBJECT_POSITION:
            return positions
        return (positions - np.array(mesh.texspace_location)) / (2 * np.array(mesh.texspace_size)) + 0.5
    if key == OBJECT_NORMAL:
        return geometry.corner_normals
    values = uv_map(mesh, name) if kind == "uv" else corner_attribute(mesh, geometry, name)
    return np.zeros((len(geometry.corner_vertices), 2), np.float32) if values is None else values


def object_input(item: bpy.types.DepsgraphObjectInstance, key: Input) -> Floats:
    """(4,)."""
    kind, name = key
    obj = item.object
    if kind != "info":
        holders = {"object": (obj, obj.data), "instancer": (item.parent, obj, obj.data), "view_layer": global_holders()}
        for holder in holders[kind]:
            value = holder and holder.get(name, getattr(holder, name, None))
            if isinstance(value, int | float) or (hasattr(value, "__len__") and not isinstance(value, str)):
                return rgba(value)
        return rgba(0)
    if name == "Random":
        return rgba((item.random_id & _WORD if item.is_instance else _name_hash(obj.name)) / _WORD)
    return rgba({"Location": item.matrix_world.translation, "Color": obj.color}.get(name, obj.pass_index))


def _name_hash(name: str) -> int:
    """Cycles' random number for an object: Jenkins' lookup3 of a simple hash of its name."""
    text = 0
    for byte in name.encode():
        text = text * 37 + (byte if byte < 128 else byte - 256) & _WORD
    start = 0xDEADBEEF + (2 << 2) + 13
    words = [start + text & _WORD, start, start]
    for step, bits in enumerate((14, 11, 25, 16, 4, 14, 24)):
        source = words[(step + 1) % 3]
        words[(step + 2) % 3] = (words[(step + 2) % 3] ^ source) - (source << bits | source >> 32 - bits) & _WORD
    return words[2]
