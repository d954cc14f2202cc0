"""Light on meshes that modifiers make, and Lumel's data as it travels through them."""

import bpy
import numpy as np
import pytest
from mathutils import Matrix
from support import addon, build
from support.addon import bake
from support.measure import Shown, light_at, pixels, set_up_cycles, times_covered, uvs_of


@pytest.fixture(autouse=True)
def daylight(scene):
    build.sun()


def evaluated(obj):
    return obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data


def add_modifier(obj, kind):
    if kind == "NODES":
        build.geometry_nodes(
            obj, lambda tree, mesh: build.node(tree, "GeometryNodeSubdivideMesh", {0: mesh}).outputs[0]
        )
        return
    modifier = obj.modifiers.new(kind, kind)
    if kind == "BOOLEAN":
        modifier.object = build.sphere(at=(1.5, 0.5, 0.5))
        modifier.object.hide_render = modifier.object.hide_viewport = True
    if kind == "ARRAY":
        modifier.relative_offset_displace = 1.5, 0, 0


@pytest.mark.parametrize("kind", ["MIRROR", "ARRAY", "SOLIDIFY", "BOOLEAN", "SUBSURF", "NODES", "REMESH"])
def test_modifiers_stay_unapplied(kind, tmp_path):
    box = build.box("Box")
    box.data.transform(Matrix.Translation((1, 0, 0)))
    add_modifier(box, kind)
    bake(size=256, bounces=0)
    build.reopen(tmp_path / "saved.blend")
    box = bpy.data.objects["Box"]
    assert box.modifiers[0].type == kind and len(box.data.polygons) == 6
    shown = Shown(box)
    assert times_covered(shown.uvs) == 1
    triangles, weights = shown.cast((0.9, -0.1, 3), (0, 0, -1))
    normal = weights[0] @ shown.normals[triangles[0]]
    assert shown.light_on(triangles, weights)[0, 0] == pytest.approx(normal[2] / np.linalg.norm(normal), abs=0.02)


def test_render_and_viewport_levels_both_get_uvs():
    box = build.box()
    subdivision = box.modifiers.new("Subdivision", "SUBSURF")
    subdivision.levels, subdivision.render_levels = 1, 3
    bake(size=256, bounces=0)
    viewport = uvs_of(box)
    subdivision.levels = 3
    assert times_covered(np.concatenate([viewport, uvs_of(box)])) == 1
    assert Shown(box).light_on(*Shown(box).cast((0.01, 0.01, 3), (0, 0, -1)))[0, 0] == pytest.approx(1, abs=0.02)


def cut_by(box, other):
    box.modifiers.new("Cut", "BOOLEAN").object = other
    other.location.x = 0.5


def join(box, other):
    build.select(box, other)
    bpy.ops.object.join()


def convert(box, other):
    build.select(other)
    bpy.ops.object.convert(target="MESH")


@pytest.mark.parametrize("target", ["lightmap", "vertex"])
@pytest.mark.parametrize("operation", [cut_by, join, convert])
def test_lumel_knows_its_own_layers_wherever_they_go(operation, target):
    box, other = build.box("Box"), build.box("Other", 0.5, at=(3, 0, 0))
    if operation is convert:
        other.modifiers.new("Bevel", "BEVEL")
    bake([other], target=target, bounces=0)
    operation(box, other)
    assert not bake(target=target, bounces=0).notices
    assert not any("lightmap_uv" in obj for obj in bpy.data.objects)
    bpy.ops.lumel.clear()
    for obj in (obj for obj in bpy.data.objects if obj.type == "MESH"):
        assert not [name for name in evaluated(obj).attributes.keys() if "Lightmap" in name]


def test_artists_map_stays_theirs_when_a_baked_mesh_is_joined_to_it():
    box, other = build.box("Box"), build.box("Other", at=(3, 0, 0))
    box.data.uv_layers.new(name="Lightmap")
    bake([other])
    join(box, other)
    bake()
    bpy.ops.lumel.clear()
    assert box.data.uv_layers.keys() == ["UVMap", "Lightmap"]


