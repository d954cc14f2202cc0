"""Each lamp against its formula, and against Cycles."""

import math

import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.measure import Shown, cycles_light, error, grid, light_at

ORIGIN = (0, 0, 0)
POINT = 100 / (4 * math.pi**2 * 4)  # 100 W, 2 m away
BLEND = (math.cos(math.radians(40)) - 0.5**0.5) / ((1 - 0.5**0.5) * 0.5)  # 40 degrees off a 90 degree spot
newer_lamps = pytest.mark.skipif(bpy.app.version < (4, 5, 0), reason="Blender 4.5 added these settings")


def under(half_width=0.2):
    build.plane(size=2 * half_width)
    bake(size=64)
    return light_at(ORIGIN)[0]


@pytest.mark.parametrize(
    ("kind", "energy", "settings", "expected"),
    [
        ("SUN", 3, {"turn": (60, 0, 0)}, 3 * 0.5 / math.pi),
        ("SUN", 3, {"angle": 1.0}, 3 / math.pi),
        ("POINT", 100, {}, POINT),
        ("POINT", 100, {"shadow_soft_size": 1, "use_soft_falloff": False}, POINT),
        ("POINT", 100, {"shadow_soft_size": 3, "use_soft_falloff": False}, 100 / (4 * math.pi**2 * 9)),
        ("POINT", 100, {"shadow_soft_size": 1}, 100 / (4 * math.pi**2 * 5)),
        ("SPOT", 100, {}, POINT),
        (
            "SPOT",
            100,
            {"spot_size": math.pi / 2, "spot_blend": 0.5, "turn": (40, 0, 0)},
            POINT * (3 - 2 * BLEND) * BLEND**2,
        ),
        ("AREA", 100, {"shape": "DISK", "size": 2}, 100 / (math.pi**2 * 5)),
        ("AREA", 100, {"size": 2}, 100 / (4 * math.pi) * 4 / math.pi * math.atan(5**-0.5) * 5**-0.5),
        ("AREA", 100, {"size": 2, "spread": 0}, 100 / (4 * math.pi)),
    ],
)
def test_lamp_is_within_one_percent_of_its_formula(kind, energy, settings, expected):
    build.lamp(kind, energy, **settings)
    assert under() == pytest.approx([expected] * 3, rel=0.01)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("SPOT", {"spot_size": 1.5, "spot_blend": 0.6, "scale": (1, 0.5, 1), "shadow_soft_size": 0.3}),
        ("SPOT", {"spot_size": 1.5, "spot_blend": 0.6, "shadow_soft_size": 0.3, "use_soft_falloff": False}),
        ("SPOT", {"spot_size": 2, "spot_blend": 1, "turn": (180, 0, 0), "scale": (1, 1, -1)}),
        ("AREA", {"shape": "RECTANGLE", "size": 3, "size_y": 0.2, "turn": (30, 0, 20)}),
        ("AREA", {"shape": "ELLIPSE", "size": 2, "size_y": 1, "scale": (0.5, 2, 1), "at": (0, 0, 0.4)}),
        ("AREA", {"size": 1, "spread": 1.0, "turn": (10, 0, 0)}),
        ("AREA", {"size": 2, "at": (0, 0, 0.3), "turn": (80, 0, 0)}),
        ("SUN", {"angle": 0.6, "turn": (80, 0, 0), "color": (1, 0.5, 0.2)}),
        ("POINT", {"shadow_soft_size": 0.5, "at": (0.2, 0.1, 0.7)}),
        pytest.param("POINT", {"exposure": 1.5, "use_temperature": True, "temperature": 3000}, marks=newer_lamps),
        pytest.param("AREA", {"normalize": False, "size": 0.7, "scale": (2, 1, 1)}, marks=newer_lamps),
        pytest.param("POINT", {"normalize": False, "shadow_soft_size": 0.2}, marks=newer_lamps),
        pytest.param("SUN", {"normalize": False, "angle": 0.3}, marks=newer_lamps),
    ],
)
def test_lamp_matches_cycles(kind, settings):
    build.plane()
    build.lamp(kind, **settings)
    bake(size=256)
    assert error(light_at(grid(1.7)), cycles_light(grid(1.7), samples=512)) < 0.015


@pytest.mark.parametrize(
    "make",
    [
        lambda tree: build.node(tree, "Emission", {0: (1, 0.5, 0.25), 1: 2}),
        lambda tree: build.node(tree, "Emission", {0: build.node(tree, "Blackbody", {0: 2500}).outputs[0], 1: 3}),
    ],
)
def test_lamp_nodes_tint_it(make):
    build.wire(build.lamp().data, make)
    assert under() == pytest.approx(cycles_light(ORIGIN, samples=4)[0], rel=0.01)


def test_lamp_with_an_unlinked_output_is_off():
    build.sun()
    build.tree_of(build.lamp().data).links.clear()
    assert under() == pytest.approx([1] * 3, rel=0.01)


@pytest.mark.parametrize(("energy", "expected"), [(-100, 1 - POINT), (-1000, 0)])
def test_negative_lamp_subtracts_and_is_clamped(energy, expected):
    build.sun()
    build.lamp(energy=energy)
    assert under() == pytest.approx([expected] * 3, abs=0.004)


def test_instanced_lamps_shine_and_portals_do_not():
    kit = build.collection("Kit", linked=False)
    build.lamp(at=(0, 0, 1), collection=kit)
    for _ in range(2):
        build.instance_of(kit, at=(0, 0, 1))
    build.lamp("AREA").data.cycles.is_portal = True
    assert under() == pytest.approx([2 * POINT] * 3, rel=0.01)


