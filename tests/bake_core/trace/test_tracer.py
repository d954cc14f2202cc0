"""The tracer against Blender's own BVHTree."""

import numpy as np
import pytest
from lumel.bake_core.errors import BakeError
from lumel.bake_core.scene import transform
from lumel.bake_core.trace import embree, library, tracer
from lumel.bake_core.trace.rays import segments
from mathutils.bvhtree import BVHTree
from support.arrays import scene_of, tracer_of


@pytest.mark.parametrize("instanced", [False, True])
@pytest.mark.parametrize("coherent", [False, True])
def test_hits_agree_with_bvhtree(monkeypatch, instanced, coherent):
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

    rays = segments(*random.uniform(-3, 3, (2, 1003, 3)))
    hits, blocked = ours.closest(rays, coherent=coherent), ours.blocked(rays, coherent=coherent)
    assert 100 < blocked.sum() < 900
    for ray, hit, is_blocked in zip(rays, hits, blocked, strict=True):
        position, normal, number, distance = oracle.ray_cast(ray["origin"], ray["direction"], ray["reach"])
        assert is_blocked == (hit["instance"] >= 0) == (position is not None)
        if position is not None:
            assert (hit["instance"], hit["triangle"]) == divmod(number, 150)
            assert hit["distance"] == pytest.approx(distance, abs=1e-3)
            assert hit["normal"] == pytest.approx(np.array(normal), abs=1e-3)
            weights = 1 - hit["u"] - hit["v"], hit["u"], hit["v"]
            assert weights @ placed[hit["instance"], hit["triangle"]] == pytest.approx(np.array(position), abs=1e-3)


def test_missing_embree_is_named(tmp_path):
    with pytest.raises(BakeError, match=r"Embree 4 could not be loaded.*blender\.org"):
        embree.load(str(tmp_path / "libembree4.so.4"))


@pytest.mark.parametrize(
    "name", ["lib/libembree4.so.4", "lib/libembree4.dylib", "blender.shared/embree4.dll", "embree4.dll"]
)
def test_embree_is_found_on_each_platform(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).touch()
    assert library.embree_in(tmp_path) == str(tmp_path / name)
