"""Keeping what the panel and the preview remember in step with the file."""

import bpy
from bpy.app.handlers import persistent

from ..operators.blender.scratch import NAME
from ..operators.session.activity import activity
from ..operators.stored.artists_data import forget_digests
from ..operators.stored.record import color_layer
from ..operators.stored.replacing_group import show_new_attributes
from . import live_mode, status
from .preview_items import forget_all_meshes, forget_meshes


def _note_updates(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> bool:
    """Returns whether it is the viewport's graph."""
    if depsgraph.mode != "VIEWPORT" or scene.original != bpy.context.scene or scene.name.startswith(NAME):
        return False
    updates = [update for update in depsgraph.updates if not isinstance(update.id, bpy.types.Scene)]
    forget_digests(update.id.original for update in updates)
    forget_meshes(
        {update.id.original.session_uid for update in updates if update.is_updated_geometry},
        {update.id.original.session_uid for update in updates if update.is_updated_transform},
    )
    if updates:
        status.outdate()
    return True


@persistent
def _updated(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if not _note_updates(scene, depsgraph):
        return
    for obj in [update.id.original for update in depsgraph.updates if update.is_updated_geometry]:
        if isinstance(obj, bpy.types.Object) and obj.mode != "EDIT" and color_layer(obj):
            show_new_attributes(obj)
    live_mode.notice(depsgraph)


@persistent
def _frame_changed(scene: bpy.types.Scene, depsgraph: bpy.types.Depsgraph) -> None:
    if _note_updates(scene, depsgraph):
        live_mode.restart()


@persistent
def _replaced(*_: object) -> None:
    """An undo may have changed anything."""
    forget_digests()
    status.outdate()
    forget_all_meshes()
    live_mode.restart()


@persistent
def _rewound(*_: object) -> None:
    """After an undo too, the last bake's figures may be of a bake that is gone."""
    _replaced()
    activity.summary, activity.error = None, ""


_HANDLERS = (
    ("depsgraph_update_post", _updated), ("undo_pre", _rewound), ("redo_pre", _replaced),
    ("frame_change_post", _frame_changed), ("load_pre", _rewound),
)  # fmt: skip


def register() -> None:
    for name, handler in _HANDLERS:
        getattr(bpy.app.handlers, name).append(handler)


def unregister() -> None:
    for name, handler in _HANDLERS:
        getattr(bpy.app.handlers, name).remove(handler)
