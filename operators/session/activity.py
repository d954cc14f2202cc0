"""What Lumel is doing and has just done, for the panel to show. None of it is saved."""

from dataclasses import dataclass

import bpy

from .job import Job, Summary, new_worker
from .worker_handle import Worker

_IDLE_SECONDS = 300  # that the worker stays warm after a bake


@dataclass
class Activity:
    job: Job | None = None
    cancelling: bool = False
    summary: Summary | None = None
    error: str = ""
    worker: Worker | None = None
    bakes: int = 0  # counts changes to the stored light, so that what is remembered of it can be dropped


activity = Activity()


def ready_worker() -> Worker:
    if bpy.app.timers.is_registered(stop_worker):
        bpy.app.timers.unregister(stop_worker)
    if activity.worker and activity.worker.process.poll() is not None:
        stop_worker()
    activity.worker = activity.worker or new_worker()
    return activity.worker


def rest_worker() -> None:
    """Keep it for the next bake, if there is a window to start one from."""
    if bpy.app.background:
        stop_worker()
    else:
        bpy.app.timers.register(stop_worker, first_interval=_IDLE_SECONDS, persistent=True)


def stop_worker() -> None:
    if activity.worker:
        activity.worker.stop()
    activity.worker = None


def redraw(region_types: tuple[str, ...] = ("WINDOW", "UI")) -> None:
    """Of every 3D Viewport: the view, and the sidebar."""
    for window in bpy.context.window_manager.windows:
        for area in (area for area in window.screen.areas if area.type == "VIEW_3D"):
            for region in (region for region in area.regions if region.type in region_types):
                region.tag_redraw()
