"""Putting a finished bake onto the objects.

All new data is made first. Only then is the earlier bake taken off, so a failure leaves the file as it was.
"""

import uuid
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.result import SHADOWMASK, Colored, Mapped, Result
from ...bake_core.scene import Array, Receiver
from ..attributes import store_attribute
from ..modes import without_our_modifiers
from ..modifier import FIRST_UV_LAYER, add_modifier, carrier_of, position_check, replacing_group, storing_group
from ..read.meshes import read_mesh, shape_digest, viewport_mesh
from ..read.object_inputs import rgba
from ..record import (
    IMAGE,
    SCALE_OFFSET,
    UV_LAYER,
    UV_NAME,
    holders,
    images_of,
    is_stand_in,
    record_of,
    set_images,
    set_record,
)
from ..targets import Storage, Target
from .clear import detach, sweep
from .divided import divided_mesh
from .pages import Layers, hand_over, move_to_page, page_images, page_name
from .stand_ins import Copies, copy_drawn, place_stand_ins


class Plan(NamedTuple):
    """What was read, that writing needs."""

    targets: list[Target]
    receivers: list[Receiver]
    corners: list[int]  # of each receiver's mesh
    geometry: str
    layout: str  # empty unless the earlier layout is kept


class _Holder(NamedTuple):
    """An object, or a stand-in still to be made, and what goes onto it."""

    target: Target
    numbers: list[int]  # of its receivers: as it renders, then as the viewport has it
    inputs: dict[str, Any]  # of its modifier; empty if it needs none
    divided_shape: str  # its digest when it shows a subdivided copy


def write_result(
    context: bpy.types.Context, plan: Plan, result: Result, notices: list[Notice], masked: list[str]
) -> list[bpy.types.Object]:
    """Needs Object Mode. Returns the objects that now hold light."""
    held = holders(context.scene)
    try:
        with without_our_modifiers([obj for objects in held.values() for obj in objects if not is_stand_in(obj)]):
            owners, copies = _unchanged_owners(context, plan, result, notices)
            holdings = {
                owner: _holdings(context, target, owner, copies.get(owner), plan, result)
                for owner, target in owners.items()
            }
        groups = _groups([holder for each in holdings.values() for holder in each], result)
        old = [obj for owner in (*owners, None) for obj in held.get(owner, ())]
        earlier = _earlier_pages(owners, held, result)
        others = [obj for obj in set(bpy.data.objects) - set(old) if plan.layout and images_of(obj)]
        shared = {
            page
            for page, images in earlier.items()
            if any(images_of(obj) and obj[IMAGE] in images.values() for obj in others)
        }
        pages = [
            page_images(number, page, earlier[number] if number in shared else {})
            for number, page in enumerate(result.pages)
        ]
    except BaseException:
        sweep()
        raise

    previous = [(images_of(obj), owner) for owner in owners for obj in held.get(owner, ())[:1]]
    detach(context, old)
    layout, written, successors = plan.layout or uuid.uuid4().hex, [], {}
    for owner, each in holdings.items():
        objects = place_stand_ins(context, owner, copies[owner]) if owner in copies else [owner]
        for obj, holder in zip(objects, each, strict=True):
            _attach(obj, holder, groups, pages, plan, result, layout)
        written += objects
        successors[owner] = images_of(objects[0])
    for page in shared:
        for obj in [obj for obj in others if obj[IMAGE] in earlier[page].values()]:
            move_to_page(obj, pages[page])
    _hide_owners(context, {owner: each for owner, each in copies.items() if owner in owners})
    hand_over([(images, successors[owner]) for images, owner in previous])
    sweep()
    for number, images in enumerate(pages):
        for layer, image in images.items():
            if layer == SHADOWMASK and image in set(bpy.data.images):
                set_record(image, lamps=masked)
            if image in set(bpy.data.images) and page_name(number, layer) not in bpy.data.images:
                image.name = page_name(number, layer)
    return written


def _hide_owners(context: bpy.types.Context, copies: dict[bpy.types.Object, Copies]) -> None:
    if not copies:
        return
    context.view_layer.update()
    for owner, objects in holders(context.scene).items():
        if owner in copies:
            hidden, selected = not owner.visible_get(view_layer=context.view_layer), owner.select_get()
            owner.hide_set(True, view_layer=context.view_layer)
            for obj in objects:
                obj.hide_set(hidden, view_layer=context.view_layer)
                obj.select_set(selected)


def _unchanged_owners(
    context: bpy.types.Context, plan: Plan, result: Result, notices: list[Notice]
) -> tuple[dict[bpy.types.Object, Target], dict[bpy.types.Object, Copies]]:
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


