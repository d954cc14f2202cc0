"""Edit, click, and the level is right again."""

import bmesh
import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake, overview, press, stale, update
from support.measure import Shown, bilinear, cycles_light, error, grid, light_at, pixels, times_covered


@pytest.fixture
def yard(scene):
    scene.lumel.size = 128
    build.sun(turn=(45, 0, 0))
    build.world(0.2)
    return build.plane(size=20), build.box("Crate", at=(2, 2, 0.5)), build.box("Other", at=(-6, -6, 0.5))


def pages():
    return {obj["lightmap_image"] for obj in bpy.data.objects if "lightmap_image" in obj}


def density(obj):
    return np.median(Shown(obj).stretch())


def test_moved_prop_is_relit_with_its_surroundings_and_nothing_else(yard):
    crate = yard[1]
    press(size=256)
    uvs, far = Shown().uvs, light_at(grid(1) + (7, -7, 0))
    crate.location.x = -2
    press(crate, size=256)
    assert np.array_equal(Shown().uvs, uvs) and len(pages()) == 1 and stale() == []
    assert np.array_equal(light_at(grid(1) + (7, -7, 0)), far)
    points = np.vstack([grid(0.3, 3) + (x, y, 0) for x, y in ((2, 2), (2, 3), (-2, 3), (-3.2, 2))])
    assert error(light_at(points), cycles_light(points, samples=512)) < 0.03


def test_a_distant_shadow_follows_too(yard):
    _, crate, _ = yard
    crate.location = 0, -8, 16
    press(size=256)
    assert light_at((0, 8, 0))[0, 0] < 0.25
    crate.location.x = 5
    update(size=256)
    assert light_at([(0, 8, 0), (5, 8, 0)])[:, 0] == pytest.approx([0.907, 0.2], abs=0.03)


def test_a_small_shutter_darkens_a_whole_hall():
    """Far beyond where it fills any of the view."""
    build.world(20.0)
    hall = build.box("Hall", (12, 3, 3), build.matte(0.8), inward=True)
    shape = bmesh.new()
    shape.from_mesh(hall.data)
    end = max(shape.faces, key=lambda face: face.calc_center_median().x)
    bmesh.ops.inset_individual(shape, faces=[end], thickness=1.25, use_even_offset=True)
    shape.faces.remove(end)
    shape.to_mesh(hall.data)
    shutter = build.box("Shutter", (0.05, 0.6, 0.6), at=(6.03, 1, 0))
    press()
    before = light_at((-4, 0, -1.5))[0, 0]
    shutter.location.y = 0
    update()
    assert before > 0.01 and light_at((-4, 0, -1.5))[0, 0] < 0.05 * before


@pytest.mark.parametrize("settings", [{}, {"density": 4.0}, {"size": 200, "mip_levels": 1}, {"layout": "per_face"}])
def test_new_and_edited_objects_take_free_room_at_the_levels_density(yard, settings):
    floor, crate, other = yard
    settings = {"size": 256, "adaptive": False, **settings}
    press(**settings)
    uvs, usual = Shown(floor, other).uvs, density(other)
    crate.scale = 1.3, 1, 1
    bpy.context.scene.collection.objects.link(copy := other.copy())
    copy.location.x = 6
    new = build.box("New", at=(0, 6, 0.5))
    press(**settings)
    assert np.array_equal(Shown(floor, other).uvs, uvs) and stale() == []
    for page in pages():
        assert times_covered(Shown(*(obj for obj in bpy.data.objects if obj.get("lightmap_image") == page)).uvs) == 1
    assert all(0.65 < density(obj) / usual < 1.4 for obj in (new, copy, crate))
    assert light_at([(0, 6, 1), (6, -6, 1), (2, 2, 1)])[:, 0] == pytest.approx(0.907, abs=0.03)


