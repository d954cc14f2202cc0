"""Furnaces, leaks and fireflies."""

import bpy
import numpy as np
import pytest
from support import build, levels
from support.addon import bake
from support.measure import Shown, cycles_light, error, grid, light_at, pixels


@pytest.mark.parametrize(
    ("albedo", "bounces", "expected"), [(0.5, 0, 1), (0.5, 1, 1.5), (0.5, 2, 1.75), (0.8, -1, 5), (0.8, 500, 5)]
)
@pytest.mark.parametrize("quality", ["draft", "standard"])
def test_furnace(quality, albedo, bounces, expected):
    build.box(size=2, material=build.glowing(albedo=albedo), inward=True)
    bake(bounces=bounces, quality=quality)
    light = light_at(grid(0.95, 15, -1))
    assert light.mean() == pytest.approx(expected, rel=0.01)
    assert error(light, expected) < (0.03 if quality == "draft" else 0.01)


def test_white_objects_vanish_under_an_even_sky():
    white = build.matte(1.0)
    build.plane(material=white)
    build.sphere(material=white, at=(0, 0, 0.6))
    build.box(material=white, at=(1.2, 0, 0.7))
    build.world(1.0)
    bake()
    assert error(light_at(grid(1.5, 11)), 1) < 0.005


def sealed_room(thickness):
    build.plane(size=9)
    for turn, (x, y) in enumerate([(2, 0), (0, 2), (-2, 0), (0, -2)]):
        build.box("Wall", (thickness, 4 + thickness, 3), at=(x, y, 1.5), turn=(0, 0, 90 * turn))
    build.box("Roof", (4 + thickness, 4 + thickness, thickness), at=(0, 0, 3))
    build.sun(turn=(35, 20, 0))
    build.world(1.0)


@pytest.mark.parametrize("quality", ["draft", "standard"])
@pytest.mark.parametrize("size", [256, 1024])
def test_sealed_room_is_dark(size, quality):
    sealed_room(0.1)
    bake(size=size, quality=quality)
    shown = Shown()
    directions = np.random.default_rng(0).normal(size=(3000, 3))
    inside = np.vstack(
        [shown.light_on(*shown.cast(np.tile((0.3, 0.2, 1), (3000, 1)), directions)), shown.light(grid(1.949, 41))]
    )
    assert inside.max() < 0.001 * shown.light((4, -4, 0)).min()


def test_wall_without_thickness_stops_bounce_light():
    build.plane(size=8)
    build.box("Room", 3, at=(0, 0, 1.4), turn=(0, 0, 20), inward=True)
    build.sun(turn=(30, 0, 0))
    build.world(1.0)
    bake(size=256)
    assert light_at(grid(0.9)).max() < 1e-4


@pytest.mark.parametrize(("quality", "allowed"), [("draft", 0.05), ("standard", 0.015), ("high", 0.01)])
def test_coloured_room_matches_cycles(quality, allowed):
    build.box("Room", (4, 4, 3), build.matte((0.7, 0.7, 0.7)), at=(0, 0, 1.5), inward=True)
    build.box("Cupboard", (0.4, 3, 2), build.matte((0.8, 0.1, 0.1)), at=(-1.75, 0, 1))
    build.sphere(material=build.matte((0.1, 0.7, 0.2)), at=(0.7, 0.4, 0.9))
    build.lamp("AREA", at=(0, 0, 2), turn=(150, 0, 0), size=0.5)
    bake(size=256, quality=quality)
    assert error(light_at(grid(1.4, 5)), cycles_light(grid(1.4, 5), samples=16384)) < allowed


def test_back_faces_bounce_light():
    floor = build.plane()
    build.plane("Wall", at=(1, 0, 2), turn=(0, 90, 0))
    build.sun(turn=(0, -60, 0))
    bake([floor])
    truth = cycles_light(grid(0.8, 3))
    assert truth.min() > 0.53
    assert error(light_at(grid(0.8, 3)), truth) < 0.01


def roughness(values):
    """Of a square grid: the largest step from the mean of the neighbours, relative to it."""
    around = (values[:-2, 1:-1] + values[2:, 1:-1] + values[1:-1, :-2] + values[1:-1, 2:]) / 4
    return np.abs(values[1:-1, 1:-1] / around - 1).max()


