"""What goes onto each object, or onto each of its stand-ins: an attribute, or a modifier that carries one."""

from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import Colored, Mapped, Result
from ..blender.arrays import rgba
from ..blender.meshes import read_mesh, viewport_mesh
from ..stored.attributes import store_attributes
from ..stored.modifier import FIRST_UV_LAYER, add_modifier, carrier_of, position_check, replacing_group, storing_group
from ..stored.plan import Plan, Storage, Target
from ..stored.record import SCALE_OFFSET, UV_LAYER, UV_NAME, record_of, set_images, set_record
from ..stored.staleness import shape_digest
from .divided import divided_mesh
from .pages import Layers
from .stand_ins import Copies

_MOST_CARRIED = 1 << 24  # values in one node group, whose arithmetic is float32


@dataclass
class Attachment:
    target: Target
    baked: Mapped | Colored | None  # for the mesh as it renders
    layers: dict[str, Floats]  # (corners, 2 or 3) for that mesh, then for the viewport's if it differs
    facts: dict[str, Any]  # for its record
    inputs: dict[str, Any] = field(default_factory=dict)  # of its modifier; empty if it needs none
    group: bpy.types.NodeTree | None = None

    @property
    def count(self) -> int:
        return sum(map(len, self.layers.values()))


def attachments_of(
    context: bpy.types.Context,
    owner: bpy.types.Object,
    target: Target,
    copies: Copies | None,
    plan: Plan,
    result: Result,
) -> list[Attachment]:
    """One for the owner, or one for each of its stand-ins."""
    attachments = []
    for part, numbers in enumerate([[number] for number in target.receivers] if copies else [target.receivers]):
        baked, receiver = result.receivers[numbers[0]], plan.receivers[numbers[0]]
        corners = [plan.corners[number] for number in numbers]
        values = [_values(result.receivers[number], plan.corners[number], target.by_vertex) for number in numbers]
        facts: dict[str, Any] = {"shape": target.shape, "scale": receiver.scale, "partial": receiver.faces is not None}
        layers = {target.layer: np.concatenate(values)}
        backs = [getattr(result.receivers[number], "back_uvs", None) for number in numbers]
        if any(uvs is not None for uvs in backs):
            layers[target.back_layer] = np.concatenate(
                [own if uvs is None else uvs for own, uvs in zip(values, backs, strict=True)]
            )
            facts["back_layer"] = target.back_layer
        attachment = Attachment(target, baked, layers, facts)
        copy = copies.meshes[part].data if copies else None
        if isinstance(baked, Colored) and baked.division:
            _divide(context, attachment, baked, owner, copy, corners[0])
        elif target.storage != Storage.MESH and not target.keeps_own_layer:
            lacks_uvs = not copy.uv_layers if copy else target.lacks_uvs
            attachment.inputs = {
                "Name": target.layer,
                "Back Name": facts.get("back_layer", ""),
                "First UV": FIRST_UV_LAYER if lacks_uvs and not target.by_vertex else "",
                "Corners": corners[0],
                "Viewport Corners": sum(corners[1:]),
            }
        if copy:
            attachment.inputs["Viewport Only"] = True
        attachments.append(attachment)
    return attachments


def _values(baked: Mapped | Colored | None, corners: int, by_vertex: bool) -> Floats:
    if baked is None:
        return np.zeros((corners, 3 if by_vertex else 2), np.float32)
    return baked.colors if isinstance(baked, Colored) else baked.uvs


def _divide(
    context: bpy.types.Context,
    attachment: Attachment,
    baked: Colored,
    owner: bpy.types.Object,
    copy: bpy.types.Mesh | None,
    corners: int,
) -> None:
    depsgraph = context.view_layer.depsgraph
    source = copy or viewport_mesh(owner, depsgraph)
    if source is None or len(source.loops) != corners:
        raise BakeError(f"{owner.name} is disabled in viewports. Enable it, or set the vertex budget to 0.")
    mesh = divided_mesh(source, baked, attachment.target.layer)
    attachment.inputs = {
        "Mesh": carrier_of(mesh),
        "Corners": corners,
        "Check": position_check(read_mesh(source).positions),
    }
    if copy is None:
        attachment.facts["shape"] = shape_digest(owner, depsgraph, mesh)


def make_groups(attachments: list[Attachment]) -> None:
    """Give each attachment that needs a modifier its node group. Many share one."""
    replacing = None
    for attachment in attachments:
        if "Mesh" in attachment.inputs:
            attachment.group = replacing = replacing or replacing_group()
    for by_vertex, data_type in ((False, "FLOAT2"), (True, "FLOAT_COLOR")):
        batches: list[list[Attachment]] = []
        count = _MOST_CARRIED
        for attachment in attachments:
            if "Name" in attachment.inputs and attachment.target.by_vertex == by_vertex:
                if count + attachment.count > _MOST_CARRIED:
                    batches.append([])
                    count = 0
                batches[-1].append(attachment)
                attachment.inputs["Start"], count = count, count + attachment.count
        for batch in batches:
            group = storing_group(
                np.concatenate([values for each in batch for values in each.layers.values()]), data_type
            )
            for attachment in batch:
                attachment.group = group


def attach(obj: bpy.types.Object, attachment: Attachment, pages: list[Layers], facts: dict[str, str]) -> None:
    target, baked = attachment.target, attachment.baked
    if attachment.group:
        add_modifier(obj, attachment.group, attachment.inputs)
    elif not target.keeps_own_layer:
        store_attributes(
            obj.data, {name: rgba(values) if target.by_vertex else values for name, values in attachment.layers.items()}
        )
    set_record(obj, **{**(record_of(obj) or {}), **attachment.facts, **facts})
    if target.by_vertex:
        record_of(obj)["color_layer"] = target.layer
    if isinstance(baked, Mapped):
        set_images(obj, pages[baked.page])
        if target.layer != UV_LAYER:
            obj[UV_NAME] = target.layer
        if target.keeps_own_layer:
            obj[SCALE_OFFSET] = baked.scale_offset
    obj.update_tag()