def _holdings(
    context: bpy.types.Context,
    target: Target,
    owner: bpy.types.Object,
    copies: Copies | None,
    plan: Plan,
    result: Result,
) -> list[_Holder]:
    holdings = []
    for part, numbers in enumerate([[number] for number in target.receivers] if copies else [target.receivers]):
        baked, inputs = result.receivers[numbers[0]], {}
        if isinstance(baked, Colored) and baked.division:
            source = copies.meshes[part].data if copies else viewport_mesh(owner, context.evaluated_depsgraph_get())
            if source is None or len(source.loops) != plan.corners[numbers[0]]:
                raise BakeError(f"{target.name} is disabled in viewports. Enable it, or set the vertex budget to 0.")
            inputs = {
                "Mesh": carrier_of(divided_mesh(source, baked, target.layer)), "Corners": len(source.loops),
                "Check": position_check(read_mesh(source).positions),
            }  # fmt: skip
        elif target.storage != Storage.MESH and not target.keeps_own_layer:
            lacks_uvs = not copies.meshes[part].data.uv_layers if copies else target.lacks_uvs
            inputs = {
                "Name": target.layer, "First UV": FIRST_UV_LAYER if lacks_uvs and not target.by_vertex else "",
                "Corners": plan.corners[numbers[0]], "Viewport Corners": sum(plan.corners[number] for number in numbers[1:]),
            }  # fmt: skip
        shape = shape_digest(owner, context.evaluated_depsgraph_get(), inputs["Mesh"].data) if "Mesh" in inputs else ""
        holdings.append(_Holder(target, numbers, inputs | {"Viewport Only": True} if copies else inputs, shape))
    return holdings


def _values(result: Result, number: int, holder: _Holder) -> Array:
    baked = result.receivers[number]
    if baked is None:
        return np.zeros(
            (
                holder.inputs["Corners" if number == holder.numbers[0] else "Viewport Corners"],
                3 if holder.target.by_vertex else 2,
            )
        )
    return baked.colors if isinstance(baked, Colored) else baked.uvs


def _groups(holdings: list[_Holder], result: Result) -> dict[int, bpy.types.NodeTree]:
    """The node group for each holder, by its first receiver. Tells each where its values start."""
    groups = {}
    replacing = [holder.numbers[0] for holder in holdings if "Mesh" in holder.inputs]
    groups |= dict.fromkeys(replacing, replacing_group() if replacing else None)
    for by_vertex, data_type in ((False, "FLOAT2"), (True, "FLOAT_COLOR")):
        storing = [holder for holder in holdings if "Name" in holder.inputs and holder.target.by_vertex == by_vertex]
        while storing:
            values, users, count = [], [], 0
            # Node arithmetic is float32, which counts exactly only so far.
            while storing and (
                not users or count + storing[-1].inputs["Corners"] + storing[-1].inputs["Viewport Corners"] < 1 << 24
            ):
                holder = storing.pop()
                holder.inputs["Start"] = count
                values += [_values(result, number, holder) for number in holder.numbers]
                count += holder.inputs["Corners"] + holder.inputs["Viewport Corners"]
                users.append(holder.numbers[0])
            groups |= dict.fromkeys(users, storing_group(np.concatenate(values), data_type))
    return groups


def _earlier_pages(
    owners: dict[bpy.types.Object, Target], held: dict[Any, list[bpy.types.Object]], result: Result
) -> dict[int, Layers]:
    pages = {}
    for owner, target in owners.items():
        for obj, number in zip(held.get(owner, ()), target.receivers, strict=False):
            if isinstance(baked := result.receivers[number], Mapped):
                pages[baked.page] = images_of(obj)
    return pages


def _attach(
    obj: bpy.types.Object, holder: _Holder, groups: dict[int, bpy.types.NodeTree], pages: list[Layers],
    plan: Plan, result: Result, layout: str,
) -> None:  # fmt: skip
    target, number = holder.target, holder.numbers[0]
    baked, receiver = result.receivers[number], plan.receivers[number]
    if holder.inputs:
        add_modifier(obj, groups[number], holder.inputs)
    elif not target.keeps_own_layer:
        values = _values(result, number, holder)
        store_attribute(obj.data, target.layer, rgba(values) if target.by_vertex else values)
    facts = {"shape": target.shape, "geometry": plan.geometry, "layout": layout, "scale": receiver.scale}
    set_record(obj, **{**(record_of(obj) or {}), **facts, "partial": receiver.faces is not None})
    if "Mesh" in holder.inputs and not is_stand_in(obj):
        record_of(obj)["shape"] = holder.divided_shape
    if target.by_vertex:
        record_of(obj)["color_layer"] = target.layer
    if isinstance(baked, Mapped):
        set_images(obj, pages[baked.page])
        if target.layer != UV_LAYER:
            obj[UV_NAME] = target.layer
        if target.keeps_own_layer:
            obj[SCALE_OFFSET] = baked.scale_offset
    obj.update_tag()
