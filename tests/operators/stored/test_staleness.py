"""Any edit that changes the light shows as stale, and nothing else does."""

import bpy
import pytest
from PIL import Image
from support import addon, build
from support.addon import bake, stale
from support.busy import busy_scene
from support.measure import light_at


def named(name):
    return bpy.data.objects[name]


def shader_of(name):
    return named(name).active_material.node_tree.nodes[-1]


def paint(image):
    image.pixels[0] = 0.9
    image.update_tag()


def scatter_size():
    return next(node for node in named("Scatter").modifiers[0].node_group.nodes if "Cube" in node.name).inputs[0]


EDITS = [
    ("Sun", lambda: setattr(named("Sun").data, "energy", 1)),
    ("Sun", lambda: setattr(named("Sun"), "rotation_euler", (1, 0, 0))),
    ("Sun", lambda: setattr(named("Sun").lumel, "lamp", "bounce")),
    ("", lambda: setattr(bpy.context.scene.world.node_tree.nodes[-1].inputs[1], "default_value", 2)),
    ("", lambda: setattr(bpy.context.scene, "world", None)),
    ("Lone", lambda: setattr(shader_of("Lone").inputs[0], "default_value", (1, 0, 0, 1))),
    ("", lambda: setattr(bpy.context.scene.world.cycles_visibility, "diffuse", False)),
    ("", lambda: setattr(bpy.context.scene.render, "use_simplify", True)),
    ("Lone", lambda: named("Lone").data.uv_layers.remove(named("Lone").data.uv_layers["Lightmap"])),
    ("Bevelled", lambda: named("Bevelled").modifiers.remove(named("Bevelled").modifiers["Lumel"])),
    ("Lone", lambda: setattr(named("Lone").data.vertices[0], "co", (0, 0, 3))),
    ("Lone", lambda: setattr(named("Lone").active_material, "pass_index", 3)),
    ("Lone", lambda: setattr(named("Lone"), "hide_render", True)),
    ("Lone", lambda: setattr(named("Lone"), "visible_shadow", False)),
    ("Lone", lambda: bpy.data.objects.remove(named("Lone"))),
    ("New", lambda: build.box("New")),
    ("Floor", lambda: paint(bpy.data.images["Texture"])),
    ("Bevelled", lambda: setattr(named("Bevelled").modifiers[0], "width", 0.3)),
    ("Rigged", lambda: setattr(named("Rigged").data.shape_keys.key_blocks[1], "value", 0.5)),
    ("Text", lambda: setattr(named("Text").data, "body", "O")),
    ("Scatter", lambda: setattr(scatter_size(), "default_value", (1, 1, 1))),
    ("Kit instance", lambda: setattr(named("Crate"), "scale", (2, 2, 2))),
    ("Kit instance", lambda: build.box(collection=bpy.data.collections["Kit"])),
    ("Linked", lambda: setattr(bpy.context.view_layer.layer_collection.children[0], "exclude", True)),
]

HARMLESS = [
    lambda: setattr(named("Lone"), "name", "Renamed"),
    lambda: named("Lone").hide_set(True),
    lambda: setattr(named("Lone"), "hide_viewport", True),
    lambda: setattr(named("Bevelled").modifiers[0], "show_expanded", False),
    lambda: setattr(shader_of("Floor"), "location", (500, 0)),
    lambda: build.select(named("Floor")) or (bpy.ops.object.editmode_toggle() and bpy.ops.object.editmode_toggle()),
    lambda: build.camera((5, 5, 5), (0, 0, 0)),
    lambda: build.add("Marker", None),
    lambda: bpy.context.scene.frame_set(20),
]


def test_edits_show_and_harmless_changes_do_not(tmp_path):
    busy_scene(tmp_path)
    bake(size=64, quality="draft")
    path = str(build.save(tmp_path / "baked.blend"))
    for number, (name, edit) in enumerate(EDITS):
        bpy.ops.wm.open_mainfile(filepath=path)
        assert stale() == []
        edit()
        assert stale() == [name], number
    assert "Linked" in str(addon.module("operators.api").export(tmp_path / "game")[-1])
    for number, change in enumerate(HARMLESS):
        bpy.ops.wm.open_mainfile(filepath=path)
        change()
        assert stale() == [], number


