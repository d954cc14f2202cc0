"""The progress bar. In a log, each stage gets one line instead."""

import sys
from typing import Any

from ...bake_core.process.messages import COMPILING

_WIDTH = 24


class ProgressBar:
    def __init__(self, name: str, quiet: bool) -> None:
        self._name, self._quiet, self._stages, self._line = name, quiet, set[str](), ""

    def show(self, job: Any) -> None:
        stage, done, compiling = job.progress
        stage, filled = COMPILING if compiling else stage, round(done * _WIDTH)
        line = f"{self._name} [{'#' * filled}{'.' * (_WIDTH - filled)}] {done:4.0%} {stage}"
        if self._quiet or line == self._line:
            return
        if sys.stderr.isatty():
            print(f"\r{line:{len(self._line)}}", end="", file=sys.stderr, flush=True)
        elif stage not in self._stages:
            print(line, file=sys.stderr, flush=True)
        self._line = line
        self._stages.add(stage)

    def close(self) -> None:
        if self._line and sys.stderr.isatty():
            print(f"\r{'':{len(self._line)}}\r", end="", file=sys.stderr, flush=True)
