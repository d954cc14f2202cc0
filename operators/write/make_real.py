"""Make Real: ordinary objects in the place of baked instances, for exporters other than Lumel's."""

from collections.abc import Iterable

import bpy
from mathutils import Matrix

from ...bake_core.errors import BakeError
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
    for obj, owner, matrices in real_copies(context, owners):
        if record_of(obj):
            update_record(obj, **{name: record_of(held[owner]).get(name, "") for name in ("state", "layout", "light")})
        obj.lumel.scale = state.roles.scale(owner) * obj.lumel.scale
        for number, matrix in enumerate(matrices):
            made.append(obj.copy() if number else obj)
            made[-1].matrix_world = Matrix(matrix.tolist())
            next(filter(is_local, owner.users_collection), scene.collection).objects.link(made[-1])
            boxes[made[-1].name] = boxes.get(owner.name, EVERYWHERE)
    detach(scene, owners)
    for owner in owners:
        retire(context, owner)
    sweep()
    if not stale:
        _call_current(context, boxes)
    return made


def _call_current(context: bpy.types.Context, boxes: dict[str, tuple[float, ...]]) -> None:
    """The level looks as it did, so its light is still right."""
    context.view_layer.update()
    state = State(context)
    for holder in holders(context.scene).values():
        update_record(holder, state=state.digest)
    store_state(
        context.scene, state.digest, [thing._replace(box=boxes.get(thing.name, EVERYWHERE)) for thing in state.things]
    )
