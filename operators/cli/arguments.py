"""The command line's arguments, and the levels that they ask for."""

import argparse
import glob
from pathlib import Path
from typing import Any, NamedTuple

from ...bake_core.errors import BakeError
from ...bake_core.limits import MOST_LIGHT
from ...bake_core.settings import Declared, ExportSettings, Settings

INPUT_SUFFIXES = ".blend", ".gltf", ".glb", ".fbx", ".obj"


class Level(NamedTuple):
    """One file's work."""

    source: Path
    output: Path | None
    export: Path | None
    scene: str | None
    collections: list[str]
    objects: list[str]
    sky: float | None
    settings: dict[str, Any]
    export_settings: dict[str, Any]


class Batch(NamedTuple):
    levels: list[Level]
    report: Path | None
    force: bool
    scheduler: str
    quiet: bool


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def _expanded(path: Path) -> list[Path]:
    """Windows' shells leave wildcards to the program."""
    pattern = str(path).replace("[", "[[]")
    return ([] if path.exists() else sorted(map(Path, glob.glob(pattern)))) or [path]


def _add_settings(group: Any, declared: type[Declared]) -> None:
    for name, default, about in declared.declared():
        options: dict[str, Any] = {"type": type(default), "metavar": "N"}
        if about.choices:
            options = {"choices": [choice[0] for choice in about.choices]}
        elif isinstance(default, bool):
            options = {"action": argparse.BooleanOptionalAction}
        help_text = f"{about.help} (default: {default})".replace("×", "x")
        group.add_argument(f"--{name.replace('_', '-')}", help=help_text, default=argparse.SUPPRESS, **options)


def _parser() -> tuple[argparse.ArgumentParser, argparse.ArgumentParser]:
    parser = argparse.ArgumentParser(prog="lumel", description="Bake lightmaps.")
    bake = parser.add_subparsers(dest="command", required=True).add_parser(
        "bake",
        help="bake files",
        description="Bake every object that renders. A setting saved in a file replaces its default.",
        epilog="Exit status: 0 if all files are done, 1 if any failed, 2 for wrong arguments, 130 if interrupted.",
    )
    bake.add_argument("inputs", nargs="*", type=_path, metavar="IN", help=f"files to bake: {', '.join(INPUT_SUFFIXES)}")
    where = bake.add_mutually_exclusive_group()
    where.add_argument(
        "-o", "--output", type=_path, metavar="OUT", help="the .blend to write, or a folder for one for each input"
    )
    where.add_argument("--in-place", action="store_true", help="overwrite each input")
    bake.add_argument(
        "--export",
        type=_path,
        metavar="DIR",
        help="also write files for a game engine; each of many inputs gets a subfolder",
    )
    bake.add_argument("--report", type=_path, metavar="FILE.json", help="write times, sizes and warnings")
    bake.add_argument("--scene", help="the scene to bake, if not the file's current one")
    bake.add_argument(
        "--collection", action="append", default=[], metavar="NAME", help="bake this collection; may be repeated"
    )
    bake.add_argument("--object", action="append", default=[], metavar="NAME", help="bake this object; may be repeated")
    bake.add_argument(
        "--sky", type=float, metavar="N", help="light the scene with an even white world of this strength"
    )
    bake.add_argument("--force", action="store_true", help="bake even what has not changed")
    bake.add_argument("--scheduler", default="", metavar="ADDRESS", help="work on a Dask cluster")
    bake.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    _add_settings(bake.add_argument_group("bake settings"), Settings)
    _add_settings(bake.add_argument_group("export settings"), ExportSettings)
    return parser, bake


def parse(arguments: list[str], open_file: str = "") -> Batch:
    """Exits with status 2 if they are wrong. `open_file` is the input if they name none."""
    parser, bake = _parser()
    given = parser.parse_args(arguments)
    inputs = list(
        dict.fromkeys(
            [path for each in given.inputs for path in _expanded(each)] or ([Path(open_file)] if open_file else [])
        )
    )
    settings, export = (
        {name: vars(given)[name] for name, _, _ in kind.declared() if name in given}
        for kind in (Settings, ExportSettings)
    )
    if "size" in settings:
        settings.setdefault("density", 0.0)
    try:
        Settings(**settings), ExportSettings(**export)
        outputs = _outputs(inputs, given)
    except BakeError as error:
        bake.error(str(error))
    exports = [given.export and (given.export / source.stem if len(inputs) > 1 else given.export) for source in inputs]
    filters = given.scene, given.collection, given.object, given.sky
    levels = [Level(*paths, *filters, settings, export) for paths in zip(inputs, outputs, exports, strict=True)]
    return Batch(levels, given.report, given.force, given.scheduler, given.quiet)


def _outputs(inputs: list[Path], given: argparse.Namespace) -> list[Path | None]:
    if not inputs:
        raise BakeError("name a file to bake")
    if given.sky is not None and not 0 <= given.sky <= MOST_LIGHT:
        raise BakeError(f"--sky is {given.sky}; use a strength from 0 to {MOST_LIGHT:g}")
    if not (given.output or given.in_place or given.export):
        raise BakeError("say where the result goes: -o, --in-place or --export")
    if (given.output or given.export) and len({source.stem.casefold() for source in inputs}) < len(inputs):
        raise BakeError("two inputs have the same name, so their results would too; bake them separately")
    if given.in_place and any(source.suffix.lower() != ".blend" for source in inputs):
        raise BakeError("--in-place works only on .blend files; use -o")
    outputs: list[Path | None] = list(inputs) if given.in_place else [None] * len(inputs)
    if given.output and given.output.suffix.lower() == ".blend":
        if len(inputs) > 1:
            raise BakeError("with several inputs, -o names a folder")
        outputs = [given.output]
    elif given.output:
        if given.output.suffix.lower() in INPUT_SUFFIXES:
            raise BakeError("-o writes .blend files; for a glTF, use --export DIR")
        outputs = [given.output / f"{source.stem}.blend" for source in inputs]
    for path in filter(None, [given.report, *([] if given.in_place else outputs)]):
        if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
            raise BakeError(f"{path} is an input; to overwrite it, use --in-place")
    return outputs
