"""Checking the light that an update would keep. A small change can act from afar, as a door does on a dark room."""

import numpy as np

from ..level import Level
from ..light.octree import octree_order
from ..numeric.arrays import spans
from ..numeric.sampling import systematic_choice
from ..scene import Relight
from ..texels.burial import buried_points
from ..texels.points import points_on
from ..texels.translucency import far_shares

_POINTS, _GROUP = 3072, 96  # in all, and neighbours that are judged together
_RAYS = 32
_MOST_OFF, _MOST_OFF_OVERALL = 0.2, 0.05  # relative
_DIM = 0.03  # of the mean light; a change in what is darker counts for less


class SpotCheck:
    def __init__(self, level: Level) -> None:
        assert level.influence
        self._level, atlas, scene = level, level.atlas, level.scene
        is_patched = np.array([receiver.relight == Relight.NEAR_CHANGES for receiver in scene.receivers])
        areas = atlas.areas * is_patched[atlas.surface.receiver]
        triangles = systematic_choice(areas, _POINTS) if areas.any() else np.zeros(0, np.int64)
        weights, charts = (
            np.random.default_rng(0).dirichlet((1, 1, 1), len(triangles)),
            atlas.layout.charts.label[triangles],
        )
        points, texel = points_on(level.tracer, atlas.surface, triangles, weights), atlas.texel[charts]
        chosen = level.influence.weights(charts, points["origin"], points["normal"], texel) == 0
        chosen &= ~buried_points(level.tracer, level.mapping.hollows, level.samples, points, texel)
        chosen &= ~far_shares(level.tracer.materials, atlas.surface, atlas.layout.charts.label)[charts].any(1)
        x, y = np.einsum("pc,pca->ap", weights, atlas.layout.charts.uvs[triangles]).astype(np.int64)
        page, earlier = atlas.layout.page[atlas.surface.receiver[triangles]], np.zeros(len(triangles))
        for number, kept in enumerate(scene.kept_pages):
            if kept.light is not None:
                earlier[page == number] = kept.light[y[page == number], x[page == number]]
        self.points, self._earlier = points.compress(chosen), earlier[chosen]

    def holds(self) -> bool:
        """Once the level is solved, with walks from these points too."""
        if len(self.points) < _GROUP:
            return True
        level, points = self._level, self.points
        lit = level.pool.map(lambda span: level.light_at(points[span], _RAYS, span.start), spans(len(points), 256))
        light, order = np.concatenate(lit)[:, 1], octree_order(points)[1]
        # Clipped, since a point and its texel may lie on different sides of a shadow's edge.
        changes = np.clip((light - self._earlier) / (self._earlier + _DIM * self._earlier.mean() + 1e-20), -1, 2)
        groups = [group.mean() for group in np.array_split(changes[order], len(points) // _GROUP)]
        return bool(np.abs(groups).max() < _MOST_OFF and abs(changes.mean()) < _MOST_OFF_OVERALL)
