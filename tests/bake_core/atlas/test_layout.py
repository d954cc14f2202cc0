import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.measure import Shown, error, grid, light_at, times_covered


@pytest.fixture(autouse=True)
def daylight(scene):
    build.sun()
    build.world(0.5)


def arch():
    angles = np.linspace(0, np.pi / 2, 13) + np.pi / 4 + 0.01
    return build.ribbon("Arch", *([(2 * np.cos(a), y, 2 * np.sin(a)) for a in angles[:-1]] for y in (0, 1)))


@pytest.mark.parametrize(
    "make",
    [
        lambda: build.plane(size=(3, 2), cuts=5, turn=(90, 0, 45)),
        lambda: build.plane(size=(4, 0.7), turn=(20, 35, 31)),
        arch,
    ],
)
def test_texels_are_square_and_the_rectangle_tight(make):
    make()
    bake(density=50, size=256)
    shown = Shown()
    assert shown.stretch() == pytest.approx(50, rel=0.03)
    assert shown.areas().sum() * 50**2 > 0.94 * np.ptp(shown.uvs * 256, axis=(0, 1)).prod()


def test_two_turn_spiral_does_not_overlap():
    angles = np.linspace(0, 4 * np.pi, 65)
    build.ribbon("Ramp", *([(r * np.cos(a), r * np.sin(a), 0.15 * a) for a in angles] for r in (1, 2)))
    bake(size=256)
    assert times_covered(Shown().uvs) == 1


def test_scaled_copies_get_equal_density_and_light_on_the_right_side():
    data = build.box().data
    scales = [(0.5,) * 3, (2,) * 3, (4, 1, 1), (-1, 1, 1)]
    for number, scale in enumerate(scales, 1):
        build.add("Copy", data, at=(0, 20 * number, 0), scale=scale)
    bake(size=1024, quality="draft")
    stretch = Shown().stretch()
    assert stretch.max() < 1.03 * stretch.min()
    assert light_at([(0, 20 * number, scale[2] / 2) for number, scale in enumerate(scales, 1)]) == pytest.approx(
        1.5, rel=0.01
    )


def test_resolution_scale():
    coarse, fine = build.plane(size=1), build.plane(size=1, at=(2, 0, 0))
    fine.lumel.scale = 3
    bake(size=512)
    assert Shown(fine).stretch().mean() == pytest.approx(3 * Shown(coarse).stretch().mean(), rel=0.02)


def test_degenerate_geometry():
    concave = [(0, 0, 0), (2, 0, 0), (2, 2, 0), (1, 0.5, 0), (0, 2, 0), (0, 1, 0)]
    others = [(3, 0, 0), (5, 0, 0), (5, 1e-4, 0), (6, 0, 0), (6, 0, 0), (7, 0, 0), (np.nan, 0, 0), (8, 0, 0), (8, 1, 0)]
    build.mesh("Junk", concave + others, [range(6), (6, 7, 8), (9, 10, 11), (12, 13, 14)], edges=[(0, 13)])
    build.mesh("Wire", concave, [], edges=[(0, 1)])
    build.mesh("Flat", [(0, 0, 5)] * 3, [(0, 1, 2)])
    [notice] = bake().notices
    shown = Shown(bpy.data.objects["Junk"])
    assert notice.object == "Flat"
    assert np.isfinite(shown.uvs).all()
    real = np.flatnonzero(shown.areas() > 0)
    assert shown.light_on(real, np.full((len(real), 3), 1 / 3)) == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize(("size", "x"), [(0.001, 0), (1, 100_000)])
def test_tiny_and_far_scenes_have_the_same_light(size, x):
    def light(size, x):
        objects = build.plane(size=4 * size, at=(x, x, 0)), build.box(size=size, at=(x, x, size), turn=(0, 0, 20))
        bake()
        values = light_at(grid(1.8 * size, 12) + (x, x, 0), lift=0.01 * size)
        bpy.data.batch_remove(objects)
        return values

    assert error(light(size, x), light(1, 0)) < 0.01


def test_vast_ground_does_not_starve_the_house():
    build.plane("Ground", 2000)
    house = build.box("House", (8, 6, 5), at=(0, 0, 2.5))
    build.box("Chimney", 1, at=(1, 1, 5.5))
    bake(size=512, quality="draft")
    assert np.median(Shown(house).stretch()) > 3
    assert light_at(grid(900, 10)) == pytest.approx(1.5, rel=0.01)
    bake(size=512, quality="draft", adaptive=False)
    assert np.median(Shown(house).stretch()) < 0.5


