"""Knowing that a level's result is up to date, from a small file beside it."""

import json
from pathlib import Path
from typing import Any

from ...bake_core.process.farm import own_code
from ..blender.files import file_hash, replacing
from .arguments import Level


def _path(level: Level) -> Path:
    if level.output:
        return level.output.with_name(f".{level.output.name}.lumel")
    assert level.export
    return level.export / ".lumel"


def _request(level: Level) -> str:
    settings = {name: value for name, value in level.settings.items() if name != "threads"}
    return json.dumps([own_code(), level._replace(settings=settings)], default=str, sort_keys=True)


def earlier_report(level: Level) -> dict[str, Any] | None:
    """The report of the run that made the level's result, if nothing that it read or wrote has changed since."""
    try:
        stamp = json.loads(_path(level).read_bytes())
        unchanged = stamp["request"] == _request(level) and all(
            file_hash(Path(path)) == old for path, old in stamp["files"].items()
        )
        return dict(stamp["report"]) if unchanged else None
    except (OSError, ValueError, KeyError):
        return None


def hashes(paths: set[Path]) -> dict[str, str]:
    return {str(path): file_hash(path) for path in sorted(paths)}


def write_stamp(level: Level, files: dict[str, str], report: dict[str, Any]) -> None:
    with replacing(_path(level)) as draft:
        draft.write_text(json.dumps({"request": _request(level), "files": files, "report": report}), encoding="utf-8")
