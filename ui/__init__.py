"""The panels and the viewport preview, and registering all of Lumel with Blender."""

import bpy

from ..operators import properties
from ..operators.bake import LUMEL_OT_bake
from ..operators.buttons import (
    LUMEL_OT_cancel,
    LUMEL_OT_clear,
    LUMEL_OT_export,
    LUMEL_OT_make_real,
    LUMEL_OT_mark_dynamic,
    LUMEL_OT_select,
    LUMEL_OT_show_atlas,
)
from ..operators.session.activity import activity, stop_worker
from . import handlers, live_mode, preview, status, view_transform
from .panels import PANELS

_CLASSES = (
    LUMEL_OT_bake,
    LUMEL_OT_cancel,
    LUMEL_OT_clear,
    LUMEL_OT_export,
    LUMEL_OT_make_real,
    LUMEL_OT_mark_dynamic,
    LUMEL_OT_select,
    LUMEL_OT_show_atlas,
    *PANELS,
)
_PARTS = properties, preview, view_transform, live_mode, status, handlers
_commands: list[object] = []


def _run_command(arguments: list[str]) -> int:
    from ..operators.cli.main import main
    from ..operators.session.job import new_worker

    return main(arguments, new_worker, bpy.data.filepath)


def register() -> None:
    for part in _PARTS:
        part.register()
    for kind in _CLASSES:
        bpy.utils.register_class(kind)
    _commands.append(bpy.utils.register_cli_command("lumel", _run_command))


def unregister() -> None:
    activity.job = None
    if bpy.app.timers.is_registered(stop_worker):
        bpy.app.timers.unregister(stop_worker)
    stop_worker()
    bpy.utils.unregister_cli_command(_commands.pop())
    for kind in reversed(_CLASSES):
        bpy.utils.unregister_class(kind)
    for part in reversed(_PARTS):
        part.unregister()
