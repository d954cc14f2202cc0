"""Baking one file, in this process's Blender."""

import io
import json
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import bpy

from ...bake_core.errors import BakeError, Notice
from .. import api
from ..blender.files import replacing
from ..blender.image_files import tile_files
from ..export.folder import exported_files
from ..session.job import Job
from ..session.worker_handle import Worker
from .arguments import INPUT_SUFFIXES, Level
from .stamp import hashes, write_stamp


def bake_level(level: Level, worker: Worker, scheduler: str, progress: Callable[[Job], None]) -> dict[str, Any]:
    """Returns its entry for the report."""
    started = time.perf_counter()
    _open(level.source)
    files = hashes({level.source} | _dependencies(level.source))
    scene = _named(bpy.data.scenes, level.scene, "scene") if level.scene else bpy.context.scene
    layer = bpy.context.view_layer if scene == bpy.context.scene else scene.view_layers[0]
    opened = time.perf_counter()
    with bpy.context.temp_override(scene=scene, view_layer=layer), _under_sky(scene, level):
        summary = api.bake(
            _chosen(level, scene), scheduler=scheduler, worker=worker, progress=progress, **level.settings
        )
        baked = time.perf_counter()
        notices = (
            _missing_materials(level.source)
            + summary.notices
            + (api.export(level.export, worker=worker, **level.export_settings) if level.export else [])
        )
    exported = time.perf_counter()

    written = exported_files(level.export) if level.export else set()
    if level.output:
        for name in level.settings.keys() - {"threads"}:  # so that the panel shows what was baked
            setattr(scene.lumel, name, level.settings[name])
        _save(level.output, keeps_backup=level.output == level.source)
        written.add(level.output)
    stages = {
        "Opening": opened - started,
        **summary.stages,
        "Exporting": exported - baked,
        "Saving": time.perf_counter() - exported,
    }
    report = {
        "seconds": time.perf_counter() - started, "stages": stages, "objects": summary.objects, "pages": summary.pages,
        "fill": summary.fill, "density": summary.density, "bytes": sum(path.stat().st_size for path in written),
        "warnings": [notice._asdict() for notice in notices],
    }  # fmt: skip
    write_stamp(level, files | hashes(written), report)
    return report


def _open(source: Path) -> None:
    suffix = source.suffix.lower()
    if suffix not in INPUT_SUFFIXES:
        raise BakeError(f"Lumel reads only these kinds of file: {', '.join(INPUT_SUFFIXES)}.")
    if not source.is_file():
        raise BakeError("There is no such file.")
    if not source.stat().st_size:
        raise BakeError("The file is empty.")
    try:
        if suffix == ".blend":
            bpy.ops.wm.open_mainfile(filepath=str(source), use_scripts=False)
            return
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        importer = {".fbx": bpy.ops.import_scene.fbx, ".obj": bpy.ops.wm.obj_import}.get(
            suffix, bpy.ops.import_scene.gltf
        )
        importer(filepath=str(source))
    except RuntimeError as error:
        if suffix in (".gltf", ".glb") and re.search("draco|meshopt", str(error), re.IGNORECASE):
            raise BakeError(
                "It has compressed meshes, which this Blender cannot decode. Export it without Draco or meshopt."
            ) from error
        reason = str(error).strip().splitlines()[-1].removeprefix("Error: ")
        raise BakeError(f"Blender {bpy.app.version_string} could not open it: {reason}") from error
    if suffix == ".obj" and not bpy.data.meshes:
        raise BakeError("Blender read no faces from it. An OBJ must be UTF-8 text, with lines that end in LF or CRLF.")


def _dependencies(source: Path) -> set[Path]:
    """Textures, libraries, and the side files of an import."""
    paths = bpy.utils.blend_paths(absolute=True, packed=False)
    tiles = [tile for path in paths if "<" in path for tile in tile_files(path)]
    names = []
    if source.suffix.lower() == ".gltf":
        gltf = json.loads(source.read_bytes())
        uris = (item.get("uri", "data:") for kind in ("buffers", "images") for item in gltf.get(kind, ()))
        names = [unquote(uri) for uri in uris if not uri.startswith("data:")]
    elif source.suffix.lower() == ".obj":
        names = [source.with_suffix(".mtl").name, *_material_files(source)]
    return {*map(Path, paths + tiles), *(source.parent / name for name in names)}


def _material_files(source: Path) -> list[str]:
    """Those that an OBJ names."""
    text = source.read_text("utf-8", "replace") if source.suffix.lower() == ".obj" else ""
    return re.findall(r"^\s*mtllib\s+\"?(.+?)\"?\s*$", text, re.M)


def _missing_materials(source: Path) -> list[Notice]:
    """Blender also tries the OBJ's own name."""
    names = [] if source.with_suffix(".mtl").is_file() else _material_files(source)
    return [
        Notice("", f"{name!r} is missing, so its materials are grey")
        for name in names
        if not (source.parent / name).is_file()
    ]


def _named(collection: Any, name: str, kind: str) -> Any:
    if name not in collection:
        raise BakeError(f"It has no {kind} named {name!r}. It has: {', '.join(collection.keys()[:20]) or 'none'}.")
    return collection[name]


def _chosen(level: Level, scene: bpy.types.Scene) -> list[bpy.types.Object] | None:
    if not (level.objects or level.collections):
        return None
    inside = [obj for name in level.collections for obj in _named(bpy.data.collections, name, "collection").all_objects]
    return inside + [_named(scene.objects, name, "object") for name in level.objects]


@contextmanager
def _under_sky(scene: bpy.types.Scene, level: Level) -> Iterator[None]:
    """A .blend gets its own world back. An imported file has none, and keeps this one."""
    if level.sky is None:
        yield
        return
    layer, world = bpy.context.view_layer, bpy.data.worlds.new("Sky")
    earlier, scene.world, layer.world_override = (scene.world, layer.world_override), world, None
    if world.node_tree is None:
        world.use_nodes = True
    background = next(node for node in world.node_tree.nodes if node.type == "BACKGROUND")
    background.inputs["Color"].default_value, background.inputs["Strength"].default_value = (1, 1, 1, 1), level.sky
    yield
    if level.source.suffix.lower() == ".blend":
        scene.world, layer.world_override = earlier
        bpy.data.worlds.remove(world)


def _save(path: Path, keeps_backup: bool) -> None:
    try:
        with replacing(path) as draft, redirect_stdout(io.StringIO()):  # Blender would name the draft
            # A draft beside the file that a link leads to would have other relative paths than one beside the link.
            bpy.ops.wm.save_as_mainfile(filepath=str(draft), copy=True, relative_remap=not keeps_backup)
            if keeps_backup:
                with replacing(path.resolve().with_suffix(".blend1")) as backup:
                    shutil.copy2(path, backup)
    except (RuntimeError, OSError) as error:
        raise BakeError(f"Could not write {path}: {str(error).strip()}") from error
