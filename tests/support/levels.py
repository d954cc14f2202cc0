"""Whole levels, built in code."""

import math

import bpy
import numpy as np

from . import build
from .build import box, cylinder, lamp, matte, node, plane, principled, sphere


def _tiles(light, dark, count=8):
    pattern = np.indices((count, count)).sum(0)[..., None] % 2
    return principled(Base_Color=build.texture(build.image(np.where(pattern, light, dark), "Tiles")))


def _arch(x, y, material, turn=0):
    """A wall 3 m wide, from the top of its columns up, with a round opening."""
    angles = np.linspace(0, math.pi, 13)
    curve, top = (
        [(1.25 * math.cos(a), 2.4 + 1.25 * math.sin(a)) for a in angles],
        [(1.5 * math.cos(a), 4.2) for a in angles],
    )
    rows = [[(u, side, v) for u, v in row] for row, side in ((top, -0.25), (curve, -0.25), (curve, 0.25), (top, 0.25))]
    faces = [
        (13 * row + i, 13 * row + i + 1, 13 * row + i + 14, 13 * row + i + 13) for row in range(3) for i in range(12)
    ]
    vertices = [vertex for row in rows for vertex in row]
    for first, side in ((0, 1.5), (12, -1.5)):  # the piers at either end
        base = len(vertices)
        vertices += [(side, -0.25, 2.4), (side, 0.25, 2.4)]
        faces += [
            (first, first + 13, base)[:: 1 if side > 0 else -1],
            (first + 39, base + 1, first + 26)[:: 1 if side > 0 else -1],
            (first, base, base + 1, first + 39)[:: 1 if side > 0 else -1],
        ]
    build.mesh("Arch", vertices, faces, material, at=(x, y, 0), turn=(0, 0, turn))


def courtyard():
    """An arcade around a sunny court, with lanterns in its shade."""
    plaster, stone, red = matte((0.8, 0.72, 0.6)), matte((0.55, 0.53, 0.5)), matte((0.65, 0.14, 0.08))
    plane("Paving", 12, _tiles((0.6, 0.55, 0.47), (0.42, 0.38, 0.33), 12))
    box("Back wall", (12, 0.3, 4.2), red, at=(0, 6, 2.1))
    box("Side wall", (0.3, 12, 4.2), matte((0.1, 0.38, 0.45)), at=(-6, 0, 2.1))
    box("Back roof", (12.4, 3.6, 0.25), plaster, at=(0, 4.4, 4.325))
    box("Side roof", (3.6, 8.8, 0.25), plaster, at=(-4.4, -1.8, 4.325))
    column = cylinder("Column", 0.2, 2.3, stone, at=(-3, 3, 1.15)).data
    capital = box("Capital", (0.62, 0.62, 0.16), stone, at=(-3, 3, 2.33)).data
    for step in (0, 3, 6):
        _arch(step - 1.5, 3, plaster)
        _arch(-3, 1.5 - step, plaster, 90)
        for x, y in ((step, 3), (-3, -step)):
            build.add("Column", column, at=(x, y, 1.15))
            build.add("Capital", capital, at=(x, y, 2.33))
    for x, y in ((1.5, 5.3), (-5.3, -1.5), (-5, 5)):
        lamp(energy=45, at=(x, y, 2.7), color=(1, 0.6, 0.25), shadow_soft_size=0.08).lightgroup = "Lanterns"
    for step in range(3):
        cylinder("Plinth", 1.5 - 0.35 * step, 0.18, stone, 40, at=(1, -0.8, 0.09 + 0.18 * step))
    sphere("Orb", 0.6, matte((0.85, 0.6, 0.15)), 40, at=(1, -0.8, 1.14))
    wood = matte((0.4, 0.22, 0.1))
    for x, y, z, turn in (
        (-1.7, -3.6, 0.45, 12),
        (-1.9, -2.5, 0.45, -20),
        (-1.8, -3.1, 1.35, 35),
        (4.2, 1.8, 0.45, 25),
    ):
        box("Crate", 0.9, wood, at=(x, y, z), turn=(0, 0, turn)).modifiers.new("Bevel", "BEVEL").width = 0.03
    build.sun(3.6, (50, 0, -38), angle=0.03, color=(1, 0.92, 0.8))
    build.world((0.3, 0.45, 0.75), 0.7)
    build.camera((7.2, -7.4, 2.6), (-1, 1.5, 1.6), 30)


