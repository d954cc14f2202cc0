"""The tracer against Blender's own BVHTree."""

from pathlib import Path

import bmesh
import numpy as np
import psutil
import pytest
from lumel.bake_core.errors import BakeError
from lumel.bake_core.scene import TRANSMITTANCE, transform
from lumel.bake_core.trace import embree, library, tracer
from lumel.bake_core.trace.batches import cast_rays
from lumel.bake_core.trace.queries import cast_shadows
from lumel.bake_core.trace.rays import SHADOW_RAY
from mathutils import Matrix
from mathutils.bvhtree import BVHTree
from numba import njit
from support import addon
from support.arrays import scene_of, tracer_of


@pytest.mark.parametrize("instanced", [False, True])
def test_hits_agree_with_bvhtree(monkeypatch, instanced):
    monkeypatch.setattr(tracer, "_FLATTENED_TRIANGLES", 0 if instanced else 10**9)
    random = np.random.default_rng(0)
    corners = (random.uniform(-1, 1, (150, 1, 3)) + random.normal(0, 0.2, (150, 3, 3))).astype("f")
    matrices = [np.vstack([random.normal(size=(3, 4)), [0, 0, 0, 1]]) for _ in range(4)]
    assert {np.linalg.det(matrix) > 0 for matrix in matrices} == {True, False}
    ours = tracer_of(scene_of(corners.reshape(-1, 3), np.arange(450).reshape(-1, 3), matrices))
    placed = np.array([transform(matrix, corners) for matrix in matrices])
    wound = np.array(
        [each[:, :: int(np.sign(np.linalg.det(matrix)))] for each, matrix in zip(placed, matrices, strict=True)]
    )
    oracle = BVHTree.FromPolygons(wound.reshape(-1, 3).tolist(), np.arange(1800).reshape(-1, 3).tolist())

    origins, directions = random.uniform(-3, 3, (2, 1003, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    hits = cast_rays(ours, origins, directions, reach=4)
    assert 100 < (hits["instance"] >= 0).sum() < 900
    for origin, direction, hit in zip(origins, directions, hits, strict=True):
        position, normal, number, distance = oracle.ray_cast(origin, direction, 4)
        assert (hit["instance"] >= 0) == (position is not None)
        if position is not None:
            assert (hit["instance"], hit["triangle"]) == divmod(number, 150)
            assert hit["distance"] == pytest.approx(distance, abs=1e-3)
            assert hit["is_back"] == (np.dot(normal, direction) > 0)
            assert hit["point"]["normal"] == pytest.approx(np.array(normal) * (-1 if hit["is_back"] else 1), abs=1e-3)
            assert hit["point"]["origin"] == pytest.approx(np.array(position), abs=1e-3)


def test_missing_embree_is_named(tmp_path):
    with pytest.raises(BakeError, match=r"Embree 4 could not be loaded.*blender\.org"):
        embree.open_library(str(tmp_path / "libembree4.so.4"))


def test_embree_is_the_library_that_blender_has_loaded():
    loaded = {Path(mapping.path).resolve() for mapping in psutil.Process().memory_maps() if "embree" in mapping.path}
    found = library.embree_in(addon.module("operators.session.job").blender_folder())
    assert loaded and Path(found).name in {path.name[: len(Path(found).name)] for path in loaded}
    assert not Path(found).is_absolute() or Path(found).resolve() in loaded


@pytest.mark.parametrize("instanced", [False, True])
def test_shadow_rays_multiply_the_layers_that_they_pass(monkeypatch, instanced):
    monkeypatch.setattr(tracer, "_FLATTENED_TRIANGLES", 0 if instanced else 10**9)
    matrices = [np.array(Matrix.Translation((0, 0, z)), float) for z in (1, 2, 3)]
    scene = scene_of([(-9, -9, 0), (9, -9, 0), (0, 9, 0)], [(0, 1, 2)], matrices)
    scene.swatches[0][0, 0, TRANSMITTANCE] = 0.9, 0.5, 0.2
    rays = np.zeros(11, SHADOW_RAY)
    rays["direction"], rays["light"], rays["reach"] = (0, 0, 1), 1, np.arange(11) % 4 + 0.5
    njit(lambda *arguments: cast_shadows(*arguments))(tracer_of(scene), rays, tracer.CASTERS, True)
    assert rays["light"] == pytest.approx(np.array([0.9, 0.5, 0.2]) ** (np.arange(11)[:, None] % 4))


@pytest.mark.parametrize("offset", [0, 300])
def test_no_ray_slips_through_an_edge_or_a_vertex(offset):
    random = np.random.default_rng(0)
    ball = bmesh.new()
    bmesh.ops.create_icosphere(ball, subdivisions=4, radius=5)
    positions = (np.array([vertex.co for vertex in ball.verts]) * (1, 0.3, 2) + offset).astype("f")
    triangles = np.array([[vertex.index for vertex in face.verts] for face in ball.faces])
    a, b = positions[triangles[random.integers(len(triangles), size=200_000), :2].T]
    origins = (random.uniform(-0.8, 0.8, a.shape) + offset).astype("f")
    directions = a + (b - a) * random.uniform(-0.2, 1, (len(a), 1)).clip(0) - origins
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    hits = cast_rays(tracer_of(scene_of(positions, triangles, [np.eye(4)])), origins, directions)
    assert (hits["instance"] == 0).all()


def test_a_long_pane_that_embree_splits_dims_a_ray_once():
    random = np.random.default_rng(0)
    crumbs = random.uniform(-1, 1, (3000, 1, 3)) + random.normal(0, 1e-5, (3000, 3, 3))
    corners = np.vstack([[[(-2, -2, -1), (2, -2, 1), (0, 3, 0)]], crumbs]).reshape(-1, 3)
    scene = scene_of(corners, np.arange(len(corners)).reshape(-1, 3), [np.eye(4)])
    scene.swatches[0][0, 0, TRANSMITTANCE] = 0.5
    rays = np.zeros(2000, SHADOW_RAY)
    rays["origin"] = random.uniform(-0.2, 0.2, (2000, 3)) - (0, 0, 2)
    rays["direction"], rays["light"], rays["reach"] = (0, 0, 1), 1, 4
    njit(lambda *arguments: cast_shadows(*arguments))(tracer_of(scene), rays, tracer.CASTERS, False)
    assert rays["light"] == pytest.approx(0.5)
