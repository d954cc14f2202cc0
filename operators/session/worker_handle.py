"""Starting, talking to and stopping the child process that bakes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from ...bake_core.errors import BakeError
from ...bake_core.process.mailbox import Mailbox

Reply = TypeVar("Reply")

POLL_INTERVAL = 0.02  # seconds
PACKAGE_FOLDER = Path(__file__).resolve().parents[2]

# Numba's cache records module names, so the child always imports this package as `lumel`.
_LAUNCH = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("lumel", sys.argv[1])
spec.loader.exec_module(sys.modules.setdefault("lumel", importlib.util.module_from_spec(spec)))
importlib.import_module("lumel.bake_core.process.worker").serve(*sys.argv[2:])
"""


class Worker:
    """It needs no bpy, so the command line can start it while Blender loads."""

    def __init__(self, embree_path: str) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="lumel-"))
        self._requests, self._replies = Mailbox(self._folder, "request"), Mailbox(self._folder, "reply")
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path)),  # has the extension's wheels
            "OPENBLAS_NUM_THREADS": "1",
        }
        command = [
            sys.executable,
            "-P",
            "-c",
            _LAUNCH,
            str(PACKAGE_FOLDER / "__init__.py"),
            str(self._folder),
            embree_path,
        ]
        with (self._folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=log, stderr=log, env=environment, bufsize=0,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0), start_new_session=True,
            )  # fmt: skip

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def send(self, request: object) -> None:
        assert self.process.stdin
        try:
            self._requests.send(request)
            self.process.stdin.write(b"\n")
        except BrokenPipeError:
            raise self._crash() from None
        except OSError as error:
            raise BakeError(
                f"The scene could not be passed on: {error}. Free some space in {self._folder.parent}."
            ) from error

    def replies(self) -> Iterator[Any]:
        """What has arrived. Raises what the worker reports as an error, and if it has died."""
        ended = self.process.poll() is not None
        for reply in self._replies.receive():
            if isinstance(reply, BakeError):
                raise reply
            yield reply
        if ended:
            raise self._crash()

    def answer(self, kind: type[Reply]) -> Reply:
        """Wait for a reply of that type."""
        while not (found := [reply for reply in self.replies() if isinstance(reply, kind)]):
            time.sleep(POLL_INTERVAL)
        return found[0]

    def stop(self) -> None:
        with self.process:
            self.process.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _crash(self) -> BakeError:
        last_words = (self._folder / "log").read_text(errors="replace").strip().rpartition("\n")[2]
        return BakeError(
            f"The baking process stopped unexpectedly ({last_words or f'status {self.process.wait()}'}). "
            "It may have run out of memory or disk space: free some, or lower the size."
        )
