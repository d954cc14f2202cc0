"""Moving finished files into the export folder, without harm to anything else there."""

import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...bake_core.errors import BakeError
from ..blender.files import file_hash, move_over

MANIFEST = "lightmaps.json"


@contextmanager
def staging(folder: Path, manifest: dict[str, Any]) -> Iterator[Path]:
    """A folder to write in. At the end each file moves into place in one step, and then the manifest."""
    folder.mkdir(parents=True, exist_ok=True)
    ours = _written_before(folder)
    # Not a temporary folder of Python's, whose files on Windows stay unreadable to all but their owner.
    stage = folder / f".lumel-{uuid.uuid4().hex}"
    stage.mkdir()
    try:
        yield stage
        files = manifest["files"] = {path.name: file_hash(path) for path in sorted(stage.iterdir())}
        for name, digest in files.items():
            if (folder / name).exists() and file_hash(folder / name) not in (digest, ours.get(name)):
                raise _in_the_way(folder / name)
        (stage / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        for name in (*files, MANIFEST):
            move_over(stage / name, folder / name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)
    for path in folder.iterdir():
        if path.name in ours.keys() - files.keys() and file_hash(path) == ours[path.name]:
            path.unlink()


def exported_files(folder: Path) -> set[Path]:
    return {folder / name for name in (*_written_before(folder), MANIFEST)}


def _written_before(folder: Path) -> dict[str, str]:
    if not (folder / MANIFEST).exists():
        return {}
    try:
        return dict(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (ValueError, KeyError, TypeError):
        raise _in_the_way(folder / MANIFEST) from None


def _in_the_way(path: Path) -> BakeError:
    return BakeError(f"{path} is not as Lumel wrote it, so it is not replaced. Move it, or export to another folder.")
