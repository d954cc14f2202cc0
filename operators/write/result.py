"""Putting a finished bake onto the objects.

All new data is made first. Only then is the earlier bake taken off, so a failure leaves the file as it was.
"""

import bpy

from ...bake_core.errors import BakeError, Notice
from ...bake_core.result import LIGHT, Mapped, Result
from ...bake_core.scene import Relight
from ..stored.artists_data import Digests
from ..stored.modifier import without_our_modifiers
from ..stored.plan import Plan, Target
from ..stored.probes import probe_record
from ..stored.record import Holder, Layers, holder_of, holders, pages_of, update_record
from ..stored.roles import Roles
from ..stored.staleness import store_state
from .attachments import attach, attachment_of, make_groups
from .clear import detach, sweep
from .divided import Divider
from .pages import follow_pages, hand_over, keeps_light, move_to_pages, note_use, page_images, take_names

Owners = dict[bpy.types.Object, Target]


def write_result(context: bpy.types.Context, plan: Plan, result: Result, notices: list[Notice]) -> int:
    """Needs Object Mode. Returns how many objects were lit."""
    scene = context.scene
    held, owners = holders(scene), _unchanged_owners(context, plan, notices)
    before = {obj: pages_of(holder) for obj, holder in held.items()}
    try:
        present = {page[LIGHT].session_uid: page for pages in before.values() for page in pages}
        pages = [page_images(page, plan, present) for page in result.pages]
        with without_our_modifiers(owner for owner, target in owners.items() if target.by_vertex):
            divider = Divider(context)
            attachments = {owner: attachment_of(divider, owner, target, pages) for owner, target in owners.items()}
        make_groups(list(attachments.values()))
        probes = probe_record(result.probes) if result.probes else {}  # a bake without probes leaves earlier ones
    except BaseException:
        sweep()
        raise

    _move_bystanders(held, plan, result, pages)
    released = [obj for obj in held if obj.session_uid in plan.released]
    detach(scene, released + [owner for owner, attachment in attachments.items() if not attachment.is_in_place])
    for owner, attachment in attachments.items():
        attach(scene, owner, attachment, plan.facts)
    update_record(scene, **probes)
    store_state(scene, plan.facts["state"], plan.things)
    note_use(scene, pages)
    notices += follow_pages(scene)
    hand_over(
        [
            pair
            for owner in owners
            for pair in zip(before.get(owner, ()), pages_of(holder_of(scene, owner)), strict=False)
        ]
    )
    sweep()
    take_names(pages)
    return len(owners)


def _unchanged_owners(context: bpy.types.Context, plan: Plan, notices: list[Notice]) -> Owners:
    """The targets to relight that are still as they were read."""
    present, digests, owners = {obj.session_uid: obj for obj in context.view_layer.objects}, Digests(Roles()), {}
    for target in (target for target in plan.targets if target.relight != Relight.NONE):
        obj = present.get(target.uid)
        if obj is None or (target.uid in plan.digests and digests.of(obj) != plan.digests[target.uid]):
            notices.append(
                Notice(target.name, f"was {'changed' if obj else 'removed'} during the bake, so it was left out")
            )
        elif all(piece.baked is None for piece in target.pieces):
            notices.append(Notice(target.name, "has no face with any area, so it was left out"))
        else:
            owners[obj] = target
    if not owners:
        raise BakeError(f"Nothing was baked. {notices[-1]}.")
    return owners


def _move_bystanders(held: dict[bpy.types.Object, Holder], plan: Plan, result: Result, pages: list[Layers]) -> None:
    """Objects that were not relit follow their page, if their light is on its successor. Otherwise they stay."""
    by_uid = {obj.session_uid: holder for obj, holder in held.items()}
    for target in (target for target in plan.targets if target.relight == Relight.NONE and target.uid in by_uid):
        numbers = {piece.baked.page for piece in target.pieces if isinstance(piece.baked, Mapped)}
        kept = [number for number in numbers if keeps_light(result.pages[number], plan)]
        move_to_pages(
            by_uid[target.uid], {plan.pages[result.pages[number].source].uid: pages[number] for number in kept}
        )
