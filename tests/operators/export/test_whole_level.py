"""All of the level arrives: any material, rigs, morphs, animation, properties and instances."""

import bpy
import numpy as np
import pytest
from support import build
from support.addon import bake
from support.exports import Glb, export, read_page
from support.fingerprint import differences, fingerprint
from support.measure import bilinear, light_at


@pytest.fixture(autouse=True)
def daylight(scene):
    build.sun()


def exported(folder, **settings):
    bake(size=64, bounces=0)
    before = fingerprint()
    export(folder, **settings)
    assert differences(before, fingerprint()) == {}
    return Glb(folder / "scene.glb")


def shader(kind, **inputs):
    return lambda tree: build.node(tree, kind, inputs)


def mixed(tree):
    parts = (
        shader("BsdfDiffuse", Color=(1, 0, 0))(tree),
        shader("BsdfAnisotropic", Color=(0, 0, 1), Roughness=0.2)(tree),
    )
    return build.node(tree, "MixShader", {0: 0.25, 1: parts[0].outputs[0], 2: parts[1].outputs[0]})


@pytest.mark.parametrize(
    ("make", "color", "metallic", "roughness"),
    [
        (shader("BsdfDiffuse", Color=(0.1, 0.5, 0.2)), (0.1, 0.5, 0.2), 0, 1),
        (shader("BsdfAnisotropic", Color=(0.9, 0.6, 0.2), Roughness=0.3), (0.9, 0.6, 0.2), 1, 0.3),
        (shader("BsdfGlass", Color=(0.9, 1, 0.9), Roughness=0.1), (0.9, 1, 0.9), 0, 0.1),
        (shader("Emission", Color=(1, 0.5, 0), Strength=4), (0, 0, 0), 0, 1),
        (mixed, (0.75, 0, 0.25), 0.25, 0.8),
    ],
)
def test_any_shader_becomes_a_fitting_material(tmp_path, make, color, metallic, roughness):
    build.plane()
    build.box("Thing", material=build.material(make), at=(0, 0, 1))
    material = exported(tmp_path).material("Thing")
    pbr, extensions = material["pbrMetallicRoughness"], material["extensions"]
    found = *pbr["baseColorFactor"][:3], pbr.get("metallicFactor", 1), pbr.get("roughnessFactor", 1)
    assert found == pytest.approx((*color, metallic, roughness), abs=0.005)
    assert ("KHR_materials_transmission" in extensions) == (roughness == 0.1)
    glow = np.multiply(
        material.get("emissiveFactor", 0),
        extensions.get("KHR_materials_emissive_strength", {}).get("emissiveStrength", 1),
    )
    assert glow == pytest.approx(0 if any(color) else (4, 2, 0), abs=0.01)


@pytest.mark.parametrize("space", ["UV", "Generated", "Object"])
def test_procedural_colour_is_baked_to_a_texture(tmp_path, space):
    def ramp(tree):
        place = build.node(tree, "TexCoord").outputs[space]
        shift = build.node(tree, "VectorMath", {0: place, 1: (0.5 * (space == "Object"),) * 2 + (0,)}, operation="ADD")
        return build.node(tree, "VectorMath", {0: shift.outputs[0], 1: (1, 1, 0)}, operation="MULTIPLY").outputs[0]

    build.plane(size=1, cuts=4, material=build.principled(Base_Color=ramp))
    glb = exported(tmp_path)
    [primitive], use = glb.primitives("Floor"), glb.material("Floor")["pbrMetallicRoughness"]["baseColorTexture"]
    triangles = glb.values(primitive["indices"]).reshape(-1, 3)
    places, uvs = (glb.values(primitive["attributes"][name])[triangles].mean(1) for name in ("POSITION", "TEXCOORD_0"))
    assert use["texCoord"] == 0
    assert bilinear(glb.texture(use, tmp_path), uvs)[:, :2] == pytest.approx(places[:, ::2] * [1, -1] + 0.5, abs=0.02)