def test_buried_faces_get_the_minimum():
    build.box("Rock", 2)
    buried = build.box("Buried", 1)
    bake(size=256)
    assert Shown(buried).stretch().max() < 3


def test_bevels_merge_into_their_neighbours():
    bevel = build.box().modifiers.new("Bevel", "BEVEL")
    bevel.width, bevel.segments = 0.004, 1
    assert bake(size=128).fill > 0.55
    shown = Shown()
    # Each chart has its own copy of a vertex: six charts have at most 6 x 12.
    assert len(np.unique(shown.uvs.reshape(-1, 2).round(5), axis=0)) <= 72


def test_density_adds_pages_and_splits_long_charts():
    build.plane("Road", (30, 0.5), cuts=10, at=(0, -3, 0))
    for x in range(6):
        build.plane(size=2, at=(3 * x, 0, 0))
    summary = bake(density=20, size=128, quality="draft")
    assert len(summary.pages) > 1 and set(summary.pages) == {128}
    assert Shown().stretch() == pytest.approx(20, rel=0.05)
    assert light_at([(3 * x, 0, 0) for x in range(6)] + [(14, -3, 0)]) == pytest.approx(1.5, rel=0.01)


def test_object_larger_than_a_page_gets_a_larger_page():
    build.plane(size=4, cuts=4)
    summary = bake(density=50, size=64, quality="draft")
    assert summary.pages == [256] and summary.notices[0].object == "Floor"


@pytest.mark.parametrize("side", [8, 16, 32])
def test_per_face(side):
    build.box(size=(1, 2, 5))
    bake(layout="per_face", face_size=str(side))
    assert np.ptp(Shown().uvs.reshape(6, 6, 2) * 128, axis=1) == pytest.approx(side - 1, abs=0.01)
    assert light_at((0, 0, 2.5)) == pytest.approx(1.5, rel=0.01)


@pytest.mark.parametrize("name", ["Lightmap", "Second"])
def test_existing_uvs_are_only_packed(name):
    first = build.plane(size=1)
    own = np.array([(0.1, 0.2), (0.9, 0.1), (0.8, 0.6), (0.1, 0.7)], "f")
    first.data.uv_layers.new(name=name).uv.foreach_set("vector", own.ravel())
    second = build.add("Copy", first.data, at=(3, 0, 0), turn=(180, 0, 0))
    second.lumel.sides = "front"
    bake(layout="existing")
    assert np.array([uv.vector for uv in first.data.uv_layers[name].uv]) == pytest.approx(own)
    for obj in (first, second):
        ratios = np.ptp(Shown(obj).uvs, axis=(0, 1)) / np.ptp(own, axis=0)
        assert ratios[0] == pytest.approx(ratios[1], rel=1e-3)
        assert ("lightmap_scale_offset" in obj) == (name == "Lightmap")
    assert times_covered(Shown().uvs) == 1
    assert light_at([(0, 0, 0), (3, 0, 0)], [(0, 0, 1), (0, 0, -1)])[:, 0] == pytest.approx([1.5, 0.5], rel=0.01)


def test_existing_uvs_are_checked(refused):
    box = build.box("Crate")
    box.modifiers.new("Array", "ARRAY")
    with refused("Crate has overlapping"):
        bake(layout="existing")
    box.data.uv_layers[0].uv.foreach_set("vector", np.zeros(48))
    with refused("Crate has faces without area"):
        bake(layout="existing")
    box.data.uv_layers.remove(box.data.uv_layers[0])
    with refused("Crate has no UV map"):
        bake(layout="existing")


def test_limits_are_refused(refused):
    build.plane(size=1000)
    for x in range(30):
        build.box(at=(2 * x, 0, 1))
    with refused("million texels"):
        bake(density=1000)
    with refused("charts do not fit a page of 16"):
        bake(size=16)
    with refused("Size is 100000"):
        bake(size=100_000)


def test_bake_larger_than_memory_is_refused(monkeypatch):
    from lumel.bake_core import errors, limits

    monkeypatch.setattr(limits.os, "sysconf", {"SC_PHYS_PAGES": 2 << 20, "SC_PAGE_SIZE": 4096}.get, raising=False)
    limits.check_memory("standard", 2_000_000, 4096**2)
    with pytest.raises(errors.BakeError, match="GB of memory"):
        limits.check_memory("standard", 12, 16384**2)
