"""Exports, validated by Khronos and rendered by real engines in Chromium."""

import json
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import bpy
import numpy as np
import pytest
from support import addon, build, levels, picture
from support.addon import bake
from support.measure import cycles_light, error, from_srgb, read_image, set_up_cycles

pytestmark = pytest.mark.web

HERE = Path(__file__).parent
SIZE = 480, 360

SHOW_FLATTENED = """
const { GLTFLoader } = await import('three/addons/loaders/GLTFLoader.js');
lumel.stage.clear().add((await new GLTFLoader().loadAsync('scene_flat.glb')).scene);
"""


@pytest.fixture(autouse=True)
def plain_view(scene):
    scene.view_settings.view_transform = "Standard"


def export(folder, **settings):
    addon.module("operators.api").export(folder, worker=addon.shared_worker(), **settings)
    (folder / "node_modules").symlink_to(HERE / "node_modules")


def node(script, *arguments):
    return json.loads(
        subprocess.run(
            ["node", HERE / script, *map(str, arguments)], stdout=subprocess.PIPE, check=True, timeout=200
        ).stdout
    )


def linear_pixels(path):
    return from_srgb(read_image(path)[..., :3])


def in_browser(folder, script=""):
    """The page's picture, and what the script returned."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            value = node(
                "render.js",
                shutil.which("chromium"),
                f"http://127.0.0.1:{server.server_port}/",
                *SIZE,
                folder / "shot.png",
                script,
            )
        finally:
            server.shutdown()
    return linear_pixels(folder / "shot.png"), value


def albedo_times_lightmap(folder, layer=None):
    addon.module("operators.api").make_real()
    picture.render_baked(folder / "expected.png", SIZE, layer, view="Standard")
    return linear_pixels(folder / "expected.png")


def prepare_level():
    levels.awkward_level()
    bpy.context.scene.render.resolution_x, bpy.context.scene.render.resolution_y = SIZE


@pytest.mark.parametrize("form", ["hdr", "png"])
def test_validator_reports_no_errors(tmp_path, form):
    prepare_level()
    bake(size=64, density=10)
    export(tmp_path, format=form, flatten=True)
    for name in ("scene.glb", "scene_flat.glb"):
        issues = node("validate.js", tmp_path / name)
        assert issues["numErrors"] == 0, issues["messages"]


@pytest.mark.parametrize(
    ("loader", "script"),
    [("three", ""), ("babylon", ""), ("three", SHOW_FLATTENED)],
    ids=["three", "babylon", "flattened"],
)
def test_render_is_albedo_times_lightmap(tmp_path, loader, script):
    prepare_level()
    bake(size=256, density=40)
    export(tmp_path, loader=loader, flatten=bool(script))
    shot, expected = in_browser(tmp_path, script)[0], albedo_times_lightmap(tmp_path)
    print(f"{loader}: {error(shot, expected):.2%}")
    assert error(shot, expected) < 0.03


@pytest.mark.parametrize(
    ("loader", "settings"),
    [
        ("three", {"format": "webp", "compress": True}),
        ("three", {"format": "rgbm"}),
        ("three", {"format": "exr"}),
        ("babylon", {"format": "webp"}),
    ],
)
def test_loaders_need_only_the_chosen_format(tmp_path, loader, settings):
    prepare_level()
    bake(size=256)
    export(tmp_path, loader=loader, **settings)
    (tmp_path / "lightmap_0.hdr").unlink()
    assert error(in_browser(tmp_path)[0], albedo_times_lightmap(tmp_path)) < 0.03


def test_three_switches_light_groups(tmp_path):
    prepare_level()
    bpy.data.objects["By vertex"].lumel.target = "lightmap"
    bake(size=256, light_groups=True)
    export(tmp_path, loader="three")
    shot, groups = in_browser(tmp_path, "lumel.level.setGroups({'(none)': 0}); return lumel.level.groups")
    assert sorted(groups) == ["(none)", "Lamp"]
    assert error(shot, albedo_times_lightmap(tmp_path, "group Lamp")) < 0.03


def test_three_shades_a_normal_map_by_the_directional_layers(tmp_path):
    tilted = np.array([0.25, -0.15, 0.9566])
    normals = build.image(np.full((2, 2, 3), tilted / 2 + 0.5), float_buffer=False)
    normals.colorspace_settings.name = "Non-Color"

    def mapped(tree):
        return build.node(tree, "NormalMap", {"Color": build.texture(normals)(tree)}).outputs[0]

    build.plane(size=3, material=build.principled(Base_Color=1.0, Normal=mapped))
    build.lamp(at=(4, -3, 2), energy=800)
    build.camera((0, -0.001, 3), (0, 0, 0), 50)
    bake(directional=True)
    export(tmp_path, loader="three")
    centre = in_browser(tmp_path)[0][SIZE[1] // 2, SIZE[0] // 2]
    truth, flat = cycles_light([(0, 0, 0.001)] * 2, [tilted, (0, 0, 1)], samples=1)
    assert truth[0] > 1.5 * flat[0]
    assert centre == pytest.approx(truth, rel=0.04)


def test_three_reads_the_probes(tmp_path):
    build.box("Room", (6, 4, 4), at=(0, 0, 2), inward=True, material=build.matte((0.7, 0.5, 0.3)))
    build.lamp("AREA", at=(-1.5, 1, 3.9), size=1.5)
    bake(probes=True)
    export(tmp_path, loader="three")
    normals = np.vstack([np.eye(3), -np.eye(3)])
    script = f"""
    const THREE = await import('three');
    const probe = lumel.level.probeAt(new THREE.Vector3(0, 1, 1));
    const normals = {normals.tolist()}.map(([x, y, z]) => new THREE.Vector3(x, z, -y));
    return normals.map((normal) => probe.sh.getIrradianceAt(normal, new THREE.Vector3()).toArray());
    """
    shown = np.array(in_browser(tmp_path, script)[1]) / np.pi
    truth = cycles_light([(0, -1, 1)] * 6, normals, samples=4096)
    assert np.abs(shown - truth).mean() / truth.mean() < 0.06
    # Nine harmonics cannot hold a lamp's light on the darkest normals. They span the quadratics, so fit those.
    around = np.random.default_rng(0).normal(size=(400, 3))
    around /= np.linalg.norm(around, axis=1, keepdims=True)

    def quadratics(directions):
        return np.hstack([directions, (directions[:, :, None] * directions[:, None]).reshape(-1, 9)])

    fit = np.linalg.lstsq(quadratics(around), cycles_light([(0, -1, 1)] * 400, around, samples=1024), rcond=1e-6)[0]
    assert error(shown, quadratics(normals) @ fit) < 0.04


def in_cycles(path, samples=48):
    scene = bpy.context.scene
    set_up_cycles(samples, 8)
    scene.cycles.use_denoising, scene.render.filepath = True, str(path)
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    bpy.ops.render.render(write_still=True)
    return read_image(path)[..., :3]


def mean_difference(folder, script=""):
    """Between the page's picture and Cycles', as they are displayed, over the mean of Cycles'."""
    in_browser(folder, script)
    shot, truth = read_image(folder / "shot.png")[..., :3], in_cycles(folder / "cycles.png")
    print(f"{np.abs(shot - truth).mean() / truth.mean():.2%}")
    return np.abs(shot - truth).mean() / truth.mean()


