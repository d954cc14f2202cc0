"""A bake harms nothing, and Clear takes all of it away."""

import bmesh
import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake, stale
from support.busy import TOPS, busy_scene
from support.fingerprint import differences, fingerprint
from support.measure import Shown, cycles_light, error, grid, light_at, pixels, times_covered, uvs_of


@pytest.fixture(autouse=True)
def daylight(scene):
    build.sun()


def test_first_click_in_the_startup_file(tmp_path):
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    assert bpy.ops.lumel.bake() == {"FINISHED"}
    build.reopen(tmp_path / "saved.blend")
    image = bpy.data.objects["Cube"]["lightmap_image"]
    assert image.packed_file and image.is_float and tuple(image.size) == (1024, 1024)
    assert error(light_at(grid(0.9, 3, 1)), cycles_light(grid(0.9, 3, 1), samples=64)) < 0.01


def test_selection_decides_what_is_baked():
    a, b = build.plane("A", 1), build.plane("B", 1, at=(2, 0, 0))
    build.select(a)
    bpy.ops.lumel.bake(size=32)
    assert "lightmap_image" in a and "lightmap_image" not in b
    build.select(bpy.data.objects["Sun"])
    bpy.ops.lumel.bake(size=32)
    assert a["lightmap_image"] == b["lightmap_image"] and len(bpy.data.images) == 1


def test_linked_duplicates_stay_linked_with_their_own_light():
    data = build.box().data
    data.materials.append(build.matte(0.2))
    data.polygons[0].material_index = 1
    copies = [build.add("Copy", data, at=(0, 3 * number, 0), turn=(0, 30 * number, 0)) for number in (1, 2)]
    bake(bounces=0)
    assert all(copy.data == data for copy in copies) and data.uv_layers.keys() == ["UVMap"]
    normals = np.array([(np.sin(a), 0, np.cos(a)) for a in np.radians([0, 30, 60])])
    assert light_at(normals / 2 + [(0, 3 * number, 0) for number in range(3)], normals)[:, 0] == pytest.approx(
        normals[:, 2], rel=0.01
    )


@pytest.mark.parametrize("settings", [{}, {"target": "vertex"}, {"directional": True, "ao": True, "probes": True}])
def test_everything_receives_and_clear_restores_the_file(tmp_path, settings):
    busy_scene(tmp_path)
    build.reopen(tmp_path / "before.blend")
    before, rendered = fingerprint(), cycles_light(grid(4, 9), samples=16)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "before.blend"))
    for _ in range(2):
        assert not bake(size=256, bounces=0, **settings).notices
    build.reopen(tmp_path / "baked.blend")
    assert light_at(TOPS) == pytest.approx(1, abs=0.03)
    assert stale() == []
    assert cycles_light(grid(4, 9), samples=16) == pytest.approx(rendered, abs=1e-3)

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "baked.blend"))
    bpy.ops.lumel.clear()
    assert differences(before, fingerprint()) == {}
    assert (tmp_path / "library.blend").exists()


def test_bake_changes_only_what_it_adds(tmp_path):
    busy_scene(tmp_path)
    before = fingerprint()
    bake()
    after = fingerprint()
    assert not [
        key
        for key in differences(before, after)
        if key.startswith(("materials", "shape_keys", "armatures", "lights", "worlds")) and "users" not in key
    ]
    floor, lone = (bpy.data.objects[name].data for name in ("Floor", "Lone"))
    assert floor.uv_layers.keys() == ["UVMap", "Detail", "Lightmap"]
    assert floor.uv_layers.active.name == "Detail" and floor.uv_layers["UVMap"].active_render
    # A mesh without UVs must go on looking as it did.
    shared = bpy.data.objects["Bare"].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    for mesh in (lone, shared):
        assert mesh.uv_layers.keys() == ["UVMap", "Lightmap", "LightmapBack"] and mesh.uv_layers[0].active_render
        assert np.max([uv.vector for uv in mesh.uv_layers[0].uv]) <= 1e-6


