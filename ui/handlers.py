"""Keeping what the panel and the preview remember in step with the file."""

import bpy
from bpy.app.handlers import persistent

from ..operators.session.activity import activity
from ..operators.stored.staleness import forget_verdicts
from . import live_mode, preview


@persistent
def _updated(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if depsgraph.mode != "VIEWPORT" or scene.original != bpy.context.scene:
        return
    changed = {
        update.id.original.session_uid
        for update in depsgraph.updates
        if update.is_updated_geometry or update.is_updated_transform
    }
    forget_verdicts(changed)
    preview.forget(changed)
    live_mode.notice(depsgraph)


@persistent
def _replaced(*_: object) -> None:
    """An undo or a new frame may have changed anything."""
    forget_verdicts()
    preview.forget()
    live_mode.restart()


@persistent
def _rewound(*_: object) -> None:
    """After an undo too, the last bake's figures may be of a bake that is gone."""
    _replaced()
    activity.summary, activity.error = None, ""


_HANDLERS = (
    ("depsgraph_update_post", _updated), ("undo_pre", _rewound), ("redo_pre", _replaced),
    ("frame_change_post", _replaced), ("load_pre", _rewound),
)  # fmt: skip


def register() -> None:
    for name, handler in _HANDLERS:
        getattr(bpy.app.handlers, name).append(handler)


def unregister() -> None:
    for name, handler in _HANDLERS:
        getattr(bpy.app.handlers, name).remove(handler)
