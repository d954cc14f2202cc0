"""Levels for measuring, of kinds that the shipped settings were not chosen on."""

import numpy as np

from tests.support import build
from tests.support.build import box, cylinder, lamp, matte, plane, principled, sphere


def _drape(at, width, height, material, turn=0):
    x = np.linspace(-width / 2, width / 2, 49)
    rows = [np.column_stack([x, depth * np.sin(14 * x), 0 * x + z]) for depth, z in ((0.04, height), (0.1, 0))]
    build.ribbon("Drape", *rows, material=material, at=at, turn=(0, 0, turn)).data.shade_smooth()


def atrium():
    """Two storeys of galleries around a long, sunlit slot, with columns and drapes."""
    stone, cloths = matte((0.6, 0.52, 0.42)), [matte(each) for each in np.eye(3) * 0.4 + 0.06]
    plane("Floor", (26, 14), matte((0.45, 0.42, 0.38)))
    for side in (-1, 1):
        box("Long wall", (26, 0.4, 9), stone, at=(0, 7 * side, 4.5))
        box("End wall", (0.4, 14, 9), stone, at=(13 * side, 0, 4.5))
        for z in (4, 8.8):
            box("Gallery", (26, 4.6, 0.4), stone, at=(0, 4.7 * side, z))
            box("Landing", (4, 4.8, 0.4), stone, at=(11 * side, 0, z))
        for number, x in enumerate(np.arange(-9, 10, 3)):
            cylinder("Column", 0.3, 8.6, stone, at=(x, 2.8 * side, 4.3))
            for z in (0.15, 3.65, 4.35, 8.45):
                box("Block", (0.8, 0.8, 0.3), stone, at=(x, 2.8 * side, z)).modifiers.new("Bevel", "BEVEL").width = 0.04
            if x < 9:
                _drape((x + 1.5, 2.8 * side, 0.4 + 5 * (number % 2)), 2.2, 3, cloths[number % 3])
                sphere("Vase", 0.35, cloths[0], at=(x + 1.5, 6.2 * side, 0.33))
        for x, y, z in ((7, 0, 1.7), (3, 5, 1.7), (-6, 5, 5.9)):
            build.add("Eye", None, at=(x * side, y * side, z))
    build.sun(6, (14, 25, 0), angle=0.01)
    build.world((0.4, 0.55, 0.9))


def _table(at, size, material):
    top = box("Table", (*size[:2], 0.05), material, at=(*at, size[2]))
    top.modifiers.new("Bevel", "BEVEL").width = 0.01
    for x, y in np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * (np.array(size[:2]) / 2 - 0.06) + at:
        cylinder("Leg", 0.025, size[2], material, 10, at=(x, y, size[2] / 2))


def flat():
    """Three furnished rooms in a row, with one window each, and lamps in shades."""
    random, paint, wood = np.random.default_rng(3), matte((0.78, 0.76, 0.7)), matte((0.35, 0.2, 0.1))
    box("Floor", (12.4, 5.4, 0.2), wood, at=(0, 0, -0.1))
    box("Ceiling", (12.4, 5.4, 0.2), paint, at=(0, 0, 2.8))
    box("Back wall", (12.4, 0.2, 2.7), paint, at=(0, 2.6, 1.35))
    for z, height in ((0.45, 0.9), (2.45, 0.5)):
        box("Front wall", (12.4, 0.2, height), paint, at=(0, -2.6, z))
    for x in (-6, -2, 2, 6):
        box("Pier", (2.6 if abs(x) < 6 else 2.4, 0.2, 1.3), paint, at=(x, -2.6, 1.55))
        box("Partition", (0.1, 5 if abs(x) == 6 else 4, 2.7), paint, at=(x, 0 if abs(x) == 6 else -0.5, 1.35))
    for x in (-4, 0, 4):
        _table((x, -0.6), (1.4, 0.8, 0.75), wood)
        for offset in (-0.4, 0.4):
            _table((x + offset, 0.1), (0.4, 0.4, 0.45), wood)
        sofa = box("Sofa", (0.8, 1.8, 0.5), matte(random.uniform(0.1, 0.6, 3)), at=(x - 1.5, -1, 0.3))
        sofa.modifiers.new("Bevel", "BEVEL").segments = 3
        for z in (0.9, 1.3, 1.7):
            box("Shelf", (2, 0.3, 0.03), paint, at=(x, 2.35, z))
            for offset in random.uniform(-0.9, 0.9, 6):
                box("Book", (0.05, 0.2, 0.25), matte(random.uniform(0.05, 0.7, 3)), at=(x + offset, 2.35, z + 0.14))
        ring = np.column_stack([np.cos(turns := np.linspace(0, 2 * np.pi, 25)), np.sin(turns), 0 * turns])
        build.ribbon("Shade", 0.1 * ring + (0, 0, 0.25), 0.22 * ring, material=paint, at=(x + 1.5, -2, 1.4))
        lamp(energy=25, at=(x + 1.5, -2, 1.5), color=(1, 0.8, 0.55), shadow_soft_size=0.03)
        build.add("Eye", None, at=(x + 0.8, 1.2, 1.6))
    build.sun(4, (60, 0, 25), angle=0.01)
    build.world((0.5, 0.65, 1), 1.5)


