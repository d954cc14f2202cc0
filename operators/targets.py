"""Deciding which objects get light, and how each will hold it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

import bpy

from ..bake_core.errors import BakeError, Notice
from ..bake_core.scene import Receiver
from ..bake_core.settings import Settings
from .attributes import blank_padding, free_name, our_attributes
from .modifier import our_modifiers
from .read.parts import Part
from .record import COLOR_LAYER, UV_LAYER, is_local, is_stand_in, owner_behind

MOST_STAND_INS = 2000  # for one object
_MOST_UV_LAYERS = 8
_MODIFIABLE = ("MESH", "CURVE", "FONT", "SURFACE")
# Modifiers that keep every corner and its attributes.
_DEFORMING = {
    "ARMATURE", "CAST", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM", "LAPLACIANSMOOTH",
    "LATTICE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM", "SMOOTH", "SURFACE_DEFORM", "WARP", "WAVE", "COLLISION",
}  # fmt: skip


class Storage(Enum):
    MESH = "an attribute of its own mesh"
    MODIFIER = "a last modifier"
    STAND_INS = "local copies of all that it draws"


@dataclass
class Target:
    """An object to bake. It holds no reference to Blender data, which may change while the bake runs."""

    uid: int
    name: str
    storage: Storage
    parts: list[int]
    by_vertex: bool
    layer: str = ""  # name of the UV map or colour attribute to write
    artists_uvs: str = ""  # the map that the Existing layout keeps
    lacks_uvs: bool = False
    shape: str = ""
    receivers: list[int] = field(default_factory=list)  # one for each part, then one for a viewport version

    @property
    def keeps_own_layer(self) -> bool:
        """Its map has the public name already, so a scale and an offset are all that it needs."""
        return self.artists_uvs == UV_LAYER and self.storage != Storage.STAND_INS


class Plan(NamedTuple):
    """What was read, that writing needs."""

    targets: list[Target]
    receivers: list[Receiver]
    corners: list[int]  # of each receiver's mesh
    masked: list[str]  # the lamp of each channel of the shadowmask
    geometry: str  # digest of all that decides a layout
    layout: str  # names the earlier layout, if that is kept


def selected_objects(context: bpy.types.Context) -> list[bpy.types.Object] | None:
    """What the button bakes, or None for everything. A selected lamp or camera is no selection."""
    active = context.view_layer.objects.active
    editing = (
        [obj for obj in context.view_layer.objects if obj.mode == "EDIT"] if active and active.mode == "EDIT" else []
    )
    chosen = map(owner_behind, editing or context.view_layer.objects.selected)
    return [obj for obj in chosen if obj and (obj.type in (*_MODIFIABLE, "META") or obj.is_instancer)] or None


def choose_targets(
    parts: list[Part], chosen: list[bpy.types.Object] | None, settings: Settings, notices: list[Notice]
) -> list[Target]:
    by_owner = defaultdict(list)
    for index, part in enumerate(parts):
        by_owner[part.owner].append(index)
    users = Counter(obj.data for obj in bpy.data.objects)
    wanted, targets = set(bpy.context.view_layer.objects if chosen is None else chosen), []
    for owner, numbers in by_owner.items():
        if owner not in wanted or owner.lumel.role != "receive" or is_stand_in(owner):
            continue
        if len(numbers) > MOST_STAND_INS:
            notices.append(
                Notice(
                    owner.name,
                    f"has over {MOST_STAND_INS:,} instances, too many for lightmaps, so it only casts",
                )
            )
            continue
        by_vertex = (settings.target if owner.lumel.target == "scene" else owner.lumel.target) == "vertex"
        target = Target(
            owner.session_uid, owner.name, _storage(owner, [parts[n] for n in numbers], users), numbers, by_vertex
        )
        _name_layer(target, owner, [parts[number] for number in numbers], settings, notices)
        targets.append(target)
    if not targets:
        where = "in the scene" if chosen is None else "selected"
        raise BakeError(f"Nothing {where} can receive light. Choose a mesh that renders and is set to Receive.")
    return targets


def _storage(owner: bpy.types.Object, parts: list[Part], users: Counter[bpy.types.ID]) -> Storage:
    own_mesh = len(parts) == 1 and parts[0].source == owner and (owner.type != "MESH" or not parts[0].is_instance)
    if not (own_mesh and is_local(owner) and owner.type in _MODIFIABLE):
        return Storage.STAND_INS
    ours = our_modifiers(owner)
    if owner.type != "MESH" and any(modifier.type == "NODES" and modifier not in ours for modifier in owner.modifiers):
        return Storage.STAND_INS
    plain = all(modifier.type in _DEFORMING or modifier in ours for modifier in owner.modifiers)
    return (
        Storage.MESH
        if plain and owner.type == "MESH" and is_local(owner.data) and users[owner.data] == 1
        else Storage.MODIFIER
    )


def _name_layer(
    target: Target, owner: bpy.types.Object, parts: list[Part], settings: Settings, notices: list[Notice]
) -> None:
    mesh = parts[0].source.data if parts[0].source.type == "MESH" else None
    added = set(our_attributes(mesh) + blank_padding(mesh))
    stand_in = target.storage == Storage.STAND_INS
    taken = set() if stand_in else set(parts[0].attributes) - added
    uv_layers = [name for name in parts[0].uv_layers if name not in added]
    target.lacks_uvs = not uv_layers
    wanted = COLOR_LAYER if target.by_vertex else UV_LAYER
    if settings.layout == "existing" and not target.by_vertex:
        if not all(set(part.uv_layers) - added for part in parts):
            raise BakeError(f"{owner.name} has no UV map to keep. Unwrap it, or use the Charts layout.")
        target.artists_uvs = artists_lightmap_uvs(uv_layers)
    target.layer = UV_LAYER if target.keeps_own_layer else free_name(wanted, taken)
    if target.layer != wanted:
        notices.append(
            Notice(owner.name, f"has its own {wanted!r}, which is left alone. The bake uses {target.layer!r}")
        )
    full = any(len(set(part.uv_layers) - added - {target.layer}) >= _MOST_UV_LAYERS for part in parts)
    if full and not target.by_vertex:
        raise BakeError(
            f"{owner.name} has {_MOST_UV_LAYERS} UV maps, Blender's most. Remove one, or set it to Cast Only."
        )


def artists_lightmap_uvs(names: list[str]) -> str:
    """The map named for lightmaps, or else the second, where engines expect it, or else the only one."""
    return next((name for name in names if name == UV_LAYER), None) or next(
        (name for name in names if "light" in name.lower()), names[:2][-1]
    )
