"""The part of a glTF that Blender's own exporter writes: materials, cameras, and all that is rigged or animated.

Its time grows faster than the number of objects, so it is given only those, as copies.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ..blender.arrays import write_array
from ..blender.node_graph import all_nodes, inputs_of, set_inputs
from ..blender.scratch import NAME, SQUARE, Scratch
from ..stored.modifier import our_modifiers
from ..stored.roles import is_animated
from .contents import SharedMesh, extras_of, is_exported, read_shape
from .glb import Glb, Json

_CORNER = "_LUMEL_CORNER"
_DEFORMED_COLUMNS = "POSITION", "NORMAL", "JOINTS_0", "WEIGHTS_0"


class BlenderPart(NamedTuple):
    glb: Glb
    nodes: dict[bpy.types.Object, int]
    spare_nodes: list[int]  # which only brought the materials along
    shapes: dict[bpy.types.Object, SharedMesh]  # of the meshes that deform, at rest
    materials: dict[bpy.types.Material, tuple[Json, list[str]]]  # each with the UV map for each of its `texCoord`s


def export_with_blender(context: bpy.types.Context, path: Path, materials: set[bpy.types.Material]) -> BlenderPart:
    with Scratch() as scratch:
        copies = {obj: _copy(context, scratch, obj) for obj in _moving_objects(context)}
        proxies = {material: _proxy(scratch, material) for material in sorted(materials, key=lambda each: each.name)}
        collection = scratch.keep(bpy.data.collections.new(NAME))
        for obj, copy in copies.items():
            copy.parent = copies.get(obj.parent)
            copy.parent_type, copy.parent_bone, copy.matrix_parent_inverse = (
                obj.parent_type,
                obj.parent_bone,
                obj.matrix_parent_inverse,
            )
            for modifier in copy.modifiers:
                modifier.object = copies.get(modifier.object)
        for obj in (*copies.values(), *proxies.values()):
            collection.objects.link(obj)
        context.scene.collection.children.link(collection)
        glb = _run_exporter(context, path, collection)
        numbers = {node.get("name"): number for number, node in enumerate(glb.json.get("nodes", ()))}

        def primitives(obj: bpy.types.Object) -> Json:
            return dict(glb.json["meshes"][glb.json["nodes"][numbers[obj.name]]["mesh"]])

        shapes = {
            obj: _deformed(glb, primitives(copy), copy.data, obj)
            for obj, copy in copies.items()
            if _deforms(obj) and copy.data.polygons
        }
        made = {
            material: (
                glb.json["materials"][primitives(proxy)["primitives"][0]["material"]],
                ["", *proxy.data.uv_layers.keys()[1:]],
            )
            for material, proxy in proxies.items()
        }
        nodes = {obj: numbers[copy.name] for obj, copy in copies.items() if copy.name in numbers}
        return BlenderPart(glb, nodes, [numbers[proxy.name] for proxy in proxies.values()], shapes, made)


def _deforms(obj: bpy.types.Object) -> bool:
    """By a rig or by shape keys, as glTF can."""
    return obj.type == "MESH" and bool(obj.find_armature() or (obj.data.shape_keys and not _reshaping(obj)))


def _reshaping(obj: bpy.types.Object) -> list[bpy.types.Modifier]:
    ours = our_modifiers(obj)
    return [each for each in obj.modifiers if each.show_viewport and each.type != "ARMATURE" and each not in ours]


def _moves(obj: bpy.types.Object) -> bool:
    return bool(obj.type in ("CAMERA", "ARMATURE") or obj.parent_type == "BONE" or _deforms(obj) or is_animated(obj))


def instanced_collection(obj: bpy.types.Object) -> bpy.types.Collection | None:
    return obj.instance_collection if obj.instance_type == "COLLECTION" else None


def members_of(instancer: bpy.types.Object) -> list[bpy.types.Object]:
    """Of the collection that it instances, if any."""
    collection = instanced_collection(instancer)
    return [obj for obj in collection.all_objects if not obj.hide_render and obj.type != "LIGHT"] if collection else []


def with_parents_and_rigs(objects: Iterable[bpy.types.Object]) -> set[bpy.types.Object]:
    found = list(known := set(objects))
    for obj in found:
        found += (more := {obj.parent, obj.find_armature()} - known - {None})
        known |= more
    return known


def _moving_objects(context: bpy.types.Context) -> list[bpy.types.Object]:
    """Those in instanced collections too."""
    found, opened = list(filter(is_exported, context.view_layer.objects)), set[object]()
    for obj in found:
        if (collection := instanced_collection(obj)) not in opened:
            opened.add(collection)
            found += members_of(obj)
    return sorted(with_parents_and_rigs(filter(_moves, found)), key=lambda obj: obj.name)


def _copy(context: bpy.types.Context, scratch: Scratch, obj: bpy.types.Object) -> bpy.types.Object:
    copy = scratch.keep(obj.copy())
    copy.hide_viewport, copy.instance_type = False, "NONE"
    for modifier in our_modifiers(copy):
        if inputs_of(modifier).get("Mesh"):  # removing the modifier would leave that object a user
            set_inputs(modifier, {"Mesh": None})
    if _deforms(obj):
        copy.data = scratch.keep(_at_rest(context, copy) if _reshaping(obj) else obj.data.copy())
        copy.data.materials.clear()
        write_array(copy.data.attributes.new(_CORNER, "FLOAT", "CORNER").data, "value", np.arange(len(copy.data.loops)))
    elif obj.type == "MESH":
        copy.data = scratch.keep(bpy.data.meshes.new(NAME))
    for modifier in [each for each in copy.modifiers if each.type != "ARMATURE" or not _deforms(obj)]:
        copy.modifiers.remove(modifier)
    return copy


def _at_rest(context: bpy.types.Context, copy: bpy.types.Object) -> bpy.types.Mesh:
    """With all its modifiers but the rig's."""
    rigs = [each for each in copy.modifiers if each.type == "ARMATURE" and each.show_viewport]
    for modifier in rigs:
        modifier.show_viewport = False
    context.scene.collection.objects.link(copy)
    depsgraph = context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(
        copy.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    context.scene.collection.objects.unlink(copy)
    for modifier in rigs:
        modifier.show_viewport = True
    return mesh


def _deformed(glb: Glb, exported: Json, mesh: bpy.types.Mesh, obj: bpy.types.Object) -> SharedMesh:
    [primitive], shape = exported["primitives"], read_shape(mesh, obj.data.name)
    vertex = np.zeros(len(mesh.loops), np.int64)
    corners = glb.array(primitive["attributes"][_CORNER])[:, 0].astype(np.int64)
    vertex[corners] = np.arange(len(corners))
    shape.columns = {
        name: glb.array(number)[vertex] for name, number in primitive["attributes"].items() if name in _DEFORMED_COLUMNS
    }
    shape.targets = [
        {name: glb.array(number)[vertex] for name, number in each.items()} for each in primitive.get("targets", ())
    ]
    shape.weights, shape.extras = exported.get("weights", []), extras_of(obj.data)
    if shape.targets:
        shape.extras["targetNames"] = exported["extras"]["targetNames"]
    return shape


def _proxy(scratch: Scratch, material: bpy.types.Material) -> bpy.types.Object:
    """A face with the material, and each UV map that it names."""
    proxy = scratch.quads(np.pad(SQUARE, ((0, 0), (0, 1)))[None])
    named = {getattr(node, "uv_map", "") for node in all_nodes(material.node_tree)} - {""}
    for name in (NAME, *sorted(named)[:7]):
        proxy.data.uv_layers.new(name=name)
    proxy.data.materials.append(material)
    return proxy


def _run_exporter(context: bpy.types.Context, path: Path, collection: bpy.types.Collection) -> Glb:
    if "io_scene_gltf2" not in context.preferences.addons:
        raise BakeError("Export needs Blender's glTF add-on, which is off. Enable it in Preferences > Add-ons.")
    scene = context.scene
    frame = scene.frame_current, scene.frame_subframe
    context.view_layer.update()
    try:
        bpy.ops.export_scene.gltf(
            filepath=str(path), export_format="GLB", collection=collection.name, use_active_scene=True,
            export_cameras=True, export_current_frame=True, export_attributes=True, export_extras=True,
            export_try_sparse_sk=False, export_vertex_color="NONE",
        )  # fmt: skip
    finally:
        if frame != (scene.frame_current, scene.frame_subframe):
            scene.frame_set(frame[0], subframe=frame[1])
    return Glb(path)
