"""Where a changed piece of geometry changes the light: near it, and in the shadows that it casts or used to cast.

Each change is a sphere. The weight of a place is the share of its earlier light that a bake replaces.
"""

from collections.abc import Callable

import numpy as np

from ..atlas.layout import receiver_of
from ..atlas.pages import Atlas
from ..atlas.surface import Surface
from ..light.tree import LightTree
from ..numeric.arrays import Bools, Floats, Ints, Records, grouped, spans
from ..numeric.jit import helper, kernel
from ..numeric.pool import Pool
from ..numeric.vectors import TINY, Vec3, along, clamp, dot, length, load, sub
from ..scene import Relight, Scene

_LEAST_VIEW, _FULL_VIEW = 0.006, 0.012  # shares of a point's view that changes fill, between which its weight rises
_SHADOW_RIM = 0.5  # of a change's radius: the weight fades over this much past its shadow
_MOST_SOURCES = 64  # of a light tree
_BLOCK = 4  # texels a side that share a weight
_CHUNK = 1 << 13


class Influence:
    def __init__(self, pool: Pool, scene: Scene, atlas: Atlas, trees: list[LightTree]) -> None:
        self._pool, self._changes, self._texel = pool, scene.changes, atlas.texel
        self._sources = np.vstack([np.zeros((0, 5)), *map(_sources, trees)])
        relight = np.array([receiver.relight for receiver in scene.receivers])
        self._relight = relight[receiver_of(atlas.surface, atlas.layout.charts.label)]
        spheres = chart_spheres(atlas.surface, atlas.layout.charts.label)
        # (charts,) those that may have any weight
        self.reached: Bools = (
            self.weights(np.arange(len(spheres)), spheres[:, :3], 0 * spheres[:, :3], spheres[:, 3]) > 0
        )

    def weights(self, charts: Ints, positions: Floats, normals: Floats, slack: Floats) -> Floats:
        """For points on those charts, each standing for all within its slack. A normal of zero faces every way."""
        weights = (self._relight[charts] == Relight.ALL).astype(np.float32)
        near = np.flatnonzero(self._relight[charts] == Relight.NEAR_CHANGES)
        rows, found = np.column_stack([positions[near], normals[near], slack[near]]).astype(np.float64), weights[near]
        self._pool.map(
            lambda span: _weigh(self._changes, self._sources, rows[span], found[span]), spans(len(near), _CHUNK)
        )
        weights[near] = found
        return weights

    def on_texels(self, texels: Records, centres: Callable[[Records], Records]) -> Floats:
        """For a tile's TEXELs, given a function for their POINTs."""
        block, numbers = (texels["y"] // _BLOCK, texels["x"] // _BLOCK), np.arange(len(texels))
        table = np.empty((block[0].max() + 1, block[1].max() + 1), np.int32)
        table[block] = numbers
        leader = np.where(texels["chart"][table[block]] == texels["chart"], table[block], numbers)
        leaders, weights = np.flatnonzero(leader == numbers), np.empty(len(texels), np.float32)
        charts, points = texels["chart"][leaders], centres(texels.take(leaders))
        weights[leaders] = self.weights(charts, points["origin"], points["normal"], 1.5 * _BLOCK * self._texel[charts])
        return weights[leader]


def chart_spheres(surface: Surface, label: Ints) -> Floats:
    """(charts, 4) the centre and the radius of a sphere around each."""
    order, offsets = grouped(label)
    corners = surface.positions.take(surface.vertices.take(order, axis=0).ravel(), axis=0)
    low, high = (extreme.reduceat(corners, 3 * offsets[:-1]) for extreme in (np.minimum, np.maximum))
    return np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])


def _sources(tree: LightTree) -> Floats:
    """(sources, 5) spheres that hold all its lights, and 1 for those whose centres are directions."""
    nodes = tree.nodes[:1]
    while (children := nodes["child"][nodes["child"] >= 0]).size and len(nodes) + len(children) <= _MOST_SOURCES:
        nodes = np.concatenate([nodes[nodes["child"] < 0], tree.nodes[children], tree.nodes[children + 1]])
    return np.column_stack([nodes["centre"], nodes["radius"], np.full(len(nodes), tree.distant)])


@helper
def _in_shadow(offset: Vec3, radius: float, position: Vec3, normal: Vec3, source: Floats) -> float:
    """1 where a sphere at that offset lies between the position and any part of the source."""
    is_sun = source[4] > 0
    toward = load(source) if is_sun else sub(load(source), position)
    distance = length(toward) + TINY
    if dot(toward, normal) < -source[3] - (0.0 if is_sun else radius):
        return 0.0
    depth = clamp(dot(offset, toward) / distance, 0.0, np.inf if is_sun else distance)
    gap = length(along(offset, toward, -depth / distance)) - source[3] * depth / distance - radius
    return clamp(1 - gap / (_SHADOW_RIM * radius), 0.0, 1.0)


@kernel
def _weigh(changes: Floats, sources: Floats, points: Floats, weights: Floats) -> None:
    """A row of `points` is a position, a normal and a slack."""
    for index in range(len(points)):
        position, normal, slack = load(points[index]), load(points[index, 3:]), points[index, 6]
        view = shadow = 0.0
        for change in changes:
            offset, radius = sub(load(change), position), change[3]
            distance = max(length(offset) - slack, radius) + TINY
            height = dot(offset, normal) + radius if dot(normal, normal) else distance
            if height + slack > 0:
                view = max(view, (radius / distance) ** 2 * clamp((height + slack) / distance, 0.0, 1.0))
                for source in sources:
                    shadow = max(shadow, _in_shadow(offset, radius + slack, position, normal, source))
            if view >= _FULL_VIEW or shadow == 1:
                break
        weights[index] = max(shadow, clamp((view - _LEAST_VIEW) / (_FULL_VIEW - _LEAST_VIEW), 0.0, 1.0))
