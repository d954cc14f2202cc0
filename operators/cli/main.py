"""Running a batch. Nothing here imports bpy, so that the worker starts first and skipped levels cost nothing."""

import gc
import io
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from ...bake_core.errors import BakeError, Notice
from ...bake_core.process.farm import check_code, cluster, own_code, when_done
from ...bake_core.trace.library import embree_of_module
from ..blender.files import replacing
from ..session.worker_handle import Worker
from .arguments import Batch, Level, parse
from .stamp import earlier_report

REPORT_VERSION = 1
_FAILED, _INTERRUPTED = 1, 130

Outcome = tuple[Level, dict[str, Any]]


def run_as_program() -> NoReturn:
    gc.set_threshold(50_000)  # importing Blender makes many objects, and no garbage
    status = main(sys.argv[1:], lambda: Worker(embree_of_module()))
    sys.stdout.flush()
    os._exit(status)  # all is written, and freeing Blender's data takes a while


def main(arguments: list[str], new_worker: Callable[[], Worker], open_file: str = "") -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a file's name
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        batch = parse(arguments, open_file)
    except SystemExit as stop:
        return int(stop.code or 0)
    entries, status = {}, 0
    try:
        for level, entry in _outcomes(batch, new_worker):
            paths = {name: path and str(path) for name, path in zip(("input", "output", "export"), level, strict=False)}
            entries[level.source] = paths | entry
            _announce(level, entry, batch.quiet)
            status = _FAILED if entry["status"] == "failed" else status
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command to go on.", file=sys.stderr)
        status = _INTERRUPTED
    except BakeError as error:
        print(f"error: {error}", file=sys.stderr)
        status = _FAILED
    try:
        if batch.report:
            files = [entries[level.source] for level in batch.levels if level.source in entries]
            with replacing(batch.report) as draft:
                draft.write_text(json.dumps({"version": REPORT_VERSION, "files": files}, indent=1), encoding="utf-8")
    except OSError as error:
        print(f"error: could not write the report: {error}", file=sys.stderr)
        return _FAILED
    return status


def _outcomes(batch: Batch, new_worker: Callable[[], Worker]) -> Iterator[Outcome]:
    pending = []
    for level in batch.levels:
        if not batch.force and (report := earlier_report(level)):
            yield level, {"status": "skipped", **report}
        else:
            pending.append(level)
    if batch.scheduler and len(pending) > 1:
        yield from _on_cluster(pending, batch.scheduler)
    else:
        yield from _here(pending, batch.scheduler, batch.quiet, new_worker)


def _here(levels: list[Level], scheduler: str, quiet: bool, new_worker: Callable[[], Worker]) -> Iterator[Outcome]:
    """One worker serves level after level. After a failure its state is unknown, so it is replaced."""
    pending = levels[::-1]
    while pending:
        with new_worker() as worker:
            from .level import bake_level
            from .progress import ProgressBar

            entry = {"status": "baked"}
            while pending and entry["status"] == "baked":
                level = pending.pop()
                bar = ProgressBar(level.source.name, quiet)
                try:
                    entry = {"status": "baked", **bake_level(level, worker, scheduler, bar.show)}
                except (BakeError, OSError) as error:
                    entry = {"status": "failed", "error": str(error)}
                except Exception:
                    entry = {"status": "failed", "error": str(BakeError.unexpected())}
                bar.close()
                yield level, entry


def _on_cluster(levels: list[Level], scheduler: str) -> Iterator[Outcome]:
    with cluster(scheduler) as client:
        futures = {
            client.submit(_in_own_process, pickle.dumps(level), own_code(), pure=False, retries=2): level
            for level in levels
        }
        for future in futures:
            error = when_done(client, future).exception()
            yield futures[future], {"status": "failed", "error": str(error)} if error else future.result()


def _in_own_process(level: bytes, code_wanted: str) -> dict[str, Any]:
    """Runs on a cluster's worker. Blender needs a process's main thread, and may crash on a bad file."""
    check_code(code_wanted)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "entry.json")
        code = f"from {__name__} import _serve_level; _serve_level()"
        run = subprocess.run([sys.executable, "-P", "-c", code, path], input=level, capture_output=True, check=False)
        if not path.exists():
            return {
                "status": "failed",
                "error": f"Blender stopped with status {run.returncode}: {run.stderr.decode(errors='replace')[-500:]}",
            }
        return dict(json.loads(path.read_bytes()))


def _serve_level() -> None:
    [(_, entry)] = _here([pickle.load(sys.stdin.buffer)], "", True, lambda: Worker(embree_of_module()))
    Path(sys.argv[1]).write_text(json.dumps(entry), encoding="utf-8")


def _announce(level: Level, entry: dict[str, Any], quiet: bool) -> None:
    name = level.source.name
    if entry["status"] == "failed":
        print(f"{name}: error: {entry['error']}", file=sys.stderr)
    elif entry["status"] == "skipped":
        if not quiet:
            print(f"{name}: up to date")
    else:
        for warning in entry["warnings"]:
            print(f"{name}: warning: {Notice(**warning)}", file=sys.stderr)
        if not quiet:
            atlas = (
                f", {len(entry['pages'])} page(s), {entry['fill']:.0%} full, {entry['density']:.1f} texels/m"
                if entry["pages"]
                else ""
            )
            print(
                f"{name}: baked {entry['objects']} object(s) in {entry['seconds']:.1f} s{atlas} "
                f"-> {level.output or level.export}"
            )
