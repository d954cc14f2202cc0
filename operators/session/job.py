"""One bake, from reading the scene to writing the result."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.post.normal_detail import with_normal_detail
from ...bake_core.process.messages import BakeRequest, Progress
from ...bake_core.result import Frame, Result
from ...bake_core.scene import Relight
from ...bake_core.settings import Settings
from ...bake_core.trace.library import embree_in
from ..blender.object_mode import object_mode
from ..blender.scratch import require_cycles
from ..read.earlier import Earlier, placed_things, with_earlier_bake
from ..read.lamps import engine_lamps
from ..read.normal_maps import read_tilts
from ..read.parts import part_boxes
from ..read.scene import Reading, read_scene
from ..read.scope import Scope, Wish, scope_of
from ..stored.artists_data import forget_digests
from ..stored.migration import migrate
from ..stored.plan import Plan, pieces_of, settings_facts
from ..stored.record import Holder, check_version, holders, is_local, record_of
from ..stored.staleness import State, staleness
from ..write.result import write_result
from .arriving import Arriving
from .worker_handle import POLL_INTERVAL, Worker

_MOST_UNASKED_PROBES = 8000
_MOST_NAMED = 8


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
    stale: list[str]  # the objects whose light is still outdated


class Job:
    """Reads the scene at once. Then call `poll` until it returns a result, and `finish` with that."""

    def __init__(
        self, context: bpy.types.Context, worker: Worker, wish: Wish, settings: Settings, scheduler: str = "",
        is_watched: bool = False,
    ) -> None:  # fmt: skip
        self._started, self._worker, self._settings = time.perf_counter(), worker, settings
        if not is_local(context.scene):
            raise BakeError(f"The scene {context.scene.name} is linked from a library. Bake it in its own file.")
        check_version(context.scene)
        if settings.bake_normal_maps:
            require_cycles()
        by_face = wish.chosen is not None and context.mode == "EDIT_MESH"
        with object_mode(context):
            chosen, self._notices = migrate(context, wish.chosen)
            wish = wish._replace(chosen=chosen)
            context.view_layer.update()
            forget_digests()
            held, state = holders(context.scene), cache(lambda: State(context))
            stale = staleness(context.scene, state()) if held else None
            scope = scope_of(context, wish, settings, stale)
            reading = read_scene(context, scope, settings, by_face)
            earlier = (
                with_earlier_bake(context, reading, wish, scope, settings, stale)
                if stale
                else Earlier(reading.scene, reading.targets, [])
            )
            # A bake of a part of the level must not shrink its grid of probes to that part.
            keeps_probes = Relight.NONE in scope.relight.values() and "probe_image" in (record_of(context.scene) or ())
            asked = _worker_settings(settings, reading, reading.found.needs_probes and not keeps_probes)
            worker.send(BakeRequest(earlier.scene, asked, scheduler, is_watched))
            self._sent = self._began = time.perf_counter()
            self._plan = _plan(reading, earlier, scope, settings, state(), held, wish)
        self._notices, self._inferred = self._notices + reading.notices, reading.inferred
        self._stale = [obj.name for obj in (stale.objects if stale else ()) if scope.relight[obj] == Relight.NONE]
        self.progress = Progress("Starting", 0.0)
        self.arriving = Arriving(reading) if is_watched else None

    def poll(self, seconds: float = 0) -> Result | None:
        for reply in self._worker.replies(seconds):
            if isinstance(reply, Result):
                return reply
            if isinstance(reply, Frame):
                assert self.arriving
                self.arriving.add(reply)
                continue
            self.progress = reply
            if reply.done == 0:  # the worker may have been compiling until now
                self._began = time.perf_counter()
        return None

    def wait(self, report: Callable[["Job"], None] = lambda job: None) -> Result:
        while (result := self.poll(POLL_INTERVAL)) is None:
            report(self)
        return result

    def seconds_left(self) -> float | None:
        done = self.progress.done
        return (time.perf_counter() - self._began) * (1 - done) / done if done > 0.15 else None

    def finish(self, context: bpy.types.Context, result: Result) -> Summary:
        arrived, notices = time.perf_counter(), list(dict.fromkeys(self._notices + result.notices))
        for piece, baked in zip(pieces_of(self._plan.targets), result.receivers, strict=True):
            piece.baked = baked
        with object_mode(context):
            if self._settings.bake_normal_maps:
                tilts = read_tilts(context, self._plan, result)
                result = result._replace(pages=list(map(with_normal_detail, result.pages, tilts)))
            written = write_result(context, self._plan, result, notices)
        if self._stale:
            names = ", ".join(self._stale[:_MOST_NAMED]) + ", and others" * (len(self._stale) > _MOST_NAMED)
            notices.append(Notice("", f"The light of {names} is stale. Bake those too"))
        now = time.perf_counter()
        stages = {
            "Reading": self._sent - self._started,
            "Starting the worker": arrived - self._sent - sum(result.seconds.values()),
        }
        stages |= result.seconds | {"Writing": now - arrived}
        sides = [len(page.owned) for page in result.pages]
        return Summary(
            written,
            sides,
            result.fill,
            result.density,
            now - self._started,
            stages,
            notices,
            self._inferred,
            self._stale,
        )


def _worker_settings(settings: Settings, reading: Reading, needs_probes: bool) -> Settings:
    if settings.bake_normal_maps:
        settings = replace(settings, directional=True, bake_normal_maps=False)
    if settings.probes or not needs_probes:
        return settings
    boxes = part_boxes(reading.found)[[number for target in reading.targets for number in target.parts]]
    size, spacing = boxes[:, 1].max(0) - boxes[:, 0].min(0), settings.probe_spacing
    while np.ceil(size / spacing + 1e-9).prod() > _MOST_UNASKED_PROBES and spacing < 5000:
        spacing *= 1.25
    return replace(settings, probes=True, probe_spacing=spacing)


def _plan(
    reading: Reading, earlier: Earlier, scope: Scope, settings: Settings, state: State,
    held: dict[bpy.types.Object, Holder], wish: Wish,
) -> Plan:  # fmt: skip
    receiving = {target.uid for target in reading.targets}
    released = [
        obj.session_uid
        for obj in held
        if (wish.updates or obj in scope.named)
        and (state.roles.of(obj) != "receive" or (obj in state.objects and obj.session_uid not in receiving))
    ]
    return Plan(
        earlier.targets,
        released,
        earlier.pages,
        [lamp.name for lamp in engine_lamps(reading.scene.lamps) if lamp.masked],
        settings_facts(settings) | {"state": state.digest},
        placed_things(reading.found, state.things),
        {obj.session_uid: each for obj, each in state.objects.items()},
    )
