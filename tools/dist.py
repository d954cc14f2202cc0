"""Builds and validates the extension zips: `python tools/dist.py FOLDER [PLATFORM...]`."""

import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CONTENTS = "__init__.py", "LICENSE", "bake_core", "operators", "ui"
PYTHONS = "3.11", "3.13"
BUNDLED = "numba", "llvmlite"  # NumPy is Blender's own

# Blender's name for each platform, and the newest wheel tags that its supported systems take.
PLATFORMS = {
    "linux-x64": ["manylinux_2_28_x86_64", "manylinux2014_x86_64"],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_12_0_arm64"],
    "macos-x64": ["macosx_11_0_x86_64"],
}


def extension_tool(*arguments: object) -> None:
    """Blender's own, which runs without Blender."""
    spec = importlib.util.find_spec("bpy")
    tool = next(Path(spec.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([sys.executable, tool, *map(str, arguments)], check=True)


def download_wheels(platform: str, folder: Path) -> list[str]:
    for python in PYTHONS:
        tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
        options = ["--quiet", "--only-binary=:all:", f"--python-version={python}", f"--dest={folder}", *tags]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "numba>=0.62,<0.69"], check=True)
    for wheel in folder.iterdir():
        if not wheel.name.startswith(BUNDLED):
            wheel.unlink()
    return sorted(f"./wheels/{wheel.name}" for wheel in folder.iterdir())


def build(platform: str, output: Path) -> Path:
    with tempfile.TemporaryDirectory() as name:
        source, built = Path(name, "lumel"), Path(name, "built")
        source.mkdir()
        built.mkdir()
        for item in CONTENTS:
            (shutil.copytree if (CHECKOUT / item).is_dir() else shutil.copyfile)(CHECKOUT / item, source / item)
        wheels = download_wheels(platform, source / "wheels")
        lists = f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(wheels)}\n"
        (source / "blender_manifest.toml").write_text(lists + (CHECKOUT / "blender_manifest.toml").read_text())
        extension_tool("build", "--source-dir", source, "--output-dir", built, "--split-platforms")
        [archive] = built.iterdir()
        extension_tool("validate", archive)
        with zipfile.ZipFile(archive) as packed:  # validating misses absent wheels
            count = sum(item.endswith(".whl") for item in packed.namelist())
        if count != len(BUNDLED) * len(PYTHONS):
            raise SystemExit(f"{archive.name} has {count} wheels")
        output.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(archive, output))


if __name__ == "__main__":
    for chosen in sys.argv[2:] or PLATFORMS:
        print(build(chosen, Path(sys.argv[1])))