def one_bone():
    rig = build.add("Rig", bpy.data.armatures.new("Rig"))
    build.select(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    rig.data.edit_bones.new("Bone").tail = 0, 0, 1
    bpy.ops.object.mode_set(mode="OBJECT")
    return rig


def animated_nodes(glb):
    return [channel["target"]["node"] for each in glb.json["animations"] for channel in each["channels"]]


def test_rigs_morphs_and_animation_survive(tmp_path):
    rig = one_bone()
    flag, face, door = build.box("Flag"), build.box("Face", at=(3, 0, 0)), build.box("Door", at=(-3, 0, 0))
    flag.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
    flag.modifiers.new("Bevel", "BEVEL")
    flag.parent = flag.modifiers.new("Rig", "ARMATURE").object = rig
    face.shape_key_add(name="Basis")
    face.shape_key_add(name="Smile").data[0].co.z -= 0.25
    flag.data.materials.append(build.matte(0.1))
    flag.data.polygons[0].material_index = 1
    build.add("Twin", face.data, at=(6, 0, 0))
    build.box("Handle", 0.1, at=(0, 1, 0)).parent = door
    for frame in (1, 30):
        door.keyframe_insert("location", frame=frame)
        door.location.x -= 1
    bpy.context.scene.frame_set(1)
    glb = exported(tmp_path)
    nodes = {node.get("name"): node for node in glb.json["nodes"]}
    (skinned, _), [morphed] = glb.primitives("Flag"), glb.primitives("Twin")
    assert "skin" in nodes["Flag"] and {"JOINTS_0", "WEIGHTS_0", "TEXCOORD_1"} <= skinned["attributes"].keys()
    assert len(glb.values(skinned["indices"])) > 36 and "TEXCOORD_1" in morphed["attributes"]
    assert glb.values(morphed["targets"][0]["POSITION"]).min() == pytest.approx(-0.25)
    assert glb.json["meshes"][nodes["Twin"]["mesh"]]["extras"]["targetNames"] == ["Smile"]
    moved = {glb.json["nodes"][number]["name"] for number in animated_nodes(glb)}
    assert "Door" in moved and [glb.json["nodes"][child]["name"] for child in nodes["Door"]["children"]] == ["Handle"]


@pytest.mark.parametrize("is_also_in_the_scene", [False, True])
def test_each_instance_of_a_collection_gets_its_rig_and_animation(tmp_path, is_also_in_the_scene):
    build.plane()
    rig, flag, door = one_bone(), build.box("Flag", at=(0, 0, 1)), build.box("Door", at=(2, 0, 1))
    flag.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
    flag.parent = flag.modifiers.new("Rig", "ARMATURE").object = rig
    (handle := build.box("Handle", 0.1, at=(0, 1, 0))).parent = door
    for frame in (1, 30):
        for mover in (door, rig.pose.bones["Bone"]):
            mover.keyframe_insert("location", frame=frame)
            mover.location.x -= 1
    bpy.context.scene.frame_set(1)
    kit, outer = build.collection("Kit", linked=is_also_in_the_scene), build.collection("Outer", linked=False)
    for obj in (rig, flag, door, handle):
        obj.users_collection[0].objects.unlink(obj)
        kit.objects.link(obj)
    kit.instance_offset = 0, 1, 0
    build.instance_of(kit, at=(0, 5, 0), turn=(0, 0, 90))
    for x in (5, 10):
        build.instance_of(kit, at=(x, 0, 0), collection=outer)
    build.instance_of(outer, at=(0, -5, 0), scale=(2, 2, 2))
    glb = exported(tmp_path)
    nodes, places, moved = glb.json["nodes"], glb.world_matrices(), animated_nodes(glb)

    def named(stem):
        return [number for number, node in enumerate(nodes) if node.get("name", "").startswith(stem)]

    shown = bpy.context.evaluated_depsgraph_get().object_instances
    handles = sorted(item.matrix_world.translation[:] for item in shown if item.object.name == "Handle")
    found = sorted(places[nodes[number]["name"]][:3, 3].tolist() for number in named("Handle"))
    assert len(handles) == 3 + is_also_in_the_scene and np.allclose(found, handles, atol=1e-4)
    assert all(door in moved and nodes[door]["children"][0] in named("Handle") for door in named("Door"))
    joints = [glb.json["skins"][nodes[flag]["skin"]]["joints"][0] for flag in named("Flag")]
    assert len(set(joints)) == len(glb.json["skins"]) == len(handles) and set(joints) <= set(moved)
    assert all("mesh" in nodes[number] for stem in ("Flag", "Door", "Handle") for number in named(stem))


def test_lamps_in_instanced_collections_are_exported_with_their_own_shadowmask(tmp_path):
    build.plane()
    kit = build.collection("Kit", linked=False)
    for x in (-1, 1):
        build.lamp(at=(x, 0, 2), collection=kit).lumel.lamp = "shadowmask"
    build.instance_of(kit, at=(0, 1, 0)).name = "Pair"
    build.box(size=0.3, at=(-1, 1, 1))
    bake(size=64, bounces=0)
    manifest, _ = export(tmp_path)
    places, mask = Glb(tmp_path / "scene.glb").world_matrices(), manifest["pages"][0]["layers"]["shadowmask"]
    assert mask["lamps"] == [lamp["name"] for lamp in manifest["lamps"]] == ["Pair", "Pair (2)"]
    assert np.allclose(sorted(places[name][:3, 3].tolist() for name in mask["lamps"]), [(-1, 1, 2), (1, 1, 2)])
    [passing] = light_at([(-1, 1, 0)], layer="shadowmask")
    assert passing[:2] == pytest.approx([float(places[name][0, 3] > 0) for name in mask["lamps"]], abs=0.05)


def test_places_properties_and_unlit_instances_survive(tmp_path):
    floor, marker = build.plane(), build.add("Marker", None, at=(1, 2, 3), turn=(10, 20, 30), scale=(1, 3, -1))
    floor["surface"], floor.data["steps"], floor.active_material["sound"] = "gravel", [1, 2], {"pitch": 0.5}
    build.box("Follower").constraints.new("COPY_LOCATION").target = marker
    build.box("Sheared", turn=(0, 0, 45)).parent = marker
    kit = build.collection("Kit", linked=False)
    build.box("Rock", collection=kit, at=(0, 0, 0.5))
    build.instance_of(kit, at=(9, 0, 0)).lumel.role = "cast"
    glb = exported(tmp_path)
    places, [node] = glb.world_matrices(), [node for node in glb.json["nodes"] if node.get("name") == "Floor"]
    for name in ("Marker", "Follower", "Sheared"):
        assert places[name] == pytest.approx(np.array(bpy.data.objects[name].matrix_world), abs=1e-4), name
    assert places["Rock"][:3, 3] == pytest.approx((9, 0, 0.5), abs=1e-5)
    assert node["extras"] == {"surface": "gravel"} and glb.json["meshes"][node["mesh"]]["extras"] == {"steps": [1, 2]}
    assert glb.material("Floor")["extras"] == {"sound": {"pitch": 0.5}, "lumel": {"page": 0}}


def test_copies_of_a_mesh_share_all_but_their_lightmap_uvs(tmp_path):
    first = build.sphere("First")
    build.add("Second", first.data, at=(2, 0, 0), turn=(20, 30, 40))
    glb = exported(tmp_path)
    [a], [b] = glb.primitives("First"), glb.primitives("Second")
    assert a["indices"] == b["indices"]
    assert [name for name in a["attributes"] if a["attributes"][name] != b["attributes"][name]] == ["TEXCOORD_1"]


@pytest.mark.parametrize("loader", ["none", "godot", "unity", "unreal"])
def test_every_texture_has_a_source(tmp_path, loader):
    build.plane()
    gltf = exported(tmp_path, loader=loader).json
    assert all("source" in texture for texture in gltf.get("textures", ()))
    assert any(name.startswith("MOZ") for name in gltf.get("extensionsUsed", ())) == (loader == "none")


@pytest.mark.skipif(bpy.app.version < (5, 0), reason="earlier versions have one working space")
@pytest.mark.parametrize("space", ["ACEScg", "Linear Rec.2020"])
def test_colours_leave_in_rec709(tmp_path, space):
    build.plane(material=build.matte((0.7, 0.2, 0.1)))
    bpy.data.lights["Sun"].color = 0.2, 0.5, 1
    bpy.ops.wm.set_working_color_space(working_space=space, convert_colors=True)
    assert bpy.data.lights["Sun"].color[0] > 0.3
    bake(size=32)
    manifest, _ = export(tmp_path, format="exr")
    color = Glb(tmp_path / "scene.glb").material("Floor")["pbrMetallicRoughness"]["baseColorFactor"]
    assert color[:3] == pytest.approx((0.7, 0.2, 0.1), abs=0.005)
    assert read_page(tmp_path, manifest["pages"][0]["layers"]["light"])[16, 16, :3] == pytest.approx(
        (0.2, 0.5, 1), abs=0.01
    )
