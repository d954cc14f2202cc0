"""Copies of all that renders, taken while Blender lends its dependency graph."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.numeric.arrays import Bools, Floats, Ints
from ...bake_core.scene import Mesh
from ..blender.meshes import material_indices, read_mesh
from ..blender.rendered import InstanceKeys, Placer, has_faces, materials_of, owner_of
from ..materials.info import WORLD, Input, MaterialInfo, is_per_object, material_info
from ..materials.object_inputs import mesh_input, object_input
from ..stored.attributes import our_attributes
from ..stored.roles import PROBE_ROLES, Roles, is_named_hull

_UNREAD_TYPES = {
    "VOLUME": "has a volume, which is left out",
    "CURVES": "has hair curves, which are left out",
    "POINTCLOUD": "has a point cloud, which is left out",
}


class Extra(NamedTuple):
    chosen: Bools | None  # (polygons,) bool, in Edit Mode
    uvs: dict[str, Floats | None]  # for the Existing layout


class Geometry(NamedTuple):
    mesh: Mesh
    slots: Ints  # (polygons,) material slot
    inputs: dict[Input, Floats]  # per corner, those that its materials read
    extra: Extra
    attributes: list[str]  # the artist's own
    uv_layers: list[str]


class Part(NamedTuple):
    """One mesh in the world: an object's own, or one that it instances."""

    owner: bpy.types.Object  # the object in the scene
    source: bpy.types.Object  # the object that it is a copy of, or the owner
    is_instance: bool
    geometry: int
    matrix: Floats
    materials: tuple[bpy.types.Material | None, ...]
    inputs: dict[Input, Floats]  # per object, those that its materials read
    key: int  # among its owner's


class PlacedLamp(NamedTuple):
    owner: bpy.types.Object
    source: bpy.types.Object
    matrix: Floats


@dataclass
class Parts:
    geometries: list[Geometry] = field(default_factory=list)
    parts: list[Part] = field(default_factory=list)
    lamps: list[PlacedLamp] = field(default_factory=list)
    infos: dict[bpy.types.Material | None, MaterialInfo] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)

    needs_probes: bool = False  # something that is drawn gets no light of its own
    hulls: int = 0  # collision hulls that were left out

    def slots_of(self, part: Part) -> Ints:
        """(polygons,) into its materials."""
        return np.clip(self.geometries[part.geometry].slots, 0, len(part.materials) - 1)

    def geometry_of(self, part: int) -> Geometry:
        return self.geometries[self.parts[part].geometry]


def read_parts(
    items: Iterator[bpy.types.DepsgraphObjectInstance],
    extra: Callable[[bpy.types.Mesh], Extra],
    override: bpy.types.Material | None,
    roles: Roles,
    placement: Placer,
) -> Parts:
    """`extra` reads whatever else the bake needs of each mesh. `override` takes the place of every material."""
    found, numbers, keys = Parts(), {}, InstanceKeys()
    for item in items:
        obj, owner = item.object, owner_of(item)
        key = keys.of(item) if has_faces(item) else 0
        found.needs_probes |= has_faces(item) and not PROBE_ROLES.isdisjoint((roles.of(owner), roles.of(obj.original)))
        if not roles.is_present(owner, obj.original):
            found.hulls += has_faces(item) and is_named_hull(obj.original)
            continue
        if any(
            system.settings.type == "HAIR" and system.settings.render_type == "PATH" for system in obj.particle_systems
        ):
            found.notices.append(Notice(owner.name, "has particle hair, which is left out"))
        if obj.type == "LIGHT":
            found.lamps.append(PlacedLamp(owner, obj.original, placement(item)))
        elif obj.type in _UNREAD_TYPES:
            found.notices.append(Notice(owner.name, _UNREAD_TYPES[obj.type]))
        elif has_faces(item):
            if obj.data.as_pointer() not in numbers:
                numbers[obj.data.as_pointer()] = len(found.geometries)
                found.geometries.append(_read_geometry(obj.data, extra(obj.data)))
            found.parts.append(_read_part(found, item, key, numbers[obj.data.as_pointer()], placement(item), override))
    return found


def _read_geometry(mesh: bpy.types.Mesh, extra: Extra) -> Geometry:
    ours = our_attributes(mesh)
    attributes, uv_layers = (
        [name for name in each.keys() if name not in ours] for each in (mesh.attributes, mesh.uv_layers)
    )
    return Geometry(read_mesh(mesh), material_indices(mesh), {}, extra, attributes, uv_layers)


def _read_part(
    found: Parts,
    item: bpy.types.DepsgraphObjectInstance,
    instance_key: int,
    number: int,
    matrix: Floats,
    override: bpy.types.Material | None,
) -> Part:
    owner, geometry, materials = (
        owner_of(item),
        found.geometries[number],
        (override,) if override else materials_of(item),
    )
    inputs = {}
    for material in materials:
        if material not in found.infos:
            info = found.infos[material] = material_info(material)
            if material and info.problems:
                found.notices.append(
                    Notice(owner.name, f"its material {material.name!r} uses {'; '.join(sorted(info.problems))}")
                )
        for key in found.infos[material].inputs - {WORLD}:
            if is_per_object(key):
                inputs[key] = object_input(item, key)
            elif key not in geometry.inputs:
                geometry.inputs[key] = mesh_input(item.object.data, geometry.mesh, key)
    return Part(owner, item.object.original, item.is_instance, number, matrix, materials, inputs, instance_key)


def part_boxes(found: Parts) -> Floats:
    """(parts, low and high corner, 3) in the world."""
    columns = (each.mesh.positions.T.copy() for each in found.geometries)
    own = np.nan_to_num([(np.fmin.reduce(each, 1), np.fmax.reduce(each, 1)) for each in columns]).reshape(-1, 2, 3)
    own = own[[part.geometry for part in found.parts]]
    matrices = np.reshape([part.matrix for part in found.parts], (-1, 4, 4))
    centres = np.einsum("pij,pj->pi", matrices[:, :3, :3], own.mean(1)) + matrices[:, :3, 3]
    reach = np.einsum("pij,pj->pi", np.abs(matrices[:, :3, :3]), own[:, 1] - own[:, 0]) / 2
    return np.stack([centres - reach, centres + reach], 1)
