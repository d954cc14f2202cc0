"""Where a changed piece of geometry changes the light: near it, and in the shadows that it casts or used to cast.

Each change is a box. The weight of a place is the share of its earlier light that a bake replaces.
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
from ..numeric.vectors import TINY, Vec3, clamp, dot, length, load, scale, sub
from ..scene import Relight, Scene
from .coverage import Coverage

_SLIGHT, _PLAIN = 0.025, 0.05  # shares of a point's light that changes may block, between which its weight rises
_MOST_SOURCES = 64  # of a light tree
_LATTICE = 12  # texels
_BLOCK = 4  # texels a side that share a weight
_CHUNK = 1 << 12

# Columns of a row for a point, for a change and for a source of light. Each begins with a position.
_NORMAL, _SLACK, _LIGHT = 3, 6, 7
_HALF_SIZE, _SILHOUETTE = 3, 6  # the second is the mean area that it shows, over pi
_RADIUS, _POWER, _IS_DISTANT = 3, 4, 5


class Influence:
    def __init__(self, pool: Pool, scene: Scene, atlas: Atlas, trees: list[LightTree]) -> None:
        self._pool, self._atlas, self._pages = pool, atlas, scene.kept_pages
        half = np.nan_to_num(scene.changes[:, 1] - scene.changes[:, 0]) / 2
        self._changes = np.column_stack(
            [scene.changes[:, 0] + half, half, (half * np.roll(half, 1, 1)).sum(1) * 2 / np.pi]
        )
        self._sources = np.vstack([np.zeros((0, 6)), *map(_sources, trees)])
        receiver = receiver_of(atlas.surface, atlas.layout.charts.label)
        self._relight = np.array([each.relight for each in scene.receivers])[receiver]
        self._page = atlas.layout.page[receiver]
        boxes = chart_boxes(atlas.surface, atlas.layout.charts.label)
        radii, flat = np.linalg.norm(boxes[:, 1] - boxes[:, 0], axis=1) / 2, np.zeros((len(boxes), 3))
        # (charts,) those that may have any weight
        self.reached: Bools = self._weights(np.arange(len(boxes)), boxes.mean(1), flat, radii, flat[:, 0]) > 0

    def _earlier_light(self, charts: Ints, x: Ints, y: Ints) -> Floats:
        """The green of those texels, or 0 where it is not known."""
        light, page = np.zeros(len(charts)), self._page[charts]
        for number, kept in enumerate(self._pages):
            if kept.light is not None:
                light[page == number] = kept.light[y[page == number], x[page == number]]
        return light

    def on_triangles(self, triangles: Ints, weights: Floats, slack: Floats) -> tuple[Floats, Floats]:
        """At barycentric weights, each standing for all within its slack. Also returns the earlier light there."""
        surface, charts = self._atlas.surface, self._atlas.layout.charts
        x, y = np.einsum("pc,pca->ap", weights, charts.uvs[triangles]).astype(np.int64)
        positions = np.einsum("pc,pca->pa", weights, surface.positions[surface.vertices[triangles]])
        light = self._earlier_light(charts.label[triangles], x, y)
        return self._weights(charts.label[triangles], positions, surface.face_normals[triangles], slack, light), light

    def on_parts(self, coverage: Coverage, parts: Ints) -> Bools:
        """Whether each part of a tile may have any weight, from a coarse lattice over those that it fills."""
        reached = self.reached[parts[:, 0]]
        for number in np.flatnonzero(reached & ((parts[:, 3:] - parts[:, 1:3]).min(1) > 4 * _LATTICE)):
            chart, left, bottom, right, top = parts[number]
            y, x = np.mgrid[bottom + _LATTICE // 2 : top : _LATTICE, left + _LATTICE // 2 : right : _LATTICE].reshape(
                2, -1
            )
            triangles = coverage.quarters[y, x, 0]
            if (triangles >= 0).all() and (coverage.owner[y, x] == chart).all():
                a, b, c = self._atlas.layout.charts.uvs[triangles].view(np.complex64)[..., 0].T - (
                    x + 1j * y + 0.25 + 0.25j
                )
                shares = np.maximum(np.abs([(u.conj() * v).imag for u, v in ((b, c), (c, a), (a, b))]).T, 1e-20)
                slack = np.full(len(x), 1.5 * _LATTICE * self._atlas.texel[chart])
                reached[number] = self.on_triangles(triangles, shares / shares.sum(1, keepdims=True), slack)[0].any()
        return reached

    def on_texels(self, texels: Records, centres: Callable[[Records], Records]) -> Floats:
        """For a tile's TEXELs, given a function for their POINTs."""
        block, numbers = (texels["y"] // _BLOCK, texels["x"] // _BLOCK), np.arange(len(texels))
        table = np.empty((block[0].max() + 1, block[1].max() + 1), np.int32)
        table[block] = numbers
        leader = np.where(texels["chart"][table[block]] == texels["chart"], table[block], numbers)
        chosen, weights = np.flatnonzero(leader == numbers), np.empty(len(texels), np.float32)
        leaders = texels.take(chosen)
        charts, points = leaders["chart"], centres(leaders)
        light, slack = self._earlier_light(charts, leaders["x"], leaders["y"]), 1.5 * _BLOCK * self._atlas.texel[charts]
        weights[chosen] = self._weights(charts, points["origin"], points["normal"], slack, light)
        return weights[leader]

    def _weights(self, charts: Ints, positions: Floats, normals: Floats, slack: Floats, light: Floats) -> Floats:
        """A normal of zero faces every way."""
        weights = (self._relight[charts] == Relight.ALL).astype(np.float32)
        near = np.flatnonzero(self._relight[charts] == Relight.NEAR_CHANGES)
        rows, found = np.column_stack([positions, normals, slack, light]).astype(np.float64)[near], weights[near]
        self._pool.map(
            lambda span: _weigh(self._changes, self._sources, rows[span], found[span]), spans(len(near), _CHUNK)
        )
        weights[near] = found
        return weights


def chart_boxes(surface: Surface, label: Ints) -> Floats:
    """(charts, low and high corner, 3)."""
    order, offsets = grouped(label)
    corners = surface.positions.take(surface.vertices.take(order, axis=0).ravel(), axis=0)
    return np.stack([extreme.reduceat(corners, 3 * offsets[:-1]) for extreme in (np.minimum, np.maximum)], 1)


def _sources(tree: LightTree) -> Floats:
    """Spheres that hold all its lights. The centre of a distant one is a direction."""
    nodes = tree.nodes[:1]
    while (children := nodes["child"][nodes["child"] >= 0]).size and len(nodes) + len(children) <= _MOST_SOURCES:
        nodes = np.concatenate([nodes[nodes["child"] < 0], tree.nodes[children], tree.nodes[children + 1]])
    return np.column_stack([nodes["centre"], nodes["radius"], nodes["power"], np.full(len(nodes), tree.distant)])


@helper
def _crosses(offset: Vec3, half: Vec3, margin: float, direction: Vec3, far: float) -> bool:
    """Whether a ray from the origin meets a box at that offset, grown by the margin."""
    near = 0.0
    for axis in range(3):
        step = direction[axis] if abs(direction[axis]) > 1e-9 else 1e-9
        middle, reach = offset[axis] / step, (half[axis] + margin) / abs(step)
        near, far = max(near, middle - reach), min(far, middle + reach)
    return near <= far


@helper
def _shadowed(point: Floats, change: Floats, source: Floats) -> float:
    """The most of a point's light that comes from the source, and that the change can block."""
    position, normal, slack = load(point), load(point[_NORMAL:]), point[_SLACK]
    is_sun, offset, half = source[_IS_DISTANT] > 0, sub(load(change), position), load(change[_HALF_SIZE:])
    toward = load(source) if is_sun else sub(load(source), position)
    distance = length(toward) + TINY
    direction, angle = scale(toward, 1 / distance), source[_RADIUS] / distance
    cosine = (
        min(dot(direction, normal) + angle + (0.0 if is_sun else slack / distance), 1.0) if dot(normal, normal) else 1.0
    )
    depth, size = dot(offset, direction), length(half) + slack
    farthest = np.inf if is_sun else distance + source[_RADIUS]
    if cosine <= 0 or not _crosses(offset, half, slack + angle * max(depth + size, 0.0), direction, farthest):
        return 0.0
    hidden = min(change[_SILHOUETTE] / ((angle * max(depth - size, 0.0)) ** 2 + TINY), 1.0)
    light = source[_POWER] * cosine / (1.0 if is_sun else max(distance - slack - source[_RADIUS] / 2, 1e-9) ** 2)
    return hidden * min(light / (point[_LIGHT] + TINY), 1.0)


@helper
def _view_filled(point: Floats, change: Floats) -> float:
    """The share of a point's cosine-weighted view that the change fills, roughly, and all of it where they touch."""
    offset, half, normal, slack = (
        sub(load(change), load(point)),
        load(change[_HALF_SIZE:]),
        load(point[_NORMAL:]),
        point[_SLACK],
    )
    gap = length(
        (max(abs(offset[0]) - half[0], 0.0), max(abs(offset[1]) - half[1], 0.0), max(abs(offset[2]) - half[2], 0.0))
    )
    if gap <= slack:
        return 1.0
    distance = max((gap + length(offset)) / 2 - slack, TINY)
    top = dot(offset, normal) + dot(half, (abs(normal[0]), abs(normal[1]), abs(normal[2]))) + slack
    return change[_SILHOUETTE] / distance**2 * (clamp(top / distance, 0.0, 1.0) if dot(normal, normal) else 1.0)


@kernel
def _weigh(changes: Floats, sources: Floats, points: Floats, weights: Floats) -> None:
    for index in range(len(points)):
        most = 0.0
        for change in changes:
            blocked = _view_filled(points[index], change)
            for source in sources:
                blocked += _shadowed(points[index], change, source) if blocked < _PLAIN else 0.0
            most = max(most, blocked)
            if most >= _PLAIN:
                break
        weights[index] = clamp((most - _SLIGHT) / (_PLAIN - _SLIGHT), 0.0, 1.0)