def test_lamp_hidden_from_renders_is_off_but_one_hidden_in_the_viewport_is_on():
    build.lamp().hide_viewport = True
    build.sun().hide_render = True
    build.sun().visible_diffuse = False
    assert under() == pytest.approx([POINT] * 3, rel=0.01)


def linked(*members, state):
    group = build.collection("Linked", linked=False)
    for obj in members:
        group.objects.link(obj)
    for link in group.collection_objects:
        link.light_linking.link_state = state
    return group


@pytest.mark.parametrize(("state", "expected"), [("INCLUDE", [1, 0]), ("EXCLUDE", [0, 1])])
def test_light_linking(state, expected):
    left, _ = (build.plane(size=1, at=(x, 0, 0)) for x in (-1, 1))
    build.sun().light_linking.receiver_collection = linked(left, state=state)
    bake()
    assert light_at([(-1, 0, 0), (1, 0, 0)])[:, 0] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize(("state", "expected"), [("INCLUDE", [0, 1]), ("EXCLUDE", [1, 0])])
def test_shadow_linking(state, expected):
    floor = build.plane()
    left, _ = (build.plane(size=1, at=(x, 0, 1)) for x in (-1, 1))
    build.sun().light_linking.blocker_collection = linked(left, state=state)
    bake([floor], bounces=0)
    assert light_at([(-1, 0, 0), (1, 0, 0)])[:, 0] == pytest.approx(expected, abs=0.002)


@pytest.mark.parametrize("off", ["object", "lamp"])
def test_shadows_can_be_off(off):
    floor, roof, sun = build.plane(), build.plane(size=1, at=(0, 0, 1)), build.sun()
    roof.visible_shadow, sun.data.use_shadow = off != "object", off != "lamp"
    bake([floor], bounces=0)
    assert light_at(ORIGIN)[0, 0] == pytest.approx(1, rel=0.002)


def test_object_hidden_from_diffuse_rays_bounces_nothing():
    floor, wall = build.plane(), build.plane(at=(1, 0, 2), turn=(0, 90, 0))
    build.sun(turn=(0, -45, 0))
    wall.visible_diffuse = False
    bake([floor])
    assert light_at(ORIGIN)[0, 0] == pytest.approx(0.5**0.5, rel=0.002)


def test_a_thousand_lamps_sum_up():
    build.plane(size=10)
    places = np.random.default_rng(0).uniform((-5, -5, 1), (5, 5, 2), (1000, 3))
    for place in places:
        build.lamp(energy=1, at=place)
    bake()
    offsets = places - grid(4)[:, None]
    expected = (offsets[..., 2] / np.linalg.norm(offsets, axis=2) ** 3).sum(1) / (4 * math.pi**2)
    assert error(light_at(grid(4))[:, 0], expected) < 0.01


def test_smooth_low_poly_sphere_has_no_faceted_shadow():
    ball = build.sphere(radius=1, segments=10)
    build.sun(turn=(0, 70, 13))
    bake(size=256, bounces=0)
    shown, toward = Shown(ball), np.array(bpy.data.objects["Sun"].matrix_world)[:3, 2]
    triangles = np.repeat(np.arange(len(shown.corners)), 20)
    weights = np.random.default_rng(0).dirichlet((1, 1, 1), len(triangles))
    normals = np.einsum("pc,pcx->px", weights, shown.normals[triangles])
    expected = np.maximum(normals @ toward / np.linalg.norm(normals, axis=1), 0)
    assert np.abs(shown.light_on(triangles, weights)[:, 0] - expected).max() < 0.05


def test_custom_normals_are_followed():
    floor = build.plane()
    floor.data.normals_split_custom_set([(0.6, 0, 0.8)] * 4)
    build.sun()
    bake(bounces=0)
    assert light_at(ORIGIN)[0, 0] == pytest.approx(0.8, rel=0.002)


def test_scene_without_light_says_so(refused):
    build.plane()
    build.world(0.0)
    with refused("Nothing gives light"):
        bake()


def ies(tree):
    """A beam that leans to one side."""
    text = bpy.data.texts.new("beam.ies")
    candelas = [np.cos(np.radians(np.minimum(width * np.arange(0, 181, 10), 90))) for width in (1.2, 2, 3, 2, 1.2)]
    rows = [range(0, 181, 10), range(0, 361, 90), *(np.round(1000 * row, 1) for row in candelas)]
    lines = ["IESNA:LM-63-2002", "TILT=NONE", "1 -1 1 19 5 1 2 0 0 0", "1 1 10", *(" ".join(map(str, r)) for r in rows)]
    text.write("\n".join(lines) + "\n")
    return {1: build.node(tree, "TexIES", mode="INTERNAL", ies=text).outputs[0]}


def gobo(tree):
    direction = build.node(tree, "TexCoord").outputs["Normal"]
    return {0: build.node(tree, "TexNoise", {0: direction, "Scale": 3, "Detail": 0}).outputs["Color"]}


def falloff(name):
    return lambda tree: {1: build.node(tree, "LightFalloff", {0: 1}).outputs[name]}


@pytest.mark.parametrize(
    ("kind", "inputs"),
    [("POINT", ies), ("SPOT", ies), ("SPOT", gobo), ("POINT", falloff("Constant")), ("AREA", falloff("Linear"))],
)
def test_lamp_nodes_shape_its_light(kind, inputs):
    build.plane()
    lamp = build.lamp(kind, turn=(15, 0, 40), **{"spot_size": 2.5} if kind == "SPOT" else {})
    build.wire(lamp.data, lambda tree: build.node(tree, "Emission", inputs(tree)))
    assert not bake(size=256).notices
    assert error(light_at(grid(1.7)), cycles_light(grid(1.7), samples=256)) < 0.02
