"""The scene as it renders. The viewport's dependency graph has other modifier levels and other hidden objects."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import bpy
import numpy as np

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
            scene.render.engine = Reader.bl_idname
            target = scratch.quads(np.pad(SQUARE, ((0, 0), (0, 1)))[None])
            colors = target.data.color_attributes
            colors.active_color = colors.new(NAME, "FLOAT_COLOR", "POINT")
            run_bake(scene, scene.view_layers[context.view_layer.name], target, type="EMIT", target="VERTEX_COLORS")
    finally:
        bpy.utils.unregister_class(Reader)
    if errors:
        raise errors[0]
    return outputs[0]


def owner_of(item: bpy.types.DepsgraphObjectInstance) -> bpy.types.Object:
    return (item.parent if item.is_instance else item.object).original


def has_faces(item: bpy.types.DepsgraphObjectInstance) -> bool:
    """Curves, text and metaballs come as instances of a mesh."""
    return item.object.type == "MESH" and len(item.object.data.polygons) > 0


def materials_of(item: bpy.types.DepsgraphObjectInstance) -> tuple[bpy.types.Material | None, ...]:
    return tuple(slot.material and slot.material.original for slot in item.object.material_slots) or (None,)
