"""Lumel's own attributes on an artist's mesh. Layers are fetched by name each time: held ones go stale.

A hidden attribute, named after them, marks the corners that they were stored on. It travels with them through
Booleans, joins and conversions, where the mesh's record does not.
"""

import itertools
from collections.abc import Iterable

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ..blender.arrays import read_array, rgba, write_array
from ..blender.meshes import attribute_values, positions_and_corners
from .record import forget, record_of, set_record

FIRST_UV_LAYER = "UVMap"
_MARK = ".lumel "
_BLANK = 1e-6  # the size of an empty first UV map


def mark_for(names: Iterable[str]) -> str:
    return _MARK + " ".join(names)


def _marks(mesh: bpy.types.Mesh) -> list[str]:
    return [name for name in mesh.attributes.keys() if name.startswith(_MARK)]


def our_attributes(mesh: bpy.types.Mesh) -> list[str]:
    """Without any that has the artist's values too: an empty first UV map since unwrapped, or a namesake joined in."""
    record, attributes = record_of(mesh) or {}, mesh.attributes
    ours, marks = [name for name in record.get("attributes", ()) if name in attributes], _marks(mesh)
    # Format 1 has no marks, and names the empty first UV map in its record.
    named = {name for mark in marks for name in mark.split()[1:]}.union(record.get("padding", ()))
    for name in sorted(named.difference(ours).intersection(attributes.keys())):
        values = attribute_values(attributes[name])
        if values is None or attributes[name].domain != "CORNER":
            continue
        # Where meshes are joined, a corner that lacked the attribute gets zeros, or for a colour ones.
        theirs = (np.abs(values) > 2 * _BLANK).any(1) & ((values != 1).any(1) | (values.shape[1] < 4))
        for mark in (mark for mark in marks if name in mark.split() and name != FIRST_UV_LAYER):
            theirs &= ~read_array(attributes[mark].data, "value", 1, np.bool_)
        ours += [] if theirs.any() else [name]
    return ours + marks


def free_name(wanted: str, taken: set[str]) -> str:
    names = (f"{wanted}.{number:03}" if number else wanted for number in itertools.count())
    return next(name for name in names if name not in taken)


def blank_uvs(positions: Floats) -> Floats:
    """A first UV map for corners that had none. Textures read it as zeros, but it keeps the tangents of normal maps,
    which Cycles otherwise takes from this projection onto a sphere."""
    x, y, z = np.nan_to_num(positions).T
    u, v = (
        np.where((x != 0) | (y != 0), 0.5 - np.arctan2(x, y) / (2 * np.pi), 0),
        np.arctan2(np.hypot(x, y), -z) / np.pi,
    )
    return _BLANK * np.column_stack([u, v])


def mark_attributes(mesh: bpy.types.Mesh, names: Iterable[str]) -> None:
    mark = mesh.attributes.new(mark_for(names), "BOOLEAN", "CORNER")
    write_array(mark.data, "value", np.ones(len(mesh.loops)), np.bool_)


def store_attributes(mesh: bpy.types.Mesh, layers: dict[str, Floats]) -> None:
    """Add (corners, 2) UVs or (corners, 3) colours, leaving the active and default layers as they are."""
    attributes, padding = mesh.attributes, {}
    active = attributes.active.name if attributes.active else None
    colors = attributes.active_color_name, attributes.default_color_name
    if next(iter(layers.values())).shape[1] == 2 and not mesh.uv_layers:  # or materials would use the lightmap's
        positions, corners = positions_and_corners(mesh)
        padding[mesh.uv_layers.new(name=FIRST_UV_LAYER, do_init=False).name] = blank_uvs(positions[corners])
    for name, values in (padding | layers).items():
        is_uv = values.shape[1] == 2
        if name in layers:
            attributes.new(name, "FLOAT2" if is_uv else "FLOAT_COLOR", "CORNER")
        write_array(attributes[name].data, "vector" if is_uv else "color", values if is_uv else rgba(values))
    mark_attributes(mesh, layers | padding)
    attributes.active_color_name, attributes.default_color_name = colors
    if active:
        attributes.active = attributes[active]
    set_record(mesh, attributes=list(layers))
    mesh.update()


def remove_attributes(mesh: bpy.types.Mesh) -> None:
    attributes = mesh.attributes
    active = attributes.active.name if attributes.active else None
    for name in our_attributes(mesh):
        if name in mesh.uv_layers:
            mesh.uv_layers.remove(mesh.uv_layers[name])
        else:
            attributes.remove(attributes[name])
    if active and active in attributes:
        attributes.active = attributes[active]
    forget(mesh)
    mesh.update()
