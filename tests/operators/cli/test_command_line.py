import json
import os
import subprocess
import sys
import time

import bpy
import numpy as np
import pytest
from support import addon, build
from support.measure import light_at, pixels

pytestmark = pytest.mark.module


def lumel(*arguments):
    command = addon.command_line("bake", *arguments)
    return subprocess.run(
        command, env=addon.python_environment(), capture_output=True, text=True, timeout=200, check=False
    )


def level(path, strength=1.0):
    build.empty_scene()
    build.select(build.plane())
    build.box(at=(1, 1, 0.5), collection=build.collection("Props"))
    build.sun(strength * np.pi)
    bpy.context.scene.lumel.size, bpy.context.scene.lumel.bounces = 64, 0
    return build.save(path)


def statuses(report):
    return [entry["status"] for entry in json.loads(report.read_text())["files"]]


def test_bake_uses_the_files_settings_and_leaves_the_input(tmp_path):
    source = level(tmp_path / "it's a $(level) é.blend")
    before = source.read_bytes()
    run = lumel(
        source,
        "-o",
        tmp_path / "new" / "out.blend",
        "--report",
        tmp_path / "report.json",
        "--export",
        tmp_path / "game",
    )
    assert run.returncode == 0 and "%" in run.stderr and source.read_bytes() == before
    [entry] = json.loads((tmp_path / "report.json").read_text())["files"]
    assert entry["pages"] == [64] and entry["objects"] == 2 and entry["stages"]["Lighting texels"] > 0
    assert (tmp_path / "game" / "scene.glb").exists()
    (tmp_path / "game" / "notes.txt").write_text("mine")
    assert "up to date" in lumel(source, "-o", tmp_path / "new" / "out.blend", "--export", tmp_path / "game").stdout
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "new" / "out.blend"))
    assert light_at([(-1, -1, 0), (1, 1, 1)]) == pytest.approx(1, rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "SOURCE"], "--in-place"),
        ([], "say where"),
        (["--in-place", "--size", "3"], "Size is 3"),
        (["--in-place", "--sky", "-1"], "--sky is -1"),
        (["--in-place", "--density", "nan"], "Density is nan"),
        (["--in-place", "--quality", "best"], "draft"),
    ],
)
def test_wrong_arguments_exit_with_2(tmp_path, arguments, message):
    source = level(tmp_path / "level.blend")
    run = lumel(source, *(source if argument == "SOURCE" else argument for argument in arguments))
    assert run.returncode == 2 and message in run.stderr


def test_filters_and_in_place(tmp_path):
    source = level(tmp_path / "level.blend")
    bpy.context.scene.name = "Level"
    bpy.context.window.scene = bpy.data.scenes.new("Empty")
    build.save(source)
    assert "no object named 'Nope'" in lumel(source, "--in-place", "--scene", "Level", "--object", "Nope").stderr
    assert lumel(source, "--in-place", "--scene", "Level", "--collection", "Props", "--size", "32").returncode == 0
    bpy.ops.wm.open_mainfile(filepath=str(source))
    assert bpy.data.objects["Box"]["lightmap_image"].size[0] == 32 and "lightmap_image" not in bpy.data.objects["Floor"]


def test_batch_takes_other_formats_and_goes_on_after_a_bad_file(tmp_path):
    level(tmp_path / "a.blend")
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "b.glb"))
    bpy.ops.export_scene.fbx(filepath=str(tmp_path / "c.fbx"), object_types={"MESH"})
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "d.obj"))
    (tmp_path / "broken.blend").write_text("not a blend")
    inputs = [tmp_path / name for name in ("broken.blend", "a.blend", "missing.obj", "b.glb", "c.fbx", "d.obj")]
    run = lumel(*inputs, "-o", tmp_path / "out", "--size", "64", "--sky", "0.5", "--report", tmp_path / "report.json")
    assert run.returncode == 1 and "broken.blend: error" in run.stderr and "Traceback" not in run.stderr
    assert statuses(tmp_path / "report.json") == ["failed", "baked", "failed", "baked", "baked", "baked"]
    for name in "bcd":
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out" / f"{name}.blend"))
        assert light_at((1, 1, 1)) == pytest.approx(0.5, rel=0.01)


