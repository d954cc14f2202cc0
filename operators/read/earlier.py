"""What an earlier bake left: its layout, to keep if only the light has changed, and the faces that it covered."""

from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Bools, Floats
from ...bake_core.scene import Mesh, Receiver, Scene
from ...bake_core.settings import Settings
from ..blender.meshes import uv_map
from ..stored.modifier import carried_values, our_modifiers
from ..stored.plan import Target
from ..stored.record import IMAGE, UV_LAYER, UV_NAME, back_uvs, holders, record_of
from ..stored.staleness import digest


class Earlier(NamedTuple):
    scene: Scene  # with the layout to keep, if there is one
    geometry: str  # digest of all that decides a layout
    layout: str  # names the layout to keep; empty for a new one


def with_earlier_bake(context: bpy.types.Context, scene: Scene, targets: list[Target], settings: Settings) -> Earlier:
    geometry = _geometry_digest(scene, settings)
    held = {owner.session_uid: objects for owner, objects in holders(context.scene).items() if owner}
    cache: dict[bpy.types.NodeTree, Floats] = {}
    pages: dict[bpy.types.Image, int] = {}
    receivers, kept, layouts = list(scene.receivers), list(scene.receivers), set()
    for target in (target for target in targets if not target.by_vertex):
        objects = [obj for obj in held.get(target.uid, ()) if obj.get(IMAGE)]
        stored = [(obj, uvs) for obj in objects for uvs in _stored_uvs(obj, cache)]
        if len(stored) != len(target.receivers) or settings.layout == "existing":
            layouts.add("")
            continue
        for number, (obj, uvs) in zip(target.receivers, stored, strict=True):
            record, receiver = record_of(obj), receivers[number]
            mesh = scene.meshes[scene.instances[receiver.instance].mesh]
            if uvs is None or uvs.shape[1] != len(mesh.corner_vertices) or record["shape"] != target.shape:
                layouts.add("")
                continue
            covered = _covered_faces(mesh, uvs[0])
            if receiver.faces is None:
                complete = not record["partial"]
            else:
                complete = not record["partial"] or not (receiver.faces & ~covered).any()
                receivers[number] = receiver._replace(faces=receiver.faces | covered if record["partial"] else None)
            unchanged = complete and record["geometry"] == geometry and record["scale"] == receiver.scale
            layouts.add(record["layout"] if unchanged else "")
            page = pages.setdefault(obj[IMAGE], len(pages))
            kept[number] = _keeping(receivers[number], covered, uvs, page)
    sides = tuple(image.size[0] for image in pages)
    if len(layouts) == 1 and all(layouts) and all(sides):
        return Earlier(scene._replace(receivers=kept, kept_pages=sides), geometry, layouts.pop())
    return Earlier(scene._replace(receivers=receivers), geometry, "")


def _keeping(receiver: Receiver, covered: Bools, uvs: Floats, page: int) -> Receiver:
    return receiver._replace(faces=None if receiver.faces is None else covered, uvs=uvs[0], back_uvs=uvs[-1], page=page)


def _geometry_digest(scene: Scene, settings: Settings) -> str:
    """Other objects count too, since they decide which faces are buried."""
    meshes = [digest(mesh.positions, mesh.corner_vertices) for mesh in scene.meshes]
    rendered = (instance for instance in scene.instances if instance.casts_shadow or instance.bounces)
    return digest(
        repr((settings.layout_key, scene.unit)),
        scene.focus.astype("f"),
        *sorted(digest(meshes[i.mesh], i.matrix.astype("f")) for i in rendered),
    )


def _stored_uvs(obj: bpy.types.Object, cache: dict[bpy.types.NodeTree, Floats]) -> list[Floats | None]:
    """(1 or 2 sides, corners, 2) for each version of its mesh."""
    for modifier in our_modifiers(obj):
        return [values[..., :2] for values in carried_values(modifier, cache)]
    fronts = uv_map(obj.data, obj.get(UV_NAME, UV_LAYER)) if obj.type == "MESH" else None
    return [None if fronts is None else np.stack([uvs for uvs in (fronts, back_uvs(obj, obj.data)) if uvs is not None])]


def _covered_faces(mesh: Mesh, uvs: Floats) -> Bools:
    """A face without texels has all its corners in one place."""
    corners = (uvs @ [1, 1j])[mesh.triangles]
    return np.bincount(mesh.faces, (corners[:, 0] != corners[:, 1]) | (corners[:, 0] != corners[:, 2])) > 0
