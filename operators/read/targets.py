"""Deciding which objects get light, and how each will hold it."""

from collections import Counter, defaultdict

import bpy

from ...bake_core.errors import BakeError, Notice
from ...bake_core.settings import Settings
from ..stored.attributes import blank_padding, free_name, our_attributes
from ..stored.modifier import our_modifiers
from ..stored.plan import Storage, Target
from ..stored.record import BACK_LAYER, COLOR_LAYER, UV_LAYER, is_local, is_stand_in
from .parts import Part

MOST_STAND_INS = 2000  # for one object
_MOST_UV_LAYERS = 8
_MODIFIABLE = ("MESH", "CURVE", "FONT", "SURFACE")
# Modifiers that keep every corner and its attributes.
_DEFORMING = {
    "ARMATURE", "CAST", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM", "LAPLACIANSMOOTH",
    "LATTICE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM", "SMOOTH", "SURFACE_DEFORM", "WARP", "WAVE", "COLLISION",
}  # fmt: skip


def choose_targets(
    parts: list[Part],
    chosen: list[bpy.types.Object] | None,
    backdrops: set[bpy.types.Material],
    settings: Settings,
    notices: list[Notice],
) -> list[Target]:
    by_owner = defaultdict(list)
    for index, part in enumerate(parts):
        by_owner[part.owner].append(index)
    users = Counter(obj.data for obj in bpy.data.objects)
    wanted, targets = set(bpy.context.view_layer.objects if chosen is None else chosen), []
    for owner, numbers in by_owner.items():
        if owner not in wanted or owner.lumel.role != "receive" or is_stand_in(owner):
            continue
        if all(backdrops.issuperset(parts[number].materials) for number in numbers):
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
    target.back_layer = free_name(BACK_LAYER, taken)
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
