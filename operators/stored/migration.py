"""Bringing a bake of format version 1 up to version 2. It is done when the bake is next changed.

Version 1 hid an object that could not hold UVs, and showed copies of its meshes in its place: stand-ins. Those that
are as Lumel made them give their light back to that object. Any other is the artist's, and stays as it is.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ...bake_core.scene import Mesh
from ...bake_core.settings import Settings
from ..blender.meshes import corner_keys, nearest, positions_and_corners, read_mesh, viewport_mesh
from ..blender.node_graph import inputs_of, set_inputs
from ..blender.rendered import InstanceKeys, Placer, has_faces, materials_of, owner_of, with_rendered
from .attributes import mark_attributes, our_attributes
from .digests import digest, geometry_digest, mesh_digest, piece_shape, rounded
from .instances import InstanceLight, MeshLight, instance_record
from .modifier import our_modifiers, without_our_modifiers
from .plan import settings_facts
from .record import (
    Layers,
    check_version,
    forget,
    images_of,
    is_local,
    new_holder,
    record_of,
    set_record,
    update_record,
    vertex_light,
)
from .roles import retire
from .storing_group import stored_values

_OWNER_CONSTRAINT = "Lumel Owner"
_OUR_PROPERTIES = "lumel", "lightmap_", "cycles"


class _Drawn(NamedTuple):
    """A mesh or a lamp, as it renders."""

    key: int
    matrix: Floats
    content: object  # equal for a faithful copy
    mesh: Mesh | None
    source: bpy.types.Object


def migrate(
    context: bpy.types.Context, chosen: list[bpy.types.Object] | None
) -> tuple[list[bpy.types.Object] | None, list[Notice]]:
    """Needs Object Mode. Returns the chosen objects, with owners in the place of stand-ins that are gone."""
    scene = context.scene
    check_version(scene)
    old = [obj for obj in scene.objects if is_local(obj) and (record_of(obj) or {}).get("version") == 1]
    if not old:
        return chosen, []
    stand_ins, drawn, notices = defaultdict(list), defaultdict(list), []
    for obj in sorted((obj for obj in old if "was_hidden" in record_of(obj)), key=lambda obj: obj.name):
        stand_ins[getattr(obj.constraints.get(_OWNER_CONSTRAINT), "target", None)].append(obj)

    def collect(items: Iterator[bpy.types.DepsgraphObjectInstance]) -> None:
        keys = InstanceKeys()
        for item in items:
            if has_faces(item) or item.object.type == "LIGHT":
                key, mesh = (keys.of(item), read_mesh(item.object.data)) if has_faces(item) else (0, None)
                content = _content(item.object, materials_of(item)) if owner_of(item) in stand_ins else None
                drawn[owner_of(item)].append(_Drawn(key, placement(item), content, mesh, item.object.original))

    placement = Placer(context)
    with without_our_modifiers(old):
        with_rendered(context, collect)
        unmoved = {obj for obj in old if _shape_1(context, obj) == record_of(obj).get("shape")}
    parents, spent = {obj.parent for obj in bpy.data.objects}, dict[bpy.types.Object, bpy.types.Object]()
    for owner, objects in stand_ins.items():
        untouched = _untouched([obj for obj in objects if obj not in parents], drawn[owner]) if owner else {}
        if owner and len(untouched) > max(record_of(obj)["part"] for obj in objects):
            _give_back(context, owner, untouched)
            spent |= dict.fromkeys(untouched, owner)
        elif owner and not (drawn[owner] or any(map(_is_changed, objects))):  # it does not render at present
            _give_back(context, owner, {}, bool(record_of(objects[0])["was_hidden"]))
            spent |= dict.fromkeys(objects, owner)
        elif owner:
            retire(context, owner)
            notices.append(
                Notice(owner.name, "is disabled, since you changed its stand-ins. Those are now your own objects")
            )
    for obj in (obj for obj in old if obj not in spent):
        _upgrade(scene, obj, drawn[obj][0] if obj in unmoved and drawn[obj] else None)
    chosen = chosen and [spent.get(obj, obj) for obj in chosen]
    bpy.data.batch_remove(list(spent))
    for collection in [each for each in bpy.data.collections if record_of(each) and is_local(each)]:
        if collection.all_objects:
            forget(collection)
        else:
            bpy.data.collections.remove(collection)
    context.view_layer.update()
    return chosen, notices


def _content(obj: bpy.types.Object, materials: Iterable[bpy.types.Material | None]) -> object:
    return obj.original.data if obj.type == "LIGHT" else (mesh_digest(obj.data), tuple(materials))


def _is_changed(obj: bpy.types.Object) -> bool:
    """In any way but its mesh and its materials."""
    additions = len(obj.modifiers) - len(our_modifiers(obj)), len(obj.constraints) - 1, obj.parent, obj.animation_data
    is_filed = all(map(record_of, obj.users_collection)) and "(Lumel)" in obj.name
    properties = [name for name in obj.keys() if not name.startswith(_OUR_PROPERTIES)]
    is_hidden = obj.hide_viewport or (obj.hide_render and obj.type != "LIGHT")
    return any(additions) or not (is_filed and obj.matrix_basis.is_identity) or bool(properties) or is_hidden


def _untouched(objects: list[bpy.types.Object], drawn: list[_Drawn]) -> dict[bpy.types.Object, _Drawn]:
    """One stand-in for each part, at most: a second is a copy."""
    found, taken, alike = {}, set(), defaultdict(list)
    for each in drawn:
        alike[each.content].append(each)
    for obj in (obj for obj in objects if not _is_changed(obj)):
        same = alike[_content(obj, [slot.material for slot in obj.material_slots] or [None])]
        near = np.isclose(np.reshape([each.matrix for each in same], (-1, 4, 4)), obj.matrix_world, 1e-4, 1e-4).all(
            (1, 2)
        )
        if near.any() and record_of(obj)["part"] not in taken:
            found[obj] = same.pop(near.argmax())
            taken.add(record_of(obj)["part"])
    return found


def _give_back(
    context: bpy.types.Context, owner: bpy.types.Object, untouched: dict[bpy.types.Object, _Drawn], hidden: bool = False
) -> None:
    meshes, cache = {}, dict[bpy.types.ID, Floats]()
    for obj, (key, matrix, _, mesh, source) in untouched.items():
        hidden = bool(record_of(obj)["was_hidden"])
        for modifier in our_modifiers(obj) if mesh else ():
            assert mesh
            if divided := inputs_of(modifier).get("Mesh"):
                fine, colors = read_mesh(divided.data), vertex_light(obj, divided.data)
                stored = [] if colors is None else [colors[None, nearest(corner_keys(fine), corner_keys(mesh))]]
            else:
                stored = [values[..., : 2 if images_of(obj) else 3] for values in stored_values(modifier, cache)]
            shape = piece_shape(geometry_digest(mesh), matrix, record_of(obj)["scale"], owner, source, None)
            for values in stored:
                meshes[key, values.shape[1]] = MeshLight(
                    values, images_of(obj), shape, bool(record_of(obj)["partial"]), (0, 0)
                )
    if meshes:
        facts = instance_record(InstanceLight(meshes, {})) | _layout_fact(
            context.scene, next(iter(meshes.values())).images
        )
        update_record(new_holder(context.scene, owner), **facts)
    if owner.name in context.view_layer.objects:
        owner.hide_set(hidden, view_layer=context.view_layer)


def _upgrade(scene: bpy.types.Scene, obj: bpy.types.Object, unmoved: _Drawn | None) -> None:
    record = record_of(obj)
    facts = {name: record[name] for name in ("partial", "color_layer", "back_layer") if name in record}
    if unmoved and unmoved.mesh:
        facts["shape"] = float(
            piece_shape(geometry_digest(unmoved.mesh), unmoved.matrix, record["scale"], obj, obj, None)
        )
    if "was_hidden" in record:
        forget(obj.data)
        for modifier in our_modifiers(obj):
            set_inputs(modifier, {"Viewport Only": False})
            obj.update_tag()
    if obj.type == "LIGHT":
        obj.hide_render = False
        forget(obj)
        return
    set_record(obj, **facts, **_layout_fact(scene, images_of(obj)))
    for layer, image in images_of(obj).items():
        update_record(image, layer=layer)
    if obj.type == "MESH" and is_local(obj.data) and (record_of(obj.data) or {}).get("version") == 1:
        mark_attributes(obj.data, our_attributes(obj.data))
        update_record(obj.data)


def _layout_fact(scene: bpy.types.Scene, images: Layers) -> dict[str, str]:
    """Version 1 did not keep its settings, but the scene most likely has them."""
    size = images[LIGHT].size[0] if images and not scene.lumel.density else scene.lumel.size
    return {"layout": settings_facts(Settings.of(scene.lumel, size=max(size, 16), directional=False))["layout"]}


def _shape_1(context: bpy.types.Context, obj: bpy.types.Object) -> str:
    """Version 1's digest of an object's place and mesh."""
    mesh = viewport_mesh(obj, context.evaluated_depsgraph_get())
    positions, corners = positions_and_corners(mesh) if mesh else (np.zeros(0), np.zeros(0))
    return digest(rounded(obj.matrix_world), rounded(positions), corners)
