"""The panel's other operators."""

from pathlib import Path

import bpy
from bpy.props import BoolProperty, StringProperty

from ..bake_core.errors import BakeError
from ..bake_core.result import LIGHT
from ..bake_core.settings import ExportSettings
from .properties import given_to, properties_of
from .session.activity import activity, redraw
from .session.selection import selected_objects
from .stored.record import holder_of, pages_of, record_of
from .stored.roles import Roles, unmarked_movers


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
        activity.summary, activity.error, activity.bakes = None, "", activity.bakes + 1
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


class LUMEL_OT_make_real(_NeedsBake, bpy.types.Operator):
    """Replace the selection's baked instances, or all, by ordinary objects with their light, for other exporters"""

    bl_idname, bl_label, bl_options = "lumel.make_real", "Make Real", {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        from . import api

        try:
            made = api.make_real(selected_objects(context))
        except BakeError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        activity.bakes += 1
        self.report({"INFO"}, f"Made {len(made)} object(s). Their originals are disabled")
        return {"FINISHED"}


class LUMEL_OT_mark_dynamic(bpy.types.Operator):
    """Give the Dynamic role to all that is animated or is an active rigid body"""

    bl_idname, bl_label, bl_options = "lumel.mark_dynamic", "Mark as Dynamic", {"UNDO"}

    def execute(self, context: bpy.types.Context) -> set[str]:
        for obj in unmarked_movers(context.view_layer, Roles()):
            obj.lumel.role = "dynamic"
            obj.update_tag(refresh={"OBJECT"})
        return {"FINISHED"}


class LUMEL_OT_show_atlas(_NeedsBake, bpy.types.Operator):
    """Open the active object's atlas page in an Image Editor"""

    bl_idname, bl_label = "lumel.show_atlas", "Open Atlas"

    def execute(self, context: bpy.types.Context) -> set[str]:
        candidates = filter(None, (context.active_object, *context.selected_objects, *context.scene.objects))
        held = filter(None, (holder_of(context.scene, obj) for obj in candidates))
        image = next((page[LIGHT] for holder in held for page in pages_of(holder)), None)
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
        obj.select_set(True)
        objects.active = obj
        return {"FINISHED"}