def test_what_finds_no_room_gets_a_page_from_the_button_and_a_new_layout_from_a_full_bake(yard):
    floor = yard[0]
    press()
    uvs = Shown(floor).uvs
    build.plane("Field", 15, at=(30, 0, 0))
    press()
    assert np.array_equal(Shown(floor).uvs, uvs) and len(pages()) == 2
    bake(repack=True)
    assert len(pages()) == 1
    build.plane("Meadow", 25, at=(-30, 0, 0))
    bake()
    assert len(pages()) == 1 and bpy.data.images.keys() == ["Lightmap"]


def test_a_face_that_was_buried_gets_texels_when_it_is_laid_open(yard):
    _, crate, _ = yard
    crate.scale, crate.location.z = (4, 4, 1), 0.5
    lid = build.box("Lid", (4.2, 4.2, 1), at=(2, 2, 1.5))
    press(size=256, adaptive=False)
    lid.location.x, lid.location.z = 4.1, 1.6
    press(size=256, adaptive=False)
    assert light_at([(1, 1, 1), (3.5, 2, 1)])[:, 0] == pytest.approx([0.88, 0], abs=0.08)


def test_cast_only_frees_texels_and_takes_the_light_away(yard):
    floor, crate, other = yard
    press()
    before, uvs = density(crate), Shown(floor, crate).uvs
    other.lumel.role = "cast"
    press()
    assert "lightmap_image" not in other and other.data.uv_layers.keys() == ["UVMap"]
    assert np.array_equal(Shown(floor, crate).uvs, uvs)
    floor.lumel.role = "cast"
    press()
    assert "lightmap_image" not in floor and density(crate) > 3 * before


def test_named_objects_are_baked_alone_and_the_rest_is_reported(yard):
    floor, crate, _ = yard
    bake()
    before = Shown(floor).light(grid(9))
    crate.location.x = -2
    summary = bake([crate])
    assert sorted(summary.stale) == ["Floor", "Other"] and "Floor" in summary.notices[-1].message
    assert np.array_equal(Shown(floor).light(grid(9)), before) and len(pages()) == 1 and stale() == ["Crate"]
    assert update().stale == [] == stale()


def test_partial_bake_leaves_no_old_light_in_the_padding(yard):
    _, crate, _ = yard
    bake(padding=3, bounces=0)
    bpy.data.lights["Sun"].energy, bpy.context.scene.world = 1e-3, None
    bake([crate], padding=3, bounces=0)
    corners = Shown(crate).uvs.reshape(-1, 2)
    around = np.vstack([corners + np.array(step) * 2 / 128 for step in ((1, 0), (-1, 0), (0, 1), (0, -1))])
    assert bilinear(pixels(crate["lightmap_image"]), around)[:, :3].max() < 0.01


@pytest.mark.parametrize("first", [True, False])
def test_partial_bake_with_other_layers_spoils_none(yard, first):
    floor, crate, _ = yard
    bake(ao=first)
    bake([crate], ao=not first)
    assert ("lightmap_layers" in floor, "lightmap_layers" in crate) == (first, not first)
    with_ao, point = (floor, (8, 8, 0)) if first else (crate, (2, 2, 1))
    assert Shown(with_ao).light(point, layer="ao")[0, 0] == pytest.approx(1, abs=0.02)
    assert light_at([(8, 8, 0), (2, 2, 1)])[:, 0] == pytest.approx(0.907, abs=0.03)


def test_object_that_does_not_render_keeps_its_light(yard):
    _, crate, other = yard
    press()
    other.hide_render, crate.location.x = True, 0
    press()
    assert light_at((-6, -6, 1))[0, 0] == pytest.approx(0.907, abs=0.03)
    other.hide_render = False
    press()
    assert len(pages()) == 1 and light_at((-6, -6, 1))[0, 0] == pytest.approx(0.907, abs=0.03)


def test_the_button_says_what_it_will_do(yard):
    _, crate, other = yard
    assert (overview().action(None), overview().action([crate])) == ("Bake All", "Bake 1 Object")
    assert overview().is_estimate and overview().figures["Pages"] == "1 × 128²"
    estimate = float(overview().figures["Texel"].split()[0])
    press()
    assert overview().figures["Objects"] == "3" and float(overview().figures["Texel"].split()[0]) == pytest.approx(
        estimate, rel=0.25
    )
    crate.location.x += 1
    assert (overview().action(None), overview().action([other])) == ("Update 1 Object", "Update 2 Objects")
    bpy.data.lights["Sun"].energy = 1
    assert overview().action([crate]) == "Bake All"


