"""Starting, talking to and stopping the child process that bakes."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from ...bake_core.errors import BakeError
from ...bake_core.process.channel import Channel

Reply = TypeVar("Reply")

POLL_INTERVAL = 0.1  # seconds
PACKAGE_FOLDER = Path(__file__).resolve().parents[2]
# On Linux, this spares a bake most of its page faults.
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}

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
        ours, theirs = multiprocessing.Pipe()
        self._channel, self._log = Channel(ours), tempfile.TemporaryFile()  # noqa: SIM115
        path = os.pathsep.join(filter(os.path.isabs, sys.path))  # has the extension's wheels
        environment = _HUGE_PAGES | os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"}
        arguments = str(PACKAGE_FOLDER / "__init__.py"), str(theirs.fileno()), embree_path
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _LAUNCH, *arguments], stdin=subprocess.DEVNULL, stdout=self._log,
                stderr=self._log, env=environment, **_handing_over(theirs.fileno()),
            )  # fmt: skip

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *error: object) -> None:
        self.stop()

    def send(self, request: object) -> None:
        try:
            self._channel.send(request)
        except OSError:
            raise self._crash() from None

    def replies(self, seconds: float = 0) -> Iterator[Any]:
        """What has arrived, or does within that time. Raises the worker's errors, and if it has died."""
        try:
            while self._channel.connection.poll(seconds):
                reply, seconds = self._channel.receive(), 0
                if isinstance(reply, BakeError):
                    raise reply
                yield reply
        except (EOFError, OSError):
            raise self._crash() from None

    def answer(self, kind: type[Reply]) -> Reply:
        """Wait for a reply of that type."""
        while not (found := [reply for reply in self.replies(POLL_INTERVAL) if isinstance(reply, kind)]):
            pass
        return found[0]

    def stop(self) -> None:
        with self.process, self._log, self._channel.connection:
            self.process.kill()

    def _crash(self) -> BakeError:
        status = self.process.wait()
        self._log.seek(0)
        last_words = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        return BakeError(
            f"The baking process stopped unexpectedly ({last_words or f'status {status}'}). "
            "If the computer ran out of memory, lower the size."
        )


def _handing_over(handle: int) -> dict[str, Any]:
    """Options for a child that has that end of a pipe, and neither a console nor the terminal's Ctrl+C."""
    if sys.platform == "win32":
        os.set_handle_inheritable(handle, True)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": [handle]})
        return {"startupinfo": startup, "creationflags": subprocess.CREATE_NO_WINDOW}
    return {"pass_fds": [handle], "start_new_session": True}
