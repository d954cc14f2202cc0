"""Instances get light without any object being added or hidden."""

import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake, stale
from support.busy import TOPS, busy_scene
from support.exports import Glb, export
from support.measure import Shown, light_at


def outliner():
    bpy.context.view_layer.update()
    return {obj.name: (obj.visible_get(), obj.hide_render, obj.select_get()) for obj in bpy.context.scene.objects}


def exported(folder):
    export(folder)
    return Glb(folder / "scene.glb").json


def meadow(cuts):
    """Ground with a cube on each vertex, and a roof over the half where x is positive."""

    def scatter(tree, mesh):
        cube = build.node(tree, "GeometryNodeMeshCube", {0: (0.05, 0.05, 0.05)}).outputs[0]
        cubes = build.node(tree, "GeometryNodeInstanceOnPoints", {0: mesh, "Instance": cube})
        both = build.node(tree, "GeometryNodeJoinGeometry", {0: cubes.outputs[0]})
        tree.links.new(mesh, both.inputs[0])
        return both.outputs[0]

    build.sun()
    build.plane("Roof", (6, 12), at=(3.1, 0, 1)).lumel.role = "cast"
    build.geometry_nodes(ground := build.plane("Ground", 10, cuts=cuts), scatter)
    return ground


def test_a_bake_adds_and_hides_no_object(tmp_path):
    busy_scene(tmp_path)
    before = outliner()
    bake()
    assert outliner() == before and not bpy.context.scene.collection.children.get("Lumel Stand-ins")


@pytest.mark.parametrize("cuts", [4, 50])
def test_ground_and_what_is_scattered_on_it_are_lit(cuts, tmp_path):
    ground = meadow(cuts)
    assert not bake(size=256, bounces=0).notices
    assert "lightmap_image" in ground
    assert light_at([(-2.3, 0.1, 0), (2.3, 0.1, 0)])[:, 0] == pytest.approx([1, 0], abs=0.02)
    sunlit, shaded = light_at([(-5, 0, 0.025), (5, 0, 0.025)])[:, 0]
    assert sunlit > 0.2 and shaded < 0.01
    shared = {
        item.object.data.as_pointer()
        for item in bpy.context.evaluated_depsgraph_get().object_instances
        if item.is_instance
    }
    assert len(shared) == 1

    before, gltf = outliner(), exported(tmp_path)
    cubes = [
        gltf["nodes"][number]
        for node in gltf["nodes"]
        if node.get("name") == "Ground"
        for number in node.get("children", ())
    ]
    assert len(cubes) == (cuts + 1) ** 2 and outliner() == before
    assert np.ptp([cube.get("translation", (0, 0, 0)) for cube in cubes], axis=0) == pytest.approx(
        [10, 0, 10], abs=1e-4
    )
    wanted = "COLOR_0" if cuts == 50 else "TEXCOORD_1"
    assert all(wanted in gltf["meshes"][cube["mesh"]]["primitives"][0]["attributes"] for cube in cubes)


def test_instances_with_other_viewport_levels_show_light_too():
    build.sun()
    kit = build.collection("Kit", linked=False)
    subdivision = build.box(collection=kit).modifiers.new("Subdivision", "SUBSURF")
    subdivision.levels, subdivision.render_levels, subdivision.subdivision_type = 1, 2, "SIMPLE"
    build.instance_of(kit)
    bake(bounces=0)
    for subdivision.levels in (1, 2):
        assert light_at((0.1, 0.1, 0.5))[0, 0] == pytest.approx(1, abs=0.02)


def test_roles_inside_a_kit_count():
    build.sun()
    kit = build.collection("Kit", linked=False)
    build.box("Lit", collection=kit)
    build.box("Unlit", collection=kit, at=(3, 0, 0)).lumel.role = "cast"
    build.instance_of(kit)
    bake(bounces=0)
    shown = Shown()
    assert np.array_equal(np.isfinite(shown.uvs).all((1, 2)), shown.corners[:, 0, 0] < 2)