def rooms(count=4, clutter=12, lamps=1, segments=16, seed=0):
    """A count x count block of rooms with doorways, one window each in the roof, and clutter."""
    random = np.random.default_rng(seed)
    paints = [matte(color) for color in random.uniform(0.35, 0.8, (8, 3))]
    plane("Floor", 6 * count + 1, _tiles((0.6, 0.6, 0.55), (0.3, 0.25, 0.2), 32), at=(3 * count, 3 * count, 0))
    kit = [
        make(size, material=paints[0])
        for make, size in (
            (lambda s, **k: box("Crate", s, **k), 0.8),
            (lambda s, **k: sphere("Ball", s, segments=segments, **k), 0.4),
        )
    ]
    shapes = [obj.data for obj in kit]
    bpy.data.batch_remove(kit)
    for x, y in 6 * np.indices((count + 1, count + 1)).reshape(2, -1).T:
        paint, inner = paints[random.integers(8)], (0 < y < 6 * count, 0 < x < 6 * count)
        if x < 6 * count:
            box("Wall", (6 - 1.5 * inner[0], 0.2, 3), paint, at=(x + 3 - 0.75 * inner[0], y, 1.5))
        if y < 6 * count:
            box("Wall", (0.2, 6 - 1.5 * inner[1], 3), paint, at=(x, y + 3 - 0.75 * inner[1], 1.5))
        if max(x, y) < 6 * count:
            box("Roof", (5, 6, 0.2), paints[1], at=(x + 2.5, y + 3, 3.1))
            for place in random.uniform((x + 0.7, y + 0.7, 0.3), (x + 5.3, y + 5.3, 0.5), (clutter, 3)):
                build.add("Clutter", shapes[random.integers(2)], at=place, turn=(0, 0, random.uniform(0, 90)))
            for place in random.uniform((x + 1, y + 1, 2), (x + 5, y + 5, 2.7), (lamps, 3)):
                lamp(energy=60 / lamps, at=place, color=random.uniform(0.6, 1, 3), shadow_soft_size=0.1)
            build.add("Eye", None, at=(x + 3, y + 3, 1.7))
    build.sun(3, (30, 15, 0), angle=0.02)
    build.world((0.3, 0.45, 0.7))


def awkward_level():
    """Lopsided, and with all that trips an exporter."""
    stripes = np.array(
        [[(0.9, 0.3, 0.2), (0.8, 0.8, 0.8), (0.2, 0.4, 0.9)], [(0.3, 0.8, 0.3), (0.8, 0.7, 0.2), (0.6, 0.6, 0.6)]]
    )
    picture = build.image(stripes.repeat(8, 0).repeat(8, 1), "Stripes", float_buffer=False)

    def on_second_map(tree):
        return node(tree, "TexImage", {0: node(tree, "UVMap", uv_map="Turned").outputs[0]}, image=picture).outputs[0]

    floor = plane('Floor/"</script>..\\é', 6, principled(Base_Color=on_second_map))
    turned = [(uv.vector.y, 1 - uv.vector.x) for uv in floor.data.uv_layers[0].uv]
    floor.data.uv_layers.new(name="Turned").uv.foreach_set("vector", np.ravel(turned))
    floor.data.uv_layers.new(name="Third")
    crate = box("Crate", 1, principled(Base_Color=build.texture(picture, interpolation="Linear")), at=(-1.5, 1, 0.5))
    build.add("Mirrored crate", crate.data, at=(2, 0.5, 0.2), turn=(0, 0, 30), scale=(-0.6, 1, 1.4)).parent = crate
    build.mesh("No UVs", [(-3, 3, 0), (2, 3, 0), (2, 3, 1), (-3, 3, 2.5)], [(0, 1, 2, 3)], matte((0.7, 0.7, 0.3)))
    box("No material", 0.7, at=(2, 0, 0.35)).data.materials.clear()
    sphere("By vertex", 0.5, matte((0.8, 0.5, 0.8)), at=(0.6, -1.2, 0.6)).lumel.target = "vertex"
    kit = build.collection("Kit", linked=False)
    cylinder("Drum", 0.4, 0.8, collection=kit, at=(0, 0, 0.4))
    build.instance_of(kit, at=(-1.6, -1.4, 0))
    lamp(energy=90, at=(-0.6, -0.6, 2.2), color=(1, 0.8, 0.6), shadow_soft_size=0.2).lightgroup = "Lamp"
    build.world((0.1, 0.13, 0.2))
    build.camera((1.5, -6.5, 5), (0, 0, 0), 35)


