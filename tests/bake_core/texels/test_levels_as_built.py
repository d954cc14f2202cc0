"""Thin walls, decals, bars, and what names and materials say of an object."""

import itertools

import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.measure import Shown, bilinear, cycles_light, error, grid, light_at, pixels


def density(*objects):
    shown = Shown(*objects)
    return np.average(shown.stretch().mean(1), weights=shown.areas())


@pytest.mark.parametrize("thickness", [0, 0.02, 0.07, 0.12])
@pytest.mark.parametrize("turn", [0, 33])
def test_no_light_leaks_under_a_wall(thickness, turn):
    room = build.box("Room", (8, 8, 3), at=(0, 0, 1.5), inward=True)
    if thickness:
        build.box("Wall", (thickness, 14, 4), at=(0, 0, 1.5), turn=(0, 0, turn))
    else:
        build.plane("Wall", (4, 14), at=(0, 0, 1.5), turn=(0, 90, turn))
    across = np.array([np.cos(np.radians(turn)), np.sin(np.radians(turn)), 0])
    build.lamp(at=1.5 * across + (0, 0, 2))
    bake(size=256)
    along = np.linspace(-2.5, 2.5, 200)[:, None] * np.cross(across, (0, 0, 1))
    dark, lit = (Shown(room).light(along + gap * across) for gap in (-thickness / 2 - 0.003, 0.35))
    assert dark.max() < 0.005 * lit.mean()
    assert error(lit[::20], cycles_light(along[::20] + 0.35 * across, samples=512)) < 0.05


@pytest.mark.parametrize("kind", ["sheet", "shadowless sheet", "rug"])
def test_what_lies_on_the_floor_leaves_no_outline(kind):
    floor = build.plane(size=12)
    decal = build.box("Rug", (1, 4, 0.004)) if kind == "rug" else build.plane("Paint", (1, 4), at=(0, 0, 0.002))
    decal.rotation_euler.z, decal.visible_shadow = 0.1, kind != "shadowless sheet"
    build.sun(turn=(30, 0, 0))
    build.world(0.3)
    bake()
    beside = np.array([(x, y, 0) for x in (-0.51, 0.51) for y in np.linspace(-1.5, 1.5, 40)])
    light = Shown(floor).light(beside @ np.array(decal.matrix_world)[:3, :3].T)
    assert light == pytest.approx(np.cos(np.radians(30)) + 0.3, rel=0.04)


@pytest.mark.parametrize("gap", [0.0003, 0.002, 0.006])
def test_a_hollow_trim_that_stands_off_its_wall_leaves_no_dark_line(gap):
    room = build.box("Room", (4, 4, 3), at=(0, 0, 1.5), inward=True)
    rims = [np.array([(x, 2 - depth, z) for x in (-2, 2)]) for depth, z in ((0.03, 0), (0.03, 0.31), (gap, 0.31))]
    for lower, upper in itertools.pairwise(rims):
        build.ribbon("Skirting", upper, lower)
    build.lamp("AREA", at=(0, 0, 2.5), turn=(180, 0, 0), size=0.5)
    bake(size=512)
    along, inward = np.linspace((-1.5, 2, 0), (1.5, 2, 0), 300), (0, -1, 0)
    above, higher = (Shown(room).light(along + (0, 0, z), inward)[:, 1] for z in (0.335, 0.5))
    assert (above / higher).min() > 0.75


def test_thin_bars_keep_the_light_of_each_side():
    build.plane(size=10, material=build.matte(0.0))
    build.box("Bar", (0.01, 0.01, 1), at=(0, 0, 0.6))
    build.sun(turn=(90, 0, 0))
    bake()
    normals = np.array([(0, -1, 0), (1, 0, 0), (0, 1, 0), (-1, 0, 0)])
    assert light_at(0.005 * normals + (0, 0, 0.6), normals)[:, 0] == pytest.approx([1, 0, 0, 0], abs=0.02)


def test_a_face_that_is_nearly_all_covered_is_lit_where_it_shows():
    build.box("Room", (5, 5, 3), at=(0, 0, 1.5), inward=True)
    build.box("Cabinet", (0.8, 0.4, 0.8), at=(0, 2, 1.5))
    build.box("Door", (0.72, 0.02, 0.72), at=(0, 1.79, 1.5))
    build.lamp("AREA", at=(0, 2, 2.5), turn=(180, 0, 0), size=0.3)
    bake(size=384)
    rim, outward = [(x, 1.8, z) for x in (-0.385, 0.385) for z in (1.3, 1.7)], (0, -1, 0)
    assert error(light_at(rim, outward), cycles_light(rim, outward, samples=4096)) < 0.15


@pytest.mark.parametrize("names", [("Rock_LOD0", "Rock_LOD1"), ("rock_lod1.001", "rock_lod3.001")])
def test_each_level_of_detail_is_lit_alone_and_only_the_first_casts(names):
    floor = build.plane(size=6)
    first, second = (build.box(name, size, at=(0, 0, 2)) for name, size in zip(names, (1, 1.6), strict=True))
    build.sun()
    assert bake(bounces=0).inferred["LODs"] == 1
    for obj, top in ((first, 2.5), (second, 2.8)):
        assert Shown(obj).light((0, 0, top))[0, 0] == pytest.approx(1, abs=0.01)
    assert Shown(floor).light([(0, 0, 0), (0.68, 0, 0)])[:, 0] == pytest.approx([0, 1], abs=0.01)
    uvs = Shown().uvs
    bake(bounces=0)
    assert np.array_equal(uvs, Shown().uvs)
    second.lumel.use_name = False
    bake(bounces=0)
    assert Shown(first).light((0, 0, 2.5))[0, 0] == 0


