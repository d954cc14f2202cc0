"""How time and memory grow, and what each mode costs: `python -m benchmarks.scaling [NAME...] [--file FILE.blend]`."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support import addon  # isort: skip

import bpy
import numpy as np

from tests.support import build, levels
from tests.support.measure import Shown, cycles_light, error, grid, pixels

from .running import print_row, run_lumel

MODES = (
    ["--target=vertex"],
    ["--target=vertex", "--no-vertex-shadows"],
    ["--directional"],
    ["--bake-normal-maps"],
    ["--ao"],
    ["--probes"],
    ["--layout=per_face", "--face-size=8"],
    ["--export={}/game"],
    ["--export={}/game", "--flatten"],
)
_WORKER_STAGES = (
    "Building the scene", "Laying out", "Placing sites", "Bouncing light", "Gathering light", "Lighting texels",
    "Finishing",
)  # fmt: skip


def saved(folder: Path, make: Callable[[], object]) -> Path:
    build.empty_scene()
    make()
    return build.save(folder / "level.blend")


def startup(folder: Path, _: Path) -> None:
    """The startup cube through the operator, with a worker that has to start; and what compiling adds."""
    bpy.ops.wm.read_homefile(use_factory_startup=True)
    source, start = build.save(folder / "cube.blend"), time.perf_counter()
    bpy.ops.lumel.bake()
    print_row("startup cube, operator", time.perf_counter() - start)
    warm, cold = run_lumel(source, folder), run_lumel(source, folder, NUMBA_CACHE_DIR=str(folder / "cache"))
    print_row("startup cube, command line", warm.seconds)
    print_row("compiling adds", cold.seconds - warm.seconds)


def threads(folder: Path, source: Path) -> None:
    runs, pages = [], []
    for count in sorted({1, 2, os.cpu_count()}):
        runs.append(run_lumel(source, folder, "--threads", count))
        bpy.ops.wm.open_mainfile(filepath=str(runs[-1].output))
        pages.append(pixels(bpy.data.images["Lightmap"]))
        same = "same pixels" if np.array_equal(pages[0], pages[-1]) else "OTHER PIXELS"
        print_row(f"{count} thread(s)", runs[-1].seconds, f"{runs[0].seconds / runs[-1].seconds:.2f}x", same)


def serial(folder: Path, source: Path) -> None:
    """The share of a large bake's work that a second thread does not speed up, by Amdahl's law."""
    runs = [run_lumel(source, folder, "--size", 4096, "--threads", count) for count in (1, 2)]
    alone, shared = (sum(run.report["stages"][stage] for stage in _WORKER_STAGES) for run in runs)
    print_row("serial share at 4096", f"{2 * shared / alone - 1:.1%}", runs[1].seconds, f"{runs[1].gigabytes:.2f} GB")


def modes(folder: Path, source: Path) -> None:
    plain = run_lumel(source, folder).seconds
    print_row("plain", plain)
    for flags in MODES:
        seconds = run_lumel(source, folder, *(flag.format(folder) for flag in flags)).seconds
        print_row(" ".join(flags), seconds, f"{seconds / plain:.2f}x")
    bpy.ops.wm.open_mainfile(filepath=str(source))
    lights = [obj for obj in bpy.data.objects if obj.type == "LIGHT"]
    for number, obj in enumerate(lights):
        obj.lightgroup = "ABC"[number % 3]  # the world is in a fourth
    seconds = run_lumel(build.save(folder / "grouped.blend"), folder, "--light-groups").seconds
    print_row("four light groups", seconds, f"{seconds / plain:.2f}x")
    for obj in lights[:4]:
        obj.lumel.lamp = "shadowmask"
    seconds = run_lumel(build.save(folder / "masked.blend"), folder).seconds
    print_row("shadowmask", seconds, f"{seconds / plain:.2f}x")


def lamps(folder: Path, _: Path) -> None:
    for count in (10, 1000):
        source = saved(folder, lambda count=count: levels.rooms(1, lamps=count))
        points = grid(2.5, 12) + (3, 3, 0)
        points = points[Shown().cast(points + (0, 0, 2.9), (0, 0, -1))[0] < 2]  # of the floor, where nothing stands
        truth = cycles_light(points, samples=8192)
        run = run_lumel(source, folder)
        bpy.ops.wm.open_mainfile(filepath=str(run.output))
        print_row(f"{count} lamps", run.seconds, f"error {error(Shown().light(points), truth):.2%}")


def size(folder: Path, _: Path) -> None:
    for count, side in ((3, 1024), (3, 2048), (10, 1024), (10, 4096)):
        source = saved(folder, lambda count=count: levels.rooms(count, clutter=47, segments=30))
        triangles = sum(len(obj.data.loop_triangles) for obj in bpy.data.objects if obj.type == "MESH")
        name, run = (
            f"{len(bpy.data.objects):,} objects, {triangles:,} triangles, {side}",
            run_lumel(source, folder, "--size", side),
        )
        print_row(
            name,
            run.seconds,
            f"{run.gigabytes:.2f} GB",
            ", ".join(f"{key} {value:.1f}" for key, value in run.report["stages"].items()),
        )


def export(folder: Path, _: Path) -> None:
    """Ten times the objects, each with a mesh of its own."""
    seconds = []
    for count in (400, 4000):
        build.empty_scene()
        build.sun()
        material = build.matte()
        for number in range(count):
            build.box(material=material, at=(2 * (number % 64), 2 * (number // 64), 0))
        addon.bake(size=1024, quality="draft")
        start = time.perf_counter()
        addon.module("operators.api").export(folder / f"game {count}", worker=addon.shared_worker())
        seconds.append(time.perf_counter() - start)
    print_row("export of 400 and 4,000 objects", *seconds, f"{seconds[1] / seconds[0]:.1f}x")


def live(folder: Path, source: Path) -> None:
    """From a lamp's move to the first frame, with everything in view."""
    bpy.ops.wm.open_mainfile(filepath=str(source))
    view = np.diag([0.0, 0, 0, 1])
    session, delays = addon.module("operators.session.live").Live(bpy.context, view), []
    bpy.app.handlers.depsgraph_update_post.append(lambda scene, depsgraph: session.notice(depsgraph))
    for wait in (10, 0.1, 0.3, 0.6, 1, 2, 3):  # the move interrupts each kind of work
        time.sleep(wait)
        session.exchange(view)
        start = time.perf_counter()
        next(obj for obj in bpy.data.objects if obj.type == "LIGHT" and obj.data.type != "SUN").location.x += 0.1
        bpy.context.view_layer.update()
        while not (session.exchange(view) and session.stage == "Direct light"):
            time.sleep(0.002)
        delays.append(time.perf_counter() - start)
    bpy.app.handlers.depsgraph_update_post.pop()
    session.stop()
    print_row("live update, median and worst", float(np.median(delays)), max(delays))


def main() -> None:
    benchmarks = {each.__name__: each for each in (startup, threads, serial, modes, lamps, export, live, size)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(benchmarks)}")
    parser.add_argument("--file", type=Path, help="for threads, modes and live; default: a generated level")
    options = parser.parse_args()
    addon.enable()
    with tempfile.TemporaryDirectory() as name:
        build.empty_scene()
        levels.courtyard()
        source = options.file.absolute() if options.file else build.save(Path(name, "courtyard.blend"))
        run_lumel(source, Path(name), "--quality=draft")  # fills the compile cache
        for chosen in options.names or benchmarks:
            benchmarks[chosen](Path(name), source)


if __name__ == "__main__":
    main()
