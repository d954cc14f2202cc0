"""Chart importance: how many texels per metre each chart deserves, against the usual."""

from typing import NamedTuple

import numpy as np

from ..atlas.layout import Cut
from ..atlas.surface import Surface
from ..light.direct import direct_light
from ..light.tree import LightTree
from ..numeric.arrays import Bools, Floats, Ints, Records, spans
from ..numeric.pool import Pool
from ..numeric.sampling import Samples
from ..scene import LUMINANCE, Scene
from ..trace.tracer import Tracer
from .attention import viewers
from .burial import Hollows, buried_points
from .chart_means import ChartMeans
from .outlines import outline_samples
from .points import points_on, scatter_points, triangles_by_chart

_CONFIRMING_SPACING = 3  # texels between the points that must all be buried, for a chart to be
_MOST_CONFIRMING = 1 << 11
# Adapting to detail fades in between these texel sizes, in metres. Finer texels show all detail as they are.
# Where there are rooms, cameras or focus volumes, attention counts from a quarter of these sizes on.
_FINE_TEXEL, _COARSE_TEXEL = 0.012, 0.03
_EXPONENT = 1 / 3  # gives the least mean error, where error is attention times slope times texel size
_VAST = 60  # metres; of a chart wider than this, most is only ever seen from afar
_MOST_DENSITY = 2  # times the usual
_LEAST_ATTENTION = 0.015  # of the usual
_EYE_RAYS, _LAMP_RAYS = 6, 4
_STEP = 2  # texels between the two points whose light is compared
_OCCLUSION_SLOPE = 0.3  # relative change in soft light, over the mean distance to what surrounds a point
_TURN_SLOPE, _TIGHTEST = 0.5, 1.0  # the same for a radian that the normal turns, and the most radians in a step
_LEAST_CHANGE = 0.15  # relative, across a chart
_CHUNK = 1 << 12


class Looks(NamedTuple):
    """Points on the charts, a few on each, and the ray that each has cast."""

    chart: Ints
    points: Records  # POINT
    distance: Floats


class ChartJudge:
    def __init__(self, pool: Pool, tracer: Tracer, samples: Samples, surface: Surface, cut: Cut, looks: Looks) -> None:
        self._pool, self._tracer, self._samples, self._surface, self._cut, self._looks = (
            pool,
            tracer,
            samples,
            surface,
            cut,
            looks,
        )
        self._areas = np.bincount(cut.charts.label, surface.areas)
        self._means = ChartMeans(looks.chart, looks.points, len(self._areas))

    def buried(self, hollows: Hollows, among: Bools) -> Bools:
        """A chart is buried only if no place on it is open. What shows of a covered face is most often its rim."""
        surface, charts, texel = self._surface, self._cut.charts, self._cut.texel

        def open_charts(points: Records, chart: Ints) -> Bools:
            def test(span: slice) -> Bools:
                return buried_points(self._tracer, hollows, self._samples, points[span], texel[chart[span]])

            buried = np.concatenate([np.zeros(0, np.bool_), *self._pool.map(test, spans(len(points), _CHUNK))])
            return np.bincount(chart[~buried], minlength=len(texel)) > 0

        _, leading = np.unique(self._looks.chart, return_index=True)
        leading = leading[among[self._looks.chart[leading]]]
        buried = among & ~open_charts(self._looks.points.take(leading), self._looks.chart[leading])
        for spacing in (4 * _CONFIRMING_SPACING, _CONFIRMING_SPACING):
            counts = np.ceil(np.minimum(self._areas / (spacing * texel) ** 2, _MOST_CONFIRMING)) * buried
            inner = triangles_by_chart(surface, charts.label, counts)
            triangle, corner = np.nonzero(charts.outline & buried[charts.label, None])
            in_texels = surface.positions[surface.vertices[triangle]] / texel[charts.label[triangle], None, None]
            edge, weights = outline_samples(in_texels, np.arange(len(triangle)), corner, 1 / spacing)
            if spacing == _CONFIRMING_SPACING:  # and often only a corner of that
                edge, weights = np.append(edge, np.arange(len(corner))), np.vstack([weights, np.eye(3)[corner]])
            # A little in from the edge, where the crack beside a wall ends.
            rim = points_on(self._tracer, surface, triangle[edge], 0.97 * weights + 0.01)
            points = np.concatenate([scatter_points(self._pool, self._tracer, surface, self._samples, inner), rim])
            buried &= ~open_charts(points, charts.label[np.append(inner, triangle[edge])])
        return buried

    def emphasis(self, scene: Scene, trees: list[LightTree]) -> Floats:
        """More for charts that are looked at, and whose light has detail."""
        scarcity = np.interp(self._cut.usual_texel / scene.unit, [_FINE_TEXEL, _COARSE_TEXEL], [0, 1])
        nearby = np.minimum(_VAST * scene.unit / np.sqrt(self._areas), 1)
        merit = (self._detail(trees) * nearby**2) ** scarcity if scarcity else np.ones(len(nearby))
        eyes, is_told = viewers(self._pool, self._tracer, self._samples, scene, self._surface)
        if is_told:
            scarcity = np.interp(self._cut.usual_texel / scene.unit, [_FINE_TEXEL / 4, _COARSE_TEXEL / 4], [0, 1])
        emphasis = (merit * (self._attention(eyes) ** scarcity if scarcity else 1)) ** _EXPONENT
        return np.minimum(
            emphasis / np.average(emphasis, weights=np.sqrt(self._areas) * nearby * emphasis), _MOST_DENSITY
        )

    def _light(self, trees: list[LightTree], points: Records, rays: int) -> Floats:
        def sample(span: slice) -> Floats:
            return direct_light(self._tracer, trees, self._samples, points[span], rays, span.start)[:, 0] @ LUMINANCE

        return np.abs(np.concatenate(self._pool.map(sample, spans(len(points), _CHUNK), share=0.2)))

    def _attention(self, eyes: list[LightTree]) -> Floats:
        light = self._light(eyes, self._looks.points, _EYE_RAYS)
        if not light.any():
            return np.ones(len(self._areas))
        attention = self._means.pooled(light)
        return attention / np.average(attention, weights=self._areas * np.sqrt(attention)) + _LEAST_ATTENTION

    def _detail(self, trees: list[LightTree]) -> Floats:
        """Mean relative change in the light, per metre."""
        chart, points, distance = self._looks
        step = np.minimum(_STEP * self._cut.texel, np.sqrt(self._areas) / 2)
        aside = points.copy()
        sideways = np.cross(points["face_normal"], np.random.default_rng(0).normal(size=(len(points), 3)))
        aside["origin"] += sideways * (step[chart] / np.maximum(np.linalg.norm(sideways, axis=1), 1e-20))[:, None]
        here, there = (self._light(trees, places, _LAMP_RAYS) for places in (points, aside))
        change = self._means.own(np.abs(here - there) / (np.maximum(here, there) + 0.1 * here.mean() + 1e-20))
        nearness = self._means.own(1 / np.maximum(distance, step[chart]))
        a, b, c = self._surface.normals[self._surface.corners.T]
        # A triangle's turn times its size is its curvature times its area.
        turns = np.sqrt((np.square(a - b) + np.square(a - c)).sum(1) * self._surface.areas / 2)
        curvature = np.minimum(np.bincount(self._cut.charts.label, turns) / self._areas, _TIGHTEST / step)
        return (
            change / step + _TURN_SLOPE * curvature + _OCCLUSION_SLOPE * nearness + _LEAST_CHANGE / np.sqrt(self._areas)
        )
