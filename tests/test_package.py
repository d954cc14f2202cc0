"""The zip and the wheel, installed as a user would."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import bpy
import pytest
from support import addon, build
from support.measure import light_at

pytestmark = pytest.mark.package

IN_A_CLEAN_PROFILE = """
import importlib.util, sys
assert importlib.util.find_spec("numba") is None
import bpy
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
bpy.ops.wm.open_mainfile(filepath=sys.argv[2])
bpy.ops.lumel.bake(size=64)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[3])
"""


def run(*command, cwd, **environment):
    subprocess.run([*map(str, command)], cwd=cwd, env=os.environ | environment, check=True, timeout=600)


def new_python(folder, without=()):
    """An environment that borrows this one's packages."""
    run(sys.executable, "-m", "venv", "--without-pip", folder, cwd=folder.parent)
    packages = next(folder.glob("lib/*/site-packages"))
    for item in Path(sysconfig.get_path("purelib")).iterdir():
        if not item.name.startswith(("lumel", *without)):
            (packages / item.name).symlink_to(item)
    return folder / "bin" / "python"


@pytest.fixture
def level(tmp_path):
    build.plane()
    build.sun()
    return build.save(tmp_path / "level.blend")


def assert_baked(path):
    bpy.ops.wm.open_mainfile(filepath=str(path))
    assert light_at((0, 0, 0)) == pytest.approx(1, rel=0.01)


def test_zip_bakes_in_a_clean_profile_without_numba(tmp_path, level):
    run(sys.executable, addon.CHECKOUT / "tools" / "dist.py", tmp_path / "dist", "linux-x64", cwd=tmp_path)
    [archive] = (tmp_path / "dist").glob(f"*-python3.{sys.version_info.minor}.zip")
    python, profile = new_python(tmp_path / "python", without=("numba", "llvmlite")), tmp_path / "profile"
    profile.mkdir()
    run(
        python,
        "-c",
        IN_A_CLEAN_PROFILE,
        archive,
        level,
        tmp_path / "out.blend",
        cwd=tmp_path,
        BLENDER_USER_RESOURCES=str(profile),
        XDG_CACHE_HOME=str(profile),
    )
    assert_baked(tmp_path / "out.blend")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_command_runs_outside_the_checkout(tmp_path, level, source):
    python, wanted = new_python(tmp_path / "python"), f"git+{addon.CHECKOUT.as_uri()}"
    if source == "wheel":
        run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", addon.CHECKOUT, cwd=tmp_path)
        [wanted] = tmp_path.glob("*.whl")
    run(python, "-m", "pip", "install", "--quiet", wanted, cwd=tmp_path)
    run(
        python.with_name("lumel"),
        "bake",
        level,
        "-o",
        "out.blend",
        "--size=64",
        "--export=game",
        "--loader=three",
        cwd=tmp_path,
    )
    assert_baked(tmp_path / "out.blend")
    assert (tmp_path / "game" / "index.html").exists()
