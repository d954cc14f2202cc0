"""Vertex, directional and switchable light, occlusion and probes."""

import math

import bmesh
import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake
from support.measure import Shown, cycles_light, error, grid, light_at

ORIGIN = (0, 0, 0)


def evaluated(obj):
    return obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data


@pytest.mark.parametrize("rays", [True, False])
def test_vertex_light_shows_a_spot_on_one_quad_without_cracks(rays):
    floor = build.plane(size=20)
    build.lamp(at=(1.3, 2.1, 2))
    bake(target="vertex", vertex_budget=600, vertex_shadows=rays)
    assert light_at((1.3, 2.1, 0))[0, 0] == pytest.approx(100 / (16 * math.pi**2), rel=0.1)
    assert len(floor.data.vertices) == 4 and 4 < len(evaluated(floor).vertices) <= 604 and not bpy.data.images
    shape = bmesh.new()
    shape.from_mesh(evaluated(floor))
    assert sum(edge.calc_length() for edge in shape.edges if edge.is_boundary) == pytest.approx(80)
    assert all(face.normal.z > 0.99 for face in shape.faces)
    corners = Shown().corners[..., :2]
    assert Shown(uv_name="UVMap").uvs == pytest.approx(corners / 20 + 0.5, abs=1e-4)


@pytest.mark.parametrize("rays", [True, False])
def test_vertex_shadows(rays):
    floor = build.plane()
    floor.lumel.target = "vertex"
    build.plane("Roof", 1, at=(0, 0, 1))
    build.sun()
    bake(bounces=0, vertex_shadows=rays)
    assert light_at([ORIGIN, (1.5, 0, 0), (0, 0, 1)])[:, 0] == pytest.approx([1 - rays, 1, 1], abs=0.03)


def test_floor_with_its_corners_under_walls_is_not_black():
    floor = build.plane()
    for x in (-2, 2):
        build.box("Wall", (1, 6, 2), at=(x, 0, 0.5))
    build.sun()
    bake([floor], target="vertex", vertex_budget=0, bounces=0)
    assert (
        floor.data.attributes["LightmapColor"].data_type == "FLOAT_COLOR"
        and not floor.data.attributes.default_color_name
    )
    assert light_at(grid(1.4)) == pytest.approx(1, abs=0.02)


def bumpy_wall():
    """Ripples along X, under a grazing lamp. Returns points, their mapped normals and Cycles' light there."""
    slope = 0.2 * np.sin(np.arange(256) / 256 * 8 * np.pi)
    normals = np.stack([slope, 0 * slope, np.sqrt(1 - slope**2)], 1)
    picture = build.image([normals / 2 + 0.5] * 2)

    def mapped(tree):
        return build.node(tree, "NormalMap", {"Color": build.texture(picture)(tree)}).outputs[0]

    build.plane(size=2, material=build.principled(Normal=mapped), turn=(0, 0, 90))
    build.lamp(at=(0.3, -4, 1), color=(1, 0.6, 0.3), energy=1000)
    build.world(0.05)
    columns = np.arange(8, 248, 5)
    points = np.stack([0 * columns + 0.2, (columns + 0.5) / 128 - 1, 0 * columns], 1)
    normals = normals[columns][:, [1, 0, 2]]
    return points, normals, cycles_light(points + (0, 0, 1e-3), normals, samples=256)


def test_directional_layers_shade_a_normal_map():
    points, normals, truth = bumpy_wall()
    bake(size=256, directional=True)
    shown = Shown()
    plain, direction = shown.light(points), shown.light(points, layer="direction")
    constant, *linear = (shown.light(points, layer=f"sh_{name}")[:, :3] for name in "0xyz")

    def harmonics(n):
        return constant + sum(part * n[:, axis, None] for axis, part in enumerate(linear))

    def unity(n):
        return plain * (((direction[:, :3] - 0.5) * n).sum(1) + 0.5)[:, None] / direction[:, 3:]

    for shade in (harmonics, unity):
        assert shade(np.array([[0, 0, 1]])) == pytest.approx(plain, rel=0.01)
        assert error(shade(normals), truth) < 0.5 * error(plain, truth)
    assert error(harmonics(normals), truth) < 0.04


