"""Real objects for what an owner instances, each with its own light."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...bake_core.numeric.arrays import Floats
from ...bake_core.settings import ObjectSettings
from ..blender.linking import LINKING
from ..blender.meshes import read_mesh
from ..blender.rendered import InstanceKeys, Placer, has_faces, is_own_mesh, materials_of, owner_of, with_rendered
from ..stored.attributes import free_name, remove_attributes, store_attributes
from ..stored.instances import MeshLight, instance_light, own_light, shade_groups
from ..stored.record import (
    BACK_LAYER,
    COLOR_LAYER,
    UV_LAYER,
    UV_NAME,
    color_layer,
    holder_of,
    images_of,
    own_values,
    set_images,
    set_record,
    update_record,
)
from ..stored.roles import Roles


class RealCopy(NamedTuple):
    obj: bpy.types.Object  # in no collection
    owner: bpy.types.Object
    source: bpy.types.Object  # the object that it is a copy of, or the owner
    matrices: list[Floats]  # in the world: its own, and in a crowd those of others that are lit alike


def real_copies(context: bpy.types.Context, owners: Iterable[bpy.types.Object], roles: Roles) -> list[RealCopy]:
    """Of the meshes and the lamps that they render."""
    held = {owner: holder_of(context.scene, owner) for owner in owners}
    lights = {owner: instance_light(holder) for owner, holder in held.items()}
    has_own = {owner for owner, holder in held.items() if images_of(holder) or color_layer(holder)}
    copies, placement = list[RealCopy](), Placer(context)
    crowds: dict[tuple[object, ...], tuple[RealCopy, list[Floats]]] = {}

    def copy(items: Iterator[bpy.types.DepsgraphObjectInstance]) -> None:
        keys = InstanceKeys()
        for item in (item for item in items if owner_of(item) in held):
            owner, obj, source = owner_of(item), item.object, item.object.original
            if obj.type == "LIGHT":
                copies.append(RealCopy(_like(item, source.data, roles), owner, source, [placement(item)]))
            if not has_faces(item):
                continue
            key, light = keys.of(item), lights[owner]
            if key in light.crowd:
                kind = owner, source, obj.data.as_pointer(), materials_of(item)
                if kind not in crowds:
                    crowds[kind] = RealCopy(_like(item, _mesh_copy(item), roles), owner, source, []), []
                crowds[kind][0].matrices.append(placement(item))
                crowds[kind][1].append(light.crowd[key])
            else:
                made = _like(item, _mesh_copy(item), roles)
                if is_own_mesh(item) and owner in has_own:
                    values = own_values(owner, obj.data)
                    _hold(made, None if values is None else own_light(owner, values))
                else:
                    _hold(made, light.on(key, read_mesh(obj.data)))
                copies.append(RealCopy(made, owner, source, [placement(item)]))

    if held:
        with_rendered(context, copy)
    copies += [each for crowd, colors in crowds.values() for each in _shaded(crowd, np.array(colors))]
    for each in copies:
        each.obj.matrix_world = Matrix(each.matrices[0].tolist())
    return copies


def _like(item: bpy.types.DepsgraphObjectInstance, data: bpy.types.ID, roles: Roles) -> bpy.types.Object:
    """An object that, in its owner's collections, a bake treats as it does the item."""
    source, owner = item.object.original, owner_of(item)
    obj = bpy.data.objects.new(source.name, data)
    obj.color, obj.pass_index, obj.lightgroup = source.color, source.pass_index, source.lightgroup or owner.lightgroup
    for name in ("visible_shadow", "visible_diffuse", "visible_camera"):
        setattr(obj, name, getattr(source, name) and getattr(owner, name))
    for name in LINKING:
        setattr(obj.light_linking, name, getattr(source.light_linking, name) or getattr(owner.light_linking, name))
    for name, _, _ in ObjectSettings.declared():
        setattr(obj.lumel, name, getattr(source.lumel, name))
    if source != owner:
        obj.lumel.role, obj.lumel.scale = roles.of(source), roles.scale(source) * owner.lumel.scale
        obj.lumel.target = owner.lumel.target
        obj.lumel.sides = source.lumel.sides if owner.lumel.sides == "auto" else owner.lumel.sides
    for name, value in source.items():
        if not name.startswith(("lumel", "lightmap_")):
            obj[name] = value
    return obj


def _mesh_copy(item: bpy.types.DepsgraphObjectInstance) -> bpy.types.Mesh:
    mesh = bpy.data.meshes.new_from_object(item.object)
    remove_attributes(mesh)
    for slot, material in zip(range(len(mesh.materials)), materials_of(item), strict=False):
        mesh.materials[slot] = material
    return mesh


def _hold(obj: bpy.types.Object, light: MeshLight | None) -> None:
    if light is None:
        return
    taken = set(obj.data.attributes.keys())
    names = [free_name(name, taken) for name in ((UV_LAYER, BACK_LAYER) if light.images else (COLOR_LAYER,))]
    store_attributes(obj.data, dict(zip(names, light.values, strict=False)))
    set_record(obj, shape=float(light.shape), partial=light.is_partial, areas=[float(area) for area in light.areas])
    if light.images:
        set_images(obj, light.images)
        if names[0] != UV_LAYER:
            obj[UV_NAME] = names[0]
    if len(light.values) > 1 or not light.images:
        update_record(obj, **{"back_layer" if light.images else "color_layer": names[-1]})


def _shaded(crowd: RealCopy, colors: Floats) -> list[RealCopy]:
    """A copy of the mesh for each of a few shades."""
    corners = len(crowd.obj.data.loops)
    groups = shade_groups(colors, corners)
    objects = [crowd.obj, *(crowd.obj.copy() for _ in groups[1:])]
    for obj in objects[1:]:
        obj.data = obj.data.copy()
    for obj, group in zip(objects, groups, strict=True):
        _hold(obj, MeshLight(np.tile(colors[group].mean(0), (1, corners, 1)), {}, 0, False, (0, 0)))
        obj.lumel.target = "vertex"
    return [
        crowd._replace(obj=obj, matrices=[crowd.matrices[n] for n in group])
        for obj, group in zip(objects, groups, strict=True)
    ]
