import bpy
import pytest
from support import build
from support.addon import bake


def warned():
    return {notice.object: notice.message for notice in bake().notices}


@pytest.mark.parametrize("bulb", ["opaque", "glass", "shadowless"])
def test_a_lamp_that_is_shut_in_is_named(bulb):
    build.plane()
    material = build.principled(Transmission_Weight=1) if bulb == "glass" else None
    build.sphere("Bulb", 0.1, material, at=(0, 0, 2)).visible_shadow = bulb != "shadowless"
    build.lamp().name, build.lamp(at=(1, 1, 1)).name = "Shut", "Free"
    warnings = warned()
    assert list(warnings) == ["Shut"] * (bulb == "opaque") and all("Bulb" in text for text in warnings.values())


def test_a_sun_outside_a_dome_is_named():
    build.plane()
    dome = build.sphere("Dome", 100, build.glowing(), inward=True)
    build.sun()
    assert list(warned()) == ["Sun"]
    dome.visible_shadow = False
    assert not warned()


@pytest.mark.parametrize(("watts", "is_black"), [(0.05, True), (3, False)])
def test_a_nearly_black_level_gets_a_remedy(watts, is_black):
    build.plane()
    build.lamp(energy=watts)
    assert ("Raise the lamps' power" in warned().get("", "")) == is_black


def test_particle_hair_is_named():
    build.plane().modifiers.new("Grass", "PARTICLE_SYSTEM").particle_system.settings.type = "HAIR"
    build.sun()
    assert "hair" in warned()["Floor"]


@pytest.mark.parametrize(("kind", "word"), [("Points", "point"), ("VolumeCube", "volume")])
def test_what_geometry_nodes_make_besides_meshes_is_named(kind, word):
    build.geometry_nodes(build.box("Maker"), lambda tree, _: build.node(tree, f"GeometryNode{kind}").outputs[0])
    build.plane()
    build.add("Text", bpy.data.curves.new("Text", "FONT"), at=(0, 0, 1)).data.body = "A"
    build.sun()
    warnings = warned()
    assert list(warnings) == ["Maker"] and word in warnings["Maker"]