def test_normal_map_baked_into_the_lightmap():
    points, _, truth = bumpy_wall()
    bake(size=256, bake_normal_maps=True)
    assert error(light_at(points), truth) < 0.04
    assert set(bpy.data.images.keys()) == {"Texture", "Lightmap"}


@pytest.mark.parametrize(
    ("mode", "direct", "bounce"), [("baked", 1, 1), ("bounce", 0, 1), ("shadowmask", 0, 1), ("left_out", 0, 0)]
)
def test_lamp_modes(mode, direct, bounce):
    build.box(size=4, at=(0, 0, 2), inward=True)
    lamp = build.lamp()
    lit = cycles_light(grid(1.5, 3), samples=1, bounces=0)
    bounced = cycles_light(grid(1.5, 3), samples=2048) - lit
    lamp.lumel.lamp = mode
    build.world()
    bake()
    assert light_at(grid(1.5, 3)) == pytest.approx(direct * lit + bounce * bounced, rel=0.03, abs=1e-4)


def test_shadowmask_has_a_channel_for_each_lamp(refused):
    floor = build.plane(size=6)
    build.plane("Roof", 1, at=(0, 0, 1))
    for name, x in (("A", 1), ("B", -1)):
        lamp = build.lamp(at=(x, 0, 2))
        lamp.name, lamp.lumel.lamp = name, "shadowmask"
    bake([floor])
    assert light_at([(-1, 0, 0), (1, 0, 0), (0, 2, 0)], layer="shadowmask")[:, :2] == pytest.approx(
        np.array([(0, 1), (1, 0), (1, 1)]), abs=0.01
    )
    for _ in range(3):
        build.lamp().lumel.lamp = "shadowmask"
    with refused("A shadowmask holds 4 lamps"):
        bake()


def test_light_groups_sum_to_the_full_bake():
    build.plane()
    build.box(at=(0, 0, 1))
    build.box(size=0.3, at=(-1, 1, 1), material=build.glowing((0, 0, 1), 20)).lightgroup = "Neon"
    build.lamp(at=(1, 1, 2), color=(1, 0, 0)).lightgroup = "Torches"
    build.world((0, 0.5, 0))
    bake(size=256)
    full = light_at(grid(1.8))
    bake(size=256, light_groups=True)
    layers = np.array([light_at(grid(1.8), layer=f"group {name}")[:, :3] for name in ("Torches", "(none)", "Neon")])
    assert np.abs(layers.sum(0) - full).mean() < 0.01 * full.mean() and error(layers.sum(0), full) < 0.02
    assert error(layers.sum(0), light_at(grid(1.8))) < 0.001
    assert layers.mean(1) == pytest.approx(np.diag(full.mean(0)), rel=0.01, abs=1e-6)


def test_occlusion_by_a_wall_matches_its_formula():
    floor = build.plane()
    build.plane("Wall", 20, turn=(0, 90, 0))
    build.sun()
    bake([floor], size=256, ao=True, ao_distance=1.0)
    x = np.array([0.1, 0.3, 0.5, 0.8, 1.2])
    near = np.minimum(x, 1)
    expected = 1 - (np.arccos(near) - near * np.sqrt(1 - near**2)) / np.pi
    assert light_at([(each, 0, 0) for each in x], layer="ao")[:, 0] == pytest.approx(expected, abs=0.015)


def test_probes_match_cycles_and_handle_walls(refused):
    build.box("Room", (6, 4, 4), at=(0, 0, 2), inward=True)
    build.box("Pillar", (1, 1, 1), at=(2, 1, 1))
    build.lamp("AREA", at=(-0.5, 0, 3.9), size=2)
    bake(probes=True, probe_spacing=2)
    probes = addon.module("operators.stored.probes").stored_probes(bpy.context.scene)
    assert probes.origin == pytest.approx((-2, -1, 1), abs=1e-4)
    assert np.argwhere(~probes.valid).tolist() == [[0, 1, 2]]
    assert probes.coefficients[0, 1, 2, 0, 0] > 0.5 * probes.coefficients[0, 0, 2, 0, 0]
    normals = np.vstack([np.eye(3), -np.eye(3)])
    light = addon.module("bake_core.numeric.harmonics").basis(normals) @ probes.coefficients[0, 0, 1]
    assert error(light, cycles_light([(0, -1, 1)] * 6, normals, samples=4096)) < 0.05
    with refused("light probes, and the limit"):
        bake(probes=True, probe_spacing=0.01)
