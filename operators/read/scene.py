"""Reading a whole scene for a bake."""

from collections.abc import Callable
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.limits import MOST_RECEIVING_TRIANGLES
from ...bake_core.scene import BACK, BOTH, FRONT, TRANSLUCENCY, Instance, MaterialBinding, Mesh, Receiver, Scene
from ...bake_core.settings import Settings
from ..blender.arrays import read_array
from ..blender.meshes import read_mesh, uv_map, viewport_mesh
from ..blender.rendered import with_rendered
from ..stored.modifier import without_our_modifiers
from ..stored.plan import Storage, Target
from ..stored.staleness import shape_digest
from .backdrops import find_backdrops
from .bindings import read_bindings
from .lamps import LinkSets, read_lamps
from .lods import lod_places
from .parts import Extra, Part, Parts, read_parts
from .targets import artists_lightmap_uvs, choose_targets
from .viewpoints import camera_positions, focus_boxes
from .world import read_sky

_SIDES = {"auto": 0, "front": FRONT, "back": BACK, "both": BOTH}


class Reading(NamedTuple):
    scene: Scene
    targets: list[Target]
    notices: list[Notice]
    found: Parts  # holds Blender data, so it is valid only until that changes
    links: LinkSets
    inferred: dict[str, int]


def read_scene(
    context: bpy.types.Context, chosen: list[bpy.types.Object] | None, settings: Settings, by_face: bool
) -> Reading:
    """Needs Object Mode. `chosen` is None for everything; `by_face` bakes only their selected faces."""

    def extra(mesh: bpy.types.Mesh) -> Extra:
        uvs = {name: uv_map(mesh, name) for name in mesh.uv_layers.keys()} if settings.layout == "existing" else {}
        selected = read_array(mesh.polygons, "select", 1, np.bool_) if by_face else np.zeros(0, np.bool_)
        return Extra(selected | read_array(mesh.polygons, "hide", 1, np.bool_) if selected.any() else None, uvs)

    units = context.scene.unit_settings
    unit = 1.0 if units.system == "NONE" else 1 / units.scale_length
    with without_our_modifiers(context.scene):
        found = with_rendered(context, lambda items: read_parts(items, extra, context.view_layer.material_override))
        notices = list(dict.fromkeys(found.notices))
        backdrops = find_backdrops(found, unit)
        targets = choose_targets(found.parts, chosen, backdrops, settings, notices)
        _check_size(found, targets)
        shown = _read_viewport(context.evaluated_depsgraph_get(), found, targets, extra)

    numbers, bindings, swatches = read_bindings(found, backdrops)
    links = LinkSets(found.parts + [found.parts[number] for number in shown])
    meshes = [geometry.mesh for geometry in found.geometries]
    instances = [
        _instance(part, binding, links)._replace(lod=lod, last_lod=is_last)
        for part, binding, (lod, is_last) in zip(found.parts, numbers, lod_places(found.parts), strict=True)
    ]
    receivers: list[Receiver] = []
    for target in targets:
        first, first_receiver = target.parts[0], len(receivers)
        owner = found.parts[first].owner
        receivers += [
            _by_material(_receiver(target, owner, number, found.geometry_of(number).extra), found, backdrops)
            for number in target.parts
        ]
        if first in shown:
            mesh, its_extra = shown[first]
            receivers.append(_receiver(target, owner, len(instances), its_extra)._replace(lies_on=first))
            receivers[-2:] = [receiver._replace(divisible=False) for receiver in receivers[-2:]]
            instances.append(
                instances[first]._replace(mesh=len(meshes), binding=len(bindings), casts_shadow=False, bounces=False)
            )
            meshes.append(mesh)
            bindings.append(
                MaterialBinding(np.zeros(len(mesh.faces), np.int32), np.zeros((len(mesh.faces), 3, 2), np.float32))
            )
        target.receivers = list(range(first_receiver, len(receivers)))
    lamps, world = read_lamps(found.lamps, links, notices), context.view_layer.world_override or context.scene.world
    sky = read_sky(world, notices)._replace(group=world.lightgroup if world else "")
    scene = Scene(meshes, bindings, swatches, instances, receivers, lamps, sky, np.array(links.rows))
    scene = scene._replace(
        cameras=camera_positions(context.view_layer),
        focus=focus_boxes(context.view_layer),
        unit=unit,
    )
    inferred = {
        "LODs": sum(instance.lod > 0 for instance in instances),
        "Hulls": found.hulls,
        "Backdrops": sum(not backdrops.isdisjoint(part.materials) for part in found.parts),
    }
    return Reading(scene, targets, notices, found, links, inferred)


