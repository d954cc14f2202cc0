"""The scene as rays see it: closest hit and any hit."""

from collections import Counter

import numpy as np

from ..numeric.arrays import Array
from ..scene import NOTHING, TRANSMITTANCE, Scene, transform
from . import packets
from .embree import EmbreeScene
from .materials import Materials
from .rays import HIT, ROUNDING

# Ray masks: which faces a ray can hit.
SURFACES = 1  # all that bounces light
WALLS = 2  # those of them that no light passes
BLOCKERS = 4  # stop every shadow ray
FILTERS = 8  # cast a shadow that depends on the ray: see-through faces, and objects in shadow links
RECEIVERS = 16

# Copies of a mesh are flattened into the world's hierarchy, which traces faster, up to this many triangles.
_FLATTENED_TRIANGLES = 50_000


class Tracer:
    def __init__(self, scene: Scene, embree_path: str) -> None:
        self.materials = Materials.of(scene)
        self.link_sets = scene.link_sets
        self.margins = np.empty(len(scene.instances))  # how far off each instance a ray must start
        self.has_filters = False
        self._normal_bases = np.empty((len(scene.instances), 3, 3), np.float32)
        self._world = EmbreeScene(embree_path)
        self._add_instances(scene, embree_path)
        self._world.commit()

    def closest(self, rays: Array, mask: int = SURFACES, coherent: bool = False) -> Array:
        """The first hit of each ray. `coherent` says that consecutive rays run side by side."""
        hits = np.empty(len(rays), HIT)
        packets.find_closest(self._world.handle, packets.new_packet(mask, coherent), self._normal_bases, rays, hits)
        return hits

    def blocked(self, rays: Array, mask: int = WALLS, coherent: bool = False) -> Array:
        """Whether each ray hits anything."""
        blocked = np.empty(len(rays), np.bool_)
        packets.find_blocked(self._world.handle, packets.new_packet(mask, coherent), rays, blocked)
        return blocked

    def _add_instances(self, scene: Scene, embree_path: str) -> None:
        sheer_swatches = np.array([swatch[:, :, TRANSMITTANCE].any() for swatch in scene.swatches])
        sheer_faces = [sheer_swatches[binding.swatch] for binding in scene.bindings]
        parts = [[(kind, faces == kind) for kind in np.unique(faces).tolist()] for faces in sheer_faces]
        blocker_sets = {lamp.blockers for lamp in scene.lamps} | {instance.blockers for instance in scene.instances}
        blocks_all = np.logical_and.reduce(scene.link_sets[list(blocker_sets - {NOTHING})])
        triangles = [mesh.corner_vertices[mesh.triangles] for mesh in scene.meshes]
        extents = [
            np.abs(mesh.positions[np.isfinite(mesh.positions).all(1)]).max(0, initial=0) for mesh in scene.meshes
        ]
        copies = Counter(instance.mesh for instance in scene.instances)
        receiving = {receiver.instance for receiver in scene.receivers}
        shared: dict[tuple[int, int, bool], EmbreeScene] = {}

        for index, instance in enumerate(scene.instances):
            positions, linear = scene.meshes[instance.mesh].positions, instance.matrix[:3, :3]
            determinant = np.linalg.det(linear)
            repeats = (copies[instance.mesh] - 1) * len(triangles[instance.mesh])
            instanced = repeats > _FLATTENED_TRIANGLES and determinant != 0
            if instanced:
                self._normal_bases[index] = np.linalg.inv(linear) * np.cbrt(abs(determinant))
                extent = (np.abs(linear) @ extents[instance.mesh] + np.abs(instance.matrix[:3, 3])).max()
            else:
                self._normal_bases[index] = np.eye(3) * (-1 if determinant < 0 else 1)
                positions = transform(instance.matrix, positions)
                extent = np.abs(positions[np.isfinite(positions)]).max(initial=0)
            self.margins[index] = ROUNDING * extent

            for sheer, present in parts[instance.binding]:
                mask = instance.bounces * (SURFACES if sheer else SURFACES | WALLS)
                mask |= instance.casts_shadow * (FILTERS if sheer or not blocks_all[index] else BLOCKERS)
                mask |= RECEIVERS * (index in receiving)
                self.has_filters |= bool(sheer or mask & FILTERS)
                if not mask:
                    continue
                if not instanced:
                    self._world.add_triangles(2 * index + sheer, mask, positions, triangles[instance.mesh], present)
                    continue
                key = instance.mesh, instance.binding, sheer
                if key not in shared:
                    shared[key] = EmbreeScene(embree_path)
                    shared[key].add_triangles(0, 0xFFFFFFFF, positions, triangles[instance.mesh], present)
                    shared[key].commit()
                self._world.add_instance(2 * index + sheer, mask, shared[key], instance.matrix)
