"""What each object does in a bake: by its settings, or by the naming rules of game engines."""

import re

import bpy

from ..blender.rendered import owner_of
from .record import is_stand_in

_COPY_NUMBER = r"(?P<copy>\.\d+)?$"
_LOD = re.compile(r"(?P<stem>.*)_LOD(?P<level>\d+)" + _COPY_NUMBER, re.IGNORECASE | re.DOTALL)
_HULL = re.compile(r"^(UCX|UBX|USP|UCP)_|(?i:[-_$](conv)?colonly)" + _COPY_NUMBER)


def named_lod(obj: bpy.types.Object) -> tuple[str, int] | None:
    """The name that its family shares, and its level of detail."""
    match = _LOD.match(obj.name)
    return (match["stem"] + (match["copy"] or ""), int(match["level"])) if match else None


def is_named_hull(obj: bpy.types.Object) -> bool:
    return obj.type != "LIGHT" and bool(_HULL.search(obj.name))


def is_ignored(item: bpy.types.DepsgraphObjectInstance) -> bool:
    return any(
        obj.lumel.role in ("ignore", "focus") or is_stand_in(obj) or (obj.lumel.use_name and is_named_hull(obj))
        for obj in (owner_of(item), item.object.original)
    )
