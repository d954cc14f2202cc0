"""Live mode on Blender's side: it tells a worker of each change, and holds the frames that come back."""

import time

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.process.messages import COMPILING, LiveChange, LiveRequest, Progress
from ...bake_core.settings import Settings
from ..blender.linking import linked_members
from ..read.lamps import read_lamps
from ..read.scene import read_scene
from ..read.scope import Wish, scope_of
from ..stored.artists_data import forget_digests
from .arriving import Arriving
from .job import new_worker

_LARGEST_SIDE = 1024
_SETTLE = 0.5  # seconds without edits before the scene is read again


def _rendering(layer: bpy.types.ViewLayer) -> list[int]:
    """Which objects render."""
    return [obj.session_uid for obj in layer.objects if obj and not obj.hide_render]


class Live:
    """It holds Blender data, so it must be stopped before an undo or a file load."""

    def __init__(self, context: bpy.types.Context, view: Floats) -> None:
        forget_digests()
        saved = Settings.of(context.scene.lumel, directional=False)
        settings = Settings(
            size=min(saved.size, _LARGEST_SIDE), bounces=saved.bounces, adaptive=saved.adaptive, threads=saved.threads
        )
        self.reading = read_scene(context, scope_of(context, Wish(), settings, None), settings, by_face=False)
        context.view_layer.update()
        scene, found = self.reading.scene, self.reading.found
        owners = [part.owner for part in found.parts] + [lamp.owner for lamp in found.lamps]
        self._owners = {owner: np.array(owner.matrix_world, np.float64) for owner in owners}
        self._rendering, self._view = _rendering(context.view_layer), view
        self._links = self._linking()
        self._lamps_changed = self._meshes_moved = False
        self._edited_at: float | None = None
        self.arriving = Arriving(self.reading)
        self.stage = "Starting"
        receivers = [
            receiver._replace(by_vertex=False)
            for receiver in scene.receivers
            if receiver.lies_on < 0 and not (receiver.in_crowd or scene.instances[receiver.instance].lod)
        ]
        self._worker = new_worker()
        self._worker.send(LiveRequest(scene._replace(receivers=receivers), settings, view))

    def notice(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Note what a dependency graph update has changed."""
        edited = _rendering(depsgraph.view_layer) != self._rendering or self._linking() != self._links
        for update in depsgraph.updates:
            data = update.id.original
            if isinstance(data, bpy.types.Light) or (isinstance(data, bpy.types.Object) and data.type == "LIGHT"):
                self._lamps_changed = True
            elif isinstance(data, bpy.types.Object) and update.is_updated_transform and not update.is_updated_geometry:
                self._lamps_changed |= data in self._owners
                self._meshes_moved |= data in self._owners
            elif isinstance(data, bpy.types.Object):
                edited |= update.is_updated_geometry
            else:
                edited |= isinstance(data, bpy.types.Material | bpy.types.World)
        if edited:
            self._edited_at = time.monotonic()

    def _linking(self) -> list[object]:
        """The worker has a fixed table of link sets, so a change to any needs a new start."""
        return [linked_members(obj) for obj in bpy.data.objects]

    @property
    def is_current(self) -> bool:
        """False once the scene is edited, when the data that it holds may be gone."""
        return self._edited_at is None

    @property
    def must_restart(self) -> bool:
        return self._edited_at is not None and time.monotonic() > self._edited_at + _SETTLE

    def exchange(self, view: Floats) -> bool:
        """Send what has changed, and take what has arrived. Returns whether there is anything new to draw."""
        if self.is_current and (self._lamps_changed or self._meshes_moved or not np.array_equal(view, self._view)):
            self._worker.send(self._change(view))
        replies = list(self._worker.replies())
        for reply in replies:
            if isinstance(reply, Progress):
                self.stage = COMPILING
            else:
                self.stage = reply.stage
                self.arriving.add(reply)
        return bool(replies)

    def stop(self) -> None:
        self._worker.stop()

    def _change(self, view: Floats) -> LiveChange:
        found, change = self.reading.found, LiveChange(view)

        def moved(owner: bpy.types.Object, matrix: Floats) -> Floats:
            return np.array(owner.matrix_world) @ np.linalg.pinv(self._owners[owner]) @ matrix

        if self._lamps_changed:
            lamps = [lamp._replace(matrix=moved(lamp.owner, lamp.matrix)) for lamp in found.lamps]
            change = change._replace(lamps=read_lamps(lamps, self.reading.links, []))
            bpy.context.view_layer.update()
            self._edited_at = None  # measuring a lamp's nodes makes temporary data, which is no edit
        if self._meshes_moved:
            self.arriving.matrices[: len(found.parts)] = [moved(part.owner, part.matrix) for part in found.parts]
            change = change._replace(matrices=self.arriving.matrices)
        self._view, self._lamps_changed, self._meshes_moved = view, False, False
        return change
