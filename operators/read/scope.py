"""What a bake is asked to do, and what that means for each object."""

from typing import NamedTuple

import bpy

from ...bake_core.scene import Relight
from ...bake_core.settings import Settings
from ..stored.plan import settings_facts
from ..stored.record import holders, record_of
from ..stored.staleness import Staleness


class Wish(NamedTuple):
    chosen: list[bpy.types.Object] | None = None  # None is everything
    updates: bool = False  # also relight what is outdated, and unless it is chosen only where it is
    repacks: bool = False  # keep no earlier layout


class Scope(NamedTuple):
    relight: dict[bpy.types.Object, Relight]  # for each object that the bake may write to
    named: set[bpy.types.Object]  # all their faces are wanted, or in Edit Mode the selected ones


def scope_of(context: bpy.types.Context, wish: Wish, settings: Settings, stale: Staleness | None) -> Scope:
    """`stale` is None if nothing is baked yet."""
    context.view_layer.update()
    objects = context.view_layer.objects
    named = set(objects if wish.chosen is None else wish.chosen)
    if stale is None:
        return Scope(dict.fromkeys(named, Relight.ALL), named)
    held, light = holders(context.scene), settings_facts(settings)["light"]
    relight = dict.fromkeys(held, Relight.NONE) | dict.fromkeys(named, Relight.ALL)
    if not (wish.updates and stale.objects):
        return Scope(relight, named)
    are_alike = {obj for obj, holder in held.items() if record_of(holder).get("light") == light}
    if wish.chosen is None and not wish.repacks:
        relight |= dict.fromkeys(are_alike, Relight.NONE)
    is_local, spoiled = stale.is_local, set(stale.spoiled)
    for obj in stale.objects:
        if relight[obj] == Relight.NONE:
            relight[obj] = (
                Relight.NEAR_CHANGES if is_local and obj in are_alike and obj.name not in spoiled else Relight.ALL
            )
    new_names = stale.new_names
    return Scope(relight | {obj: Relight.ALL for obj in objects if obj.name in new_names}, named)
