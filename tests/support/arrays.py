"""Scenes as plain arrays, for testing the engine's parts directly."""

import numpy as np
from lumel.bake_core.scene import COLORS, Instance, MaterialBinding, Mesh, Receiver, Scene, Sky
from lumel.bake_core.trace.library import embree_in
from lumel.bake_core.trace.tracer import build_tracer

from . import addon

EMBREE = embree_in(addon.module("operators.session.job").blender_folder())


def scene_of(positions, triangles, matrices=None):
    """One flat-shaded grey mesh under a white sky, placed once for each matrix."""
    positions, triangles = np.asarray(positions, "f"), np.asarray(triangles, "i")
    normals = np.cross(*(positions[triangles[:, 1:]] - positions[triangles[:, :1]]).swapaxes(0, 1))
    count, matrices = len(triangles), [np.eye(4)] if matrices is None else matrices
    mesh = Mesh(
        positions,
        triangles.ravel(),
        np.repeat(normals, 3, 0),
        np.arange(3 * count, dtype="i").reshape(-1, 3),
        np.arange(count, dtype="i"),
    )
    swatch = np.zeros((1, 1, COLORS, 3), "f")
    swatch[0, 0, 0] = 0.5
    return Scene(
        [mesh], [MaterialBinding(np.zeros(count, "i"), np.zeros((0, 3, 2), "f"))], [swatch],
        [Instance(f"Copy {number}", 0, 0, matrix) for number, matrix in enumerate(matrices)],
        [Receiver(number) for number in range(len(matrices))], [], Sky(np.ones((1, 1, 3), "f")),
        np.repeat([[True], [False]], len(matrices) + 1, 1),
    )  # fmt: skip


def tracer_of(scene):
    return build_tracer(scene, EMBREE)