def test_second_run_skips_what_has_not_changed(tmp_path):
    from PIL import Image

    bpy.data.libraries.write(str(tmp_path / "library.blend"), {build.matte(0.3)})
    Image.new("RGB", (2, 2), "red").save(tmp_path / "paint.png")
    sources = [level(tmp_path / "plain.blend"), level(tmp_path / "textured.blend")]
    bpy.data.objects["Box"].active_material = build.principled(
        Base_Color=build.texture(bpy.data.images.load(str(tmp_path / "paint.png")))
    )
    build.save(sources[1])
    sources.append(level(tmp_path / "linking.blend"))
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (offered, loaded):
        loaded.materials = offered.materials
    bpy.data.objects["Box"].active_material = loaded.materials[0]
    build.save(sources[2])

    def run(*more):
        assert lumel(*sources, "-o", tmp_path / "out", "--report", tmp_path / "report.json", *more).returncode == 0
        return statuses(tmp_path / "report.json")

    assert run() == ["baked"] * 3
    assert run() == ["skipped"] * 3
    Image.new("RGB", (2, 2), "blue").save(tmp_path / "paint.png")
    build.empty_scene()
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {build.matte(0.6)})
    assert run() == ["skipped", "baked", "baked"]
    (tmp_path / "out" / "plain.blend").unlink()
    assert run() == ["baked", "skipped", "skipped"]
    assert run("--seed", "1") == ["baked"] * 3


def test_embedded_scripts_never_run(tmp_path):
    """Even in a Blender that is set to run them."""
    source = level(tmp_path / "level.blend")
    script = bpy.data.texts.new("setup.py")
    script.write(f"open({str(tmp_path / 'ran')!r}, 'w')")
    script.use_module = True
    build.save(source)
    trusting = "import bpy; bpy.context.preferences.filepaths.use_scripts_auto_execute = True"

    def runs_it(code):
        command = [sys.executable, "-P", "-c", f"{trusting}; {code}", "bake", source, "-o", tmp_path / "out.blend"]
        subprocess.run(command, env=addon.python_environment(), check=True, timeout=200)
        return (tmp_path / "ran").exists()

    assert not runs_it("import lumel.operators.cli.__main__")
    assert runs_it(f"bpy.ops.wm.open_mainfile(filepath={str(source)!r})")


@pytest.fixture
def farm():
    import distributed

    environment = {"PYTHONPATH": str(addon.REPOSITORY), "OPENBLAS_NUM_THREADS": "1"}
    with distributed.LocalCluster(
        n_workers=0, dashboard_address="127.0.0.1:0", host="127.0.0.1", processes=False, protocol="tcp"
    ) as cluster:
        command = [
            *addon.command_line()[:3],
            "distributed.cli.dask_worker",
            cluster.scheduler_address,
            "--no-nanny",
            "--no-dashboard",
            "--nthreads=1",
            "--host=127.0.0.1",
        ]
        workers = []

        def add_worker():
            workers.append(subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL))

        add_worker()
        add_worker()
        with distributed.Client(cluster) as client:
            client.wait_for_workers(2, timeout=60)
        yield cluster, workers, add_worker
        for worker in workers:
            worker.kill()
            worker.wait()


