"""Reading a whole scene for a bake."""

from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.limits import MOST_RECEIVING_TRIANGLES
from ...bake_core.scene import Instance, Mesh, Receiver, Scene, Skin
from ...bake_core.settings import Settings
from ..arrays import read_array
from ..modes import without_our_modifiers
from ..record import holders, is_stand_in
from ..targets import Storage, Target, artists_lightmap_uvs, choose_targets
from .lamps import LinkSets, read_lamps
from .meshes import read_mesh, shape_digest, uv_map, viewport_mesh
from .parts import Extra, Part, Parts, read_parts
from .rendered import with_rendered
from .skins import read_skins
from .world import read_sky


class Reading(NamedTuple):
    scene: Scene
    targets: list[Target]
    notices: list[Notice]
    found: Parts  # holds Blender data, so it is valid only until that changes
    links: LinkSets


def read_scene(
    context: bpy.types.Context, chosen: list[bpy.types.Object] | None, settings: Settings, by_face: bool
) -> Reading:
    """Needs Object Mode. `chosen` is None for everything; `by_face` bakes only their selected faces."""

    def extra(mesh: bpy.types.Mesh) -> Extra:
        uvs = {name: uv_map(mesh, name) for name in mesh.uv_layers.keys()} if settings.layout == "existing" else {}
        selected = read_array(mesh.polygons, "select", 1, np.bool_) if by_face else np.zeros(0, np.bool_)
        return Extra(selected | read_array(mesh.polygons, "hide", 1, np.bool_) if selected.any() else None, uvs)

    baked = [obj for objects in holders(context.scene).values() for obj in objects if not is_stand_in(obj)]
    with without_our_modifiers(baked):
        found = with_rendered(context, lambda items: read_parts(items, extra))
        notices = list(dict.fromkeys(found.notices))
        targets = choose_targets(found.parts, chosen, settings, notices)
        _check_size(found, targets)
        depsgraph, meshes = context.evaluated_depsgraph_get(), [geometry.mesh for geometry in found.geometries]
        shown = {}
        for target in targets:
            owner = found.parts[target.parts[0]].owner
            target.shape = shape_digest(owner, depsgraph)
            if target.storage == Storage.MODIFIER and (owner.modifiers or owner.type != "MESH"):
                mesh = viewport_mesh(owner, depsgraph)
                if mesh and len(mesh.loops) not in (
                    0,
                    len(meshes[found.parts[target.parts[0]].geometry].corner_vertices),
                ):
                    shown[target.uid] = read_mesh(mesh), extra(mesh)

    numbers, skins, swatches = read_skins(found)
    placed = found.parts + [found.parts[target.parts[0]] for target in targets if target.uid in shown]
    links = LinkSets(placed)
    instances = [_instance(part, skin, links) for part, skin in zip(found.parts, numbers, strict=True)]
    receivers: list[Receiver] = []
    for target in targets:
        owner = found.parts[target.parts[0]].owner
        versions = [(number, -1, found.geometries[found.parts[number].geometry].extra) for number in target.parts]
        if target.uid in shown:
            versions.append((len(instances), target.parts[0], shown[target.uid][1]))
            _add_viewport_version(shown[target.uid][0], instances[target.parts[0]], meshes, skins, instances)
        rigid = target.storage != Storage.STAND_INS and (
            owner.find_armature() or getattr(owner.data, "shape_keys", None)
        )
        for number, lies_on, (faces, uvs) in versions:
            name = target.artists_uvs
            own_uvs = uvs[name if name in uvs else artists_lightmap_uvs(list(uvs))] if name else None
            target.receivers.append(len(receivers))
            receivers.append(
                Receiver(
                    number,
                    owner.lumel.scale,
                    faces,
                    own_uvs,
                    0,
                    lies_on,
                    target.by_vertex,
                    not rigid and len(versions) == len(target.parts),
                )
            )
    lamps, sky = read_lamps(found.lamps, links, notices), read_sky(context.scene.world, notices)
    sky = sky._replace(group=context.scene.world.lightgroup if context.scene.world else "")
    scene = Scene(meshes, skins, swatches, instances, receivers, lamps, sky, np.array(links.rows))
    return Reading(scene, targets, notices, found, links)


def _check_size(found: Parts, targets: list[Target]) -> None:
    counts = [
        sum(len(found.geometries[found.parts[number].geometry].mesh.faces) for number in t.parts) for t in targets
    ]
    if sum(counts) > MOST_RECEIVING_TRIANGLES:
        raise BakeError(
            f"{sum(counts):,} triangles would receive light, and the limit is {MOST_RECEIVING_TRIANGLES:,}. Bake fewer "
            f"objects at a time, or set dense ones such as {targets[int(np.argmax(counts))].name} to Cast Only."
        )


def _instance(part: Part, skin: int, links: LinkSets) -> Instance:
    source, owner = part.source, part.owner
    if not np.isfinite(part.matrix).all():
        raise BakeError(f"{owner.name} has a transform that is not a number. Reset it, or set the object to Ignore.")
    return Instance(
        owner.name, part.geometry, skin, part.matrix, source.visible_shadow and owner.visible_shadow,
        source.visible_diffuse and owner.visible_diffuse, *links.of(source, owner), source.lightgroup or owner.lightgroup,
    )  # fmt: skip


def _add_viewport_version(
    mesh: Mesh, rendered: Instance, meshes: list[Mesh], skins: list[Skin], instances: list[Instance]
) -> None:
    """The viewport and exporters need UVs for their own corners. That version receives light, but affects none."""
    instances.append(rendered._replace(mesh=len(meshes), skin=len(skins), casts_shadow=False, bounces=False))
    meshes.append(mesh)
    skins.append(Skin(np.zeros(len(mesh.faces), np.int32), np.zeros((len(mesh.faces), 3, 2), np.float32)))