@pytest.mark.parametrize(
    ("name", "is_hull"),
    [("UCX_Wall_00", True), ("UBX_a", True), ("USP_a", True), ("UCP_a", True), ("Wall-colonly", True),
     ("Wall-convcolonly.001", True), ("Wall-col", False), ("MY_UCX_a", False)],
)  # fmt: skip
def test_collision_hulls_neither_cast_nor_receive(name, is_hull):
    build.plane()
    hull = build.box(name, at=(0, 0, 1))
    build.sun()
    bake(size=32, bounces=0)
    assert ("lightmap_image" in hull, round(light_at((0, 0, 0))[0, 0])) == (not is_hull, is_hull)


def fog():
    material = bpy.data.materials.new("Fog")
    build.tree_of(material).links.clear()
    return build.wire(material, lambda tree: build.node(tree, "VolumeScatter"), "Volume")


def unlit(color):
    def make(tree):
        camera = build.node(tree, "LightPath").outputs["Is Camera Ray"]
        hidden, shown = build.node(tree, "BsdfTransparent"), build.node(tree, "Emission", {0: color})
        return build.node(tree, "MixShader", {0: camera, 1: hidden.outputs[0], 2: shown.outputs[0]})

    return build.material(make)


@pytest.mark.parametrize("make", [lambda: build.glowing(0.3), fog, lambda: unlit(0.3)])
def test_backdrops_take_no_atlas(make):
    floor = build.plane(size=10)
    build.box(at=(0, 0, 0.5))
    build.sun()
    bake()
    alone = density(floor)
    build.sphere("Sky", 200, make(), inward=True).visible_shadow = False
    assert bake().inferred["Backdrops"] == 1
    assert density(floor) > 0.95 * alone and Shown(floor).light((3, 3, 0))[0, 0] > 0.99


def test_unlit_materials_cast_and_bounce_as_matte_ones():
    objects = (
        build.plane(size=8, material=build.matte(0.6)),
        build.box("Roof", (3, 3, 0.2), build.matte(0.6), at=(0, 0, 1.5)),
    )
    build.sun()
    truth = cycles_light(grid(1, 3), samples=4096)
    for obj in objects:
        obj.data.materials[0] = unlit(0.6)
    assert not bake(size=256).notices
    assert error(light_at(grid(1, 3)), truth) < 0.03


def test_a_wall_that_casts_no_shadow_still_stops_bounce_light():
    build.box("Room", (6, 3, 3), at=(0, 0, 1.5), inward=True)
    build.box("Wall", (0.3, 4, 4), at=(0, 0, 1.5)).visible_shadow = False
    build.lamp("SPOT", 500, at=(-2.5, 0, 1.5), turn=(0, 90, 0), spot_size=0.2)
    bake()
    dark, lit = light_at([(1.5, 0, 0), (-1.5, 0, 0)])[:, 0]
    assert dark < 0.001 * lit


def test_view_layer_overrides_count():
    build.plane(size=40, material=build.matte(0.1))
    build.plane("Above", 0.01, at=(0, 0, 1), turn=(180, 0, 0)).lumel.sides = "front"
    build.sun()
    bpy.context.view_layer.material_override = build.matte(0.7)
    bake()
    assert light_at((0, 0, 1), (0, 0, -1))[0, 0] == pytest.approx(0.7, rel=0.01)


@pytest.mark.parametrize("levels", [1, 3])
def test_mip_maps_are_clean_down_to_the_chosen_level(levels):
    for number, place in enumerate(grid(3, 5)):
        tile = build.plane(size=0.5 + number % 3 / 4, at=place, turn=(180 * (number % 2), 0, 17 * number))
        tile.lumel.sides = "front"
    build.sun()
    bake(size=256, mip_levels=levels, bounces=0)
    shown, side = Shown(), 256 >> levels
    mip = pixels(tile["lightmap_image"]).reshape(side, 1 << levels, side, 1 << levels, 4).mean((1, 3))
    expected = np.repeat(shown.normals[:, 0, 2] > 0, 3) * 1.0
    assert bilinear(mip, shown.uvs.reshape(-1, 2))[:, 0] == pytest.approx(expected, abs=1e-3)


def test_density_is_in_metres_whatever_the_unit(scene):
    scene.unit_settings.scale_length = 0.01
    build.plane(size=300)
    build.sun()
    assert bake(density=20).density == pytest.approx(20, rel=0.02)
    assert density() == pytest.approx(0.2, rel=0.02)


def house():
    build.box("Roof", (8.4, 8.4, 0.2), at=(0, 0, 3.1))
    for turn, (x, y) in enumerate([(4.1, 0), (0, 4.1), (-4.1, 0), (0, -4.1)]):
        build.box("Wall", (0.2, 8.4, 3), at=(x, y, 1.5), turn=(0, 0, 90 * turn))
    build.sun()
    build.lamp()
    return build.plane(size=8)


def test_rooms_get_more_texels_than_the_roof_over_them():
    floor = house()
    bake(size=256)
    shown = Shown(bpy.data.objects["Roof"])
    assert density(floor) > 2 * shown.stretch()[shown.face_normals()[:, 2] > 0.9].max()


@pytest.mark.parametrize("marker", ["camera", "focus"])
def test_texels_go_where_the_artist_points(marker):
    near, far = (build.plane(size=10, at=(x, 0, 0)) for x in (0, 60))
    build.sun()
    if marker == "camera":
        build.camera((0, 0, 2), (1, 0, 0))
    else:
        build.add("Focus", None, at=(0, 0, 1.5), scale=(4, 4, 1)).lumel.role = "focus"
    bake()
    assert density(near) > (1.15 if marker == "camera" else 2) * density(far)
