"""What the preview draws. Meshes are uploaded in their own space, and again only when their geometry changes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import bpy
import gpu
import numpy as np
from mathutils import Matrix

from ..bake_core.numeric.arrays import Floats, Ints
from ..bake_core.numeric.harmonics import basis
from ..bake_core.result import LIGHT, Probes
from ..bake_core.scene import Mesh, transform
from ..operators.blender.meshes import material_indices, read_mesh, uv_map, viewport_mesh
from ..operators.blender.rendered import InstanceKeys, has_faces, materials_of, owner_of
from ..operators.session.activity import activity
from ..operators.session.arriving import Arriving
from ..operators.stored.instances import instance_carrier, instance_light
from ..operators.stored.probes import stored_probes
from ..operators.stored.record import (
    Holder,
    Layers,
    back_uvs,
    color_layer,
    holder_of,
    images_of,
    lightmap_uvs,
    pages_of,
    record_of,
    vertex_light,
)
from ..operators.stored.roles import PROBE_ROLES, Roles
from .drawables import Batches, batches_of, texture_of
from .shader import ARRIVING, PROBE

_MOST_CORNERS = 1 << 23  # that are drawn of the copies of one mesh
_IN_PLACE = np.eye(4)[None]
_AROUND = 32, 16  # pixels of the map of a probe's light by normal

_cache: dict[Any, tuple[object, Any]] = {}
_sources: dict[int, set[int]] = {}  # by session_uid: the objects that an owner instances


class Item(NamedTuple):
    batches: Batches
    matrix: Matrix
    materials: list[bpy.types.Material | None]
    textures: dict[str, gpu.types.GPUTexture]  # by layer
    selected: bool
    features: int = 0


class _Copies(NamedTuple):
    """Instances of one mesh with one page, in their owner's space."""

    mesh: Mesh
    slots: Ints
    uvs: Floats | None
    materials: list[bpy.types.Material | None]
    images: Layers
    matrices: list[Floats]
    values: list[Floats]


def forget_meshes(edited: set[int], moved: set[int]) -> None:
    for uid in edited:
        _cache.pop(uid, None)
    for owner, sources in _sources.items():
        if owner in edited or not (sources.isdisjoint(edited) and sources.isdisjoint(moved)):
            _cache.pop(("instances", owner), None)


def forget_all_meshes() -> None:
    _cache.clear()
    _sources.clear()


def kept(key: object, version: object, make: Callable[[], Any]) -> Any:
    if key not in _cache or _cache[key][0] is not version:
        _cache[key] = version, make()
    return _cache[key][1]


def _textures(images: Layers) -> dict[str, gpu.types.GPUTexture]:
    return {name: gpu.texture.from_image(image) for name, image in images.items()}


def baked_items(context: bpy.types.Context) -> Iterator[Item]:
    scene, depsgraph = context.scene, context.evaluated_depsgraph_get()
    if kept("bakes", None, lambda: activity.bakes) != activity.bakes:
        forget_all_meshes()
    probes, roles, owners = probes_of(scene), Roles(), {}
    for obj in (obj for obj in context.visible_objects if obj.mode == "OBJECT"):
        holder = holder_of(scene, obj)
        is_dynamic = bool(probes and not holder and roles.of(obj) in PROBE_ROLES)
        if instance_carrier(holder) and not is_dynamic:
            owners[obj] = holder
        if is_dynamic or (holder is obj and (images_of(obj) or color_layer(obj))):
            batches = kept(obj.session_uid, is_dynamic, partial(_own_batches, obj, depsgraph, is_dynamic))
            textures = {LIGHT: _probe_map(probes, obj)} if probes and is_dynamic else _textures(images_of(obj))
            materials = [slot.material for slot in obj.material_slots]
            yield Item(batches, obj.matrix_world, materials, textures, obj.select_get(), PROBE * is_dynamic)
    _upload_instances(
        depsgraph, {obj: each for obj, each in owners.items() if ("instances", obj.session_uid) not in _cache}
    )
    by_uid = {each.session_uid: each for each in bpy.data.materials} if owners else {}
    for obj, holder in owners.items():
        pages = {page[LIGHT].session_uid: page for page in pages_of(holder)}
        for batches, its_materials, page in _cache["instances", obj.session_uid][1]:
            found = [by_uid.get(uid) for uid in its_materials]
            yield Item(batches, obj.matrix_world, found, _textures(pages.get(page, {})), obj.select_get())


def _own_batches(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, is_dynamic: bool) -> Batches:
    mesh = viewport_mesh(obj, depsgraph)
    if mesh is None or not mesh.polygons:
        return {}
    inputs = {"lightmap_uv": lightmap_uvs(obj, mesh), "light": vertex_light(obj, mesh)}
    if not is_dynamic and all(values is None for values in inputs.values()):
        return {}
    inputs |= {"uv": uv_map(mesh), "lightmap_back_uv": back_uvs(obj, mesh)}
    return batches_of(read_mesh(mesh), _IN_PLACE, material_indices(mesh), inputs)


