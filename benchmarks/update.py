"""The time and the error of an update after moving one prop, against a full bake's, in one open Blender.

`python -m benchmarks.update [FILE.blend] [--size N] [--object NAME]`
"""

import argparse
from pathlib import Path

from tests.support import addon  # isort: skip

import bpy
import numpy as np

from tests.support import build
from tests.support.measure import Shown, error

from . import levels
from .running import print_row

_PROP = 0.3, 1.2  # metres across
_STEP = 0.35, 0.2, 0


def props() -> list[bpy.types.Object]:
    meshes = sorted((obj for obj in bpy.context.scene.objects if obj.type == "MESH"), key=lambda obj: obj.name)
    return [obj for obj in meshes if _PROP[0] < obj.dimensions.length < _PROP[1] and not obj.hide_render]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, help="default: a generated flat")
    parser.add_argument("--size", type=int, default=2048)
    parser.add_argument("--object", action="append", help="default: three of prop size, one after the other")
    options = parser.parse_args()
    addon.enable()
    if options.file:
        bpy.ops.wm.open_mainfile(filepath=str(options.file.absolute()))
    else:
        build.empty_scene()
        levels.flat()
    addon.bake(size=options.size, quality="draft")  # which starts the worker
    full = addon.bake(size=options.size, repack=True).seconds
    print_row("Moved", "Seconds", "Share of a full bake", "Error, %", "A full bake's error, %")
    chosen = [bpy.data.objects[name] for name in options.object or ()] or props()[:: len(props()) // 3 + 1]
    for obj in chosen:
        obj.location = np.add(obj.location, _STEP)
        seconds = addon.press(obj, size=options.size).seconds
        shown = Shown()
        points, normals = shown.scattered(4000)
        lights = [shown.light(points, normals)]
        for settings in ({"quality": "high", "seed": 1}, {}):
            addon.bake(size=options.size, **settings)
            lights.append(Shown().light(points, normals))
        print_row(obj.name, seconds, seconds / full, *(100 * float(error(light, lights[1])) for light in lights[::2]))
    addon.shared_worker().stop()


if __name__ == "__main__":
    main()
