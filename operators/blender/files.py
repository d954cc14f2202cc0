"""Files on disk."""

import hashlib
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def file_hash(path: Path) -> str:
    """Empty if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def move_over(source: Path, target: Path) -> None:
    """On Windows this fails while either is open, as in a virus scanner or an importer, so it waits a little."""
    for seconds in (0.05, 0.2, 0.5, 1.5):
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(seconds)
    source.replace(target)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside the path, which takes its place in one step once it is whole. A link is followed."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".lumel-{os.getpid()}{path.suffix}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        move_over(draft, path)
    finally:
        draft.unlink(missing_ok=True)
