"""A material that shows the baked light must not feed it to the next bake."""

import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake, press, stale
from support.measure import grid, light_at

COLOR = 0.7, 0.5, 0.3


def page(tree, obj):
    uvs = build.node(tree, "UVMap", uv_map="Lightmap").outputs[0]
    return build.node(tree, "TexImage", {0: uvs}, image=obj["lightmap_image"]).outputs[0]


def product(tree, light):
    return build.node(tree, "VectorMath", {0: light, 1: COLOR}, operation="MULTIPLY").outputs[0]


def grouped_page(tree, obj):
    group = bpy.data.node_groups.new("Light", "ShaderNodeTree")
    group.interface.new_socket("Light", in_out="OUTPUT", socket_type="NodeSocketColor")
    build.node(group, "NodeGroupOutput", {0: page(group, obj)})
    return build.node(tree, "Group", node_tree=group).outputs[0]


WIRINGS = {
    "base colour": lambda tree, obj: build.node(tree, "BsdfDiffuse", {0: product(tree, page(tree, obj))}),
    "emission": lambda tree, obj: build.node(tree, "Emission", {0: product(tree, page(tree, obj))}),
    "both": lambda tree, obj: build.node(
        tree,
        "BsdfPrincipled",
        {0: COLOR, "Specular IOR Level": 0, "Emission Color": product(tree, page(tree, obj)), "Emission Strength": 1},
    ),
    "strength": lambda tree, obj: build.node(tree, "Emission", {0: COLOR, 1: page(tree, obj)}),
    "no shader": lambda tree, obj: product(tree, page(tree, obj)).node,
    "group": lambda tree, obj: build.node(tree, "Emission", {0: product(tree, grouped_page(tree, obj))}),
    "vertex": lambda tree, obj: build.node(
        tree, "Emission", {0: product(tree, build.node(tree, "Attribute", attribute_name="LightmapColor").outputs[0])}
    ),
}


@pytest.mark.parametrize("wiring", WIRINGS)
def test_colour_times_lightmap_bounces_that_colour(wiring):
    room = build.box("Room", 4, build.matte(COLOR), inward=True)
    build.lamp(at=(0, 0, 0), energy=300)
    bake(size=64)
    first = light_at(grid(1.5, 3, -2))
    build.wire(room.active_material, lambda tree: WIRINGS[wiring](tree, room))
    for _ in range(2):
        assert not bake(size=64).notices
    assert light_at(grid(1.5, 3, -2)) == pytest.approx(first, rel=0.02) and stale() == []


def test_a_glow_of_its_own_stays():
    room = build.box("Room", 4, build.glowing(0.2, albedo=COLOR), inward=True)
    bake(size=64)

    def lit_and_glowing(tree):
        both = build.node(tree, "VectorMath", {0: product(tree, page(tree, room)), 1: (0.2,) * 3}, operation="ADD")
        return build.node(tree, "Emission", {0: both.outputs[0]})

    build.wire(room.active_material, lit_and_glowing)
    bake(size=64)
    assert light_at((0, 0, -2))[0] == pytest.approx(0.2 / (1 - np.array(COLOR)), rel=0.03)


def test_node_follows_its_object_to_another_page():
    build.sun()
    floor, mat = build.plane(size=10), build.plane("Mat", 1, at=(20, 0, 0))
    press()
    node = page(mat.active_material.node_tree, mat).node
    mat.scale = 8, 8, 8
    press()
    assert node.image == mat["lightmap_image"] != floor["lightmap_image"]