@pytest.mark.parametrize("loader", ["three", "babylon"])
def test_the_whole_look_is_near_cycles(tmp_path, loader):
    levels.showroom()
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = SIZE
    scene.view_settings.view_transform, scene.view_settings.exposure = "AgX", 0.5
    bake(size=512)
    export(tmp_path, loader=loader)
    assert node("validate.js", tmp_path / "scene.glb")["numErrors"] == 0
    assert mean_difference(tmp_path) < 0.08


@pytest.mark.parametrize("loader", ["three", "babylon"])
def test_engine_draws_mixed_lamps_through_their_shadowmask(tmp_path, loader):
    build.plane(size=14)
    build.box(at=(0, 0, 0.5))
    build.sun(2, turn=(50, 0, 120)).lumel.lamp = "shadowmask"
    build.lamp(at=(-2, -0.5, 1.5), color=(1, 0.5, 0.2), energy=120).lumel.lamp = "shadowmask"
    build.lamp("SPOT", at=(2, -2, 2), color=(0.2, 0.4, 1), energy=200, spot_blend=0.5).lumel.lamp = "bounce"
    build.camera((1, -4, 6), (0, 0, 0))
    bpy.context.scene.render.resolution_x, bpy.context.scene.render.resolution_y = SIZE
    bake(size=512)
    export(tmp_path, loader=loader)
    assert mean_difference(tmp_path) < 0.03


@pytest.mark.parametrize("loader", ["three", "babylon"])
def test_joints_between_kit_pieces_do_not_show(tmp_path, loader):
    for x in range(-6, 7):
        for y in range(14):
            build.box("Tile", (1, 1, 0.5), at=(x, y, -0.25))
    build.sun()
    build.camera((0.3, -0.5, 0.7), (0, 3, 0), 50)
    bpy.context.scene.render.resolution_x, bpy.context.scene.render.resolution_y = SIZE
    bake(size=128, bounces=0)
    export(tmp_path, loader=loader)
    assert in_browser(tmp_path)[0][SIZE[1] // 3 :] == pytest.approx(0.5, abs=0.02)