def test_make_real_gives_ordinary_objects_with_the_same_light(tmp_path):
    busy_scene(tmp_path)
    bake(size=256, bounces=0)
    triangles, light = len(Shown().corners), light_at(TOPS)
    made = addon.module("operators.api").make_real([bpy.data.objects[name] for name in ("Kit instance", "Scatter")])
    assert sorted(obj.type for obj in made) == ["LIGHT"] + ["MESH"] * 5
    assert all("Lightmap" in obj.data.uv_layers and "lightmap_image" in obj for obj in made if obj.type == "MESH")
    assert len(Shown().corners) == triangles and light_at(TOPS) == pytest.approx(light) and stale() == []
    made[-1].location.x += 0.1
    assert addon.overview().changed == {made[-1].name}
    bpy.ops.lumel.clear()
    assert len(Shown().corners) == triangles


def test_make_real_of_a_crowd_shares_meshes():
    meadow(50)
    bake(bounces=0)
    made = addon.module("operators.api").make_real()
    assert len(made) == 51**2 + 1 and len({obj.data for obj in made}) <= 65
    assert light_at([(-2.3, 0.1, 0), (5, 0, 0.025)])[:, 0] == pytest.approx([1, 0], abs=0.02)


def kit_with(*makers):
    kit = build.collection("Kit", linked=False)
    return kit, *(make(collection=kit) for make in makers)


def test_make_real_keeps_the_light_linking_of_the_owner():
    kit, _ = kit_with(build.box)
    owner, unlit = build.instance_of(kit), build.collection("Unlit", linked=False)
    unlit.objects.link(owner)
    unlit.collection_objects[0].light_linking.link_state = "EXCLUDE"
    build.sun().light_linking.receiver_collection = unlit
    build.world(0.25)
    bake(bounces=0)
    [made] = addon.module("operators.api").make_real()
    assert made.name in bpy.context.scene.objects
    bake(bounces=0)
    assert light_at((0, 0, 0.5))[0, 0] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("is_nested", [False, True])
def test_make_real_keeps_light_linking_within_a_kit(is_nested):
    kit, box, sun = kit_with(build.box, build.sun)
    build.box("Unlit", collection=kit, at=(3, 0, 0))
    sun.light_linking.receiver_collection = lit = build.collection("Lit", linked=False)
    if is_nested:
        lit.children.link(lit := build.collection("Inner", linked=False))
    lit.objects.link(box)
    build.instance_of(kit)
    bake(bounces=0)
    addon.module("operators.api").make_real()
    bake(bounces=0)
    assert light_at([(0, 0, 0.5), (3, 0, 0.5)])[:, 0] == pytest.approx([1, 0], abs=0.02)


def test_make_real_keeps_what_the_next_bake_goes_by():
    kit, _, lamp = kit_with(build.box, build.lamp)
    kit.children.link(props := build.collection("Props", linked=False))
    build.sphere(collection=props, at=(3, 0, 0))
    owner = build.instance_of(kit, collection=(wing := build.collection("Wing")))
    kit.lumel.scale, wing.lumel.scale, owner.lumel.scale, props.lumel.role = 0.5, 2, 3, "cast"
    owner.visible_shadow, owner.lumel.sides, owner.lumel.target, owner.lightgroup = False, "both", "vertex", "Day"
    lamp.light_linking.receiver_collection = wing
    bake(bounces=0)
    made = {obj.name.partition(".")[0]: obj for obj in addon.module("operators.api").make_real()}
    box, roles = made["Box"], addon.module("operators.stored.roles").Roles()
    assert (roles.scale(box), roles.of(box), roles.of(made["Sphere"])) == (3, "receive", "cast")
    assert (box.visible_shadow, box.lumel.sides, box.lumel.target, box.lightgroup) == (False, "both", "vertex", "Day")
    assert made["Point"].light_linking.receiver_collection == wing


def test_make_real_counts_the_scale_of_the_owners_own_mesh_once():
    meadow(1).lumel.scale = 2
    bake(bounces=0)
    assert {obj.lumel.scale for obj in addon.module("operators.api").make_real()} == {2}
