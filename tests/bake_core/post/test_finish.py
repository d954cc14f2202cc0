import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.measure import Shown, cycles_light, error, grid, light_at


@pytest.mark.parametrize("size", [184, 192, 196])  # the step depends on where texels fall on a shadow's edge
def test_tiled_floor_matches_a_joined_one_without_steps(size):
    build.box("Room", (4.2, 4.2, 3), at=(0, 0, 1.4), inward=True).lumel.role = "cast"
    build.box(at=(0.3, 0.2, 1)).lumel.role = "cast"
    build.lamp("AREA", at=(1, 0.4, 2.5), size=0.8)
    floor = build.plane()
    bake(size=160)
    joined = light_at(grid(1.9, 16))
    bpy.data.objects.remove(floor)
    for number, place in enumerate(grid(1.5, 4)):
        build.plane("Tile", 1, at=place, turn=(0, 0, 90 * number)).lumel.scale = 1 + number % 3 / 5
    bake(size=size)
    shown = Shown()
    assert error(shown.light(grid(1.9, 16)), joined) < 0.012
    on_seams = np.array([(x, y, 0) for x in (-1, 0, 1) for y in np.linspace(-1.97, 1.97, 90)])
    left, right = (shown.light(on_seams + (side, 0, 0)) for side in (-2e-5, 2e-5))
    assert np.abs(left / right - 1).max() < 0.01


def test_no_steps_between_the_charts_of_a_sphere():
    ball = build.sphere(segments=32)
    build.plane(at=(0, 0, -0.6)).lumel.role = "cast"
    build.lamp(at=(1, 1, 2), shadow_soft_size=0.5)
    build.world(0.3)
    bake(size=256)
    shown = Shown(ball)
    middles = ((shown.corners + np.roll(shown.corners, -1, 1)) / 2).reshape(-1, 3)
    weights = np.tile((np.eye(3) + np.roll(np.eye(3), 1, 1)) / 2, (len(shown.corners), 1))
    light = shown.light_on(np.repeat(np.arange(len(shown.corners)), 3), weights)[:, 0]
    pairs = light[np.lexsort(middles.round(5).T)].reshape(-1, 2)
    assert 0 < np.abs(pairs[:, 0] / pairs[:, 1] - 1).max() < 0.01


@pytest.mark.parametrize("sunk", [0, 0.2, -0.0005])
def test_no_dark_halo_around_a_crate(sunk):
    floor = build.plane()
    crate = build.box(at=(0, 0, 0.5 - sunk), turn=(0, 0, 17))
    build.sun()
    bake([floor], size=48, bounces=0)
    along = np.linspace(-0.5, 0.5, 40)
    beside = (
        np.array([(0.502, y, 0) for y in along] + [(x, -0.502, 0) for x in along])
        @ np.array(crate.matrix_world)[:3, :3].T
    )
    assert light_at(beside, lift=1e-4).min() > 0.97


def test_wall_across_a_floor_neither_leaks_nor_darkens():
    floor = build.plane()
    build.box("Wall", (0.2, 9, 6), at=(0, 0, 2), turn=(0, 0, 10), material=build.matte(0.0))
    build.lamp(at=(1.5, 0, 1))
    bake([floor], size=64)
    turn = np.array(bpy.data.objects["Wall"].matrix_world)[:3, :3].T
    lit, dark = (np.array([(x, y, 0) for y in np.linspace(-1.5, 1.5, 40)]) @ turn for x in (0.102, -0.102))
    assert light_at(dark).max() < 1e-4
    assert light_at(lit) == pytest.approx(cycles_light(lit, samples=1), rel=0.12)


def test_bright_and_black_charts_do_not_bleed():
    for place in grid(3, 6):
        build.plane(size=0.7, at=place, turn=(180 * (place[0] > 0), 0, 0)).lumel.sides = "front"
    build.sun(1000 * np.pi)
    bake(size=48)
    shown = Shown()
    triangles = np.repeat(np.arange(len(shown.corners)), 30)
    light = shown.light_on(triangles, np.random.default_rng(0).dirichlet((0.1,) * 3, len(triangles)))[:, 0]
    facing_up = shown.normals[triangles, 0, 2] > 0
    assert light[facing_up] == pytest.approx(1000, rel=1e-4)
    assert light[~facing_up].max() < 0.05


def test_hard_shadow_is_sharp_and_anti_aliased():
    floor = build.plane()
    build.plane("Roof", 8, at=(4, 0, 1), turn=(0, 0, 3))
    build.sun()
    bake([floor], size=128, bounces=0)
    texel, slope = 4 / 127, np.tan(np.radians(3))
    edge = np.array([(4 - 4 / np.cos(np.radians(3)) - slope * y, y, 0) for y in np.linspace(-1.5, 1.5, 100)])
    assert light_at(edge - (1.6 * texel, 0, 0)).min() > 0.99
    assert light_at(edge + (1.6 * texel, 0, 0)).max() < 0.01
    assert np.abs(light_at(edge) - 0.5).max() < 0.13
