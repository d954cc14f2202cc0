"""What an export holds: every mesh that the viewport shows and that renders, with its light."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Array, Floats, Ints
from ...bake_core.result import LIGHT
from ...bake_core.scene import Mesh
from ..blender.meshes import corner_attribute, material_indices, read_mesh, uv_map
from ..blender.rendered import InstanceKeys, has_faces, is_own_mesh, materials_of, owner_of, rendered_objects
from ..stored.attributes import our_attributes
from ..stored.digests import digest
from ..stored.instances import instance_light, shade_groups
from ..stored.record import Layers, holder_of, images_of, own_values
from .glb import Json

_NOT_THE_ARTISTS = "lumel", "lightmap_", "cycles", "_RNA_UI"


@dataclass(eq=False)
class SharedMesh:
    """A mesh, which all its copies share. Its arrays are by corner."""

    name: str
    mesh: Mesh
    slots: Ints  # (triangles,)
    uvs: dict[str, Floats]  # by name, and the one that renders under ""
    colors: dict[str, Floats]  # likewise
    extras: Json
    # For one with a rig or shape keys, what Blender's exporter made of it:
    columns: dict[str, Array] = field(default_factory=dict)
    targets: list[dict[str, Array]] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)


@dataclass(eq=False)
class Drawn:
    owner: bpy.types.Object
    source: bpy.types.Object | None  # what it is an instance of, or None if it is the owner's own mesh
    shape: SharedMesh
    matrix: Floats
    materials: tuple[bpy.types.Material | None, ...]
    light: Floats | None  # (1 or 2 sides, corners, 2) atlas coordinates, or (1, corners, 3) vertex light
    images: Layers
    name: str = ""  # of its node

    @property
    def page(self) -> bpy.types.Image | None:
        return self.images.get(LIGHT)


def is_exported(obj: bpy.types.Object) -> bool:
    return bool(obj.visible_get() and not obj.hide_render and obj.type != "LIGHT")


def extras_of(data: bpy.types.ID) -> Json:
    """The artist's custom properties."""

    def plain(value: Any) -> Any:
        if isinstance(value, bpy.types.ID):
            return {"name": value.name, "type": type(value).__name__}
        if hasattr(value, "items"):
            return {name: plain(each) for name, each in value.items()}
        if value is None or isinstance(value, str | int | float):
            return None if isinstance(value, float) and not math.isfinite(value) else value
        return [plain(each) for each in value]

    return {name: plain(value) for name, value in data.items() if not name.startswith(_NOT_THE_ARTISTS)}


def read_shape(mesh: bpy.types.Mesh, name: str) -> SharedMesh:
    geometry, ours = read_mesh(mesh), our_attributes(mesh)
    # The artist may have wired Lumel's UV map into a material, but that is left out of the material as well.
    uvs = {name: uv_map(mesh, name) for name in ("", *mesh.uv_layers.keys()) if name not in ours}
    colors = {name: corner_attribute(mesh, geometry, name) for name in mesh.color_attributes.keys() if name not in ours}
    colors[""] = colors.get(mesh.attributes.default_color_name)
    maps, tints = ({name: values for name, values in each.items() if values is not None} for each in (uvs, colors))
    return SharedMesh(name, geometry, material_indices(mesh)[geometry.faces], maps, tints, {})


def lit_items(
    context: bpy.types.Context,
) -> Iterator[tuple[bpy.types.DepsgraphObjectInstance, bool, Floats | None, Layers]]:
    """Each item, whether it is its owner's own mesh, and its light. One of a crowd has (1, 1, 3)."""
    layer, keys, meshes, seen = context.view_layer, InstanceKeys(), dict[int, Mesh](), set()
    owners = set(filter(is_exported, rendered_objects(layer.layer_collection)))
    lights = cache(lambda owner: instance_light(holder_of(context.scene, owner)))
    for item in context.evaluated_depsgraph_get().object_instances:
        if not (item.show_self and has_faces(item)):
            continue
        owner, key, data = owner_of(item), keys.of(item), item.object.data
        is_own = is_own_mesh(item) and owner not in seen
        if owner not in owners or (
            item.object.original.hide_render and not is_own and owner.instance_type == "COLLECTION"
        ):
            continue
        seen.update([owner] * is_own)
        light = lights(owner)
        if key in light.crowd:
            yield item, is_own, light.crowd[key][None, None], {}
        elif light.meshes and (
            own := light.on(key, meshes.get(data.as_pointer()) or meshes.setdefault(data.as_pointer(), read_mesh(data)))
        ):
            yield item, is_own, own.values, own.images
        else:
            values = own_values(owner, data) if is_own else None
            yield item, is_own, values, {} if values is None else images_of(owner)


def read_contents(context: bpy.types.Context) -> list[Drawn]:
    by_pointer: dict[int, SharedMesh] = {}
    by_content: dict[str, SharedMesh] = {}  # Lumel's modifier gives each linked duplicate a mesh of its own
    contents, crowds = [], defaultdict(list)
    for item, is_own, light, images in lit_items(context):
        owner, source, data = owner_of(item), item.object.original, item.object.data
        if data.as_pointer() not in by_pointer:
            is_named = source.data and (is_own or source != owner)
            shape = read_shape(data, source.data.name if is_named else data.name)
            shape.extras = extras_of(source.data) if is_named else {}
            content = digest(
                shape.name, *shape.mesh, shape.slots, *shape.uvs, *shape.uvs.values(), *shape.colors.values()
            )
            by_pointer[data.as_pointer()] = by_content.setdefault(content, shape)
        shape, matrix = by_pointer[data.as_pointer()], np.array(item.matrix_world, np.float64)
        contents.append(Drawn(owner, None if is_own else source, shape, matrix, materials_of(item), light, images))
        if light is not None and light.shape[1] == 1:
            crowds[shape].append(contents[-1])
    for shape, crowd in crowds.items():
        colors = np.array([drawn.light for drawn in crowd]).reshape(-1, 3)
        for group in shade_groups(colors, len(shape.mesh.corner_vertices)):
            shade = np.tile(colors[group].mean(0), (1, len(shape.mesh.corner_vertices), 1))
            for number in group:
                crowd[number].light = shade
    return contents