def test_corners_in_another_order_keep_their_uvs():
    """As those of a Bevel come in another version of Blender."""
    box = build.box()
    box.modifiers.new("Bevel", "BEVEL").segments = 2
    bake(bounces=0, size=256)
    points, normals = Shown().scattered()
    before, order = light_at(points, normals), uvs_of(box)

    def shuffle(tree, mesh):
        weight = build.node(tree, "FunctionNodeRandomValue").outputs
        inputs = {"Geometry": mesh, "Sort Weight": next(each for each in weight if each.enabled)}
        return build.node(tree, "GeometryNodeSortElements", inputs, domain="FACE").outputs[0]

    build.geometry_nodes(box, shuffle)
    assert box.modifiers[-1].name == "Lumel" and not np.array_equal(uvs_of(box), order)
    assert light_at(points, normals) == pytest.approx(before, abs=1e-3)


def test_uvs_stay_on_their_corners_as_a_generated_mesh_deforms():
    box = build.box()
    box.modifiers.new("Bevel", "BEVEL")
    twist = box.modifiers.new("Twist", "SIMPLE_DEFORM")
    bake(bounces=0)
    before = evaluated(box).uv_layers["Lightmap"].uv
    before, twist.angle = [tuple(uv.vector) for uv in before], 4
    assert [tuple(uv.vector) for uv in evaluated(box).uv_layers["Lightmap"].uv] == before


def set_material(floor):
    floor.data.materials[0] = bpy.data.materials.new("Red")


def move_uv(floor):
    floor.data.uv_layers[0].uv[0].vector.x += 0.01


def move_vertex(floor):
    floor.data.vertices[0].co.z += 0.001


@pytest.mark.parametrize(
    "edit",
    [
        set_material,
        move_uv,
        move_vertex,
        lambda floor: floor.data.shade_smooth(),
        lambda floor: floor.data.uv_layers.new(),
    ],
)
def test_subdivided_vertex_light_hides_no_edit(edit):
    floor = build.plane()
    build.box(at=(0, 0, 1))
    bake(target="vertex", bounces=0)
    floor.location.x += 1
    assert len(evaluated(floor).polygons) > 1
    edit(floor)
    floor.data.update()
    bpy.context.view_layer.update()
    assert len(evaluated(floor).polygons) == 1


@pytest.mark.parametrize("shared", [False, True])
def test_normal_map_without_uvs_renders_the_same(shared, tmp_path):
    def tilted(tree):
        return build.node(tree, "NormalMap", {"Color": (0.8, 0.4, 0.8)}).outputs[0]

    def render():
        bpy.ops.render.render(write_still=True)
        return pixels(bpy.data.images.load(scene.render.filepath))[..., :3]

    ball, scene = build.sphere(material=build.principled(Normal=tilted)), bpy.context.scene
    ball.data.uv_layers.remove(ball.data.uv_layers[0])
    if shared:
        build.add("Copy", ball.data, at=(9, 0, 0))
    build.camera((1, 1, 1), (0, 0, 0))
    set_up_cycles(4, 0)
    scene.render.resolution_x, scene.render.resolution_y, scene.render.filepath = 48, 48, str(tmp_path / "ball.png")
    before = render()
    bake(bounces=0)
    assert before.std() > 0.1 and np.abs(render() - before).mean() < 1e-3


def test_many_subdivided_objects_take_few_evaluations_and_each_keeps_its_own_mesh():
    floors = [build.plane(size=3 + number / 4, at=(6 * number, 0, 0)) for number in range(8)]
    for floor in floors:
        build.box(at=(floor.location.x, 0, 1)).lumel.role = "cast"
    evaluations = []
    bpy.app.handlers.depsgraph_update_post.append(lambda *_: evaluations.append(1))
    try:
        bake(floors[:2], target="vertex", bounces=0)
        few = len(evaluations)
        addon.module("operators.api").clear()
        evaluations.clear()
        bake(floors, target="vertex", bounces=0)
    finally:
        bpy.app.handlers.depsgraph_update_post.pop()
    assert len(evaluations) <= few + 1
    floors[3].data.vertices[0].co.z = 1
    floors[3].data.update()
    bpy.context.view_layer.update()
    assert [len(evaluated(floor).polygons) > 1 for floor in floors] == [number != 3 for number in range(8)]
    assert [floor.dimensions.x for floor in floors] == pytest.approx([3 + number / 4 for number in range(8)])
