"""The receivers' triangles, end to end in world space."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array, Bools, Floats, Ints, starts_of
from ..numeric.jit import helper, kernel
from ..numeric.vectors import Vec3, cross, length, load, scale, store, sub
from ..scene import Receiver, Scene, transform


class Surface(NamedTuple):
    """Triangles are wound so that their fronts face out. Those of a face, and of a receiver, are consecutive."""

    positions: Floats  # (vertices, 3) float32
    normals: Floats  # (corners, 3) float32 shading normals
    vertices: Ints  # (triangles, 3) int32
    corners: Ints  # (triangles, 3) int32
    face: Ints  # (triangles,) int32, counting up from 0
    receiver: Ints  # (triangles,) int32
    source: Ints  # (triangles,) int32 its number in its own mesh
    face_normals: Floats  # (triangles, 3) float32, zero where there is no area
    areas: Floats  # (triangles,) float32
    triangle_offsets: Ints  # (receivers + 1,)
    corner_offsets: Ints  # (receivers + 1,)
    instance: Ints  # (receivers,)
    lies_on: Ints  # (receivers,)
    is_back: Bools  # (triangles,) it stands for its face's back: its face normal is turned, but not its shading normals
    mirrored: Bools  # (receivers,): its triangles' corners are in reverse order


def surface_of(scene: Scene, like: Surface | None = None) -> Surface:
    """The chosen faces of each receiver, less those without area or with a vertex that is not a number.

    With `like`, the very triangles of that surface, wherever their instances now are.
    """
    kept = np.split(like.source, like.triangle_offsets[1:-1]) if like else [None] * len(scene.receivers)
    parts = [_place(scene, *pair) for pair in zip(scene.receivers, kept, strict=True)]
    positions, normals, vertices, corners, new_face, source, face_normals, areas, mirrored = zip(*parts, strict=True)
    counts = [len(part) for part in source]
    vertex_offsets, corner_offsets = (starts_of([len(part) for part in field]) for field in (positions, normals))
    receiver = np.repeat(np.arange(len(parts), dtype=np.int32), counts)
    surface = Surface(
        np.concatenate(positions, dtype=np.float32),
        np.concatenate(normals, dtype=np.float32),
        np.concatenate(vertices) + vertex_offsets.astype(np.int32)[receiver, None],
        np.concatenate(corners) + corner_offsets.astype(np.int32)[receiver, None],
        np.cumsum(np.concatenate(new_face), dtype=np.int32) - 1,
        receiver,
        np.concatenate(source, dtype=np.int32),
        np.concatenate(face_normals),
        np.concatenate(areas),
        starts_of(counts),
        corner_offsets,
        np.array([receiver.instance for receiver in scene.receivers], np.int32),
        np.array([receiver.lies_on for receiver in scene.receivers], np.int32),
        np.zeros(len(receiver), np.bool_),
        np.array(mirrored),
    )
    if like is None:
        return surface
    return surface._replace(is_back=like.is_back, face_normals=turned(surface.face_normals, like.is_back))


def take_triangles(surface: Surface, triangles: Ints) -> Surface:
    """They must stay in the order of their receivers. A receiver that has none is left out."""
    fields = "vertices", "corners", "face", "source", "face_normals", "areas", "is_back"
    counts = np.bincount(surface.receiver[triangles], minlength=len(surface.instance))
    present = counts > 0
    return surface._replace(
        **{name: getattr(surface, name).take(triangles, axis=0) for name in fields},
        **{name: getattr(surface, name)[present] for name in ("instance", "lies_on", "mirrored")},
        receiver=np.repeat(np.arange(present.sum(), dtype=np.int32), counts[present]),
        triangle_offsets=starts_of(counts[present]),
        corner_offsets=surface.corner_offsets[np.append(present, True)],
    )


def turned(vectors: Floats, chosen: Bools) -> Floats:
    return np.where(chosen[:, None], -vectors, vectors)


def _place(scene: Scene, receiver: Receiver, kept: Ints | None) -> tuple[Array, ...]:
    instance = scene.instances[receiver.instance]
    mesh, linear = scene.meshes[instance.mesh], instance.matrix[:3, :3]
    positions = transform(instance.matrix, mesh.positions).astype(np.float32)
    # The cofactors are the inverse transpose up to scale, and exist for an object that is scaled flat too.
    cofactors = np.array([cross(linear[row - 2], linear[row - 1]) for row in range(3)])
    mirrored = cofactors[0] @ linear[0] < 0
    normals = mesh.corner_normals @ (cofactors.T / (np.abs(cofactors).max() or 1) * (-1 if mirrored else 1)).astype("f")
    corners = np.ascontiguousarray(mesh.triangles[:, ::-1] if mirrored else mesh.triangles)
    vertices = mesh.corner_vertices[corners]
    face_normals, areas = np.empty((len(corners), 3), np.float32), np.empty(len(corners), np.float32)
    _measure(positions, vertices, face_normals, areas, normals)
    if kept is None:
        face_areas = np.bincount(mesh.faces, areas)
        real = np.isfinite(face_areas) & (face_areas > 0)
        kept = np.flatnonzero(
            (real if receiver.faces is None or receiver.by_vertex else real & receiver.faces)[mesh.faces]
        )
    new_face = np.diff(mesh.faces[kept], prepend=-1) != 0
    return positions, normals, vertices[kept], corners[kept], new_face, kept, face_normals[kept], areas[kept], mirrored


@kernel
def _measure(positions: Floats, vertices: Ints, face_normals: Floats, areas: Floats, normals: Floats) -> None:
    for index in range(len(vertices)):
        a, b, c = corner_values(positions, vertices[index])
        product = cross(sub(b, a), sub(c, a))
        areas[index] = length(product) / 2
        store(face_normals[index], scale(product, 0.5 / areas[index] if areas[index] > 0 else 0.0))
    for index in range(len(normals)):
        size = length(load(normals[index]))
        store(normals[index], scale(load(normals[index]), 1 / size) if size > 0 else (0.0, 0.0, 0.0))


@helper
def corner_values(values: Array, indices: Ints) -> tuple[Vec3, Vec3, Vec3]:
    return load(values[indices[0]]), load(values[indices[1]]), load(values[indices[2]])
