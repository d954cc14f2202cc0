"""The child process. It serves requests until its standard input closes, which Blender's end also does."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import BakeError
from ..scene import Shine
from .farm import light_tiles_on
from .mailbox import Mailbox
from .messages import BakeRequest, Progress

_REPORT_INTERVAL = 0.1  # seconds


def serve(folder: str, embree_path: str) -> None:
    inbox, outbox = Mailbox(Path(folder), "request"), Mailbox(Path(folder), "reply")
    doorbell = threading.Event()
    # On Windows, loading a library can hang while another thread is reading standard input itself.
    from_parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_watch_parent, args=(from_parent, folder, doorbell), daemon=True).start()
    failure = _attempt(_load_engine, embree_path, outbox)
    while doorbell.wait():
        doorbell.clear()
        for request in inbox.receive():
            outbox.send(failure or _attempt(_answer, request, embree_path, inbox, outbox, doorbell))


def _attempt(work: Callable[..., object], *arguments: object) -> object:
    """What the work returns, or the error to show for it."""
    try:
        return work(*arguments)
    except BakeError as error:
        return error
    except MemoryError:
        return BakeError("The bake ran out of memory. Lower the size, or bake fewer objects at a time.")
    except OSError as error:
        return BakeError(f"The bake failed: {error}. Check that the disk has free space.")
    except Exception:
        return BakeError.unexpected()


def _watch_parent(pipe: int, folder: str, doorbell: threading.Event) -> None:
    while os.read(pipe, 1):
        doorbell.set()
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _load_engine(embree_path: str, outbox: Mailbox) -> None:
    """Done at once, while Blender is still reading the scene."""
    try:
        import numba  # noqa: F401
    except (ImportError, OSError) as error:
        raise BakeError(
            f"Numba could not be loaded ({error}). Install Lumel from its zip for this platform, which includes Numba, "
            f"or run: {sys.executable} -m pip install numba"
        ) from error
    from ..numeric.jit import use_own_cache

    use_own_cache()
    from .warm_up import warm_up

    warm_up(embree_path, lambda: outbox.send(Progress("Compiling", 0.0, compiling=True)))


def _answer(request: Any, embree_path: str, inbox: Mailbox, outbox: Mailbox, doorbell: threading.Event) -> object:
    from ..page_lighting import light_tiles_here
    from ..pipeline import bake

    last = Progress("", 0.0), 0.0

    def report(stage: str, done: float) -> None:
        nonlocal last
        if stage != last[0].stage or time.monotonic() > last[1] + _REPORT_INTERVAL:
            last = Progress(stage, done), time.monotonic()
            outbox.send(last[0])

    if isinstance(request, BakeRequest):
        run_tiles = partial(light_tiles_on, request.scheduler) if request.scheduler else light_tiles_here
        return bake(
            request.scene, request.settings, embree_path, report, run_tiles, outbox.send if request.is_watched else None
        )
    if isinstance(request, Shine):
        from ..outputs.reflections import bake_reflections

        return bake_reflections(request, embree_path)
    from .live import run_live

    return run_live(request, embree_path, inbox, outbox, doorbell)