def test_small_bright_emitter_by_a_wall_leaves_no_blotches():
    room = build.box("Room", (4, 4, 3), at=(0, 0, 1.5), inward=True)
    build.box("Bulb", 0.02, build.glowing(strength=20_000), at=(1.97, 0, 1.5))
    bake(size=512, directional=True)
    shown, points = Shown(room), grid(1.2, 25) - (0.5, 0, 0)
    light = shown.light(points)
    assert roughness(light[:, 0].reshape(25, 25)) < 0.04
    tilted = light[:, 0] + 0.3 * shown.light(points, layer="sh_x")[:, 0]
    assert roughness(tilted.reshape(25, 25)) < 0.05
    # Cycles is too noisy here to compare point by point.
    assert light.mean() == pytest.approx(cycles_light(points, samples=2048).mean(), rel=0.06)


def test_room_lit_by_an_hdri_sun_has_a_sharp_patch_and_no_fireflies():
    build.plane()
    build.plane("Ceiling", at=(0, 0, 3), turn=(180, 0, 0))
    for turn, (x, y) in enumerate([(0, 2), (-2, 0), (0, -2)]):
        build.plane("Wall", (4, 3), at=(x, y, 1.5), turn=(90, 0, 90 * turn))
    outer, window = (
        [(2, y * width, 1.5 + z * height) for y, z in [(-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]]
        for width, height in ((2, 1.5), (0.5, 0.5))
    )
    build.ribbon("Window wall", window, outer)
    sky = np.zeros((256, 512, 3))
    sky[191:193, 255:257] = 30_000  # 45 degrees up, along +X
    build.world(lambda tree: build.node(tree, "TexEnvironment", image=build.image(sky)).outputs[0])
    bake(size=512)
    shown = Shown()
    shade, lit = shown.light([(0.5, 0.56, 0), (0.5, 0.44, 0)])[:, 0]
    assert lit > 20 * shade
    assert lit == pytest.approx(cycles_light((0.5, 0.44, 0))[0, 0], rel=0.02)
    ceiling, down = grid(1.7, 30, 3), (0, 0, -1)
    assert roughness(shown.light(ceiling, down)[:, 0].reshape(30, 30)) < 0.03
    assert error(shown.light(ceiling[::97], down), cycles_light(ceiling[::97], down, samples=16384)) < 0.03


def test_pixels_do_not_depend_on_the_thread_count():
    sealed_room(0.2)
    build.sphere(at=(3, 3, 1), material=build.principled(Alpha=0.5))
    build.lamp(at=(1.9, 0, 2))
    images = []
    for threads in (1, 3):
        bpy.ops.lumel.clear()
        bake(size=384, threads=threads)
        images.append(pixels(bpy.data.objects["Floor"]["lightmap_image"]))
    assert np.array_equal(*images)


def test_small_emitter_is_not_seen_through_its_own_faces():
    build.plane()
    build.box("Bulb", 0.004, build.glowing(strength=1e6), at=(0, 0, 4)).lumel.role = "cast"
    bake(bounces=0)
    offsets = np.abs(grid(1.5, 25) - (0, 0, 4))
    expected = 16 * offsets.sum(1) * 4 / np.linalg.norm(offsets, axis=1) ** 4 / np.pi
    assert light_at(grid(1.5, 25)).mean() == pytest.approx(expected.mean(), rel=0.01)


def test_emitter_close_to_a_surface_far_from_the_origin_does_not_shadow_itself():
    tilt, normal = (20, 0, 0), np.array([0, -np.sin(np.radians(20)), np.cos(np.radians(20))])
    for place in ((80, 80, 0), (-80, -80, 0)):
        build.plane(size=1, at=place, turn=tilt)
        build.plane("Panel", 2, build.glowing(), at=place + 0.005 * normal, turn=tilt).lumel.role = "cast"
    bake(bounces=0)
    assert light_at((80, 80, 0), normal)[0, 0] == pytest.approx(1, rel=0.02)


def test_bounce_is_accurate_and_quiet_at_the_shipped_sampling():
    """The default size and quality, in rooms that light reaches only through doorways and slots in the roof."""
    levels.rooms(2, lamps=0)
    eyes = np.array([obj.location for obj in bpy.data.objects if obj.name.startswith("Eye")])
    shown = Shown()
    triangles, weights = shown.cast(eyes.repeat(100, 0), np.random.default_rng(0).normal(size=(400, 3)))
    flat = (triangles >= 0) & (np.ptp(shown.normals[triangles], axis=1).max(1) < 1e-3)
    points = np.einsum("pc,pcx->px", weights[flat], shown.corners[triangles[flat]])
    normals = shown.face_normals()[triangles[flat]]
    truth, lights = cycles_light(points, normals, samples=8192), []
    for seed in (0, 1):
        bake(size=1024, seed=seed)
        lights.append(light_at(points, normals))
    assert error(lights[0], truth) < 0.03
    assert np.median(lights[0] / truth) == pytest.approx(1, abs=0.02)
    assert error(*lights) / 2**0.5 < 0.02
