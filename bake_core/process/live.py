"""Live lighting: one layout, lit again after each change, coarsely at first and only where the viewport looks."""

import time
from collections.abc import Callable
from concurrent.futures import wait
from typing import NoReturn

import numpy as np

from ..errors import BakeError
from ..level import Level
from ..light.direct import direct_light
from ..numeric.arrays import Floats, Records
from ..numeric.pool import Pool, SerialPool
from ..passes import passes_of
from ..post.dilate import BURIED, EMPTY, LIT, dilate
from ..quality import QUALITIES
from ..result import Frame
from ..scene import recentred
from ..texels.tile import texel_centres
from ..trace.rays import POINT
from .channel import Inbox
from .messages import LiveChange, LiveRequest

_LAMP_RAYS = 6
_FRAME_INTERVAL = 0.5  # seconds
_VIEW_MARGIN = 1.2  # times the viewport's width, that counts as in view
_STEPS = {"Direct light": "", "Bounce light": "draft", "Refining": "standard"}  # and the quality of each


class _OutdatedError(Exception):
    """A newer change has arrived."""


class _Progress:
    """A tile's texels, and how far their light has come."""

    def __init__(self, texels: Records) -> None:
        self.texels, self.at = texels, (texels["y"], texels["x"])
        # The first step has one sample for each block of up to four texels that follow each other in Z order.
        leads = (np.arange(len(texels)) % 4 == 0) | ~texels["previous"].any(1)
        self.leaders, self.block = texels.compress(leads), np.cumsum(leads) - 1
        self.points = np.zeros(0, POINT)
        self.soft = np.zeros((len(texels), 3), np.float32)  # stands in while the next change is under way
        self.steps_done = 0


class LiveSession:
    def __init__(
        self, request: LiveRequest, embree_path: str, send: Callable[[Frame], object], outdated: Callable[[], bool]
    ) -> None:
        self._send, self._outdated, self._view = send, lambda: False, request.view
        self._pool = Pool(request.settings.threads)
        self._pool.check = self._check
        scene, centre = recentred(request.scene)
        self._shift = np.eye(4)
        self._shift[:3, 3] = -centre
        passes = passes_of(scene)
        if not passes:
            raise BakeError("Nothing to light: no face has any area.")
        self._level = Level(self._pool, passes[0].scene, request.settings, embree_path)
        self._level.lay_out(passes[0].surface)
        coverage = self._level.cover(0)
        self._owner = coverage.owner
        self._tiles = [_Progress(texels) for tile in coverage.tiles if len(texels := coverage.texels(tile))]
        self._image, self._age = (
            np.zeros((*self._owner.shape, 3), np.float32),
            np.full(self._owner.shape, EMPTY, np.uint8),
        )
        self._uvs: dict[int, Floats] | None = dict(
            zip(passes[0].surface.instance.tolist(), self._level.atlas.corner_uvs([(0, 0)]), strict=True)
        )
        self._pool.map(self._place, self._tiles)
        self._solved, self._sent_at, self._outdated = "", 0.0, outdated

    def apply(self, changes: list[LiveChange]) -> None:
        self._view = changes[-1].view
        lamps = next((change.lamps for change in reversed(changes) if change.lamps is not None), None)
        matrices = next((change.matrices for change in reversed(changes) if change.matrices is not None), None)
        if lamps is None and matrices is None:
            return
        scene = self._level.scene
        if lamps is not None:
            scene = scene._replace(lamps=[lamp._replace(matrix=self._shift @ lamp.matrix) for lamp in lamps])
        if matrices is not None:
            pairs = zip(scene.instances, self._shift @ matrices, strict=True)
            scene = scene._replace(instances=[old._replace(matrix=matrix) for old, matrix in pairs])
        self._level.change(scene, moved=matrices is not None)
        self._solved = ""
        for tile in self._tiles:
            tile.steps_done = 0
            if matrices is not None:
                self._place(tile)

    def refine(self) -> None:
        """Bring what is in view through all the steps, unless a change comes first."""
        visible = [tile for tile in self._tiles if self._sees(tile)]
        try:
            for step, (name, quality) in enumerate(_STEPS.items()):
                tiles = [tile for tile in visible if tile.steps_done <= step]
                if tiles and quality and self._solved not in (quality, "standard"):
                    self._level.solve(QUALITIES[quality], np.zeros(0, POINT))
                    self._solved = quality
                if tiles:
                    self._run_step(tiles, step, name)
        except _OutdatedError:
            pass

    def _run_step(self, tiles: list[_Progress], step: int, name: str) -> None:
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

    def _light(self, tile: _Progress, step: int) -> None:
        """The first step always runs, so that a lamp that is being dragged shows all the way."""
        level = self._level
        if step == 0:
            direct = direct_light(level.tracer, level.lights.baked, level.samples, tile.points, _LAMP_RAYS, 0)
            light, buried = direct[tile.block, 0] + tile.soft, np.zeros(len(tile.texels), np.bool_)
        elif self._outdated():
            return
        else:
            lit = level.light_tile(tile.texels)
            light, buried, tile.soft = lit.values, lit.buried, lit.soft
        self._image[tile.at], self._age[tile.at] = np.maximum(light, 0), np.where(buried, BURIED, LIT)
        tile.steps_done = step + 1

    def _place(self, tile: _Progress) -> None:
        tile.points = texel_centres(self._level.tracer, self._level.mapping, tile.leaders)

    def _sees(self, tile: _Progress) -> bool:
        view = (self._view @ np.linalg.inv(self._shift)).astype(np.float32)
        x, y, w = view[[0, 1, 3], :3] @ tile.points["origin"].T + view[[0, 1, 3], 3:]
        # Outside means that all its points are beyond one and the same side of the view.
        return not any((side > _VIEW_MARGIN * w).all() for side in (x, -x, y, -y))

    def _check(self) -> None:
        if self._outdated():
            raise _OutdatedError

    def _show(self, stage: str) -> None:
        image = self._image.copy()
        dilate(SerialPool(), image, self._age.copy(), self._owner, 0)
        self._send(Frame(image, self._uvs, stage))
        self._uvs, self._sent_at = None, time.monotonic()


def run_live(request: LiveRequest, embree_path: str, inbox: Inbox, send: Callable[[object], object]) -> NoReturn:
    """Runs until the worker is stopped."""
    session = LiveSession(request, embree_path, send, inbox.has_mail)
    while True:
        session.refine()
        session.apply(inbox.wait())
