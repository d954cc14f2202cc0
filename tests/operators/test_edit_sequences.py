"""Random sequences of edits, bakes, undos, saves and Clears, against the same edits without Lumel."""

import bpy
import numpy as np
import pytest
from support import addon, build
from support.fingerprint import differences, fingerprint
from support.measure import Shown, error, times_covered

STEPS = 14


def small_level():
    build.empty_scene()
    build.sun(turn=(35, 10, 0))
    build.world(0.3)
    build.plane(size=16)
    kit = build.collection("Kit", linked=False)
    build.box("Piece", collection=kit, at=(0, 0, 0.6))
    build.instance_of(kit, at=(-3, 3, 0)).name = "Prop 0"
    build.box("Prop 1", at=(3, 3, 0.6)).modifiers.new("Bevel", "BEVEL")
    build.add("Prop 2", build.box("Prop 3", at=(3, -3, 0.6)).data, at=(-3, -3, 0.6))


def edit(seed):
    """The same on any file that has the same objects."""
    random, objects = np.random.default_rng(seed), bpy.context.scene.collection.objects
    props = sorted((obj for obj in objects if obj.name.startswith("Prop")), key=lambda obj: obj.name)
    obj, place = props[random.integers(len(props))], random.uniform(-6, 6, 2)
    shape = obj if obj.type == "MESH" else bpy.data.objects["Piece"]
    match random.choice(["move", "move", "scale", "copy", "add", "delete", "reshape", "paint", "lamp", "role"]):
        case "move":
            obj.location.xy, obj.rotation_euler.z = place, place[0]
        case "scale":
            obj.scale.x *= 1.4
        case "copy":
            objects.link(copy := obj.copy())
            copy.name, copy.location.xy = f"Prop {seed}", place
        case "add":
            build.cylinder(f"Prop {seed}", segments=12, at=(*place, 0.6))
        case "delete" if len(props) > 2:
            bpy.data.objects.remove(obj)
        case "reshape":
            shape.data.vertices[1].co.z += 0.3
        case "paint":
            shape.active_material.node_tree.nodes[-1].inputs[0].default_value = (*random.random(3), 1)
        case "lamp":
            bpy.data.objects["Sun"].rotation_euler.z += 1
        case "role":
            obj.lumel.role = "cast" if obj.lumel.role == "receive" else "receive"


def artists_data(path):
    build.reopen(path)
    build.reopen(path)  # which drops what had no user, and then what only that used
    return fingerprint()


@pytest.mark.parametrize("seed", range(6))
def test_the_artists_data_and_the_light_survive_any_sequence(seed, tmp_path):
    random, api = np.random.default_rng(seed), addon.module("operators.api")
    small_level()
    addon.press(size=256)
    bpy.ops.ed.undo_push()
    history = [[]]  # the edits that each undo step holds
    for step in range(STEPS):
        action = random.choice(["edit", "press", "some", "undo", "save", "clear"], p=[0.45, 0.2, 0.1, 0.1, 0.1, 0.05])
        edits, floor = history[-1], bpy.data.objects["Floor"]
        if action == "undo" and len(history) > 1:
            bpy.ops.ed.undo()
            history.pop()
            continue
        if action == "edit":
            edit(100 * seed + step + 10)
            edits = [*edits, 100 * seed + step + 10]
        elif action == "press":
            addon.press(size=256)
        elif action == "some":
            addon.bake([floor], size=256)
        elif action == "clear":
            api.clear(None if step % 2 else [floor])
        elif action == "save":
            build.reopen(tmp_path / "level.blend")
            history = []
        bpy.ops.ed.undo_push()
        history.append(edits)

    addon.press(size=256)
    assert addon.stale() == []
    receiving = [obj for obj in bpy.context.scene.objects if obj.type != "LIGHT" and obj.lumel.role == "receive"]
    shown = Shown(*receiving)
    images = np.array([holder["lightmap_image"].session_uid for holder in shown.holders])[shown.holder]
    assert all(times_covered(shown.uvs[images == image]) == 1 for image in set(images))
    points, normals = shown.scattered(1500)
    points, normals = points[normals[:, 2] > -0.5], normals[normals[:, 2] > -0.5]
    light = shown.light(points, normals)
    api.clear()
    with_lumel = artists_data(tmp_path / "level.blend")

    small_level()
    for each in history[-1]:
        edit(each)
    assert differences(artists_data(tmp_path / "level.blend"), with_lumel) == {}
    addon.bake(size=256)
    receiving = [obj for obj in bpy.context.scene.objects if obj.type != "LIGHT" and obj.lumel.role == "receive"]
    assert error(light, Shown(*receiving).light(points, normals)) < 0.025
