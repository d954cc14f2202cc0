"""Make Real: ordinary objects in the place of baked instances, for exporters other than Lumel's."""

from collections import Counter
from collections.abc import Iterable
from functools import cache, partial

import bpy
from mathutils import Matrix

from ...bake_core.errors import BakeError
from ..blender.linking import LINKING, link_states
from ..stored.instances import instance_carrier
from ..stored.record import holders, is_local, record_of, update_record
from ..stored.roles import retire
from ..stored.staleness import EVERYWHERE, State, staleness, store_state, stored_things
from .clear import detach, sweep
from .real_copies import real_copies


def replace_instances(context: bpy.types.Context, chosen: Iterable[bpy.types.Object] | None) -> list[bpy.types.Object]:
    """Needs Object Mode. Returns the new objects."""
    scene, held = context.scene, holders(context.scene)
    owners = [obj for obj in (held if chosen is None else chosen) if instance_carrier(held.get(obj))]
    for owner in owners:
        if owner.library and not all(map(is_local, owner.users_collection)):
            raise BakeError(
                f"{owner.name} is in a linked collection, and cannot be turned off. Instance that collection instead."
            )
    if not owners:
        raise BakeError("None of these objects has baked instances. Bake first, and choose an instance or a scatter.")
    state, made = State(context), []
    stale = set(staleness(scene, state).objects)
    boxes = {thing.name: thing.box for thing in stored_things(scene, state.digest)}
    homes = cache(partial(_homes, scene, _link_sets()))
    for obj, owner, source, matrices in real_copies(context, owners, state.roles):
        if record_of(obj):
            update_record(obj, **{name: record_of(held[owner]).get(name, "") for name in ("state", "layout", "light")})
        for number, matrix in enumerate(matrices):
            made.append(obj.copy() if number else obj)
            made[-1].matrix_world = Matrix(matrix.tolist())
            for collection, link_state in homes(owner, source).items():
                collection.objects.link(made[-1])
                if link_state != "INCLUDE":
                    collection.collection_objects[-1].light_linking.link_state = link_state
            boxes[made[-1].name] = boxes.get(owner.name, EVERYWHERE)
    detach(scene, owners)
    for owner in owners:
        retire(context, owner)
    sweep()
    if not stale:
        _call_current(context, boxes)
    return made


def _link_sets() -> set[bpy.types.Collection]:
    """The collections that serve light linking alone, and so show nothing."""
    uses = Counter(getattr(obj.light_linking, name) for obj in bpy.data.objects for name in LINKING)
    return {each for each, count in uses.items() if each and each.users - each.use_fake_user == count}


def _homes(
    scene: bpy.types.Scene, link_sets: set[bpy.types.Collection], owner: bpy.types.Object, source: bpy.types.Object
) -> dict[bpy.types.Collection, str]:
    """The collections for a copy, with its link state in each: its owner's, and its source's link sets."""
    simulated = scene.rigidbody_world and scene.rigidbody_world.collection  # all in it become rigid bodies
    memberships = [(each, owner) for each in owner.users_collection if each != simulated]
    memberships += [(each, source) for each in link_sets if source in each.all_objects[:]]
    homes = {collection: link_states(collection)[member] for collection, member in memberships if is_local(collection)}
    is_in_scene = not homes.keys().isdisjoint((scene.collection, *scene.collection.children_recursive))
    return homes if is_in_scene else homes | {scene.collection: "INCLUDE"}


def _call_current(context: bpy.types.Context, boxes: dict[str, tuple[float, ...]]) -> None:
    """The level looks as it did, so its light is still right."""
    context.view_layer.update()
    state = State(context)
    for holder in holders(context.scene).values():
        update_record(holder, state=state.digest)
    store_state(
        context.scene, state.digest, [thing._replace(box=boxes.get(thing.name, EVERYWHERE)) for thing in state.things]
    )
