"""Deciding which objects get light, and how each will hold it."""

from collections import Counter, defaultdict

import bpy

from ...bake_core.errors import BakeError, Notice
from ...bake_core.scene import Relight
from ...bake_core.settings import Settings
from ..stored.attributes import free_name
from ..stored.modifier import our_modifiers
from ..stored.plan import Storage, Target
from ..stored.record import BACK_LAYER, COLOR_LAYER, UV_LAYER, is_local
from ..stored.roles import Roles
from .parts import Geometry, Part, Parts
from .scope import Scope

_MOST_UV_LAYERS = 8
_MODIFIABLE = ("MESH", "CURVE", "FONT", "SURFACE")
# Modifiers that keep every corner and its attributes.
_DEFORMING = {
    "ARMATURE", "CAST", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK", "LAPLACIANDEFORM", "LAPLACIANSMOOTH",
    "LATTICE", "MESH_DEFORM", "SHRINKWRAP", "SIMPLE_DEFORM", "SMOOTH", "SURFACE_DEFORM", "WARP", "WAVE", "COLLISION",
}  # fmt: skip


def choose_targets(
    found: Parts, scope: Scope, roles: Roles, backdrops: set[bpy.types.Material], settings: Settings,
    notices: list[Notice],
) -> list[Target]:  # fmt: skip
    by_owner, users = defaultdict(list), Counter(obj.data for obj in bpy.data.objects)
    for index, part in enumerate(found.parts):
        receives = roles.of(part.owner) == roles.of(part.source) == "receive"
        if part.owner in scope.relight and receives and not backdrops.issuperset(part.materials):
            by_owner[part.owner].append(index)
    targets = []
    for owner, numbers in by_owner.items():
        numbers.sort(key=lambda number: found.parts[number].is_instance)
        storage = _storage(owner, found.parts[numbers[0]], len(numbers), users)
        by_vertex = (settings.target if owner.lumel.target == "scene" else owner.lumel.target) == "vertex"
        targets.append(Target(owner.session_uid, owner.name, scope.relight[owner], storage, by_vertex, numbers))
        if targets[-1].relight != Relight.NONE:
            _name_layer(targets[-1], [found.geometry_of(number) for number in numbers], settings, notices)
    if all(target.relight == Relight.NONE for target in targets):
        where = "in the scene" if len(scope.named) == len(bpy.context.view_layer.objects) else "selected"
        raise BakeError(f"Nothing {where} can receive light. Choose a mesh that renders and is set to Receive.")
    return targets


def is_generated(obj: bpy.types.Object) -> bool:
    """Its corners are made when it is evaluated."""
    ours = our_modifiers(obj)
    return obj.type != "MESH" or any(each.type not in _DEFORMING and each not in ours for each in obj.modifiers)


def _storage(owner: bpy.types.Object, first: Part, parts: int, users: Counter[bpy.types.ID]) -> Storage | None:
    if not (is_local(owner) and owner.type in _MODIFIABLE and first.source == owner):
        return None
    if owner.type != "MESH":  # it comes as an instance of a mesh
        has_nodes = sum(modifier.type == "NODES" for modifier in owner.modifiers) > len(our_modifiers(owner))
        return None if has_nodes or parts > 1 else Storage.MODIFIER
    if first.is_instance:
        return None
    is_alone = is_local(owner.data) and users[owner.data] == 1
    return Storage.MESH if is_alone and not is_generated(owner) else Storage.MODIFIER


def _name_layer(target: Target, geometries: list[Geometry], settings: Settings, notices: list[Notice]) -> None:
    uv_layers, wanted = geometries[0].uv_layers, COLOR_LAYER if target.by_vertex else UV_LAYER
    taken = set(geometries[0].attributes if target.storage else ())
    target.lacks_uvs = not (uv_layers or target.by_vertex)
    if settings.layout == "existing" and not target.by_vertex:
        if not all(geometry.uv_layers for geometry in geometries):
            raise BakeError(f"{target.name} has no UV map to keep. Unwrap it, or use the Charts layout.")
        target.artists_uvs = artists_lightmap_uvs(uv_layers)
    target.layer = UV_LAYER if target.keeps_own_layer else free_name(wanted, taken)
    target.back_layer = free_name(BACK_LAYER, taken)
    if target.layer != wanted:
        notices.append(
            Notice(target.name, f"has its own {wanted!r}, which is left alone. The bake uses {target.layer!r}")
        )
    if not target.by_vertex and any(
        len(set(each.uv_layers) - {target.layer}) >= _MOST_UV_LAYERS for each in geometries
    ):
        raise BakeError(
            f"{target.name} has {_MOST_UV_LAYERS} UV maps, Blender's most. Remove one, or set it to Cast Only."
        )


def artists_lightmap_uvs(names: list[str]) -> str:
    """The map named for lightmaps, or else the second, where engines expect it, or else the only one."""
    return next((name for name in names if name == UV_LAYER), None) or next(
        (name for name in names if "light" in name.lower()), names[:2][-1]
    )
