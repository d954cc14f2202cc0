"""The Python API for pipeline scripts. See docs/batch.md."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import bpy

from ..bake_core.errors import BakeError, Notice
from ..bake_core.settings import ExportSettings, Settings
from . import properties
from .blender.object_mode import object_mode
from .export.export import export as write_export
from .session.job import Job, Summary, new_worker
from .session.worker_handle import Worker
from .stored.record import check_version, forget, holders
from .write.clear import detach, sweep

__all__ = ["BakeError", "bake", "clear", "export"]


def bake(
    objects: Iterable[bpy.types.Object] | None = None, *, scheduler: str = "", worker: Worker | None = None,
    progress: Callable[[Job], None] = lambda job: None, **settings: Any,
) -> Summary:  # fmt: skip
    """Bake the given objects of the current scene, or all. Settings that are not given are the scene's own."""
    properties.register()
    context = bpy.context
    chosen = Settings.of(context.scene.lumel, **settings)
    with nullcontext(worker) if worker else new_worker() as running:
        job = Job(context, running, None if objects is None else list(objects), chosen, scheduler)
        return job.finish(context, job.wait(progress))


def clear(objects: Iterable[bpy.types.Object] | None = None) -> None:
    """Remove the bake from the given objects, or all that Lumel added to the current scene."""
    context = bpy.context
    check_version(context.scene)
    with object_mode(context):
        held = holders(context.scene)
        detach(context, [obj for owner in (held if objects is None else objects) for obj in held.get(owner, ())])
        if objects is None:
            forget(context.scene)
        sweep()


def export(folder: str | PathLike[str], **settings: Any) -> list[Notice]:
    """Write the current scene and its light for a game engine. Returns warnings."""
    properties.register()
    return write_export(
        bpy.context, Path(folder).absolute(), ExportSettings.of(bpy.context.scene.lumel_export, **settings)
    )
