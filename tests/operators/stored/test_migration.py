"""Files of format version 1 open whole.

`format_1.blend` is `support.busy.busy_scene`, with a second instance of the kit, baked by Lumel 0.1.0 in Blender 4.5.
Its scatter has vertex light, and its library is `library.blend`.
"""

import shutil
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake, stale
from support.busy import TOPS
from support.exports import export
from support.measure import Shown, light_at

pytestmark = pytest.mark.skipif(bpy.app.version < (4, 5), reason="the file is from Blender 4.5")


@pytest.fixture(autouse=True)
def old_file(scene, tmp_path):
    for path in Path(__file__).parent.glob("*.blend"):
        shutil.copy(path, tmp_path)
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "format_1.blend"))


def stand_ins():
    return sorted(obj.name for obj in bpy.data.objects if "(Lumel)" in obj.name)


def triangles():
    """What the viewport shows, in an order of its own."""
    centres = Shown().corners.mean(1).round(3)
    return centres[np.lexsort(centres.T)]


def migrate():
    addon.module("operators.stored.migration").migrate(bpy.context, None)


def test_untouched_stand_ins_give_their_light_back(tmp_path):
    light, places = light_at(TOPS), len(triangles())
    assert stand_ins() and stale() == [""]
    migrate()
    build.reopen(tmp_path / "migrated.blend")
    assert not stand_ins() and "Lumel Stand-ins" not in bpy.data.collections
    assert all(obj.visible_get() for obj in bpy.context.scene.objects)
    assert light_at(TOPS) == pytest.approx(light, abs=0.02) and len(triangles()) <= places


def test_it_exports_before_it_is_migrated(tmp_path):
    before = stand_ins()
    manifest, _ = export(tmp_path / "out")
    assert manifest["pages"] and stand_ins() == before


def test_next_bake_keeps_the_uvs_and_clear_leaves_nothing():
    kept = [bpy.data.objects[name] for name in ("Floor", "Rigged")]
    uvs = Shown(*kept).uvs
    assert not addon.press(size=256, bounces=0).notices
    assert np.array_equal(Shown(*kept).uvs, uvs) and stale() == [] and light_at(TOPS) == pytest.approx(1, abs=0.03)
    bpy.ops.lumel.clear()
    every = (*bpy.data.objects, *bpy.data.meshes, *bpy.data.images, *bpy.data.node_groups, *bpy.data.collections)
    assert not [data for data in every if "lumel_bake" in data]


def move(obj):
    obj.location.x += 1


def reshape(obj):
    obj.data = obj.data.copy()
    obj.data.vertices[0].co.z += 0.2


def duplicate(obj):
    obj.users_collection[0].objects.link(copy := obj.copy())
    copy.location.y += 2


def give_child(obj):
    build.box("Child", 0.2, at=(0, 0, 1)).parent = obj


def repaint(obj):
    obj.data = obj.data.copy()
    obj.data.materials[0] = build.matte(0.1)


@pytest.mark.parametrize("edit", [move, reshape, duplicate, give_child, repaint])
def test_stand_in_that_the_artist_changed_stays_as_they_left_it(edit):
    def crates():
        kit = triangles()
        return kit[(kit[:, 0] > 1.5) & (kit[:, 1] < -0.6) & (kit[:, 2] > 0.01)]

    edit(obj := bpy.data.objects["Crate (Lumel)"])
    material, before = obj.active_material, crates()
    bake(size=256, bounces=0)
    assert np.array_equal(crates(), before)
    bpy.ops.lumel.clear()
    assert np.array_equal(crates(), before)
    [left] = [bpy.data.objects[name] for name in stand_ins() if name.startswith("Crate")]
    assert left.active_material == material and not left.modifiers and not left.hide_render
