"""The Live switch, and the timer that runs while it is on."""

import time
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.props import BoolProperty

from ..bake_core.errors import BakeError
from ..bake_core.numeric.arrays import Floats
from ..operators.session.activity import activity, redraw
from ..operators.session.live import Live

_TICK = 0.02  # seconds
_SETTLE = 0.3  # after an undo or a new frame


@dataclass
class _State:
    live: Live | None = None
    not_before: float = 0.0


state = _State()


def notice(depsgraph: bpy.types.Depsgraph) -> None:
    if state.live:
        state.live.notice(depsgraph)


def restart() -> None:
    """The timer starts it again, if the switch is on."""
    if state.live:
        state.live.stop()
    state.live, state.not_before = None, time.monotonic() + _SETTLE


def _view() -> Floats:
    """That of the largest 3D Viewport."""
    areas = [
        area for window in bpy.context.window_manager.windows for area in window.screen.areas if area.type == "VIEW_3D"
    ]
    largest = max(areas, key=lambda area: area.width * area.height, default=None)
    return np.array(largest.spaces.active.region_3d.perspective_matrix) if largest else np.diag([0.0, 0, 0, 1])


def _tick() -> float | None:
    manager = bpy.context.window_manager
    if not manager.lumel_live:
        restart()
        redraw()
        return None
    try:
        with bpy.context.temp_override(window=manager.windows[0]):
            if state.live and state.live.must_restart:
                restart()
            if state.live is None and bpy.context.mode == "OBJECT" and time.monotonic() > state.not_before:
                state.live = Live(bpy.context, _view())
            if state.live and state.live.exchange(_view()):
                redraw()
    except (BakeError, OSError) as error:
        activity.error, manager.lumel_live = str(error), False
    return _TICK


def _switched(manager: bpy.types.WindowManager, context: bpy.types.Context) -> None:
    if not manager.lumel_live:
        restart()
    elif not bpy.app.timers.is_registered(_tick):
        activity.error, state.not_before = "", 0.0
        bpy.app.timers.register(_tick, persistent=True)


def register() -> None:
    bpy.types.WindowManager.lumel_live = BoolProperty(
        name="Live",
        description="Preview the light as lamps and objects move. Nothing is stored until you bake",
        update=_switched,
    )


def unregister() -> None:
    restart()
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)
    del bpy.types.WindowManager.lumel_live
