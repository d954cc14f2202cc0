"""One bake, from reading the scene to writing the result."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import bpy

from ...bake_core.errors import BakeError, Notice
from ...bake_core.post.normal_detail import with_normal_detail
from ...bake_core.process.messages import BakeRequest, Progress
from ...bake_core.result import Result
from ...bake_core.settings import Settings
from ...bake_core.trace.library import embree_in
from ..blender.object_mode import object_mode
from ..read.earlier import with_earlier_bake
from ..read.normal_maps import read_tilts
from ..read.scene import read_scene
from ..stored.plan import Plan
from ..stored.record import check_version, is_local
from ..write.result import write_result
from .worker_handle import Worker

POLL_INTERVAL = 0.02  # seconds


def blender_folder() -> Path:
    return Path(bpy.utils.resource_path("LOCAL")).parent


def new_worker() -> Worker:
    return Worker(embree_in(blender_folder()))


class Summary(NamedTuple):
    objects: int
    pages: list[int]  # the side of each
    fill: float
    density: float
    seconds: float
    stages: dict[str, float]
    notices: list[Notice]
    inferred: dict[str, int]  # how many objects were taken for each special kind


class Job:
    """Reads the scene at once. Then call `poll` until it returns a result, and `finish` with that."""

    def __init__(
        self, context: bpy.types.Context, worker: Worker, chosen: list[bpy.types.Object] | None, settings: Settings,
        scheduler: str = "",
    ) -> None:  # fmt: skip
        self._started, self._worker, self._settings = time.perf_counter(), worker, settings
        if not is_local(context.scene):
            raise BakeError(f"The scene {context.scene.name} is linked from a library. Bake it in its own file.")
        check_version(context.scene)
        by_face = chosen is not None and context.mode == "EDIT_MESH"
        with object_mode(context):
            reading = read_scene(context, chosen, settings, by_face)
            scene, geometry, layout = with_earlier_bake(context, reading.scene, reading.targets, settings)
        corners = [
            len(scene.meshes[scene.instances[receiver.instance].mesh].corner_vertices) for receiver in scene.receivers
        ]
        masked = sorted(lamp.name for lamp in scene.lamps if lamp.masked)
        self._plan = Plan(reading.targets, scene.receivers, corners, masked, geometry, layout)
        self._notices, self._inferred = reading.notices, reading.inferred
        worker.send(
            BakeRequest(
                scene,
                replace(settings, directional=True, bake_normal_maps=False) if settings.bake_normal_maps else settings,
                scheduler,
            )
        )
        self._sent = self._began = time.perf_counter()
        self.progress = Progress("Starting", 0.0)

    def poll(self) -> Result | None:
        for reply in self._worker.replies():
            if isinstance(reply, Result):
                return reply
            self.progress = reply
            if reply.done == 0:  # the worker may have been compiling until now
                self._began = time.perf_counter()
        return None

    def wait(self, report: Callable[["Job"], None] = lambda job: None) -> Result:
        while (result := self.poll()) is None:
            report(self)
            time.sleep(POLL_INTERVAL)
        return result

    def seconds_left(self) -> float | None:
        done = self.progress.done
        return (time.perf_counter() - self._began) * (1 - done) / done if done > 0.15 else None

    def finish(self, context: bpy.types.Context, result: Result) -> Summary:
        arrived, notices = time.perf_counter(), list(dict.fromkeys(self._notices + result.notices))
        with object_mode(context):
            if self._settings.bake_normal_maps:
                tilts = read_tilts(context, self._plan, result)
                result = result._replace(pages=list(map(with_normal_detail, result.pages, tilts)))
            plan = self._plan if result.kept_layout else self._plan._replace(layout="")
            written = write_result(context, plan, result, notices)
        now = time.perf_counter()
        stages = {
            "Reading": self._sent - self._started,
            "Starting the worker": arrived - self._sent - sum(result.seconds.values()),
        }
        stages |= result.seconds | {"Writing": now - arrived}
        sides = [len(page.owned) for page in result.pages]
        return Summary(
            len(written), sides, result.fill, result.density, now - self._started, stages, notices, self._inferred
        )
