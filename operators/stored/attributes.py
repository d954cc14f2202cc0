"""Lumel's own attributes on an artist's mesh. Layers are fetched by name each time: held ones go stale."""

import itertools

import bpy

from ...bake_core.numeric.arrays import Floats
from ..blender.arrays import read_array, write_array
from .modifier import FIRST_UV_LAYER
from .record import forget, record_of, set_record


def our_attributes(mesh: bpy.types.ID | None) -> list[str]:
    return list((record_of(mesh) or {}).get("attributes", ()))


def free_name(wanted: str, taken: set[str]) -> str:
    names = (f"{wanted}.{number:03}" if number else wanted for number in itertools.count())
    return next(name for name in names if name not in taken)


def store_attributes(mesh: bpy.types.Mesh, layers: dict[str, Floats]) -> None:
    """Add (corners, 2) UVs or (corners, 4) colours, leaving the active and default layers as they are."""
    attributes, ours = mesh.attributes, {"attributes": list(layers)}
    active = attributes.active.name if attributes.active else None
    colors = attributes.active_color_name, attributes.default_color_name
    for name, values in layers.items():
        is_uv = values.shape[1] == 2
        if is_uv and not mesh.uv_layers:  # as the first map, the lightmap's would be used by the materials
            ours["padding"] = [mesh.uv_layers.new(name=FIRST_UV_LAYER, do_init=False).name]
        attributes.new(name, "FLOAT2" if is_uv else "FLOAT_COLOR", "CORNER")
        write_array(attributes[name].data, "vector" if is_uv else "color", values)
    attributes.active_color_name, attributes.default_color_name = colors
    if active:
        attributes.active = attributes[active]
    set_record(mesh, **ours)
    mesh.update()


def blank_padding(mesh: bpy.types.ID | None) -> list[str]:
    """The empty first UV map that Lumel added, unless the artist has since unwrapped it."""
    names = [name for name in (record_of(mesh) or {}).get("padding", ()) if name in mesh.uv_layers]  # type: ignore[union-attr]
    return [name for name in names if not read_array(mesh.attributes[name].data, "vector", 2).any()]  # type: ignore[union-attr]


def remove_attributes(mesh: bpy.types.Mesh) -> None:
    attributes = mesh.attributes
    active = attributes.active.name if attributes.active else None
    for name in our_attributes(mesh) + blank_padding(mesh):
        if name in mesh.uv_layers:
            mesh.uv_layers.remove(mesh.uv_layers[name])
        elif name in attributes:
            attributes.remove(attributes[name])
    if active and active in attributes:
        attributes.active = attributes[active]
    forget(mesh)
    mesh.update()