def showroom():
    """Metal, gloss, glass, foliage, a sky and a moving object."""

    def shiny(color, **inputs):
        return principled(Base_Color=color, Specular_IOR_Level=0.5, **inputs)

    def sky(tree):
        ramp = node(
            tree,
            "VectorMath",
            {0: node(tree, "TexCoord").outputs["Generated"], 1: (0.25, 0.15, -0.25), 2: (0.45, 0.55, 0.9)},
            operation="MULTIPLY_ADD",
        )
        return ramp.outputs[0]

    def tiles(tree):
        return node(tree, "TexChecker", {"Color1": (0.5, 0.45, 0.4), "Color2": (0.2, 0.22, 0.25), "Scale": 8}).outputs[
            0
        ]

    plane("Floor", 8, shiny(tiles, Roughness=0.35))
    box(
        "Back wall",
        (8, 0.2, 2.5),
        material=build.material(lambda tree: node(tree, "BsdfDiffuse", {0: (0.7, 0.25, 0.15)})),
        at=(0, 4, 1.25),
    )
    box("Side wall", (0.2, 8, 2.5), matte((0.2, 0.5, 0.45)), at=(-4, 0, 1.25))
    sphere("Chrome", 0.7, shiny(0.9, Metallic=1, Roughness=0.05), 48, at=(-1.8, 0, 0.7))
    sphere("Brass", 0.7, shiny((0.9, 0.6, 0.2), Metallic=1, Roughness=0.4), 48, at=(0, 1, 0.7))
    sphere("Lacquer", 0.6, shiny((0.05, 0.1, 0.6), Roughness=0.1), 48, at=(2, 1.5, 0.6))
    box("Pane", (1.6, 0.02, 1.2), shiny((0.9, 1, 0.95), Transmission_Weight=1, Roughness=0), at=(0.3, -1.2, 0.6))
    y, x = np.mgrid[:64, :64] % 16 - 7.5
    leaves = build.image(
        np.dstack([np.full((64, 64, 3), (0.3, 0.6, 0.2)), np.hypot(x, y) < 6]), "Leaves", float_buffer=False
    )
    foliage = principled(Base_Color=build.texture(leaves), Alpha=build.texture(leaves, "Alpha"))
    for turn in (0, 60, 120):
        plane("Bush", 1.6, foliage, at=(-2.5, 2.5, 0.8), turn=(90, 0, turn))
    drone = box("Drone", 0.5, matte(0.8), at=(2.3, -0.5, 1.6), turn=(20, 10, 0))
    drone.lumel.role, drone.visible_shadow = "dynamic", False
    for frame, drone.location.x in ((48, -2), (1, 2.3)):
        drone.keyframe_insert("location", frame=frame)
    build.sun(3, (45, 0, 40), angle=0.03)
    build.world(sky, 0.6)
    build.camera((3.5, -5.5, 2.4), (-0.3, 0.8, 0.9), 32)
