"""Builds a small level, bakes it, and writes the .blend, the atlas and a picture: `python -m tools.demo FOLDER`."""

import sys
from pathlib import Path

from tests.support import addon  # isort: skip

import bpy

from tests.support import build, levels, picture


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    addon.enable()
    scene = build.empty_scene()
    levels.courtyard()
    print("Baking. The first bake on a computer also compiles the kernels.")
    summary = addon.module("operators.api").bake()
    bpy.context.preferences.filepaths.save_version = 0
    build.save(folder / "courtyard.blend")
    bpy.data.objects["Paving"]["lightmap_image"].save_render(str(folder / "atlas.png"), scene=scene)
    picture.render_baked(folder / "courtyard.png")
    print(f"Baked in {summary.seconds:.1f} s. Wrote courtyard.blend, atlas.png and courtyard.png to {folder}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
