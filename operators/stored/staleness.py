"""Which light is outdated, and by what.

The state of a level is a digest of each thing in it. Each baked object names the state that it was lit in, and the
scene keeps those states, with the place where each thing was.
"""

import json
from collections import Counter
from typing import Any, NamedTuple

import bpy

from ...bake_core.errors import Notice
from ..blender.rendered import rendered_objects
from .artists_data import Digests
from .digests import digest, mesh_fact, values_digest
from .modifier import our_modifiers
from .record import IMAGE, LAYERS, Holder, holders, instance_pages, own_values, record_of, update_record
from .roles import Roles, is_drawn

_SPOILED = "has lost its page, or its lightmap UVs, so its light is stale"
EVERYWHERE = (-1e30,) * 3 + (1e30,) * 3


class Thing(NamedTuple):
    digest: str
    name: str  # of its object, or empty for the world
    box: tuple[float, ...] = ()  # its low and high corner, or EVERYWHERE if it gives light; empty if it has no faces


class State:
    """Of the level as it is now. Needs Object Mode."""

    def __init__(self, context: bpy.types.Context) -> None:
        self.roles, layer, scene = Roles(), context.view_layer, context.scene
        digests, units = Digests(self.roles), scene.unit_settings
        self.objects = {
            obj: digests.of(obj)
            for obj in rendered_objects(layer.layer_collection)
            if (is_drawn(obj) or obj.type == "LIGHT") and self.roles.is_present(obj)
        }
        render = scene.render
        simplify = render.use_simplify and (render.simplify_subdivision_render, render.simplify_child_particles_render)
        world = digests.of(layer.world_override or scene.world), digests.of(layer.material_override)
        self.things = [
            Thing(digest(*world, str((units.system != "NONE" and units.scale_length, simplify))), "", EVERYWHERE)
        ]
        self.things += [
            Thing(each, obj.name, EVERYWHERE if obj.type in ("LIGHT", "META") else ())
            for obj, each in self.objects.items()
        ]
        self.digest = digest(*sorted(thing.digest for thing in self.things))


class Staleness(NamedTuple):
    objects: list[bpy.types.Object]  # whose light is outdated
    gone: list[Thing]  # what is no longer as it was for any of them
    come: list[Thing]
    is_known: bool  # those are all the changes
    spoiled: list[str]  # the objects whose page or UVs have been deleted or edited

    @property
    def is_local(self) -> bool:
        """Only things that give no light have changed."""
        return self.is_known and all(thing.box != EVERYWHERE for thing in self.gone + self.come)

    @property
    def new_names(self) -> set[str]:
        return {thing.name for thing in self.come} - {thing.name for thing in self.gone}

    def causes(self) -> list[Notice]:
        before, now = ({thing.name: None for thing in things} for things in (self.gone, self.come))
        notices = (
            [] if self.is_known else [Notice("", "Some light is stale, or was baked by an earlier Lumel. Bake again")]
        )
        for name in now | before:
            change = "has changed" if name in before and name in now else "was added" if name in now else "was removed"
            subject = "" if name else "The world or the view layer "
            notices.append(Notice(name, f"{subject}{change} since the bake, so the light is stale"))
        return notices + [Notice(name, _SPOILED) for name in self.spoiled if name not in now]


def _states(scene: bpy.types.Scene) -> Any:
    return (record_of(scene) or {}).get("states", {})


def stored_things(scene: bpy.types.Scene, state: str) -> list[Thing]:
    return [Thing(each, name, tuple(box)) for each, name, box in json.loads(_states(scene).get(state, "[]"))]


def staleness(scene: bpy.types.Scene, state: State) -> Staleness:
    held = {obj: holder for obj, holder in holders(scene).items() if obj in state.objects}
    lit_in = {obj: record_of(holder).get("state", "") for obj, holder in held.items()}
    earlier, gone, come = set(lit_in.values()) - {state.digest}, list[Thing](), list[Thing]()
    for things in (stored_things(scene, name) for name in sorted(earlier.intersection(_states(scene).keys()))):
        gone, come = gone + _without(things, state.things), come + _without(state.things, things)
    spoiled = {obj: obj.name for obj, holder in held.items() if not _is_intact(obj, holder)}
    objects = [obj for obj, name in lit_in.items() if name in earlier or obj in spoiled]
    return Staleness(objects, gone, come, earlier.issubset(_states(scene).keys()), list(spoiled.values()))


def _is_intact(obj: bpy.types.Object, holder: Holder) -> bool:
    record = record_of(holder)
    if not all(instance_pages(holder)) or (
        IMAGE in holder and not all([holder[IMAGE], *holder.get(LAYERS, {}).values()])
    ):
        return False
    if "values" not in record or any(modifier.show_render for modifier in our_modifiers(obj)):
        return True
    return obj.type == "MESH" and record["values"] == mesh_fact(
        obj.data, record["values"], lambda mesh: values_digest(own_values(obj, mesh))
    )


def _without(things: list[Thing], others: list[Thing]) -> list[Thing]:
    """A renamed thing is the same thing. Of two that are alike, the one under a known name is matched first."""
    left, names, unmatched = Counter(thing.digest for thing in others), {thing.name for thing in others}, []
    for thing in sorted(things, key=lambda thing: thing.name not in names):
        left[thing.digest] -= 1
        unmatched += [thing] * (left[thing.digest] < 0)
    return unmatched


def store_state(scene: bpy.types.Scene, name: str, things: list[Thing]) -> None:
    """Also drops those that no object names any more."""
    states = {**_states(scene), name: json.dumps(things)}
    named = {record_of(holder).get("state") for holder in holders(scene).values()}
    update_record(scene, states={each: text for each, text in states.items() if each in named})