def _upload_instances(depsgraph: bpy.types.Depsgraph, owners: dict[bpy.types.Object, Holder]) -> None:
    lights = {obj: instance_light(holder) for obj, holder in owners.items()}
    groups: dict[bpy.types.Object, dict[object, _Copies]] = {obj: {} for obj in owners}
    inverses = {obj: np.array(obj.matrix_world.inverted_safe()) for obj in owners}
    keys, meshes = InstanceKeys(), dict[int, Mesh]()
    _sources.update({obj.session_uid: set() for obj in owners})
    for item in depsgraph.object_instances if owners else ():
        owner, data = owner_of(item), item.object.data
        if owner not in owners or not (item.show_self and has_faces(item)):
            continue
        mesh = meshes.get(data.as_pointer()) or meshes.setdefault(data.as_pointer(), read_mesh(data))
        key, light = keys.of(item), lights[owner]
        _sources[owner.session_uid] |= {item.object.original.session_uid} - {owner.session_uid}
        if key in light.crowd:
            values, images = light.crowd[key][None, None], {}
        elif own := light.on(key, mesh):
            values, images = own.values[[0, -1]], own.images
        else:
            continue
        kind = data.as_pointer(), materials_of(item), images.get(LIGHT), values.shape
        if kind not in groups[owner]:
            groups[owner][kind] = _Copies(mesh, material_indices(data), uv_map(data), list(kind[1]), images, [], [])
        copies = groups[owner][kind]
        if len(copies.values) * len(mesh.corner_vertices) < _MOST_CORNERS:
            copies.matrices.append(inverses[owner] @ np.array(item.matrix_world))
            copies.values.append(values)
    for owner, group in groups.items():
        _cache["instances", owner.session_uid] = None, [_uploaded(copies) for copies in group.values()]


def _uploaded(copies: _Copies) -> tuple[Batches, list[int], int]:
    """With the session_uid of each material, and of the page."""
    values = np.array(copies.values)
    inputs = (
        {"lightmap_uv": values[:, 0], "lightmap_back_uv": values[:, -1]} if copies.images else {"light": values[:, 0]}
    )
    batches = batches_of(copies.mesh, np.array(copies.matrices), copies.slots, {"uv": copies.uvs, **inputs})
    page = copies.images[LIGHT].session_uid if copies.images else 0
    return batches, [each.session_uid if each else 0 for each in copies.materials], page


def arriving_items(context: bpy.types.Context, arriving: Arriving) -> Iterator[Item]:
    materials = {each.session_uid: each for each in bpy.data.materials}
    selected = {obj.session_uid for obj in context.selected_objects}
    visible = {obj.session_uid for obj in context.visible_objects}

    def upload(uvs: dict[int, Floats]) -> dict[int, Batches]:
        made = {}
        for number, (fronts, backs) in uvs.items():
            geometry = arriving.meshes[number].geometry
            inputs = {"lightmap_uv": fronts, "lightmap_back_uv": backs, "uv": geometry.inputs.get(("uv", ""))}
            made[number] = batches_of(geometry.mesh, _IN_PLACE, geometry.slots, inputs)
        return made

    for page, (uvs, light) in enumerate(arriving.pages):
        textures = {LIGHT: kept(("arriving light", page), light, partial(texture_of, light))}
        for number, batches in kept(("arriving meshes", page), uvs, partial(upload, uvs)).items():
            owner, _, its_materials = arriving.meshes[number]
            if owner in visible:
                matrix, found = (
                    Matrix(arriving.matrices[number].tolist()),
                    [materials.get(uid) for uid in its_materials],
                )
                yield Item(batches, matrix, found, textures, owner in selected, ARRIVING)


def probes_of(scene: bpy.types.Scene) -> Probes | None:
    image = (record_of(scene) or {}).get("probe_image")
    return kept(("probes", image and image.session_uid), None, partial(stored_probes, scene))


def _probe_map(probes: Probes, obj: bpy.types.Object) -> gpu.types.GPUTexture:
    """The light at the object's centre, by a normal's angle around Z and its angle from Z."""
    centre = transform(np.array(obj.matrix_world), np.mean(obj.bound_box, axis=0))
    coefficients = probes.coefficients
    for place in ((centre - probes.origin) / probes.spacing)[::-1]:
        steps = np.arange(len(coefficients))
        coefficients = np.tensordot(np.maximum(1 - np.abs(steps - np.clip(place, 0, steps[-1])), 0), coefficients, 1)
    around, down = np.meshgrid(np.linspace(-np.pi, np.pi, _AROUND[0]), np.linspace(0, np.pi, _AROUND[1]))
    normals = np.stack([np.sin(down) * np.cos(around), np.sin(down) * np.sin(around), np.cos(down)], 2)
    return texture_of(np.maximum(basis(normals.reshape(-1, 3)) @ coefficients, 0).reshape(normals.shape))
