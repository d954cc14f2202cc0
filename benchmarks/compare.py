"""Lumel beside Cycles, in time and in error: `python -m benchmarks.compare [FILE.blend...]`.

Error is the mean relative difference from Cycles' converged light, at points seen from the scene's camera
and from its empties named Eye*. Lumel's time is its whole process; Cycles' leaves out starting and saving.
"""

import argparse
import tempfile
from pathlib import Path

from tests.support import addon  # isort: skip

import bpy
import numpy as np

from tests.support import build
from tests.support.measure import Shown, cycles_light

from . import levels
from .cycles_lightmap import bake_with_cycles
from .running import print_row, run_lumel

POINTS, TRUTH_SAMPLES = 2048, 8192
QUALITIES = "draft", "standard", "high"


def seen_points() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Positions, face normals and shading normals."""
    shown, random = Shown(), np.random.default_rng(0)
    viewers = [obj for obj in bpy.context.scene.objects if obj.type == "CAMERA" or obj.name.startswith("Eye")]
    eyes = np.array([obj.matrix_world.translation for obj in viewers] or [shown.corners.mean((0, 1))])
    directions = random.normal(size=(20 * POINTS, 3))
    triangles, weights = shown.cast(random.choice(eyes, len(directions)), directions)
    corners = shown.corners[triangles]
    faces = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    front = np.flatnonzero((triangles >= 0) & ((faces * directions).sum(1) < 0))[:POINTS]
    points, smooth = (
        np.einsum("pc,pcx->px", weights[front], values[front]) for values in (corners, shown.normals[triangles])
    )
    return points, *(normals / np.linalg.norm(normals, axis=1, keepdims=True) for normals in (faces[front], smooth))


def compare(source: Path, folder: Path, size: int, samples: list[int]) -> tuple[dict[str, tuple[float, float]], float]:
    """Seconds and error, in percent, for each way of baking; and the default's noise between two seeds."""
    bpy.ops.wm.open_mainfile(filepath=str(source), use_scripts=False)
    points, faces, smooth = seen_points()
    truth = cycles_light(points + 2e-4 * faces, smooth, TRUTH_SAMPLES)

    def light() -> np.ndarray:
        return Shown().light(points, faces, lift=2e-4)

    def error(ours: np.ndarray, other: np.ndarray = truth) -> float:
        return float(100 * np.mean(np.abs(ours - other) / ((ours + other) / 2 + 0.05 * np.median(other))))

    def lumel(*flags: object) -> tuple[float, np.ndarray]:
        run = run_lumel(source, folder, "--size", size, *flags)
        bpy.ops.wm.open_mainfile(filepath=str(run.output), use_scripts=False)
        return run.seconds, light()

    results = {}
    for count in samples:
        bpy.ops.wm.open_mainfile(filepath=str(source), use_scripts=False)
        results[f"Cycles {count}"] = bake_with_cycles(size, count), error(light())
    run_lumel(source, folder, "--size", 512, "--quality", "draft")  # fills the compile cache
    ours = {quality: lumel("--quality", quality) for quality in QUALITIES}
    results |= {quality: (seconds, error(values)) for quality, (seconds, values) in ours.items()}
    return results, error(lumel("--seed", 1)[1], ours["standard"][1]) / 2**0.5


def seconds_to_reach(cycles: list[tuple[float, float]], error: float) -> str:
    """Cycles' time for that error, between its runs on a logarithmic scale. Nothing is guessed beyond them."""
    seconds, errors = np.array(sorted(cycles, key=lambda run: run[1])).T
    if not errors[0] <= error <= errors[-1]:
        return f"over {seconds.max():.0f}" if error < errors[0] else f"under {seconds.min():.0f}"
    return f"{np.exp(np.interp(np.log(error), np.log(errors), np.log(seconds))):.0f}"


def plot(results: dict[str, dict[str, tuple[float, float]]], path: Path) -> None:
    from matplotlib import pyplot, ticker

    figure, panels = pyplot.subplots(
        1, len(results), figsize=(3 * len(results) + 0.6, 3.3), squeeze=False, layout="constrained"
    )
    for panel, (name, figures) in zip(panels[0], results.items(), strict=True):
        for label, keys in (
            ("Lumel", QUALITIES),
            ("Cycles + denoiser", [key for key in figures if key not in QUALITIES]),
        ):
            panel.plot(*zip(*(figures[key] for key in keys), strict=True), "o-", label=label)
            for key in keys:
                panel.annotate(
                    key.removeprefix("Cycles "), figures[key], (3, 4), textcoords="offset points", fontsize=8
                )
        panel.set(
            title=name,
            xlabel="seconds",
            xscale="log",
            xlim=(1, 600),
            ylim=(0, 1.15 * max(error for _, error in figures.values())),
        )
        panel.xaxis.set_major_formatter(ticker.ScalarFormatter())
    panels[0, 0].set_ylabel("error, %")
    panels[0, 0].legend(loc="lower left", fontsize=8)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: four generated levels")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--samples", type=int, nargs="+", default=[16, 256], help="for Cycles")
    parser.add_argument("--plot", type=Path, help="write error against time to this image")
    options = parser.parse_args()
    addon.enable()
    with tempfile.TemporaryDirectory() as name:
        sources, results = [path.absolute() for path in options.files], {}
        for make in () if sources else (levels.atrium, levels.flat, levels.forest, levels.pinewood):
            build.empty_scene()
            make()
            sources.append(build.save(Path(name, f"{make.__name__}.blend")))
        for source in sources:
            figures, noise = compare(source, Path(name), options.size, options.samples)
            results[source.stem], cycles = figures, [figures[f"Cycles {count}"] for count in options.samples]
            faster = f"Times faster than Cycles {options.samples[-1]}"
            print_row("Scene", "Bake", "Seconds", "Error, %", faster, "Cycles' seconds for that error")
            for way, (seconds, error) in figures.items():
                print_row(source.stem, way, seconds, error, cycles[-1][0] / seconds, seconds_to_reach(cycles, error))
            print_row(source.stem, "noise of standard, %", noise)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
