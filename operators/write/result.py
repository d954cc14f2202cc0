"""Putting a finished bake onto the objects.

All new data is made first. Only then is the earlier bake taken off, so a failure leaves the file as it was.
"""

import uuid

import bpy

from ...bake_core.errors import BakeError, Notice
from ...bake_core.result import Mapped, Result
from ..stored.modifier import without_our_modifiers
from ..stored.plan import Plan, Storage, Target
from ..stored.probes import store_probes
from ..stored.record import holders, images_of
from ..stored.staleness import shape_digest
from .attachments import attach, attachments_of, make_groups
from .clear import detach, sweep
from .pages import Layers, hand_over, move_to_page, page_images, take_names, users_of
from .stand_ins import Copies, copy_drawn, hide_owners, place_stand_ins

Owners = dict[bpy.types.Object, Target]


def write_result(
    context: bpy.types.Context, plan: Plan, result: Result, notices: list[Notice]
) -> list[bpy.types.Object]:
    """Needs Object Mode. Returns the objects that now hold light."""
    held = holders(context.scene)
    try:
        with without_our_modifiers(context.scene):
            owners, copies = _unchanged_owners(context, plan, result, notices)
            attachments = {
                owner: attachments_of(context, owner, target, copies.get(owner), plan, result)
                for owner, target in owners.items()
            }
        make_groups([attachment for each in attachments.values() for attachment in each])
        old = [
            obj for owner in (*owners, None) for obj in held.get(owner, ())
        ]  # None has the stand-ins of deleted objects
        earlier = _earlier_pages(owners, held, result) if plan.layout else {}
        shared = {page: layers for page, layers in earlier.items() if set(users_of(layers)).difference(old)}
        pages = [
            page_images(number, page, shared.get(number, {}), plan.masked) for number, page in enumerate(result.pages)
        ]
    except BaseException:
        sweep()
        raise

    before = {owner: images_of(held[owner][0]) for owner in owners if owner in held}
    detach(context, old)
    for number, layers in shared.items():
        for obj in users_of(layers):
            move_to_page(obj, pages[number])
    facts, written = {"geometry": plan.geometry, "layout": plan.layout or uuid.uuid4().hex}, {}
    for owner, each in attachments.items():
        written[owner] = place_stand_ins(context, owner, copies[owner]) if owner in copies else [owner]
        for obj, attachment in zip(written[owner], each, strict=True):
            attach(obj, attachment, pages, facts)
    hide_owners(context, [owner for owner in owners if owner in copies])
    hand_over([(layers, images_of(written[owner][0])) for owner, layers in before.items()])
    if result.probes:  # a bake without probes leaves earlier ones as they are
        store_probes(context.scene, result.probes)
    sweep()
    take_names(pages)
    return [obj for objects in written.values() for obj in objects]


def _unchanged_owners(
    context: bpy.types.Context, plan: Plan, result: Result, notices: list[Notice]
) -> tuple[Owners, dict[bpy.types.Object, Copies]]:
    """The targets that are still as they were read, and the copies that their stand-ins need."""
    present, depsgraph = {obj.session_uid: obj for obj in context.view_layer.objects}, context.evaluated_depsgraph_get()
    owners = {}
    for target in plan.targets:
        obj = present.get(target.uid)
        if obj is None or shape_digest(obj, depsgraph) != target.shape:
            notices.append(
                Notice(target.name, f"was {'changed' if obj else 'removed'} during the bake, so it was left out")
            )
        elif all(result.receivers[number] is None for number in target.receivers):
            notices.append(Notice(target.name, "has no face with any area, so it was left out"))
        else:
            owners[obj] = target
    copies = copy_drawn(context, {obj for obj, target in owners.items() if target.storage == Storage.STAND_INS})
    for obj, target in list(owners.items()):
        expected = [plan.corners[number] for number in target.receivers]
        if target.storage == Storage.STAND_INS and [len(copy.data.loops) for copy in copies[obj].meshes] != expected:
            notices.append(Notice(target.name, "was changed during the bake, so it was left out"))
            del owners[obj]
    if not owners:
        raise BakeError(f"Nothing was baked. {notices[-1]}.")
    return owners, dict(copies)


def _earlier_pages(
    owners: Owners, held: dict[bpy.types.Object, list[bpy.types.Object]], result: Result
) -> dict[int, Layers]:
    """The images that each page of a kept layout had."""
    pages = {}
    for owner, target in owners.items():
        for obj, number in zip(held.get(owner, ()), target.receivers, strict=False):
            if isinstance(baked := result.receivers[number], Mapped):
                pages[baked.page] = images_of(obj)
    return pages
