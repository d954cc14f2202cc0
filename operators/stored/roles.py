"""What each object does in a bake: by its settings, or by the naming rules of game engines."""

import math
import re

import bpy

from ..blender.rendered import rendered_objects
from .record import is_local

PROBE_ROLES = frozenset(("cast", "dynamic"))  # lit by the light probes
_COPY_NUMBER = r"(?P<copy>\.\d+)?$"
_LOD = re.compile(r"(?P<stem>.*)_LOD(?P<level>\d+)" + _COPY_NUMBER, re.IGNORECASE | re.DOTALL)
_HULL = re.compile(r"^(UCX|UBX|USP|UCP)_|(?i:[-_$](conv)?colonly)" + _COPY_NUMBER)


def named_lod(obj: bpy.types.Object) -> tuple[str, int] | None:
    """The name that its family shares, and its level of detail."""
    match = _LOD.match(obj.name)
    return (match["stem"] + (match["copy"] or ""), int(match["level"])) if match else None


def is_named_hull(obj: bpy.types.Object) -> bool:
    return obj.type != "LIGHT" and bool(_HULL.search(obj.name))


class Roles:
    """An object's own role counts if it is not Receive, and otherwise that of its innermost collection to have one."""

    def __init__(self) -> None:
        self._roles: dict[bpy.types.Object, str] = {}
        self._scales: dict[bpy.types.Object, float] = {}
        self._known: dict[bpy.types.Object, str] = {}
        tuned = [each for each in bpy.data.collections if each.lumel.role != "inherit" or each.lumel.scale != 1]
        for collection in sorted(tuned, key=lambda each: -len(each.children_recursive)):
            for obj in collection.all_objects:
                self._scales[obj] = self._scales.get(obj, 1) * collection.lumel.scale
                if collection.lumel.role != "inherit":
                    self._roles[obj] = collection.lumel.role

    def of(self, obj: bpy.types.Object) -> str:
        if obj not in self._known:
            role = self._roles.get(obj, "receive") if obj.lumel.role == "receive" else obj.lumel.role
            self._known[obj] = "ignore" if obj.lumel.use_name and is_named_hull(obj) else role
        return self._known[obj]

    def is_present(self, *objects: bpy.types.Object) -> bool:
        """Whether they all take part in the light."""
        return all(self.of(obj) in ("receive", "cast") for obj in objects)

    def scale(self, *objects: bpy.types.Object) -> float:
        """Of an object, or of an owner and what it instances."""
        return float(math.prod(obj.lumel.scale * self._scales.get(obj, 1) for obj in set(objects)))


def is_animated(obj: bpy.types.Object) -> bool:
    """By keyframes: its own, its rig's, or those of its shape keys."""
    animations = (
        data and data.animation_data for data in (obj, obj.find_armature(), getattr(obj.data, "shape_keys", None))
    )
    return any(animation and (animation.action or animation.nla_tracks) for animation in animations)


def moves(obj: bpy.types.Object | None) -> bool:
    """By keyframes or as an active rigid body, itself or through its parent or its rig."""
    if obj is None:
        return False
    is_active = obj.rigid_body and obj.rigid_body.type == "ACTIVE" and obj.rigid_body.enabled
    return bool(is_active or is_animated(obj) or moves(obj.parent))


def is_drawn(obj: bpy.types.Object) -> bool:
    """It may put faces into the scene."""
    return (
        obj.type in ("MESH", "CURVE", "FONT", "SURFACE", "META", "CURVES", "POINTCLOUD") or obj.instance_type != "NONE"
    )


def unmarked_movers(layer: bpy.types.ViewLayer, roles: Roles) -> list[bpy.types.Object]:
    """Objects that move, and yet would have their shadows baked."""
    objects = dict.fromkeys(rendered_objects(layer.layer_collection))
    return [obj for obj in objects if is_drawn(obj) and obj.library is None and roles.is_present(obj) and moves(obj)]


def retire(context: bpy.types.Context, obj: bpy.types.Object) -> None:
    """Turn off an object whose place real copies have taken. Nothing of it is deleted that is in this file."""
    if obj.library is None:
        obj.hide_render = obj.hide_viewport = True
        return
    if obj.name in context.view_layer.objects:
        obj.hide_set(True, view_layer=context.view_layer)
    for collection in filter(is_local, obj.users_collection):
        collection.objects.unlink(obj)
