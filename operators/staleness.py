"""Which objects have been edited or moved since their bake."""

import bpy

from .read.meshes import shape_digest
from .record import holders, record_of

_known: dict[int, bool] = {}  # by session_uid


def is_stale(owner: bpy.types.Object, holder: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> bool:
    return bool(record_of(holder).get("shape") != shape_digest(owner, depsgraph))


def stale_objects(context: bpy.types.Context) -> list[bpy.types.Object]:
    """Each object is looked at once, until `forget_verdicts` is told that it has changed."""
    stale = []
    for owner, objects in holders(context.scene).items():
        if owner and owner.session_uid not in _known and owner.mode != "EDIT" and objects[0].visible_get():
            _known[owner.session_uid] = is_stale(owner, objects[0], context.evaluated_depsgraph_get())
        if owner and _known.get(owner.session_uid):
            stale.append(owner)
    return stale


def forget_verdicts(changed: set[int] | None = None) -> None:
    for uid in list(_known) if changed is None else changed:
        _known.pop(uid, None)