def _read_viewport(
    depsgraph: bpy.types.Depsgraph, found: Parts, targets: list[Target], extra: Callable[[bpy.types.Mesh], Extra]
) -> dict[int, tuple[Mesh, Extra]]:
    """Note each target's shape, and return, by part, the meshes that have other corners than in a render.

    The viewport and exporters need UVs for those corners. Such a mesh receives light, but affects none.
    """
    shown = {}
    for target in targets:
        number = target.parts[0]
        owner, corners = found.parts[number].owner, len(found.geometry_of(number).mesh.corner_vertices)
        target.shape = shape_digest(owner, depsgraph)
        if target.storage == Storage.MODIFIER and (owner.modifiers or owner.type != "MESH"):
            mesh = viewport_mesh(owner, depsgraph)
            if mesh and len(mesh.loops) not in (0, corners):
                shown[number] = read_mesh(mesh), extra(mesh)
    return shown


def _check_size(found: Parts, targets: list[Target]) -> None:
    counts = [sum(len(found.geometry_of(number).mesh.faces) for number in target.parts) for target in targets]
    if sum(counts) > MOST_RECEIVING_TRIANGLES:
        raise BakeError(
            f"{sum(counts):,} triangles would receive light, and the limit is {MOST_RECEIVING_TRIANGLES:,}. Bake fewer "
            f"objects at a time, or set dense ones such as {targets[int(np.argmax(counts))].name} to Cast Only."
        )


def _instance(part: Part, binding: int, links: LinkSets) -> Instance:
    source, owner = part.source, part.owner
    if not np.isfinite(part.matrix).all():
        raise BakeError(f"{owner.name} has a transform that is not a number. Reset it, or set the object to Ignore.")
    flags = source.visible_shadow and owner.visible_shadow, source.visible_diffuse and owner.visible_diffuse
    group = source.lightgroup or owner.lightgroup
    return Instance(owner.name, part.geometry, binding, part.matrix, *flags, *links.of(source, owner), group)


def _receiver(target: Target, owner: bpy.types.Object, instance: int, extra: Extra) -> Receiver:
    name, uvs = target.artists_uvs, extra.uvs
    own_uvs = uvs[name if name in uvs else artists_lightmap_uvs(list(uvs))] if name else None
    # A subdivided copy could not follow a rig or shape keys.
    deforms = target.storage != Storage.STAND_INS and (owner.find_armature() or getattr(owner.data, "shape_keys", None))
    return Receiver(
        instance, owner.lumel.scale, extra.chosen, own_uvs, by_vertex=target.by_vertex, divisible=not deforms
    )


def _by_material(receiver: Receiver, found: Parts, backdrops: set[bpy.types.Material]) -> Receiver:
    """Leave out its faces that are backdrop, and settle the sides that the artist or a material decides."""
    part = found.parts[receiver.instance]
    if not backdrops.isdisjoint(part.materials):
        shown = np.array([material not in backdrops for material in part.materials])[found.slots_of(part)]
        receiver = receiver._replace(faces=shown if receiver.faces is None else shown & receiver.faces)
    asked = _SIDES[part.owner.lumel.sides] or _SIDES[part.source.lumel.sides]
    sides = np.array([asked or _settled_sides(material, found) for material in part.materials], np.int8)
    return receiver._replace(sides=sides[found.slots_of(part)]) if sides.any() else receiver


def _settled_sides(material: bpy.types.Material | None, found: Parts) -> int:
    if material and material.use_backface_culling:
        return FRONT
    return BOTH if TRANSLUCENCY in found.infos[material].colors else 0