@pytest.mark.parametrize(
    ("module", "function"),
    [
        ("write.pages", "new_image"),
        ("write.attachments", "storing_group"),
        ("write.attachments", "instance_record"),
        ("stored.probes", "new_image"),
        ("session.job", "read_tilts"),
    ],
)
def test_failed_bake_changes_nothing(tmp_path, monkeypatch, module, function):
    busy_scene(tmp_path)
    bake(size=64, quality="draft")
    before = fingerprint()

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(addon.module(f"operators.{module}"), function, full_disk)
    with pytest.raises(OSError, match="No space left"):
        bake(quality="draft", probes=True, bake_normal_maps=True)
    assert differences(before, fingerprint()) == {}


def test_normal_maps_without_cycles_lose_nothing(refused):
    floor = build.plane()
    bake()
    image = floor["lightmap_image"]
    bpy.ops.preferences.addon_disable(module="cycles")
    try:
        with refused("Cycles, which is off"):
            bake(bake_normal_maps=True)
    finally:
        bpy.ops.preferences.addon_enable(module="cycles")
    assert floor["lightmap_image"] == image


def edit(obj, change):
    build.select(obj)
    if obj.mode != "EDIT":
        bpy.ops.object.mode_set(mode="EDIT")
    shape = bmesh.from_edit_mesh(obj.data)
    change(shape)
    bmesh.update_edit_mesh(obj.data)


def choose(shape, chosen, hidden=()):
    for wanted in (False, True):
        for face in shape.faces:
            if (face.index in chosen) == wanted:
                face.select_set(wanted)
    for face in shape.faces:
        face.hide_set(face.index in hidden)


def test_edit_mode_bakes_the_selected_and_hidden_faces_and_keeps_earlier_ones():
    strip = build.mesh(
        "Strip",
        [(x + dx, y, 0) for x in (0, 2, 4) for dx, y in ((0, 0), (1, 0), (1, 1), (0, 1))],
        np.arange(12).reshape(3, 4).tolist(),
    )
    centres = [(x + 0.5, 0.5, 0) for x in (0, 2, 4)]
    for chosen, hidden, expected in (({0}, {2}, [1, 0, 1]), ({1}, {2}, [1, 1, 1])):
        edit(strip, lambda shape, chosen=chosen, hidden=hidden: choose(shape, chosen, hidden))
        bpy.ops.lumel.bake(size=32)
        assert strip.mode == "EDIT"
        bpy.ops.object.mode_set(mode="OBJECT")
        assert light_at(centres)[:, 0] == pytest.approx(expected, abs=0.01)
        assert [face.hide for face in strip.data.polygons] == [False, False, True]


def test_extruded_wall_is_stale_until_the_next_bake():
    wall = build.box("Wall")
    build.plane(at=(0, 0, -1))
    bake()
    assert stale() == []
    edit(
        wall,
        lambda shape: bmesh.ops.translate(
            shape,
            verts=bmesh.ops.extrude_discrete_faces(shape, faces=list(shape.faces)[-1:])["faces"][0].verts,
            vec=(0, 0, 1),
        ),
    )
    bpy.ops.object.mode_set(mode="OBJECT")
    assert stale() == ["Wall"]
    bake()
    assert stale() == [] and times_covered(uvs_of()) == 1
    assert light_at((0, 0, 1.5))[0, 0] == pytest.approx(1, rel=0.01)


def test_baking_one_object_keeps_the_others_light():
    a, b = build.plane("A", 1), build.plane("B", 1, at=(2, 0, 0))
    bake([a])
    bpy.data.lights["Sun"].energy *= 2
    bake([b])
    assert light_at([(0, 0, 0), (2, 0, 0)])[:, 0] == pytest.approx([1, 2], rel=0.01)


def test_uvs_stay_exactly_when_only_light_changes(tmp_path):
    busy_scene(tmp_path)
    bake(bounces=0)
    before = uvs_of()
    bpy.data.lights["Sun"].energy *= 2
    build.lamp(at=(-5, 0, 0.2), energy=0.1)
    build.reopen(tmp_path / "baked.blend")
    bake(bounces=0, seed=7)
    assert np.array_equal(uvs_of(), before)
    bpy.data.lights["Sun"].energy *= 2
    bake([bpy.data.objects["Rigged"]], bounces=0)
    assert np.array_equal(uvs_of(), before)
    assert light_at([(3, 0, 1), (-3, 0, 1)])[:, 0] == pytest.approx([4, 2], rel=0.02)
    assert set(bpy.data.images.keys()) == {"Texture", "Lightmap"}


