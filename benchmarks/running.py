"""Running Lumel's command line as a whole process, and measuring it."""

import json
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support import addon


class Run(NamedTuple):
    seconds: float
    gigabytes: float  # peak, of Blender and the worker together
    report: dict
    output: Path


def run_lumel(source: Path, folder: Path, *flags: object, **environment: str) -> Run:
    output, report = folder / "baked.blend", folder / "report.json"
    command = addon.command_line("bake", source, "-o", output, "--report", report, "--force", "--quiet", *flags)
    start, peak = time.perf_counter(), 0
    with psutil.Popen(command, env=addon.python_environment() | environment, stdout=subprocess.DEVNULL) as process:
        family = [process]
        while process.poll() is None:
            with suppress(psutil.Error):
                family += process.children() if len(family) == 1 else []  # searching takes time from the bake
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.02)
    seconds = time.perf_counter() - start
    [entry] = json.loads(report.read_text())["files"]
    if entry["status"] == "failed":
        raise SystemExit(entry["error"])
    return Run(seconds, peak / 1e9, entry, output)


def print_row(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )
