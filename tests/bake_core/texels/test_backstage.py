"""What lacks its hidden faces, or is sunk into the ground, leaves no dark line. Rooms that look like it get no leak."""

import itertools

import bmesh
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.measure import Shown, grid


def facing_planes(gap, lids=()):
    """Two faces, back to back, and any of the top and the ends."""
    corners = list(itertools.product((-gap / 2, gap / 2), (-4, 4), (0, 3)))
    faces = {"top": (1, 5, 7, 3), "near": (0, 4, 5, 1), "far": (2, 3, 7, 6)}
    build.mesh("Wall", corners, [(0, 1, 3, 2), (4, 6, 7, 5), *map(faces.get, lids)], turn=(0, 0, 20))
    across = np.array([np.cos(np.radians(20)), np.sin(np.radians(20)), 0])
    return across, np.linspace(-3, 3, 200)[:, None] * np.cross(across, (0, 0, 1))


@pytest.mark.parametrize("thickness", [0.15, 0.6])
@pytest.mark.parametrize("lids", [(), ("top",), ("near", "far")])
def test_a_hollow_wall_that_lacks_faces_leaves_no_dark_line(thickness, lids):
    floor, (across, along) = build.plane(size=14), facing_planes(thickness, lids)
    build.sun(turn=(0, 40, 20))
    build.world(0.3)
    bake(size=256)
    for side in (across, -across):
        beside, further = (Shown(floor).light(along + (thickness / 2 + gap) * side)[:, 1] for gap in (0.005, 0.25))
        assert (beside / further).min() > 0.8


def test_no_light_leaks_into_a_corridor_whose_faces_point_outward():
    floor, (across, along) = build.plane(size=14), facing_planes(1, ("top", "near"))
    build.sun(turn=(0, 40, 20))
    bake(size=256)
    assert Shown(floor).light(along + 0.497 * across).max() < 0.02


def without(obj, *normals):
    shape = bmesh.new()
    shape.from_mesh(obj.data)
    faces = [face for face in shape.faces if any(face.normal.dot(normal) > 0.9 for normal in normals)]
    bmesh.ops.delete(shape, geom=faces, context="FACES")
    shape.to_mesh(obj.data)
    return obj


def outlines(obj, gaps, height):
    """Points on an upright object's sunny side, or that far before it, and their normals."""
    turns = np.linspace(-0.6, 0.6, 100)
    outward, shown = np.column_stack([np.cos(turns), np.sin(turns), 0 * turns]), Shown(obj)
    triangles, weights = shown.cast(9 * outward + (0, 0, height), -outward)
    points, normals = np.einsum("pc,pcx->px", weights, shown.corners[triangles]), shown.face_normals()[triangles]
    return [points + gap * normals for gap in gaps], normals


TOP, BOTTOM, TURN = (0, 0, 1), (0, 0, -1), (0, 0, 20)
SHAPES = {
    "roofless house": lambda: without(build.box("House", 3, at=(0, 0, 1.3), turn=TURN), TOP, BOTTOM),
    "floorless house": lambda: without(build.box("House", 3, at=(0, 0, 1.3), turn=TURN), BOTTOM),
    "pillar": lambda: without(build.cylinder("Pillar", 0.7, 4, at=(0, 0, 1.6)), TOP, BOTTOM),
    "low platform": lambda: without(build.box("Platform", (4, 4, 1), at=(0, 0, 0.3), turn=TURN), BOTTOM),
    "crate": lambda: build.box("Crate", 1.2, at=(0, 0, 0.3), turn=TURN),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("below", ["void", "sea", "cellar"])
def test_what_is_sunk_into_the_ground_leaves_no_dark_line_on_either(shape, below):
    ground, obj = build.plane(size=14), SHAPES[shape]()
    if below == "sea":
        build.plane("Sea", 30, at=(0, 0, -3))
    elif below == "cellar":
        without(build.box("Cellar", (12, 12, 3), at=(0, 0, -1.49), inward=True), BOTTOM)
    build.sun(turn=(0, 50, 0))
    build.world(0.2)
    bake(size=384, adaptive=False)
    (beside, further), _ = outlines(obj, (0.004, 0.2), 1e-4)
    assert (Shown(ground).light(beside) / Shown(ground).light(further)).min() > 0.85
    low, high = (
        Shown(obj).light(points, normals) for [points], normals in (outlines(obj, [0], z) for z in (0.004, 0.3))
    )
    assert (low / high).min() > 0.85


@pytest.mark.parametrize("bakes", [1, 2])
def test_the_inside_of_a_sunken_rock_gets_no_texels(bakes):
    """A second bake judges the sides from the first one's UVs. Texels for a back are mirrored."""
    build.plane(size=30)
    random = np.random.default_rng(0)
    rocks = [
        build.box("Rock", random.uniform(0.4, 1.3, 3), at=place, turn=random.uniform(-15, 15, 3))
        for place in grid(6, 4, 0.1)
    ]
    build.sun()
    for _ in range(bakes):
        bake(size=512)
    uvs = Shown(*rocks).uvs
    assert np.linalg.det(uvs[:, 1:] - uvs[:, :1]).min() > 0
    assert not any("LightmapBack" in rock.data.attributes for rock in rocks)


@pytest.mark.parametrize("holds", ["lamp", "window"])
def test_no_light_leaks_into_a_plain_cube_that_stands_in_the_ground(holds):
    ground, room = build.plane(size=14), build.box("Room", (5, 5, 3), at=(0, 0, 1.3), turn=TURN)
    if holds == "lamp":
        without(room, TOP, BOTTOM)
        build.lamp(energy=5, at=(-1, 0, 1))
    else:
        without(room, (-1, 0, 0))
        build.world(0.1)
    build.sun(turn=(0, 70, 20))
    post = build.box("Post", (0.3, 0.3, 5), at=(0, 0, 2), turn=TURN)
    bake(size=384)
    (beside, further), _ = outlines(room, (-0.004, -0.2), 1e-4)
    assert (Shown(ground).light(beside) / Shown(ground).light(further)).max() < 1.3
    if holds == "window":
        top, lower = (
            Shown(post).light(points, normals) for [points], normals in (outlines(post, [0], z) for z in (2.796, 2.6))
        )
        assert (top / lower).max() < 1.3


@pytest.mark.parametrize("role", ["receive", "cast"])
@pytest.mark.parametrize("turn", [0, 180])
def test_no_light_leaks_through_a_floor_that_is_one_plane(role, turn):
    house = build.box("House", (5, 5, 6), inward=True)
    build.plane(size=6, at=(0, 0, 0.13), turn=(turn, 0, 0)).lumel.role = role
    build.lamp(at=(0, 0, 2))
    bake(size=256)
    below, above = (Shown(house).light(np.linspace((-2, 2.5, z), (2, 2.5, z), 50), (0, -1, 0)) for z in (0.127, 0.6))
    assert below.max() < 0.005 * above.mean()
