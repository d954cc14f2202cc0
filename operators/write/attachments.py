"""What goes onto each object: an attribute, or a modifier that carries one, and the light of its instances."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import Colored, Mapped
from ..blender.meshes import corner_keys
from ..stored.attributes import store_attributes
from ..stored.digests import values_digest
from ..stored.instances import OWN, InstanceLight, MeshLight, instance_record, order_digest
from ..stored.modifier import add_modifier, our_modifiers
from ..stored.plan import Piece, Storage, Target
from ..stored.record import (
    SCALE_OFFSET,
    UV_LAYER,
    UV_NAME,
    Layers,
    new_holder,
    record_of,
    set_images,
    update_record,
)
from ..stored.storing_group import MOST_CARRIED, storing_group, storing_inputs
from .divided import Divider


@dataclass
class Attachment:
    """All that can fail is done in making one, and in `make_groups`."""

    target: Target
    facts: dict[str, Any]  # for its record
    baked: Mapped | Colored | None = None  # for its own mesh, as that renders
    images: Layers = field(default_factory=dict)
    layers: dict[str, Floats] = field(default_factory=dict)  # (corners, 2 or 3), to store on that mesh
    runs: list[Floats] = field(default_factory=list)  # or for a modifier to store
    inputs: dict[str, Any] = field(default_factory=dict)
    group: bpy.types.NodeTree | None = None
    is_in_place: bool = False  # the object has those UVs already


def attachment_of(divider: Divider, owner: bpy.types.Object, target: Target, pages: list[Layers]) -> Attachment:
    own = [piece for piece in target.pieces if piece.key == OWN]
    attachment = Attachment(target, _instance_facts([piece for piece in target.pieces if piece.key != OWN], pages))
    if not own or own[0].baked is None:
        return attachment
    baked = attachment.baked = own[0].baked
    attachment.facts |= {"shape": float(own[0].shape), "partial": own[0].receiver.faces is not None}
    values = [_values(piece) for piece in own]
    attachment.facts |= {} if target.keeps_own_layer else {"values": values_digest(values[0])}
    layers = {target.layer: np.concatenate([each[0] for each in values])}
    if any(len(each) > 1 for each in values):
        layers[target.back_layer] = np.concatenate([each[-1] for each in values])
        attachment.facts["back_layer"] = target.back_layer
    if isinstance(baked, Mapped):
        attachment.images = pages[baked.page]
        attachment.facts["areas"] = np.sum([_areas(piece) for piece in own], axis=0)
        attachment.is_in_place = _is_in_place(owner, target, own, values)
    else:
        attachment.facts["color_layer"] = target.layer
    if attachment.is_in_place or target.keeps_own_layer:
        return attachment
    if isinstance(baked, Colored) and baked.division:
        attachment.group = divider.group(owner, own[0].mesh, baked, target.layer)
    elif target.storage == Storage.MODIFIER:
        meshes = [piece.mesh for piece in own]
        attachment.inputs, attachment.runs = storing_inputs(layers, meshes, target.lacks_uvs, own[0].is_generated)
    else:
        attachment.layers = layers
    return attachment


def _values(piece: Piece) -> Floats:
    """(1 or 2 sides, corners, 2 or 3)."""
    baked = piece.baked
    if baked is None:
        return np.zeros((1, len(piece.mesh.corner_vertices), 3 if piece.receiver.by_vertex else 2), np.float32)
    if isinstance(baked, Colored):
        return baked.colors[None]
    return np.stack([uvs for uvs in (baked.uvs, baked.back_uvs) if uvs is not None])


def _areas(piece: Piece) -> tuple[float, float]:
    return piece.baked.areas if isinstance(piece.baked, Mapped) else (0, 0)


def _is_in_place(owner: bpy.types.Object, target: Target, own: list[Piece], values: list[Floats]) -> bool:
    """Writing them again would make Blender evaluate the object again."""
    modifiers = our_modifiers(owner)
    is_last = (
        bool(modifiers)
        and modifiers[0] == owner.modifiers[-1]
        and modifiers[0].show_render
        and modifiers[0].show_viewport
    )
    return (
        "light" in (record_of(owner) or ())
        and (not modifiers if target.storage == Storage.MESH else is_last)
        and not (target.artists_uvs or owner.get(UV_NAME, UV_LAYER) != target.layer)
        and all(
            piece.receiver.kept_uvs is not None and np.array_equal(piece.receiver.kept_uvs, each[[0, -1]])
            for piece, each in zip(own, values, strict=True)
        )
    )


def _instance_facts(pieces: list[Piece], pages: list[Layers]) -> dict[str, Any]:
    light, keys = InstanceLight({}, {}), dict[int, tuple[int, Floats]]()
    for piece in pieces:
        baked, mesh = piece.baked, piece.mesh
        if isinstance(baked, Colored) and piece.receiver.in_crowd:
            light.crowd[piece.key] = baked.colors[0]
        elif baked:
            if piece.is_generated and id(mesh) not in keys:
                keys[id(mesh)] = order_digest(mesh), corner_keys(mesh)
            images, is_partial = (
                pages[baked.page] if isinstance(baked, Mapped) else {},
                piece.receiver.faces is not None,
            )
            light.meshes[piece.key, len(mesh.corner_vertices)] = MeshLight(
                _values(piece), images, piece.shape, is_partial, _areas(piece), *keys.get(id(mesh), (0, None))
            )
    return instance_record(light) if any(light) else {}


def make_groups(attachments: list[Attachment]) -> None:
    """Give each attachment that has runs its node group. Many share one."""
    for by_vertex, data_type in ((False, "FLOAT2"), (True, "FLOAT_COLOR")):
        batches: list[list[Attachment]] = []
        count = MOST_CARRIED
        for attachment in (each for each in attachments if each.runs and each.target.by_vertex == by_vertex):
            size = sum(map(len, attachment.runs))
            if count + size > MOST_CARRIED:
                batches.append([])
                count = 0
            batches[-1].append(attachment)
            attachment.inputs["Start"], count = count, count + size
        for batch in batches:
            group = storing_group(np.concatenate([run for each in batch for run in each.runs]), data_type)
            for attachment in batch:
                attachment.group = group


def attach(scene: bpy.types.Scene, obj: bpy.types.Object, attachment: Attachment, facts: dict[str, str]) -> None:
    """Unless it is in place, the earlier bake must have been taken off."""
    target, baked = attachment.target, attachment.baked
    if attachment.group:
        add_modifier(obj, attachment.group, attachment.inputs)
        obj.update_tag()
    elif attachment.layers:
        store_attributes(obj.data, attachment.layers)
    update_record(new_holder(scene, obj), **attachment.facts, **facts)
    if isinstance(baked, Mapped):
        set_images(obj, attachment.images)
        if target.layer != UV_LAYER:
            obj[UV_NAME] = target.layer
        if target.keeps_own_layer:
            obj[SCALE_OFFSET] = baked.scale_offset
