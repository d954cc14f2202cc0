"""The meshes of each target, as receivers."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache

import bpy
import numpy as np

from ...bake_core.scene import BACK, BOTH, FRONT, TRANSLUCENCY, Mesh, Receiver
from ..blender.meshes import read_mesh, viewport_mesh
from ..blender.rendered import InstanceKeys, has_faces, owner_of
from ..stored.digests import geometry_digest, piece_shape
from ..stored.instances import OWN
from ..stored.plan import Piece, Target
from ..stored.roles import Roles
from .parts import Extra, Parts, part_boxes
from .scope import Scope
from .targets import artists_lightmap_uvs, is_generated

MOST_LIGHTMAPPED = 2000  # of one object's instances; past that, the smallest get one colour each
_SIDES = {"auto": 0, "front": FRONT, "back": BACK, "both": BOTH}

# By part: the meshes that have other corners in the viewport than in a render. They receive light, but affect none.
Shown = dict[int, tuple[Mesh, Extra]]


def find_crowds(found: Parts, targets: list[Target]) -> set[int]:
    """The parts that get one colour each."""
    crowd, boxes = set(), cache(lambda: part_boxes(found))
    for target in (target for target in targets if len(target.parts) > MOST_LIGHTMAPPED):
        copies, left = defaultdict(list), len(target.parts)
        for number in target.parts[bool(target.storage) :]:
            copies[found.parts[number].geometry].append(number)
        for numbers in sorted(copies.values(), key=lambda numbers: np.ptp(boxes()[numbers[0]], axis=0).max()):
            if left > MOST_LIGHTMAPPED and len(numbers) > 1:
                crowd.update(numbers)
                left -= len(numbers)
    return crowd


def read_shown(
    depsgraph: bpy.types.Depsgraph, found: Parts, targets: list[Target], crowd: set[int],
    extra: Callable[[bpy.types.Mesh], Extra],
) -> Shown:  # fmt: skip
    shown, instanced, meshes = Shown(), {}, dict[object, tuple[Mesh, Extra]]()

    def note(number: int, mesh: bpy.types.Mesh | None) -> None:
        if mesh and len(mesh.loops) not in (0, len(found.geometry_of(number).mesh.corner_vertices)):
            key = mesh.as_pointer(), found.parts[number].geometry
            shown[number] = meshes[key] = meshes.get(key) or (read_mesh(mesh), extra(mesh))

    for target in targets:
        for number in (number for number in target.parts if number not in crowd):
            part = found.parts[number]
            if not is_generated(part.source):
                continue
            if target.storage and number == target.parts[0]:
                note(number, viewport_mesh(part.owner, depsgraph))
            else:
                instanced[part.owner, part.key] = number
    keys = InstanceKeys()
    for item in filter(has_faces, depsgraph.object_instances if instanced else ()):
        rendered = instanced.get((owner_of(item), keys.of(item)))
        if rendered is not None and np.allclose(item.matrix_world, found.parts[rendered].matrix, atol=1e-4):
            note(rendered, item.object.data)
    return shown


def add_pieces(
    targets: list[Target], found: Parts, shown: Shown, crowd: set[int], roles: Roles, scope: Scope,
    backdrops: set[bpy.types.Material],
) -> None:  # fmt: skip
    """The instances of the `shown` meshes follow those of the parts, in order."""
    geometry = cache(lambda number: geometry_digest(found.geometries[number].mesh))
    shown_instances = {number: len(found.parts) + index for index, number in enumerate(shown)}
    for target in targets:
        for number in target.parts:
            part, (mesh, _, _, extra, _, _) = found.parts[number], found.geometry_of(number)
            key = OWN if target.storage and number == target.parts[0] else part.key
            if number in crowd:
                target.pieces.append(Piece(key, Receiver(number, in_crowd=True), mesh, 0, False))
                continue
            owner, is_named = part.owner, part.owner in scope.named
            # A subdivided copy could not follow a rig or shape keys, nor bear instances.
            is_fixed = owner.find_armature() or getattr(owner.data, "shape_keys", None) or owner.is_instancer
            plain = Receiver(
                number, roles.scale(owner, part.source), by_vertex=target.by_vertex, relight=target.relight,
                divisible=key == OWN and not (is_fixed or number in shown or len(target.parts) > 1),
            )  # fmt: skip
            receiver = _by_material(_with_extra(plain, target, extra, is_named), found, backdrops)
            shape = piece_shape(geometry(part.geometry), part.matrix, plain.scale, owner, part.source, receiver.uvs)
            target.pieces.append(Piece(key, receiver, mesh, shape, is_generated(part.source)))
            if number in shown:
                plain = plain._replace(instance=shown_instances[number], lies_on=number)
                target.pieces.append(
                    Piece(key, _with_extra(plain, target, shown[number][1], is_named), shown[number][0], shape, True)
                )


def _with_extra(receiver: Receiver, target: Target, extra: Extra, is_named: bool) -> Receiver:
    name, uvs = target.artists_uvs, extra.uvs
    own_uvs = uvs[name if name in uvs else artists_lightmap_uvs(list(uvs))] if name else None
    return receiver._replace(faces=extra.chosen if is_named else None, uvs=own_uvs)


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
