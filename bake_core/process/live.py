"""Live lighting: one layout, lit again after each change, coarsely at first and only where the viewport looks."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import wait
from dataclasses import replace
from typing import NoReturn

import numpy as np

from ..atlas.layout import lay_out
from ..atlas.pages import Atlas
from ..atlas.surface import real_receivers, surface_of
from ..errors import BakeError
from ..light.lighting import Lighting
from ..light.moments import PLAIN
from ..numeric.arrays import Array
from ..numeric.pool import Pool, SerialPool
from ..pipeline import bounce_for
from ..post.dilate import BURIED, EMPTY, LIT, buried_texels, dilate
from ..quality import QUALITIES
from ..scene import recentred
from ..texels.coverage import cover_page, texel_points, tiles_of
from ..texels.shading import shade_tile
from ..texels.tile import Tile
from ..trace.rays import POINT
from ..trace.tracer import Tracer
from .mailbox import Mailbox
from .messages import LiveChange, LiveFrame, LiveRequest

_LAMP_RAYS = 6
_FRAME_INTERVAL = 0.5  # seconds
_STEPS = "Direct light", "Bounce light", "Refining"


class _OutdatedError(Exception):
    """A newer change has arrived."""


class _LiveTile:
    """A tile's texels, and how far their light has come."""

    def __init__(self, texels: Array, size: Array, charts: Array) -> None:
        self.texels, self.size, self.at = texels, size, (texels["y"], texels["x"])
        # The small map has one sample for each 2x2 block of a chart. In Z order a block's texels are consecutive.
        leads = np.diff(np.stack([charts, texels["x"] >> 1, texels["y"] >> 1]), prepend=-1).any(0)
        self.leaders, self.block = texels.compress(leads), np.cumsum(leads) - 1
        self.soft = np.zeros((len(texels), 3), np.float32)
        self.points = np.zeros(0, POINT)
        self.steps_done = 0