@pytest.mark.parametrize("shared", [False, True])
def test_artists_own_lightmap_names_are_never_overwritten(shared):
    floor, theirs = build.plane(), build.image(np.full((2, 2, 3), 0.25), "Lightmap")
    floor.data.uv_layers.new(name="Lightmap")
    if shared:
        build.add("Copy", floor.data, at=(9, 0, 0))
    before, own = fingerprint(), uvs_of(floor)
    assert "Floor" in [notice.object for notice in bake().notices]
    assert np.array_equal(uvs_of(floor), own) and pixels(theirs)[..., :3] == pytest.approx(0.25)
    assert Shown(uv_name=floor["lightmap_uv"]).light((0, 0, 0)) == pytest.approx(1, rel=0.01)
    bpy.ops.lumel.clear()
    assert differences(before, fingerprint()) == {}


def test_first_uv_map_is_kept_once_the_artist_uses_it():
    mesh = build.mesh("Bare", [(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)]).data
    bake()
    mesh.uv_layers["UVMap"].uv[1].vector = 1, 0
    bpy.ops.lumel.clear()
    assert mesh.uv_layers.keys() == ["UVMap"]


def test_a_copy_of_the_atlas_is_the_artists():
    floor = build.plane()
    bake()
    floor["lightmap_image"].copy()
    bake()
    bpy.ops.lumel.clear()
    assert bpy.data.images.keys() == ["Lightmap.001"]


def test_material_that_uses_the_lightmap_follows_a_new_bake():
    floor = build.plane()
    bake()
    node = build.node(floor.active_material.node_tree, "TexImage", image=floor["lightmap_image"])
    bake(size=64)
    assert node.image == floor["lightmap_image"]


def test_eight_uv_maps_get_a_message(refused):
    mesh = build.box("Crowded").data
    for _ in range(7):
        mesh.uv_layers.new()
    with refused("Crowded has 8 UV maps.*Remove one"):
        bake()


def test_undo_redo_save_reopen(tmp_path):
    build.plane()
    build.select()
    bpy.ops.ed.undo_push(message="Start")
    for expected in (1, 2):
        bpy.data.lights["Sun"].energy = expected * np.pi
        bpy.ops.lumel.bake(size=32)
        bpy.ops.ed.undo_push(message="Bake")
    bpy.ops.ed.undo()
    assert light_at((0, 0, 0))[0, 0] == pytest.approx(1, rel=0.01)
    bpy.ops.ed.undo()
    assert "lightmap_image" not in bpy.data.objects["Floor"] and not bpy.data.images
    bpy.ops.ed.redo()
    bpy.ops.ed.redo()
    build.reopen(tmp_path / "saved.blend")
    assert light_at((0, 0, 0))[0, 0] == pytest.approx(2, rel=0.01)


def test_newer_format_is_left_alone(refused):
    floor = build.plane()
    bake()
    assert floor["lumel_bake"]["version"] == 2
    floor["lumel_bake"]["version"] = 3
    with refused("Floor was baked by a newer Lumel"):
        bake()


def test_a_renamed_page_keeps_its_fake_user_and_its_place_in_a_material():
    floor = build.plane()
    bake()
    page = floor["lightmap_image"]
    page.name, page.use_fake_user = "Noon", True
    shown = build.node(floor.active_material.node_tree, "TexImage", image=page)
    bake()
    assert page.use_fake_user and shown.image == page != floor["lightmap_image"]


def test_a_renamed_page_stays_the_artists_through_an_update_that_does_not_touch_it():
    floor, far = build.plane(), build.box(size=0.1, at=(500, 0, -50))
    far.lumel.role = "cast"
    bake()
    floor["lightmap_image"].name = "Noon"
    far.location.y += 1
    addon.update()
    bpy.ops.lumel.clear()
    assert bpy.data.images.keys() == ["Noon"]