def baked_pixels(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return pixels(bpy.data.objects["Floor"]["lightmap_image"])


def test_farm_gives_the_same_pixels_even_if_its_workers_die(tmp_path, farm):
    cluster, workers, add_worker = farm
    source, settings = level(tmp_path / "level.blend"), ["--size", "1024", "--bounces", "-1"]
    for x in range(12):
        build.box(at=(x - 6, 3, 0.5), size=0.9)
    assert lumel(build.save(source), "-o", tmp_path / "local.blend", *settings).returncode == 0

    command = addon.command_line(
        "bake", source, "-o", tmp_path / "farm.blend", "--scheduler", cluster.scheduler_address, *settings
    )
    with subprocess.Popen(command, env=addon.python_environment()) as run:
        while not all(worker.processing for worker in list(cluster.scheduler.workers.values())):
            assert run.poll() is None, "the workers were never both busy"
            time.sleep(0.005)
        for worker in workers:
            worker.kill()
        add_worker()
        assert run.wait(200) == 0
    assert np.array_equal(baked_pixels(tmp_path / "farm.blend"), baked_pixels(tmp_path / "local.blend"))


def test_farm_spreads_a_batch(tmp_path, farm):
    sources = [level(tmp_path / f"{strength}.blend", strength) for strength in (1, 2)]
    run = lumel(
        *sources,
        tmp_path / "missing.blend",
        "-o",
        tmp_path / "out",
        "--scheduler",
        farm[0].scheduler_address,
        "--report",
        tmp_path / "report.json",
    )
    assert run.returncode == 1 and statuses(tmp_path / "report.json") == ["baked", "baked", "failed"]
    assert [baked_pixels(tmp_path / "out" / source.name)[..., 0].max() for source in sources] == pytest.approx(
        [1, 2], rel=0.01
    )


@pytest.mark.skipif(sys.platform == "win32", reason="making a link takes a privilege")
def test_in_place_follows_a_link(tmp_path):
    source, link = level(tmp_path / "level.blend"), tmp_path / "link.blend"
    before = source.read_bytes()
    link.symlink_to(source)
    assert lumel(link, "--in-place", "--size", "32").returncode == 0
    assert link.is_symlink() and (tmp_path / "level.blend1").read_bytes() == before != source.read_bytes()


def test_in_place_keeps_the_world_the_frame_and_a_backup(tmp_path):
    source = level(tmp_path / "level.blend")
    build.world(0.1).name, bpy.context.scene.frame_current = "Dusk", 7
    for frame in (1, 20):
        bpy.data.objects["Box"].keyframe_insert("location", frame=frame)
    before = build.save(source).read_bytes()
    assert lumel(source, "--in-place", "--sky", "1", "--size", "32", "--export", tmp_path / "game").returncode == 0
    assert (tmp_path / "level.blend1").read_bytes() == before
    bpy.ops.wm.open_mainfile(filepath=str(source))
    assert bpy.data.worlds.keys() == ["Dusk"] and bpy.context.scene.world and bpy.context.scene.frame_current == 7
    assert "lightmap_image" in bpy.data.objects["Box"]


def test_wildcards_foreign_names_and_a_missing_material_file(tmp_path):
    level(tmp_path / "level.blend")
    bpy.ops.wm.obj_export(filepath=str(tmp_path / "关卡.obj"))
    (tmp_path / "关卡.mtl").unlink()
    command = addon.command_line("bake", tmp_path / "*.obj", "-o", tmp_path / "out", "--size", 32, "--sky", 1)
    run = subprocess.run(command, env=addon.python_environment() | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert run.returncode == 0 and b".mtl' is missing" in run.stderr and (tmp_path / "out" / "关卡.blend").exists()


def test_farm_refuses_other_code_and_notices_its_last_worker_go(farm, monkeypatch):
    from lumel.bake_core.errors import BakeError
    from lumel.bake_core.process import farm as code

    cluster, workers, _ = farm
    with monkeypatch.context() as patch, pytest.raises(BakeError, match="has other code"):
        patch.setattr(code, "code_digest", lambda *_: "other")
        with code.cluster(cluster.scheduler_address):
            pass
    monkeypatch.setattr(code, "_PATIENCE", 1)
    with pytest.raises(BakeError, match="none left"), code.cluster(cluster.scheduler_address) as client:
        future = client.submit(time.sleep, 100)
        for worker in workers:
            worker.kill()
        code.when_done(client, future)


def test_unreadable_imports_get_one_line_with_the_cause(tmp_path):
    (tmp_path / "empty.obj").touch()
    (tmp_path / "old_mac.obj").write_bytes(b"# a triangle\rv 0 0 0\rv 1 0 0\rv 0 1 0\rf 1 2 3\r")
    needs = ["KHR_meshopt_future"]
    gltf = {"asset": {"version": "2.0"}, "extensionsUsed": needs, "extensionsRequired": needs}
    (tmp_path / "packed.gltf").write_text(json.dumps(gltf))
    run = lumel(*sorted(tmp_path.iterdir()), "-o", tmp_path / "out", "--sky", 1)
    errors = [line for line in run.stderr.splitlines() if ": error: " in line]
    assert run.returncode == 1 and "Traceback" not in run.stderr
    assert all(cause in line for cause, line in zip(("is empty", "LF or CRLF", "without Draco"), errors, strict=True))