class LiveSession:
    def __init__(
        self, request: LiveRequest, embree_path: str, send: Callable[[LiveFrame], None], outdated: Callable[[], bool]
    ) -> None:
        self._embree_path, self._send, self._outdated = embree_path, send, lambda: False
        self._settings, self._view = request.settings, request.view
        self._pool = Pool(request.settings.threads)
        self._pool.check = self._check
        self._scene, centre = recentred(request.scene)
        self._shift = np.eye(4)
        self._shift[:3, 3] = -centre
        receivers = real_receivers(self._scene, by_vertex=False)
        if receivers is None:
            raise BakeError("Nothing to light: no face has any area.")
        _, self._scene, surface = receivers
        self._lighting = Lighting.of(self._scene, Tracer(self._scene, embree_path), self._settings.seed)
        self._atlas = Atlas(surface, lay_out(self._pool, self._scene, surface, self._lighting, self._settings))
        side = self._atlas.layout.sides[0]
        coverage = cover_page(self._pool, surface, self._atlas.layout.charts, self._atlas.triangles_on(0), side)
        self._owner = coverage.owner
        self._tiles = [
            _LiveTile(texels, size, self._owner[texels["y"], texels["x"]])
            for texels, size in tiles_of(coverage, self._atlas.texel)
        ]
        self._image, self._age = np.zeros((side, side, 3), np.float32), np.full((side, side), EMPTY, np.uint8)
        self._uvs: dict[int, Array] | None = dict(
            zip(surface.instance.tolist(), self._atlas.corner_uvs([(0, 0)]), strict=True)
        )
        self._pool.map(self._place, self._tiles)
        self._solved, self._sent_at, self._outdated = False, 0.0, outdated

    def apply(self, changes: list[LiveChange]) -> None:
        self._view = changes[-1].view
        lamps = next((change.lamps for change in reversed(changes) if change.lamps is not None), None)
        matrices = next((change.matrices for change in reversed(changes) if change.matrices is not None), None)
        if lamps is None and matrices is None:
            return
        scene, tracer = self._scene, self._lighting.tracer
        if lamps is not None:
            scene = scene._replace(lamps=[lamp._replace(matrix=self._shift @ lamp.matrix) for lamp in lamps])
        if matrices is not None:
            instances = [
                old._replace(matrix=self._shift @ matrix) for old, matrix in zip(scene.instances, matrices, strict=True)
            ]
            scene = scene._replace(instances=instances)
            tracer, self._atlas.surface = Tracer(scene, self._embree_path), surface_of(scene, like=self._atlas.surface)
        self._scene, self._lighting, self._solved = scene, Lighting.of(scene, tracer, self._settings.seed), False
        for tile in self._tiles:
            tile.steps_done = 0
            if matrices is not None:
                self._place(tile)

    def refine(self) -> None:
        """Bring what is in view through all the steps, unless a change comes first."""
        visible = [tile for tile in self._tiles if self._sees(tile)]
        try:
            for step, name in enumerate(_STEPS):
                tiles = [tile for tile in visible if tile.steps_done <= step]
                if tiles and step and not self._solved:
                    draft = replace(self._settings, quality="draft")
                    bounce = bounce_for(self._pool, self._atlas, self._lighting, draft, np.zeros(0, POINT))
                    self._lighting, self._solved = replace(self._lighting, bounce=bounce), True
                if tiles:
                    self._run_step(tiles, step, name)
        except _OutdatedError:
            pass

    def _run_step(self, tiles: list[_LiveTile], step: int, name: str) -> None:
        jobs = [self._pool.executor.submit(self._light, tile, step) for tile in tiles]
        for job in jobs:
            if job.exception():
                wait(jobs)  # so that none is still at work when the change is applied
                job.result()
            if step and time.monotonic() > self._sent_at + _FRAME_INTERVAL and not self._outdated():
                self._show(name)
        if step:
            self._check()
        self._show(name if step + 1 < len(_STEPS) else "Up to date")

    def _light(self, tile: _LiveTile, step: int) -> None:
        """The first step always runs, so that a lamp that is being dragged shows all the way."""
        lighting, buried = self._lighting, np.zeros(len(tile.texels), np.bool_)
        if step == 0:
            direct = lighting.direct(tile.points, _LAMP_RAYS, 0)[tile.block, 0]
        elif self._outdated():
            return
        else:
            atlas = self._atlas
            sampled = Tile(
                self._pool,
                lighting.tracer,
                lighting.samples,
                atlas.surface,
                atlas.layout.charts.uvs,
                tile.texels,
                tile.size,
                step > 1,
            )
            direct, tile.soft = (
                part[:, 0]
                for part in shade_tile(sampled, lighting, QUALITIES["draft" if step == 1 else "standard"], PLAIN)
            )
            buried = buried_texels(sampled)
        self._image[tile.at], self._age[tile.at] = np.maximum(direct + tile.soft, 0), np.where(buried, BURIED, LIT)
        tile.steps_done = step + 1

    def _place(self, tile: _LiveTile) -> None:
        centres = np.full((len(tile.leaders), 1, 2), 0.5)
        tile.points = texel_points(
            self._atlas.surface, self._atlas.layout.charts.uvs, self._lighting.tracer, tile.leaders, centres
        )

    def _sees(self, tile: _LiveTile) -> bool:
        view = (self._view @ np.linalg.inv(self._shift)).astype(np.float32)
        x, y, w = view[[0, 1, 3], :3] @ tile.points["origin"].T + view[[0, 1, 3], 3:]
        # Outside means that all its points are beyond one and the same side of the view.
        return not any((side > 1.2 * w).all() for side in (x, -x, y, -y))

    def _check(self) -> None:
        if self._outdated():
            raise _OutdatedError

    def _show(self, stage: str) -> None:
        image = self._image.copy()
        dilate(SerialPool(), image, self._age.copy(), self._owner, 0)
        self._send(LiveFrame(image, self._uvs, stage))
        self._uvs, self._sent_at = None, time.monotonic()


def run_live(
    request: LiveRequest, embree_path: str, inbox: Mailbox, outbox: Mailbox, doorbell: threading.Event
) -> NoReturn:
    """Runs until the worker is stopped."""
    session = LiveSession(request, embree_path, outbox.send, inbox.has_mail)
    while True:
        session.refine()
        doorbell.wait()
        doorbell.clear()
        if changes := list(inbox.receive()):
            session.apply(changes)
