"""The scene as it renders. The viewport's dependency graph has other modifier levels and other hidden objects."""

import struct
import zlib
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from .scratch import NAME, SQUARE, Scratch, run_bake

Output = TypeVar("Output")


def with_rendered(context: bpy.types.Context, read: Callable[[Iterator[Any]], Output]) -> Output:
    """Call `read` with the object instances that render. It must copy what it needs at once.

    Only a render engine is handed that graph. A bake of a copy of the scene gets it with no camera, fires no
    render handlers and leaves the Render Result alone.
    """
    outputs: list[Output] = []
    errors: list[Exception] = []

    class Reader(bpy.types.RenderEngine):
        bl_idname, bl_label = "LUMEL_READER", NAME

        def bake(self, depsgraph: Any, baked: Any, pass_type: str, pass_filter: int, width: int, height: int) -> None:
            try:
                shown = (item for item in depsgraph.object_instances if item.show_self)
                outputs.append(read(item for item in shown if item.object.original != baked.original))
            except Exception as error:  # Blender would only print it
                errors.append(error)

    bpy.utils.register_class(Reader)
    try:
        with Scratch() as scratch:
            scene = scratch.keep(context.scene.copy())
            scene.name, scene.render.engine = NAME, Reader.bl_idname
            target = scratch.quads(np.pad(SQUARE, ((0, 0), (0, 1)))[None])
            colors = target.data.color_attributes
            colors.active_color = colors.new(NAME, "FLOAT_COLOR", "POINT")
            run_bake(scene, scene.view_layers[context.view_layer.name], target, type="EMIT", target="VERTEX_COLORS")
    finally:
        bpy.utils.unregister_class(Reader)
        context.view_layer.update()  # the bake has left its own matrices on the objects
    if errors:
        raise errors[0]
    return outputs[0]


def owner_of(item: bpy.types.DepsgraphObjectInstance) -> bpy.types.Object:
    return (item.parent if item.is_instance else item.object).original


def has_faces(item: bpy.types.DepsgraphObjectInstance) -> bool:
    """Curves, text and metaballs come as instances of a mesh."""
    return item.object.type == "MESH" and len(item.object.data.polygons) > 0


def is_own_mesh(item: bpy.types.DepsgraphObjectInstance) -> bool:
    """Rather than one that its owner instances."""
    return not item.is_instance or (item.object.original == owner_of(item) and owner_of(item).type != "MESH")


def materials_of(item: bpy.types.DepsgraphObjectInstance) -> tuple[bpy.types.Material | None, ...]:
    return tuple(slot.material and slot.material.original for slot in item.object.material_slots) or (None,)


class InstanceKeys:
    """Numbers that tell an owner's meshes apart, and are the same in the viewport, in a render and after a reload."""

    def __init__(self) -> None:
        self._taken: set[tuple[int, int]] = set()

    def of(self, item: bpy.types.DepsgraphObjectInstance) -> int:
        """Call it once for each item that has faces, in order: two particle systems number theirs alike."""
        owner, key = owner_of(item).session_uid, zlib.crc32(struct.pack("<8i", *item.persistent_id)) >> 1
        while (owner, key) in self._taken:
            key = (key + 1) % (1 << 31)
        self._taken.add((owner, key))
        return key


class Placer:
    """Gives each item's matrix. Make it before `with_rendered`, whose copy of the scene has no simulation."""

    def __init__(self, context: bpy.types.Context) -> None:
        context.view_layer.update()
        objects = context.view_layer.objects if context.scene.rigidbody_world else ()
        self._shown = {
            obj: np.array(obj.matrix_world) for obj in objects if _is_simulated(obj) and not obj.hide_viewport
        }

    def __call__(self, item: bpy.types.DepsgraphObjectInstance) -> Floats:
        matrix, owner = np.array(item.matrix_world, np.float64), item.parent if item.is_instance else item.object
        if not self._shown or owner.original not in self._shown:
            return matrix
        return self._shown[owner.original] @ np.linalg.pinv(np.array(owner.matrix_world, np.float64)) @ matrix


def _is_simulated(obj: bpy.types.Object | None) -> bool:
    return bool(obj and (obj.rigid_body or _is_simulated(obj.parent)))


def rendered_objects(layer: bpy.types.LayerCollection) -> Iterator[bpy.types.Object]:
    """Those in several collections come several times."""
    if not (layer.exclude or layer.collection.hide_render):
        yield from (obj for obj in layer.collection.objects if not obj.hide_render)
    for child in () if layer.collection.hide_render else layer.children:
        yield from rendered_objects(child)
