"""The panel's other operators."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, StringProperty

from ..bake_core.errors import BakeError
from ..bake_core.settings import ExportSettings
from .properties import given_to, properties_of
from .session.activity import activity, redraw
from .session.selection import selected_objects
from .stored.record import IMAGE, holders, images_of, record_of


def _has_bake(context: bpy.types.Context) -> bool:
    return bool(record_of(context.scene)) or any(map(record_of, context.scene.objects))


class _NeedsBake:
    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A bake is running" if activity.job else "Nothing is baked")  # type: ignore[attr-defined]
        return activity.job is None and _has_bake(context)


class LUMEL_OT_cancel(bpy.types.Operator):
    """Stop the bake, and keep the last result (Esc)"""

    bl_idname, bl_label, bl_options = "lumel.cancel", "Cancel", {"INTERNAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        activity.cancelling = True
        return {"FINISHED"}


class LUMEL_OT_clear(bpy.types.Operator):
    """Remove all that Lumel added to the scene, and nothing else"""

    bl_idname, bl_label, bl_options = "lumel.clear", "Clear", {"UNDO"}
    __annotations__ = {
        "selected": BoolProperty(name="Selected", description="Clear only the selected objects", options={"SKIP_SAVE"})
    }

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A bake is running")
        return activity.job is None

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return "Remove the bake from the selected objects" if properties.selected else ""

    def execute(self, context: bpy.types.Context) -> set[str]:
        from . import api

        try:
            api.clear(selected_objects(context) or [] if self.selected else None)
        except BakeError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        activity.summary, activity.error = None, ""
        redraw()
        return {"FINISHED"}


class LUMEL_OT_export(_NeedsBake, bpy.types.Operator):
    """Write the lightmaps, a glTF and a manifest to a folder, for a game engine"""

    bl_idname, bl_label = "lumel.export", "Export"
    __annotations__ = {
        "directory": StringProperty(name="Folder", description="Folder to write to", subtype="DIR_PATH"),
        **properties_of(ExportSettings, "HIDDEN", "SKIP_SAVE"),
    }

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        from . import api

        try:
            if not self.directory or (self.directory.startswith("//") and not bpy.data.filepath):
                raise BakeError("Choose a folder. A relative one needs the file to be saved first.")
            folder = Path(bpy.path.abspath(self.directory))
            notices = api.export(folder, **given_to(self, ExportSettings))
        except BakeError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self.report({"INFO"}, f"Exported to {folder}")
        for notice in notices:
            self.report({"WARNING"}, str(notice))
        return {"FINISHED"}


class LUMEL_OT_show_atlas(_NeedsBake, bpy.types.Operator):
    """Open the active object's atlas page in an Image Editor"""

    bl_idname, bl_label = "lumel.show_atlas", "Open Atlas"

    def execute(self, context: bpy.types.Context) -> set[str]:
        held = holders(context.scene).get(context.active_object, [])
        image = next(
            (obj[IMAGE] for obj in (*held, *context.selected_objects, *context.scene.objects) if images_of(obj)), None
        )
        if image is None:
            self.report({"ERROR"}, "No object has a lightmap")
            return {"CANCELLED"}
        windows = context.window_manager.windows
        area = next((area for window in windows for area in window.screen.areas if area.type == "IMAGE_EDITOR"), None)
        if area is None:
            bpy.ops.wm.window_new()
            area = windows[-1].screen.areas[0]
            area.ui_type = "IMAGE_EDITOR"
        area.spaces.active.image = image
        return {"FINISHED"}


class LUMEL_OT_select(bpy.types.Operator):
    """Select the object"""

    bl_idname, bl_label, bl_options = "lumel.select", "Select Object", {"INTERNAL", "UNDO"}
    __annotations__ = {
        "name": StringProperty(name="Object", description="The object to select"),
        "message": StringProperty(name="Message", description="Shown as the tooltip"),
    }

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return f"{properties.message}.\nClick to select the object"

    def execute(self, context: bpy.types.Context) -> set[str]:
        objects = context.view_layer.objects
        obj = objects.get(self.name)
        if obj is None:
            return {"CANCELLED"}
        if context.mode != "OBJECT":
            bpy.ops.object.mode_set(mode="OBJECT")
        for other in list(objects.selected):
            other.select_set(False)
        for shown in (obj, *holders(context.scene).get(obj, ())):
            shown.select_set(True)
        objects.active = obj
        return {"FINISHED"}
