"""The Bake Lightmaps operator. From the button it runs in the background; from a script it returns when done."""

import time
from collections.abc import Callable

import bpy
from bpy.props import BoolProperty

from ..bake_core.errors import BakeError
from ..bake_core.result import Result
from ..bake_core.settings import Settings
from .properties import given_to, properties_of
from .read.scope import Wish
from .session.activity import activity, ready_worker, redraw, rest_worker, stop_worker
from .session.job import Job
from .session.selection import selected_objects

_TICK, _PANEL_INTERVAL = 0.05, 0.25  # seconds
_HANDS_ON = ("TRANSFORM_OT", "SCULPT_OT", "PAINT_OT", "MESH_OT")  # tools that the result must not interrupt
_REPACK = "Bake everything in a new layout. The UVs change, and the texels are shared out afresh"


class LUMEL_OT_bake(bpy.types.Operator):
    """Bake the selection, and relight what edits have outdated. With nothing selected, bring all up to date"""

    bl_idname, bl_label, bl_options = "lumel.bake", "Bake Lightmaps", {"UNDO"}
    __annotations__ = properties_of(Settings, "HIDDEN", "SKIP_SAVE") | {
        "repack": BoolProperty(name="Repack", description=_REPACK, options={"HIDDEN", "SKIP_SAVE"})
    }
    _timer = None
    _drawn_at = 0.0

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("A bake is running")
        return activity.job is None

    @classmethod
    def description(cls, context: bpy.types.Context, properties: bpy.types.OperatorProperties) -> str:
        return _REPACK if properties.repack else ""

    def execute(self, context: bpy.types.Context) -> set[str]:
        return self._guarded(lambda: self._finish(context, self._start(context, False).wait()))

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        def start() -> set[str]:
            self._start(context, True)
            self._timer = context.window_manager.event_timer_add(_TICK, window=context.window)
            context.window_manager.modal_handler_add(self)
            return {"RUNNING_MODAL"}

        return self._guarded(start)

    def modal(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        if (event.type == "ESC" and event.value == "PRESS") or activity.cancelling or activity.job is None:
            self.cancel(context)
            self.report({"INFO"}, "Bake cancelled")
            return {"CANCELLED"}
        if event.type != "TIMER" or any(
            tool and tool.bl_idname.startswith(_HANDS_ON) for tool in context.window.modal_operators
        ):
            return {"PASS_THROUGH"}
        job = activity.job
        return self._guarded(lambda: self._follow(context, job))

    def cancel(self, context: bpy.types.Context) -> None:
        """Blender calls this too, when a file is opened or the window closes."""
        stop_worker()
        self._end()

    def _start(self, context: bpy.types.Context, is_watched: bool) -> Job:
        self._place = context.scene.session_uid, context.view_layer.name
        activity.error, activity.cancelling, context.window_manager.lumel_live = "", False, False
        settings = Settings.of(context.scene.lumel, **given_to(self, Settings))
        wish = Wish(None if self.repack else selected_objects(context), updates=True, repacks=self.repack)
        activity.job = Job(context, ready_worker(), wish, settings, is_watched=is_watched)
        return activity.job

    def _follow(self, context: bpy.types.Context, job: Job) -> set[str]:
        """Drawing takes time from the bake, so the view is drawn only for new light, and the panel now and then."""
        if result := job.poll():
            return self._finish(context, result)
        if job.arriving and not job.arriving.is_drawn:
            job.arriving.is_drawn = True
            redraw()
        elif time.monotonic() > self._drawn_at + _PANEL_INTERVAL:
            self._drawn_at = time.monotonic()
            redraw(("UI",))
        return {"PASS_THROUGH"}

    def _finish(self, context: bpy.types.Context, result: Result) -> set[str]:
        scene = next((scene for scene in bpy.data.scenes if scene.session_uid == self._place[0]), None)
        if activity.job is None or scene is None or self._place[1] not in scene.view_layers:
            raise BakeError("The scene or its view layer was removed during the bake.")
        with context.temp_override(scene=scene, view_layer=scene.view_layers[self._place[1]]):
            summary = activity.summary = activity.job.finish(context, result)
        rest_worker()
        self._end()
        activity.bakes += 1
        if context.window_manager.lumel_preview == "OFF":
            context.window_manager.lumel_preview = "TEXTURED"
        for notice in summary.notices:
            self.report({"WARNING"}, str(notice))
        warnings = f", with {len(summary.notices)} warning(s)" if summary.notices else ""
        self.report({"INFO"}, f"Baked in {summary.seconds:.1f} s{warnings}")
        return {"FINISHED"}

    def _guarded(self, step: Callable[[], set[str]]) -> set[str]:
        try:
            return step()
        except (BakeError, OSError, MemoryError) as error:
            self.cancel(bpy.context)
            activity.error = str(error) or "Blender ran out of memory. Lower the size, or bake fewer objects at a time."
            self.report({"ERROR"}, activity.error)
            return {"CANCELLED"}
        except BaseException:
            self.cancel(bpy.context)
            raise

    def _end(self) -> None:
        if self._timer:
            bpy.context.window_manager.event_timer_remove(self._timer)
        self._timer = None
        activity.job = None
        redraw()
