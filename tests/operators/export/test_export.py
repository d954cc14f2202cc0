import os

import bpy
import numpy as np
import pytest
from support import addon, build
from support.addon import bake
from support.exports import Glb, export, read_page
from support.fingerprint import differences, fingerprint
from support.levels import awkward_level
from support.measure import Shown, bilinear, error, pixels


@pytest.mark.parametrize(
    ("form", "tolerance", "dtype"),
    [
        ("hdr", 0.01, "f"),
        ("exr", 0.001, "f2"),
        ("exr_full", 0, "f"),
        ("png", 0.01, float),
        ("rgbm", 0.01, float),
        ("webp", 0.012, float),
    ],
)
def test_each_format_reads_back_with_values_above_one(tmp_path, form, tolerance, dtype):
    floor = build.plane()
    build.lamp(at=(1, 0.5, 1), energy=300, color=(1, 0.7, 0.4))
    bake()
    manifest, _ = export(tmp_path, format=form)
    baked, read = (
        pixels(floor["lightmap_image"])[::-1, :, :3],
        read_page(tmp_path, manifest["pages"][0]["layers"]["light"]),
    )
    assert read.max() > 7 and read.dtype == dtype
    assert error(read, baked) <= tolerance


def test_clipping_is_reported(tmp_path):
    build.plane()
    build.lamp(at=(0, 0, 1))
    bake()
    manifest, [notice] = export(tmp_path, format="png", exposure_scale=1)
    assert manifest["pages"][0]["layers"]["light"]["clipped"] == pytest.approx(
        np.pi * (2.533 ** (2 / 3) - 1) / 16, rel=0.05
    )
    assert "clipped" in notice.message


@pytest.mark.parametrize("settings", [{"size": 256}, {"size": 64, "density": 10}])
def test_gltf_binds_each_object_to_its_own_light(tmp_path, settings):
    awkward_level()
    bake(**settings)
    before = fingerprint()
    manifest, _ = export(tmp_path, flatten=True, loader="three")
    assert differences(before, fingerprint()) == {}
    assert (len(manifest["pages"]) > 1) == ("density" in settings)
    assert all(name.replace("_", "").replace(".", "").replace("-", "").isalnum() for name in manifest["files"])

    [drum] = addon.module("operators.api").make_real()  # which gives the instance a name to find it by
    assert drum.name == "Drum.001"
    bpy.data.objects["Drum"].name, drum.name = "Source", "Drum"
    model, shown = Glb(tmp_path / "scene.glb"), Shown()
    assert sorted(entry["name"] for entry in manifest["objects"]) == sorted(holder.name for holder in shown.holders)
    assert sum("mesh" in node for node in model.json["nodes"]) == len(shown.holders)
    for entry in manifest["objects"]:
        own = Shown(bpy.data.objects[entry["name"]])
        expected = np.average(own.light_on(np.arange(len(own.uvs)), np.full((len(own.uvs), 3), 1 / 3)), axis=0)
        found = []
        for primitive in model.primitives(entry["name"]):
            corners, material = (
                model.values(primitive["indices"]).reshape(-1, 3),
                model.json["materials"][primitive["material"]],
            )
            if "vertex_scale" in entry:
                found.append(
                    model.values(primitive["attributes"]["COLOR_0"])[corners, :3].mean(1) * entry["vertex_scale"]
                )
                continue
            binding = material["extensions"]["MOZ_lightmap"]
            assert (binding["texCoord"], binding["intensity"]) == (1, pytest.approx(np.pi))
            source = model.json["textures"][binding["index"]]["extensions"]["MOZ_texture_rgbe"]["source"]
            layer = manifest["pages"][entry["page"]]["layers"]["light"]
            assert model.json["images"][source]["uri"] == layer["file"]
            found.append(
                bilinear(
                    read_page(tmp_path, layer), model.values(primitive["attributes"]["TEXCOORD_1"])[corners].mean(1)
                )
            )
        assert np.concatenate(found).mean(0) == pytest.approx(expected, rel=0.02), entry["name"]


def test_existing_layout_is_exported_with_its_offsets_applied(tmp_path):
    first = build.plane("A", 1)
    first.data.uv_layers[0].name = "Lightmap"
    build.add("B", first.data, at=(2, 0, 0), turn=(60, 0, 0))
    build.sun()
    bake(layout="existing", bounces=0)
    manifest, _ = export(tmp_path)
    model, page = Glb(tmp_path / "scene.glb"), read_page(tmp_path, manifest["pages"][0]["layers"]["light"])
    light = [
        bilinear(page, model.values(model.primitives(name)[0]["attributes"]["TEXCOORD_1"])).mean() for name in "AB"
    ]
    assert light == pytest.approx([1, 0.5], rel=0.01)


def test_export_never_harms_other_files(tmp_path, refused):
    build.plane()
    build.sun()
    bake()
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "index.html").write_text("mine")
    with refused(r"index\.html is not as Lumel wrote it"):
        export(tmp_path, loader="three")
    assert sorted(os.listdir(tmp_path)) == ["index.html", "notes.txt"]
    export(tmp_path, format="exr", loader="godot")
    (tmp_path / "lumel.gd").write_text("edited")
    export(tmp_path, format="hdr")
    assert sorted(os.listdir(tmp_path)) == [
        "index.html",
        "lightmap_0.hdr",
        "lightmaps.json",
        "lumel.gd",
        "notes.txt",
        "reflections.hdr",
        "scene.glb",
        "sky.hdr",
        "view.png",
    ]


def test_export_button(tmp_path):
    build.plane()
    build.sun()
    assert not bpy.ops.lumel.export.poll()
    bake()
    assert bpy.ops.lumel.export(directory=str(tmp_path / "new folder"), loader="unity") == {"FINISHED"}
    assert (tmp_path / "new folder" / "LumelLightmaps.cs").exists()


@pytest.mark.parametrize("mirror", [1, -1])
def test_faces_with_two_sides_are_written_twice_and_culled(tmp_path, mirror):
    build.plane(size=8)
    build.plane("Canopy", 2, at=(0, 0, 1), scale=(mirror, 1, 1))
    build.sun()
    bake()
    before = fingerprint()
    manifest, _ = export(tmp_path)
    assert differences(before, fingerprint()) == {}
    glb, page = Glb(tmp_path / "scene.glb"), read_page(tmp_path, manifest["pages"][0]["layers"]["light"])
    (top, bottom), [floor] = glb.primitives("Canopy"), glb.primitives("Floor")
    assert [glb.json["materials"][each["material"]].get("doubleSided") for each in (top, bottom, floor)] == [
        None,
        None,
        True,
    ]
    assert top["attributes"]["POSITION"] == bottom["attributes"]["POSITION"] and "TEXCOORD_2" not in top["attributes"]
    for primitive, up, (least, most) in ((top, 1, (0.98, 1.02)), (bottom, -1, (0, 0.4))):
        triangles = glb.values(primitive["indices"]).reshape(-1, 3)
        positions, normals, uvs = (
            glb.values(primitive["attributes"][name])[triangles] for name in ("POSITION", "NORMAL", "TEXCOORD_1")
        )
        assert (
            len(triangles) == 2
            and (np.cross(*(positions[:, 1:] - positions[:, :1]).swapaxes(0, 1))[:, 1] * up > 0).all()
        )
        light = bilinear(page, uvs.mean(1))[:, 0]
        assert (normals[..., 1] * up > 0).all() and ((least <= light) & (light <= most)).all()
