"""Reading a whole scene for a bake."""

from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.limits import MOST_LIGHT, MOST_RECEIVING_TRIANGLES
from ...bake_core.scene import (
    Instance,
    MaterialBinding,
    Relight,
    Scene,
)
from ...bake_core.settings import Settings
from ..blender.arrays import read_array
from ..blender.meshes import uv_map
from ..blender.rendered import Placer, with_rendered
from ..stored.attributes import our_attributes
from ..stored.modifier import without_our_modifiers
from ..stored.plan import Target, pieces_of
from ..stored.roles import Roles
from .backdrops import find_backdrops
from .bindings import read_bindings
from .lamps import LinkSets, read_lamps
from .lods import lod_places
from .parts import Extra, Part, Parts, read_parts
from .pieces import add_pieces, find_crowds, read_shown
from .scope import Scope
from .targets import choose_targets
from .viewpoints import camera_positions, focus_boxes
from .world import read_sky


class Reading(NamedTuple):
    scene: Scene
    targets: list[Target]
    notices: list[Notice]
    found: Parts  # holds Blender data, so it is valid only until that changes
    links: LinkSets
    inferred: dict[str, int]
    by_face: bool


def read_scene(context: bpy.types.Context, scope: Scope, settings: Settings, by_face: bool) -> Reading:
    """Needs Object Mode. `by_face` bakes only the selected faces of the objects that are named."""

    def extra(mesh: bpy.types.Mesh) -> Extra:
        names = set(mesh.uv_layers.keys()).difference(our_attributes(mesh)) if settings.layout == "existing" else ()
        uvs = {name: uv_map(mesh, name) for name in mesh.uv_layers.keys() if name in names}
        selected = read_array(mesh.polygons, "select", 1, np.bool_) if by_face else np.zeros(0, np.bool_)
        return Extra(selected | read_array(mesh.polygons, "hide", 1, np.bool_) if selected.any() else None, uvs)

    layer, roles, unit = context.view_layer, Roles(), metre(context.scene)
    placer = Placer(context)
    with without_our_modifiers(context.scene.objects):
        found = with_rendered(context, lambda items: read_parts(items, extra, layer.material_override, roles, placer))
        notices = list(dict.fromkeys(found.notices))
        backdrops = find_backdrops(found, unit)
        targets = choose_targets(found, scope, roles, backdrops, settings, notices)
        crowd = find_crowds(found, targets)
        _check_size(found, [target for target in targets if target.relight != Relight.NONE], crowd)
        shown = read_shown(context.evaluated_depsgraph_get(), found, targets, crowd, extra)
    add_pieces(targets, found, shown, crowd, roles, scope, backdrops)

    numbers, bindings, swatches = read_bindings(found, backdrops)
    links = LinkSets(found.parts + [found.parts[number] for number in shown])
    meshes = [geometry.mesh for geometry in found.geometries]
    instances = [
        _instance(part, binding, links)._replace(lod=lod, last_lod=is_last)
        for part, binding, (lod, is_last) in zip(found.parts, numbers, lod_places(found.parts), strict=True)
    ]
    for number, (mesh, _) in shown.items():
        instances.append(
            instances[number]._replace(mesh=len(meshes), binding=len(bindings), casts_shadow=False, bounces=False)
        )
        meshes.append(mesh)
        bindings.append(
            MaterialBinding(np.zeros(len(mesh.faces), np.int32), np.zeros((len(mesh.faces), 3, 2), np.float32))
        )
    lamps, world = read_lamps(found.lamps, links, notices), layer.world_override or context.scene.world
    sky = read_sky(world, notices)._replace(group=world.lightgroup if world else "")
    if not all((np.abs(light) <= MOST_LIGHT).all() for light in (*swatches, sky.radiance, sky.peak_irradiance)):
        raise BakeError(
            f"A material or the world has a strength that is over {MOST_LIGHT:g}, or no number. Correct it."
        )
    receivers = [piece.receiver for piece in pieces_of(targets)]
    scene = Scene(meshes, bindings, swatches, instances, receivers, lamps, sky, np.array(links.rows))
    scene = scene._replace(cameras=camera_positions(layer), focus=focus_boxes(layer), unit=unit)
    inferred = {
        "LODs": sum(instance.lod > 0 for instance in instances),
        "Hulls": found.hulls,
        "Backdrops": sum(not backdrops.isdisjoint(part.materials) for part in found.parts),
    }
    return Reading(scene, targets, notices, found, links, inferred, by_face)


def metre(scene: bpy.types.Scene) -> float:
    """In the scene's units."""
    return 1.0 if scene.unit_settings.system == "NONE" else 1 / scene.unit_settings.scale_length


def _check_size(found: Parts, targets: list[Target], crowd: set[int]) -> None:
    counts = [sum(len(found.geometry_of(n).mesh.faces) for n in target.parts if n not in crowd) for target in targets]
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
