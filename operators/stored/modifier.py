"""The last modifier that gives an evaluated mesh its baked data, without applying anything."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Array, Floats
from ..blender.arrays import fill_mesh, read_array
from ..blender.node_graph import set_inputs
from .record import is_local, record_of, set_record

_NAME = "Lumel"
GROUP_NAME, DATA_NAME = f".{_NAME}", f".{_NAME} Data"


def carrier_mesh(values: Floats) -> bpy.types.Mesh:
    """With (count, 3) values as its positions."""
    mesh = set_record(bpy.data.meshes.new(DATA_NAME))
    fill_mesh(mesh, values)
    return mesh


def carried(mesh: bpy.types.Mesh) -> Floats:
    return read_array(mesh.attributes["position"].data, "vector", 3) if mesh.vertices else np.zeros((0, 3), np.float32)


def widened(values: Array) -> Floats:
    """To the three columns that a carrier holds."""
    wide = np.zeros((len(values), 3), np.float32)
    wide[:, : values.shape[1]] = values
    return wide


def carrier_of(mesh: bpy.types.Mesh) -> bpy.types.Object:
    """An object that is in no scene, for a node group to read."""
    return set_record(bpy.data.objects.new(DATA_NAME, set_record(mesh)))


def carriers_in(group: bpy.types.NodeTree) -> list[bpy.types.Object]:
    return [obj for node in group.nodes if node.type == "OBJECT_INFO" and (obj := node.inputs[0].default_value)]


def add_modifier(obj: bpy.types.Object, group: bpy.types.NodeTree, inputs: dict[str, Any]) -> None:
    active = obj.modifiers.active
    pinned = [other for other in obj.modifiers if other.use_pin_to_last]
    modifier = obj.modifiers.new(_NAME, "NODES")
    modifier.node_group, modifier.show_expanded, modifier.show_in_editmode = group, False, False
    modifier.use_pin_to_last = True
    if pinned:  # such as Smooth by Angle
        obj.modifiers.move(obj.modifiers.find(modifier.name), len(obj.modifiers) - 1)
    obj.modifiers.active = active
    set_inputs(modifier, inputs)


def our_modifiers(obj: bpy.types.Object) -> list[bpy.types.Modifier]:
    return [modifier for modifier in obj.modifiers if modifier.type == "NODES" and record_of(modifier.node_group)]


@contextmanager
def without_our_modifiers(objects: Iterable[bpy.types.Object]) -> Iterator[None]:
    """So that what is read is the artist's geometry alone."""
    modifiers = [modifier for obj in objects if is_local(obj) for modifier in our_modifiers(obj)]
    states = [(modifier.show_render, modifier.show_viewport) for modifier in modifiers]
    for modifier in modifiers:
        modifier.show_render = modifier.show_viewport = False
    try:
        yield
    finally:
        for modifier, state in zip(modifiers, states, strict=True):
            modifier.show_render, modifier.show_viewport = state
