"""What casts light and shadow is what renders."""

import bpy
import pytest
from support import build
from support.addon import bake
from support.measure import light_at


def is_shaded(floor, x=0.0):
    bake([floor], bounces=0)
    return light_at((x, 0, 0))[0, 0] == pytest.approx(0, abs=0.01)


@pytest.fixture
def floor():
    build.sun()
    return build.plane(size=8)


@pytest.mark.parametrize("renders", [True, False])
def test_modifiers_count_as_they_render(floor, renders):
    array = build.box(at=(-1, 0, 2)).modifiers.new("Array", "ARRAY")
    array.show_render, array.show_viewport = renders, not renders
    assert is_shaded(floor) == renders


@pytest.mark.parametrize(("flag", "shades"), [("hide_viewport", True), ("hide_render", False)])
def test_hidden_objects(floor, flag, shades):
    setattr(build.box(at=(0, 0, 2)), flag, True)
    assert is_shaded(floor) == shades


@pytest.mark.parametrize(("role", "shades"), [("cast", True), ("ignore", False)])
def test_roles(floor, role, shades):
    box = build.box(at=(0, 0, 2))
    box.lumel.role = role
    bake(bounces=0)
    assert "lightmap_image" not in box
    assert light_at((0, 0, 0))[0, 0] == pytest.approx(1 - shades, abs=0.01)


def test_excluded_collection_is_left_out(floor):
    box = build.box(at=(0, 0, 2), collection=build.collection("Off"))
    bpy.context.view_layer.layer_collection.children["Off"].exclude = True
    bake()
    assert "lightmap_image" not in box
    assert light_at((0, 0, 0))[0, 0] == pytest.approx(1, rel=0.01)


def test_text_casts_a_shadow(floor):
    text = bpy.data.curves.new("Text", "FONT")
    text.body, text.align_x, text.align_y, text.size, text.offset = "I", "CENTER", "CENTER", 4, 0.05
    build.add("Text", text, at=(0, 0, 1))
    assert is_shaded(floor)


def test_heavy_instances_cast_shadows_mirrored_or_not(floor):
    kit = build.collection("Kit", linked=False)
    build.sphere(segments=256, collection=kit, at=(1, 0, 0))
    for x, scale in ((-3, (1, 1, 1)), (1, (-1, 2, 1)), (1, (1.5, 1, 0.5))):
        build.instance_of(kit, at=(x, 0, 2), scale=scale)
    bake([floor], bounces=0)
    assert light_at([(x, 0, 0) for x in (-2, -1, 0, 1, 2.5)])[:, 0] == pytest.approx([0, 1, 0, 1, 0], abs=0.01)