def test_collections_give_roles_and_scales(yard):
    other = yard[2]
    outer, inner = build.collection("Outer"), build.collection("Inner", linked=False)
    outer.children.link(inner)
    outer.lumel.role, inner.lumel.role, outer.lumel.scale = "cast", "receive", 3
    unlit, fine = build.box(collection=outer, at=(5, 5, 0.5)), build.box(collection=inner, at=(5, -5, 0.5))
    bake(size=512, adaptive=False)
    assert "lightmap_image" not in unlit and density(fine) / density(other) == pytest.approx(3, rel=0.1)


def test_dynamic_objects_leave_no_shadow_and_get_probes(yard):
    _, crate, other = yard
    crate.keyframe_insert("location")
    build.box("Handle", 0.1).parent = crate
    bpy.context.view_layer.objects.active = other
    bpy.ops.rigidbody.object_add(type="ACTIVE")
    assert sorted(overview().movers) == ["Crate", "Handle", "Other"]
    other.rigid_body.enabled = False  # as game engines' static colliders are
    assert sorted(overview().movers) == ["Crate", "Handle"]
    other.rigid_body.enabled = True
    bpy.ops.lumel.mark_dynamic()
    bake()
    assert overview().movers == [] and "lightmap_image" not in crate
    assert Shown(yard[0]).light((2, 3, 0))[0, 0] == pytest.approx(0.907, abs=0.02)
    assert addon.module("operators.stored.probes").stored_probes(bpy.context.scene).valid.any()
    crate.location.x = 5
    assert stale() == []


def test_rigid_body_is_baked_where_it_has_fallen(yard):
    floor, crate, _ = yard
    crate.location.z = 5
    for bpy.context.view_layer.objects.active, kind in ((floor, "PASSIVE"), (crate, "ACTIVE")):
        bpy.ops.rigidbody.object_add(type=kind)
    for frame in range(1, 70):
        bpy.context.scene.frame_set(frame)
    bake(size=256, bounces=0)
    assert light_at((2, 7, 0))[0, 0] > 0.85 and light_at((2, 3, 0))[0, 0] < 0.25 and stale() == []


def test_lightmap_uvs_that_were_edited_by_hand_are_not_kept(yard):
    floor, crate, _ = yard
    press()
    before = Shown(floor).light(grid(9))
    crate.data.uv_layers["Lightmap"].uv.foreach_set("vector", np.random.default_rng(0).random(48).astype("f"))
    crate.data.update()
    assert stale() == ["Crate"]
    press()
    assert stale() == [] and Shown(floor).light(grid(9)) == pytest.approx(before, abs=0.01)
    assert light_at((2, 2, 1))[0, 0] == pytest.approx(0.907, abs=0.03)


def test_object_that_was_baked_whole_stays_whole_after_an_edit_in_edit_mode(yard):
    crate = yard[1]
    press()
    build.select(crate)
    bpy.ops.object.mode_set(mode="EDIT")
    shape = bmesh.from_edit_mesh(crate.data)
    side = max(shape.faces, key=lambda face: face.calc_center_median().x)
    for face in sorted(shape.faces, key=lambda face: face == side):
        face.select_set(face == side)
    bmesh.ops.translate(shape, verts=side.verts, vec=(0.1, 0, 0))
    press(crate)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert light_at((2, 2, 1))[0, 0] == pytest.approx(0.907, abs=0.03)


def test_deleted_layer_comes_back_without_loss_of_light(yard):
    floor, crate, _ = yard
    press(ao=True)
    bpy.data.images.remove(floor["lightmap_layers"]["ao"])
    crate.location.x += 1
    press(ao=True)
    assert light_at((8, -8, 0))[0, 0] == pytest.approx(0.907, abs=0.02) and floor["lightmap_layers"]["ao"]
