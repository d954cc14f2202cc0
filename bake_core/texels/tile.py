"""A tile: the texels of some whole charts, each with a sample point outside walls, and links to its neighbours.

Tiles are lit and denoised independently of each other, on any thread or machine.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ..atlas.surface import Surface, corner_values
from ..light.hemisphere import hemisphere_rays
from ..numeric.arrays import Array, spans
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.sampling import TABLE_SIZE, Samples
from ..numeric.vectors import along, cross, length, load, scale, store, sub, tangents, unit
from ..trace.rays import RAY, aim_between, is_back_face
from ..trace.tracer import WALLS, Tracer
from .coverage import first_triangle, texel_points
from .points import limit_bulges

Output = TypeVar("Output")

_CHUNK = 1 << 13
_QUARTER_CENTRES = np.array([(0.25, 0.25), (0.75, 0.25), (0.25, 0.75), (0.75, 0.75)], np.float32)
_REFUGES = np.array([(0.05, 0.05), (0.95, 0.95), (0.95, 0.05), (0.05, 0.95)], np.float32)
_CRAMPED = 0.15  # texels; a face nearer than this covers a point as surely as a wall around it does


class Tile:
    def __init__(
        self,
        pool: Pool,
        tracer: Tracer,
        samples: Samples,
        surface: Surface,
        uvs: Array,
        texels: Array,
        size: Array,
        thorough: bool,
    ) -> None:
        """A `thorough` tile also looks for walls along the edges of its charts, where no link can cross one."""
        self.pool, self._tracer, self._samples, self._surface, self._uvs = pool, tracer, samples, surface, uvs
        self.texels = texels
        self.size = size  # (texels,) side in metres
        self.all = np.arange(len(texels))
        self.previous = self.all - texels["previous"].T  # (2, texels) left and lower neighbour, or itself

        covered = (texels["triangles"] >= 0).astype(np.float32)
        centres = covered @ _QUARTER_CENTRES / covered.sum(1, keepdims=True)
        self.anchors = np.concatenate(self.map(lambda chosen, _: self._points(chosen, centres[chosen, None]), self.all))
        self.linked = np.empty((2, len(texels)), np.bool_)  # to each previous texel, with no wall between
        self.bend = np.empty((2, len(texels)), np.float32)  # change in the normal along each link
        self.map(lambda chosen, _: self._link(chosen), self.all)

        self.buried = np.zeros(len(texels), np.bool_)  # of those examined: lies wholly in a wall
        moved = np.zeros(len(texels), np.bool_)
        at_walls = self._at_broken_links()
        self.examined = at_walls if thorough else self._at_cut_links()
        moved[np.concatenate([self.all[:0], *self.map(self._leave_walls, np.flatnonzero(self.examined))])] = True
        self.map(lambda chosen, _: self._link(chosen), np.flatnonzero(moved | moved[self.previous].any(0)))
        self._near_walls = at_walls | at_walls[self.previous].any(0)
        self._near_walls[self.previous[:, at_walls]] = True
        limit_bulges(tracer, self.anchors)

    def map(self, function: Callable[[Array, int], Output], chosen: Array, cost: int = 1) -> list[Output]:
        """Call a function with runs of the chosen texels, and each run's place among them."""
        size = max(_CHUNK // cost, 64)
        return self.pool.map(lambda span: function(chosen[span], span.start), spans(len(chosen), size))

    def axes(self, chosen: Array) -> Array:
        """(chosen, 2, 3): the sides of each texel in the world."""
        axes = np.empty((len(chosen), 2, 3), np.float32)
        _fill_axes(self._surface, self._uvs, self.texels, chosen, self.size, axes)
        return axes

    def spread_points(self, chosen: Array, count: int, first: int) -> Array:
        """`count` points across each chosen texel, all on the same side of any wall as its anchor."""
        numbers = np.arange(first * count, (first + len(chosen)) * count) % TABLE_SIZE
        points = self._points(chosen, self._samples.texel.take(numbers, axis=0).reshape(-1, count, 2))
        points["bulge"] = np.repeat(self.anchors["bulge"][chosen], count)
        doubtful = np.flatnonzero(np.repeat(self._near_walls[chosen], count))
        anchors = self.anchors.take(chosen[doubtful // count])
        rays = np.empty(len(doubtful), RAY)
        _aim_along_surface(
            anchors, points.take(doubtful), self.size[chosen[doubtful // count]], rays, np.empty(len(rays), np.float32)
        )
        apart = self._tracer.blocked(rays, WALLS, coherent=True)
        points.put(doubtful[apart], anchors.compress(apart))
        return points

    def _points(self, chosen: Array, offsets: Array) -> Array:
        return texel_points(self._surface, self._uvs, self._tracer, self.texels.take(chosen), offsets)

    def _link(self, chosen: Array) -> None:
        rays, bend = np.empty(len(chosen), RAY), np.empty(len(chosen), np.float32)
        for axis, previous in enumerate(self.previous[:, chosen]):
            _aim_along_surface(self.anchors.take(chosen), self.anchors.take(previous), self.size[chosen], rays, bend)
            self.linked[axis, chosen] = (previous != chosen) & ~self._tracer.blocked(rays, WALLS, coherent=True)
            self.bend[axis, chosen] = bend

    def _at_broken_links(self) -> Array:
        """Texels with fewer than four links: at a wall, or at the chart's edge."""
        links = self.linked.sum(0) + np.bincount(self.previous[self.linked], minlength=len(self.all))
        return links < 4

    def _at_cut_links(self) -> Array:
        cut = ~self.linked & (self.previous != self.all)
        found = cut.any(0)
        found[self.previous[cut]] = True
        return found

    def _leave_walls(self, chosen: Array, first: int) -> Array:
        """Move anchors that lie in walls to a visible corner of their texels. Returns the texels moved."""
        trapped = buried = chosen[self._enclosed(self.anchors.take(chosen), self.size[chosen], first)]
        for refuge in _REFUGES:
            if len(buried):
                points = self._points(buried, np.tile(refuge, (len(buried), 1, 1)))
                free = ~self._enclosed(points, self.size[buried], first)
                self.anchors.put(buried[free], points.compress(free))
                buried = buried[~free]
        self.buried[buried] = True
        return trapped[~self.buried[trapped]]

    def _enclosed(self, points: Array, size: Array, first: int) -> Array:
        """Whether nearly all rays from each point meet the inside of something. A few rays clear most points."""
        enclosed = np.arange(len(points))
        for count, needed in ((2, 1), (8, 6)):
            rays = hemisphere_rays(self._samples, points.take(enclosed), count, first)
            shut = np.zeros(len(enclosed), np.int64)
            _count_shut(rays, self._tracer.closest(rays, WALLS), _CRAMPED * size[enclosed], shut)
            enclosed = enclosed[shut >= needed]
        return np.bincount(enclosed, minlength=len(points)) > 0


@kernel
def _aim_along_surface(starts: Array, ends: Array, size: Array, rays: Array, bend: Array) -> None:
    """Rays between near points, raised clear of the surface's own curve, and of a mere crack under a wall."""
    for index in range(len(rays)):
        a, b = starts[index], ends[index]
        turn = length(sub(load(a.face_normal), load(b.face_normal)))
        height = length(sub(load(a.origin), load(b.origin))) * 0.5 * turn + _CRAMPED / 4 * size[index]
        start, end = (
            along(load(a.origin), load(a.face_normal), height),
            along(load(b.origin), load(b.face_normal), height),
        )
        aim_between(rays[index], start, end, index)
        bend[index] = length(sub(load(a.normal), load(b.normal)))


@kernel
def _fill_axes(surface: Surface, uvs: Array, texels: Array, chosen: Array, size: Array, axes: Array) -> None:
    for index in range(len(chosen)):
        triangle = first_triangle(texels[chosen[index]].triangles)
        a, b, c = corner_values(surface.positions, surface.vertices[triangle])
        v, normal = uvs[triangle, :, 1], load(surface.face_normals[triangle])
        across = unit(along(scale(sub(b, a), np.float64(v[2] - v[0])), sub(a, c), np.float64(v[1] - v[0])))
        across = across if length(across) > 0.5 else tangents(normal)[0]
        store(axes[index, 0], scale(across, np.float64(size[chosen[index]])))
        store(axes[index, 1], scale(cross(normal, across), np.float64(size[chosen[index]])))


@kernel
def _count_shut(rays: Array, hits: Array, cramped: Array, shut: Array) -> None:
    for index in range(len(rays)):
        ray, hit = rays[index], hits[index]
        shut[ray.owner] += hit.instance >= 0 and (is_back_face(ray, hit) or hit.distance < cramped[ray.owner])
