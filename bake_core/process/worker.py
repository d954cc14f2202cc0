"""The child process. It serves requests until its pipe closes, which Blender's end also does."""

import errno
import gc
import multiprocessing.connection
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ..errors import BakeError
from ..numeric.code_cache import with_sound_cache
from ..scene import Shine
from .channel import Channel, Inbox
from .farm import light_tiles_on
from .messages import BakeRequest, Progress

_REPORT_INTERVAL = 0.1  # seconds


def serve(handle: str, embree_path: str) -> None:
    if sys.platform == "win32":
        # Blender's installer keeps the C++ runtime, which Numba needs, where only blender.exe finds it.
        for runtime in Path(embree_path).parent.parent.glob("blender.crt"):
            os.add_dll_directory(str(runtime))
            os.environ["PATH"] += os.pathsep + str(runtime)
        channel = Channel(multiprocessing.connection.PipeConnection(int(handle)))
    else:
        channel = Channel(multiprocessing.connection.Connection(int(handle)))
    inbox = Inbox(channel, partial(os._exit, 0))
    # In order, and without holding up the work while Blender is busy.
    post = ThreadPoolExecutor(1)

    def send(message: object) -> None:
        post.submit(channel.send, message)

    gc.disable()  # loading makes many objects, and no garbage
    failure = _attempt(_load_engine, embree_path, send)
    gc.freeze()
    gc.enable()
    while True:
        for request in inbox.wait():
            send(failure or _attempt(_answer, request, embree_path, inbox, send))


def _attempt(work: Callable[..., object], *arguments: object) -> object:
    """What the work returns, or the error to show for it."""
    try:
        return with_sound_cache(work, *arguments)
    except BakeError as error:
        return error
    except MemoryError:
        return BakeError("The bake ran out of memory. Lower the size, or bake fewer objects at a time.")
    except OSError as error:
        return BakeError(f"The bake failed: {error}." + " Free some space." * (error.errno == errno.ENOSPC))
    except Exception:
        return BakeError.unexpected()


def _load_engine(embree_path: str, send: Callable[[object], None]) -> None:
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

    warm_up(embree_path, lambda: send(Progress("Compiling", 0.0, compiling=True)))


def _answer(request: Any, embree_path: str, inbox: Inbox, send: Callable[[object], None]) -> object:
    from ..page_lighting import light_tiles_here
    from ..pipeline import bake

    last = Progress("", 0.0), 0.0

    def report(stage: str, done: float) -> None:
        nonlocal last
        if stage != last[0].stage or time.monotonic() > last[1] + _REPORT_INTERVAL:
            last = Progress(stage, done), time.monotonic()
            send(last[0])

    if isinstance(request, BakeRequest):
        run_tiles = partial(light_tiles_on, request.scheduler) if request.scheduler else light_tiles_here
        return bake(
            request.scene, request.settings, embree_path, report, run_tiles, send if request.is_watched else None
        )
    if isinstance(request, Shine):
        from ..outputs.reflections import bake_reflections

        return bake_reflections(request, embree_path)
    from .live import run_live

    return run_live(request, embree_path, inbox, send)
