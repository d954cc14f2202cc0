"""Which objects have been edited or moved since their bake."""

import hashlib

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Array
from ..blender.meshes import positions_and_corners, viewport_mesh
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


def digest(*parts: Array | str) -> str:
    state = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        state.update(part.encode() if isinstance(part, str) else np.ravel(part).data)
    return state.hexdigest()


def shape_digest(obj: bpy.types.Object, depsgraph: bpy.types.Depsgraph, mesh: bpy.types.Mesh | None = None) -> str:
    """Changes when the object is moved or edited. With a `mesh`, it is that of the object when it shows that mesh."""
    mesh = mesh or viewport_mesh(obj, depsgraph)
    positions, corners = positions_and_corners(mesh) if mesh else (np.zeros(0), np.zeros(0))
    # Rounded, since processors and versions of Blender differ in the last bits.
    return digest(
        *(np.round(part, 4) + 0.0 for part in (np.array(obj.evaluated_get(depsgraph).matrix_world, "f"), positions)),
        corners,
    )
