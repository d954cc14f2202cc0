"""Every side that can be seen has its own light, and no other takes room."""

import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake
from support.measure import Shown, cycles_light, error, grid, light_at

DOWN = (0, 0, -1)


def yard(**options):
    build.sun(turn=(40, 0, 30))
    build.world(0.2)
    return build.plane(size=10, **options)


def is_two_sided(obj):
    shown = Shown(obj)
    return not np.array_equal(shown.uvs, shown.back_uvs)


def test_room_from_a_plain_cube_is_lit_inside_and_so_are_its_probes():
    room = build.box("Room", (6, 6, 3), at=(0, 0, 1.5))
    crate = build.box(at=(1, 1, 0.5))
    build.lamp(at=(-1, 0, 2.2))
    assert not bake(size=256, probes=True).notices
    points, normals = Shown(room).scattered(60)
    points, normals = points[points[:, 2] > 0.01], -normals[points[:, 2] > 0.01]
    assert error(light_at(points, normals), cycles_light(points, normals)) < 0.03
    assert not is_two_sided(room) and np.median(Shown(crate).stretch()) > 10
    assert addon.module("operators.stored.probes").stored_probes(bpy.context.scene).valid.mean() > 0.9


def test_plain_cube_room_on_sunny_ground_lit_by_a_window_keeps_its_sides_apart():
    yard()
    room = build.box("Room", (4, 4, 3), at=(0, 0, 1.4))
    room.data.materials.append(build.principled(Alpha=0.1))
    next(face for face in room.data.polygons if face.normal.y > 0.9).material_index = 1
    build.box(at=(0, 0, 0.5))
    bake(size=256)
    wall = np.array([(2, y, z) for y in (-1, 0, 1) for z in (0.5, 2)])
    for normal in ((1, 0, 0), (-1, 0, 0)):
        assert error(light_at(wall, normal), cycles_light(wall, normal, samples=4096)) < 0.05


@pytest.mark.parametrize("flipped", ["ground", "one face", "whole box", "stone"])
def test_flipped_faces_get_the_light_of_the_side_that_shows(flipped):
    floor = yard(inward=flipped == "ground")
    box = build.box(at=(0, 0, 0.5), inward=flipped == "whole box")
    stone = build.plane("Stone", 1, at=(3, -3, 0.03), inward=flipped == "stone")
    if flipped == "one face":
        max(box.data.polygons, key=lambda face: face.normal.z).flip()
    assert not bake().notices
    points = np.vstack([grid(0.3, 2, 1), grid(0.5, 2) - (3, 3, 0), grid(0.2, 2, 0.03) + (3, -3, 0)])
    assert error(light_at(points), cycles_light(points, samples=256)) < 0.02
    assert not is_two_sided(floor) and not is_two_sided(box) and "lightmap_image" in stone


@pytest.mark.parametrize("storage", ["mesh", "modifier", "instance"])
def test_a_sheet_has_light_on_both_sides_however_it_is_stored(storage):
    yard()
    kit = build.collection("Kit", linked=storage != "instance")
    canopy = build.plane("Canopy", 3, at=(0, 0, 2), collection=kit)
    if storage == "modifier":
        canopy.modifiers.new("Subdivision", "SUBSURF").subdivision_type = "SIMPLE"
    if storage == "instance":
        build.instance_of(kit)
    points = grid(1, 3, 2)
    truth = [cycles_light(points, normal) for normal in ((0, 0, 1), DOWN)]
    uvs = []
    for _ in range(2):
        bake()
        assert error(light_at(points), truth[0]) < 0.02 and error(light_at(points, DOWN), truth[1]) < 0.04
        uvs.append(Shown().back_uvs)
    assert np.array_equal(*uvs, equal_nan=True)


def test_a_lamp_put_behind_a_wall_gives_its_back_texels_at_the_next_bake():
    room = build.box("Room", 3, inward=True)
    build.lamp(at=(0, 0, 0))
    bake()
    assert not is_two_sided(room)
    build.lamp(at=(0, 0, 3.5))
    bake()
    assert light_at((0, 0, 1.5))[0, 0] == pytest.approx(100 / (16 * np.pi**2), rel=0.02)


@pytest.mark.parametrize("how", ["culling", "front", "back"])
def test_a_material_or_the_artist_can_settle_the_side(how):
    yard()
    sheet = build.plane("Sheet", 1, at=(0, 0, 1))
    sheet.data.materials[0].use_backface_culling = how == "culling"
    sheet.lumel.sides = "auto" if how == "culling" else how
    bake()
    assert not is_two_sided(sheet)
    assert error(light_at((0, 0, 1)), cycles_light((0, 0, 1), DOWN if how == "back" else (0, 0, 1))) < 0.04


def test_the_outside_of_a_shell_and_the_underside_of_the_ground_take_no_room():
    floor = yard()
    build.box("Post", (0.3, 0.3, 3))
    shell = build.box("Shell", 4, at=(40, 0, 2), inward=True)
    build.lamp(at=(40, 0, 2))
    bake()
    assert not is_two_sided(floor) and not is_two_sided(shell)


def translucent(tree):
    shaders = (build.node(tree, kind, {0: 0.8}).outputs[0] for kind in ("BsdfDiffuse", "BsdfTranslucent"))
    return build.node(tree, "MixShader", {0: 0.4, 1: next(shaders), 2: next(shaders)})


def test_a_translucent_sheet_scatters_light_and_glows():
    build.plane(size=6)
    build.plane("Awning", 2, build.material(translucent), at=(0, 0, 1))
    build.sun()
    bake(size=256)
    assert error(light_at(grid(0.6, 3)), cycles_light(grid(0.6, 3), samples=4096)) < 0.03
    under = cycles_light((0, 0, 1), DOWN, samples=4096)
    assert error(light_at((0, 0, 1), DOWN), 0.6 * under + 0.4) < 0.02
