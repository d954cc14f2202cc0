"""The scene as rays see it."""

import weakref
from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats
from ..scene import NOTHING, Scene, is_patching, transform
from .embree import EmbreeScene
from .materials import Materials, see_through_triangles
from .rays import ROUNDING
from .see_through import dim_shadow_rays, pass_at_random, table_addresses
from .widening import widened_corners

# Ray masks: which faces a ray can hit.
SURFACES = 1  # all that bounces light
WALLS = 2  # those of them that no light passes
CASTERS = 4  # all that casts a shadow
RECEIVERS = 8

# Copies of a mesh are flattened into the world's hierarchy, which traces faster, up to this many triangles.
_FLATTENED_TRIANGLES = 50_000


class Tracer(NamedTuple):
    """What the queries need. It is valid in the process that built it."""

    world: int  # Embree's handle
    materials: Materials
    link_sets: Bools
    margins: Floats  # (instances,) how far off each a ray must start
    normal_bases: Floats  # (instances, 3, 3) turns Embree's normals outward in world space
    tables: int  # address of what the filter functions read
    bounce_filter: int  # their addresses, or 0 if no face needs them
    shadow_filter: int


def build_tracer(scene: Scene, embree_path: str) -> Tracer:
    materials, link_sets = Materials.of(scene), np.ascontiguousarray(scene.link_sets)
    sheer_faces = see_through_triangles(scene)
    blocker_sets = {lamp.blockers for lamp in scene.lamps} | {instance.blockers for instance in scene.instances}
    is_linked = ~np.logical_and.reduce(link_sets[list(blocker_sets - {NOTHING})])
    has_filters = bool(is_linked.any()) or any(faces.any() for faces in sheer_faces)
    world = EmbreeScene(embree_path, has_filters, is_patching(scene))
    margins, normal_bases = _add_instances(world, scene, sheer_faces, is_linked, embree_path)
    world.commit()
    tables = table_addresses(materials, link_sets)
    # Kernels can take only arrays and numbers, so one of the arrays keeps alive what the addresses point to.
    weakref.finalize(margins, lambda *held: None, world, tables)
    filters = (function.address * has_filters for function in (pass_at_random, dim_shadow_rays))
    return Tracer(world.handle, materials, link_sets, margins, normal_bases, tables.ctypes.data, *filters)


def _add_instances(
    world: EmbreeScene, scene: Scene, sheer_faces: list[Bools], is_linked: Bools, embree_path: str
) -> tuple[Floats, Floats]:
    """Returns the margins and the normal bases."""
    margins, normal_bases = np.empty(len(scene.instances)), np.empty((len(scene.instances), 3, 3), np.float32)
    parts = [[(kind, present) for kind in (False, True) if (present := faces == kind).any()] for faces in sheer_faces]
    triangles = [mesh.corner_vertices[mesh.triangles] for mesh in scene.meshes]
    copies = Counter(instance.mesh for instance in scene.instances)
    receiving = {receiver.instance for receiver in scene.receivers}
    shared: dict[tuple[int, int, bool, bool], EmbreeScene] = {}

    @cache
    def extents(mesh: int) -> Floats:
        return np.abs(np.nan_to_num(scene.meshes[mesh].positions, posinf=0, neginf=0)).max(0, initial=0)

    for index, instance in enumerate(scene.instances):
        positions, linear = scene.meshes[instance.mesh].positions, instance.matrix[:3, :3]
        determinant = np.linalg.det(linear)
        repeats = (copies[instance.mesh] - 1) * len(triangles[instance.mesh])
        instanced = repeats > _FLATTENED_TRIANGLES and determinant != 0
        if instanced:
            normal_bases[index] = np.linalg.inv(linear) * np.cbrt(abs(determinant))
            extent = (np.abs(linear) @ extents(instance.mesh) + np.abs(instance.matrix[:3, 3])).max()
        else:
            normal_bases[index] = np.eye(3) * (-1 if determinant < 0 else 1)
            positions = transform(instance.matrix, positions)
            extent = np.abs(positions[np.isfinite(positions)]).max(initial=0)
        margins[index] = ROUNDING * extent

        for sheer, present in parts[instance.binding]:
            mask = (instance.bounces and instance.stops_rays) * (SURFACES if sheer else SURFACES | WALLS)
            mask |= CASTERS * instance.casts_shadow | RECEIVERS * (index in receiving)
            filtered = sheer or bool(is_linked[index])
            if not mask:
                continue
            if not instanced:
                corners = widened_corners(positions, triangles[instance.mesh], present, margins[index])
                world.add_triangles(2 * index + sheer, mask, corners, filtered)
                continue
            key = instance.mesh, instance.binding, sheer, filtered
            if key not in shared:
                shared[key] = EmbreeScene(embree_path, filtered, is_brief=False)
                margin = ROUNDING * float(extents(instance.mesh).max())
                corners = widened_corners(positions, triangles[instance.mesh], present, margin)
                shared[key].add_triangles(0, 0xFFFFFFFF, corners, filtered)
                shared[key].commit()
            world.add_instance(2 * index + sheer, mask, shared[key], instance.matrix)
    return margins, normal_bases
