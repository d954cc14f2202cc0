"""The Python API for pipeline scripts. See docs/batch.md."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import bpy

from ..bake_core.errors import BakeError, Notice
from ..bake_core.settings import ExportSettings, Settings
from . import properties
from .blender.object_mode import object_mode
from .export.export import export as write_export
from .read.scope import Wish
from .session.job import Job, Summary, new_worker
from .session.surroundings import read_surroundings
from .session.worker_handle import Worker
from .stored.migration import migrate
from .stored.record import forget
from .write.clear import detach, sweep
from .write.make_real import replace_instances

__all__ = ["BakeError", "bake", "clear", "export", "make_real", "update"]

properties.register()  # so that a script can set `obj.lumel` before it bakes


def bake(objects: Iterable[bpy.types.Object] | None = None, *, repack: bool = False, **options: Any) -> Summary:
    """Bake the given objects of the current scene, or all. Settings that are not given are the scene's own."""
    return _run(Wish(None if objects is None else list(objects), repacks=repack), **options)


def update(**options: Any) -> Summary:
    """Bring the level's light up to date, as the button does with nothing selected."""
    return _run(Wish(updates=True), **options)


def _run(
    wish: Wish, scheduler: str = "", worker: Worker | None = None, progress: Callable[[Job], None] = lambda job: None,
    **settings: Any,
) -> Summary:  # fmt: skip
    context = bpy.context
    chosen = Settings.of(context.scene.lumel, **settings)
    with nullcontext(worker) if worker else new_worker() as running:
        job = Job(context, running, wish, chosen, scheduler)
        return job.finish(context, job.wait(progress))


def clear(objects: Iterable[bpy.types.Object] | None = None) -> None:
    """Remove the bake from the given objects, or all that Lumel added to the current scene."""
    context = bpy.context
    with object_mode(context):
        chosen, _ = migrate(context, None if objects is None else list(objects))
        detach(context.scene, context.scene.objects if chosen is None else chosen)
        if chosen is None:
            forget(context.scene)
        sweep()


def make_real(objects: Iterable[bpy.types.Object] | None = None) -> list[bpy.types.Object]:
    """Replace the baked instances of the given objects, or of all, by ordinary objects. Returns those."""
    context = bpy.context
    with object_mode(context):
        return replace_instances(context, migrate(context, None if objects is None else list(objects))[0])


def export(folder: str | PathLike[str], *, worker: Worker | None = None, **settings: Any) -> list[Notice]:
    """Write the current scene and its light for a game engine. Returns warnings."""
    context = bpy.context
    chosen = ExportSettings.of(context.scene.lumel_export, **settings)
    with nullcontext(worker) if worker or not chosen.reflections else new_worker() as running:
        return write_export(
            context,
            Path(folder).absolute(),
            chosen,
            partial(read_surroundings, context, running if chosen.reflections else None),
        )