def _cards(name, centres, across, up, color, is_solid):
    """A mesh of alpha-cut quads. `is_solid` is their picture's mask."""
    picture = build.image(np.dstack([np.full((*is_solid.shape, 3), color), is_solid]), name)
    material = principled(Base_Color=build.texture(picture), Alpha=build.texture(picture, "Alpha"))
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    corners = (centres[:, None] + square @ np.stack([across, up], 1)).reshape(-1, 3)
    cards = build.mesh(name, corners, np.arange(len(corners)).reshape(-1, 4).tolist(), material, at=(0, 0, 0))
    cards.data.uv_layers.new().uv.foreach_set("vector", np.tile((square + 1) / 2, (len(centres), 1)).ravel())
    return cards


def forest():
    """Twenty-five trees of alpha-cut cards."""
    random, (y, x) = np.random.default_rng(5), np.indices((64, 64)) % 16 - 7.5
    across = random.normal(size=(150, 3))
    up = np.cross(across, random.normal(size=(150, 3)))
    across, up = (0.45 * each / np.linalg.norm(each, axis=1, keepdims=True) for each in (across, up))
    centres = random.normal((0, 0, 4.2), (0.9, 0.9, 0.7), (150, 3))
    crown = _cards("Crown", centres, across, up, (0.12, 0.3, 0.06), x**2 + 2.5 * y**2 < 56)
    plane("Ground", 26, matte((0.25, 0.22, 0.12)))
    for place in np.indices((5, 5, 1)).reshape(3, -1).T * 4.5 - (9, 9, 0):
        at = place + random.uniform(-1, 1, 3) * (1, 1, 0) * place.any()
        cylinder("Trunk", 0.18, 4.2, matte((0.2, 0.14, 0.1)), 12, at=at + (0, 0, 2.1))
        if place.any():
            build.add("Crown", crown.data, at=at, turn=(0, 0, random.uniform(0, 360)))
    for place in ((2, 2), (-7, 2), (6.5, -6.5)):
        build.add("Eye", None, at=(*place, 1.7))
    build.sun(4, (35, 10, 0), angle=0.01)
    build.world((0.35, 0.5, 0.8))


def pinewood():
    """Fourteen conifers with drooping boughs, over ferns and boulders, under a low sun."""
    random, (y, x) = np.random.default_rng(11), np.indices((128, 128)) / 63.5 - 1
    frond = (np.abs(x) < 0.55 - 0.45 * y) & ((12 * (y - np.abs(x))) % 1 < 0.7)

    def fronds(name, roots, turns, lengths, rise, color):
        outward = np.column_stack([np.cos(turns), np.sin(turns), np.full(len(turns), rise)]) * lengths[:, None] / 2
        return _cards(name, roots + outward, np.cross(outward, (0, 0, 0.6)), outward, color, frond)

    heights = np.linspace(2, 9, 70)
    boughs = fronds(
        "Boughs", heights[:, None] * (0, 0, 1), 2.4 * np.arange(70), 3 - heights / 3.5, -0.3, (0.05, 0.16, 0.06)
    )
    roots = random.uniform((-9, -9, 0), (9, 9, 0), (60, 3)).repeat(6, 0)
    fronds("Ferns", roots, random.uniform(0, 7, 360), random.uniform(0.5, 0.9, 360), 0.7, (0.15, 0.32, 0.07))
    plane("Ground", 24, matte((0.2, 0.14, 0.08)))
    for number in range(14):
        at = 2.6 * np.sqrt(number) * np.array([np.cos(2.4 * number), np.sin(2.4 * number), 0])
        cylinder("Trunk", 0.2, 9, matte((0.22, 0.13, 0.08)), 10, at=at + (0, 0, 4.5))
        sphere("Boulder", random.uniform(0.3, 0.7), matte((0.35, 0.35, 0.33)), at=at + (1.1, 0.4, 0))
        if number:
            build.add("Boughs", boughs.data, at=at, turn=(0, 0, random.uniform(0, 360)))
    for place in ((-1.5, -1), (4, -3), (-3, 5.5)):
        build.add("Eye", None, at=(*place, 1.6))
    build.sun(5, (68, 0, 40), angle=0.02)
    build.world((0.45, 0.55, 0.75))
