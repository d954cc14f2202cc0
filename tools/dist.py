"""Builds and validates the extension zips: `python tools/dist.py FOLDER [PLATFORM...]`."""

import importlib.util
import json
import shutil
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
CONTENTS = "__init__.py", "LICENSE", "bake_core", "operators", "ui"
PYTHONS = {"3.11": "4.2-5.0", "3.13": "5.1+"}  # and the official Blenders that have each
BUNDLED = "numba", "llvmlite"  # NumPy is Blender's own

# Blender's name for each platform, and the newest wheel tags that its supported systems take.
PLATFORMS = {
    "linux-x64": ["manylinux_2_28_x86_64", "manylinux2014_x86_64"],
    "windows-x64": ["win_amd64"],
    "windows-arm64": ["win_arm64"],
    "macos-arm64": ["macosx_12_0_arm64"],
    "macos-x64": ["macosx_11_0_x86_64"],
}
OPTIONAL = ("windows-arm64",)  # Numba has wheels for only some Pythons there


def extension_tool(*arguments: object) -> None:
    """Blender's own, which runs without Blender."""
    spec = importlib.util.find_spec("bpy")
    tool = next(Path(spec.origin).parent.glob("*/scripts/addons_core/bl_pkg/cli/blender_ext.py"))
    subprocess.run([sys.executable, tool, *map(str, arguments)], check=True)


def download_wheels(platform: str, python: str, folder: Path) -> list[str]:
    """None if Numba has no build for them."""
    tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
    options = ["--quiet", "--only-binary=:all:", f"--python-version={python}", f"--dest={folder}", *tags]
    needs = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    numba = next(need for need in needs if need.startswith("numba"))
    if subprocess.run(
        [sys.executable, "-m", "pip", "download", *options, numba], check=platform not in OPTIONAL
    ).returncode:
        return []
    for wheel in folder.iterdir():
        if not wheel.name.startswith(BUNDLED):
            wheel.unlink()
    return sorted(f"./wheels/{wheel.name}" for wheel in folder.iterdir())


def build(platform: str, python: str, output: Path) -> Path | None:
    """One zip for each Python, since Blender 4.2.0 installs wheels without regard to theirs."""
    with tempfile.TemporaryDirectory() as name:
        source, built = Path(name, "lumel"), Path(name, "built")
        source.mkdir()
        built.mkdir()
        for item in CONTENTS:
            (shutil.copytree if (CHECKOUT / item).is_dir() else shutil.copyfile)(CHECKOUT / item, source / item)
        wheels = download_wheels(platform, python, source / "wheels")
        if not wheels:
            return None
        lists = f"platforms = {json.dumps([platform])}\nwheels = {json.dumps(wheels)}\n"
        (source / "blender_manifest.toml").write_text(lists + (CHECKOUT / "blender_manifest.toml").read_text())
        extension_tool("build", "--source-dir", source, "--output-dir", built, "--split-platforms")
        [archive] = built.iterdir()
        extension_tool("validate", archive)
        with zipfile.ZipFile(archive) as packed:  # validating misses absent wheels
            count = sum(item.endswith(".whl") for item in packed.namelist())
        if count != len(BUNDLED):
            raise SystemExit(f"{archive.name} has {count} wheels")
        output.mkdir(parents=True, exist_ok=True)
        return Path(shutil.copy(archive, output / f"{archive.stem}-python{python}.zip"))


if __name__ == "__main__":
    for chosen in sys.argv[2:] or PLATFORMS:
        for version, blenders in PYTHONS.items():
            print(
                f"Blender {blenders}:", build(chosen, version, Path(sys.argv[1])) or f"Numba has no wheel for {chosen}"
            )
