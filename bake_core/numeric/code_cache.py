"""Where compiled kernels are kept. This needs no Numba."""

import hashlib
import os
import tempfile
import traceback
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

Output = TypeVar("Output")

_folders: list[Path] = []  # the one in use


@cache
def code_digest(*folders: str) -> str:
    """Of the package's Python in those folders, whatever their line endings."""
    paths = (path for folder in folders for path in (Path(__file__).parents[2] / folder).rglob("*.py"))
    texts = sorted(path.read_text(encoding="utf-8") for path in paths)
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def cache_folder(users: str) -> Path:
    """Numba misses edits to a helper in another file, so it is named after all that kernels are built from."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or users, code_digest("bake_core")[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:  # a read-only home: every start compiles
        folder = Path(tempfile.mkdtemp(prefix="lumel-cache-"))
    _folders[:] = [folder]
    return folder


def with_sound_cache(work: Callable[..., Output], *arguments: object) -> Output:
    """If the work fails in reading a cached kernel, the cache is emptied and the work is done again."""
    try:
        return work(*arguments)
    except Exception as error:
        if not any(Path(frame.filename).name == "caching.py" for frame in traceback.extract_tb(error.__traceback__)):
            raise
    for path in (path for folder in _folders for path in folder.rglob("*.nb?")):
        path.unlink(missing_ok=True)
    return work(*arguments)