def test_a_moved_cutter_shows_on_what_it_cuts():
    build.sun()
    wall, cutter = build.box("Wall"), build.box(size=0.5, at=(0.5, 0, 0))
    wall.modifiers.new("Cut", "BOOLEAN").object, cutter.hide_render, cutter.hide_viewport = cutter, True, True
    bake(size=32)
    cutter.location.y = 0.2
    assert stale() == ["Wall"]


def test_playing_the_timeline_hashes_no_mesh_again(monkeypatch):
    build.sun()
    door = build.box("Door")
    build.plane()
    for frame in (1, 10):
        door.location.x = frame
        door.keyframe_insert("location", frame=frame)
    bpy.context.scene.frame_set(1)
    bake(size=32)
    assert stale() == []
    hashed, digests = [], addon.module("operators.stored.artists_data")
    monkeypatch.setattr(digests, "mesh_digest", hashed.append)
    for frame in range(2, 6):
        bpy.context.scene.frame_set(frame)
        assert stale() == ["Door"]
    assert hashed == []


@pytest.mark.parametrize(("kind", "depends"), [("BUILD", True), ("PARTICLE_SYSTEM", True), ("BEVEL", False)])
def test_the_frame_counts_where_a_modifier_reads_it(kind, depends, tmp_path):
    build.sun()
    build.plane(cuts=10).modifiers.new(kind, kind)
    bpy.context.scene.frame_set(50)
    bake(size=32)
    build.reopen(tmp_path / "baked.blend")
    assert stale() == []
    bpy.context.scene.frame_set(70)
    assert stale() == ["Floor"] * depends


def test_a_property_counts_if_a_material_reads_it():
    def tint(tree):
        return build.node(tree, "Attribute", attribute_name="tint", attribute_type="OBJECT").outputs[0]

    build.sun()
    floor = build.plane(material=build.principled(Base_Color=tint))
    bake(size=32)
    floor["health"] = 3
    assert stale() == []
    floor["tint"] = 0.5
    assert stale() == ["Floor"]


def test_a_property_of_the_scene_counts_if_a_material_reads_it(scene):
    def tint(tree):
        return build.node(tree, "Attribute", attribute_name="tint", attribute_type="VIEW_LAYER").outputs[0]

    build.sun()
    build.plane(material=build.principled(Base_Color=tint))
    bake(size=32)
    assert stale() == []
    scene["tint"] = 0.5
    assert stale() == ["Floor"]


def test_a_deleted_page_shows():
    build.sun()
    floor = build.plane()
    bake(size=32)
    bpy.data.images.remove(floor["lightmap_image"])
    assert stale() == ["Floor"]


def test_an_image_sequence_is_baked_at_its_frame_and_outdated_by_another(tmp_path):
    for frame, grey in ((1, 0), (2, 255)):
        Image.new("RGB", (4, 4), (grey,) * 3).save(tmp_path / f"screen_{frame:04}.png")
    picture = bpy.data.images.load(str(tmp_path / "screen_0001.png"))
    picture.source = "SEQUENCE"
    screen = build.box("Screen", 4, build.glowing(build.texture(picture)))
    next(
        node for node in screen.active_material.node_tree.nodes if node.type == "TEX_IMAGE"
    ).image_user.frame_duration = 2
    build.plane(size=1)
    build.lamp(energy=1e-3, at=(0, 0, 1))
    bake(size=32)
    assert stale() == [] and light_at((0, 0, 0))[0, 0] < 0.01
    bpy.context.scene.frame_set(2)
    assert stale() == ["Screen"]
    bake(size=32)
    assert light_at((0, 0, 0))[0, 0] == pytest.approx(1, abs=0.02)
