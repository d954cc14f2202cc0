import numpy as np
import pytest
from support import build
from support.addon import bake
from support.build import node
from support.measure import cycles_light, error, light_at

NORMALS = np.vstack([np.eye(3), -np.eye(3)])


def hdri(tree):
    sky = np.full((128, 256, 3), (0.1, 0.15, 0.3))
    sky[:64] = 0.05
    sky[70:90, 20:60] = 6, 3, 1
    sky[100, 170] = 9000, 8000, 7000
    turned = node(tree, "Mapping", {0: node(tree, "TexCoord").outputs["Generated"], "Rotation": (0, 0.2, 1)})
    return node(tree, "TexEnvironment", {0: turned.outputs[0]}, image=build.image(sky)).outputs[0]


def gradient(tree):
    height = node(tree, "SeparateXYZ", {0: node(tree, "TexCoord").outputs["Generated"]}).outputs["Z"]
    return node(tree, "MixRGB", {0: height, 1: (1, 0.3, 0.1), 2: (0.1, 0.3, 2)}).outputs[0]


def sky_texture(tree):
    return node(tree, "TexSky", sun_elevation=0.6, sun_rotation=0.8).outputs[0]


def backdrop(tree):
    return node(
        tree, "MixRGB", {0: node(tree, "LightPath").outputs["Is Camera Ray"], 1: (0.2, 0.4, 0.6), 2: 5.0}
    ).outputs[0]


@pytest.mark.parametrize("color", [(0.2, 0.4, 0.8), hdri, gradient, sky_texture, backdrop])
def test_world_matches_cycles(color):
    build.box(size=2, material=build.matte(0.0))
    build.world(color, 0.7)
    bake()
    assert error(light_at(NORMALS, NORMALS), cycles_light(NORMALS, NORMALS, samples=8192)) < 0.015


def test_open_sky_gives_its_colour():
    build.plane()
    build.world((0.2, 0.4, 0.8), 2)
    bake()
    assert light_at((0, 0, 0))[0] == pytest.approx((0.4, 0.8, 1.6), rel=0.001)


def test_world_volume_gets_a_warning():
    build.plane()
    build.wire(build.world(), lambda tree: node(tree, "VolumeScatter"), "Volume")
    [notice] = bake().notices
    assert "volume" in notice.message
