"""Checking the light that an update would keep. A small change can act from afar, as a door does on a dark room."""

import numpy as np

from ..level import Level
from ..light.octree import octree_order
from ..numeric.arrays import Floats, spans
from ..numeric.sampling import systematic_choice
from ..scene import Relight, transform
from ..texels.burial import buried_points
from ..texels.points import points_on, spread_weights
from ..texels.translucency import far_shares
from ..trace.batches import cast_rays
from ..trace.rays import POINT
from ..trace.tracer import WALLS

_POINTS, _GROUP = 3072, 96  # in all, and neighbours that are judged together
_RAYS = 64
_MOST_OFF, _MOST_OFF_OVERALL = 0.25, 0.1  # relative, as measured, which takes in the coarse patches of an update
_MOST_PREDICTED = 0.03  # relative, from the light that falls on the changes
_MOST_CHANGES = 32  # the largest, that it is predicted for
_AXES = np.vstack([np.eye(3), -np.eye(3)])
_DIM = 0.03  # of the median light; a change in what is darker counts for less


class SpotCheck:
    def __init__(self, level: Level) -> None:
        assert level.influence
        self._level, atlas, scene = level, level.atlas, level.scene
        is_patched = np.array([receiver.relight == Relight.NEAR_CHANGES for receiver in scene.receivers])
        areas = atlas.areas * is_patched[atlas.surface.receiver]
        triangles = systematic_choice(areas, _POINTS) if areas.any() else np.zeros(0, np.int64)
        weights, charts = spread_weights(level.samples, slice(0, len(triangles))), atlas.layout.charts.label[triangles]
        points, texel = points_on(level.tracer, atlas.surface, triangles, weights), atlas.texel[charts]
        replaced, earlier = level.influence.on_triangles(triangles, weights, texel)
        chosen = (replaced == 0) & ~buried_points(level.tracer, level.mapping.hollows, level.samples, points, texel)
        chosen &= ~far_shares(level.tracer.materials, atlas.surface, atlas.layout.charts.label)[charts].any(1)
        self.points, self._earlier = points.compress(chosen), earlier[chosen]

    def holds(self) -> bool:
        """Once the level is solved, with walks from these points too."""
        if len(self.points) < _GROUP:
            return True
        level, points, usual = self._level, self.points, self._earlier + _DIM * np.median(self._earlier) + 1e-20
        lit = level.pool.map(lambda span: level.light_at(points[span], _RAYS, span.start), spans(len(points), 256))
        # Clipped, since a point and its texel may lie on different sides of a shadow's edge.
        measured = np.clip((np.concatenate(lit)[:, 1] - self._earlier) / usual, -0.5, 0.5)
        largest = np.argsort(-np.ptp(level.scene.changes, axis=1).sum(1))[:_MOST_CHANGES]
        predicted = np.minimum(
            np.max([0 * usual, *map(self._effect, level.scene.changes[largest])], axis=0) / usual, 0.5
        )
        groups = np.array_split(octree_order(level.pool, points)[1], len(points) // _GROUP)
        return bool(abs(measured.mean()) < _MOST_OFF_OVERALL) and all(
            abs(measured[group].mean()) < _MOST_OFF and predicted[group].mean() < _MOST_PREDICTED for group in groups
        )

    def _effect(self, box: Floats) -> Floats:
        """The soft light that a box can keep from each point. One that stands in a window keeps much."""
        level, points, half = self._level, self.points, (box[1] - box[0]) / 2
        faces = np.zeros(len(_AXES), POINT)
        faces["origin"], faces["instance"] = box.mean(0) + _AXES * (half + 0.01 * half.max()), -1
        faces["normal"] = faces["face_normal"] = _AXES
        offsets = box.mean(0) + half * np.random.default_rng(0).uniform(-1, 1, (len(points), 3)) - points["origin"]
        distances = np.linalg.norm(offsets, axis=1) + 1e-20
        directions = offsets / distances[:, None]
        is_seen = cast_rays(level.tracer, points["origin"], directions, WALLS)["distance"] > distances - np.linalg.norm(
            half
        )
        # The flux that meets each face, and would have gone on in this direction.
        flux = level.light_at(faces, 4 * _RAYS, 0, direct=False)[:, 1] * np.tile(
            4 * np.roll(half, 1) * np.roll(half, 2), 2
        )
        inward = cast_rays(level.tracer, faces["origin"], -_AXES, WALLS)
        for side in np.flatnonzero(inward["distance"] < np.tile(half, 2)):  # it may stand against a wall
            instance = level.scene.instances[inward["instance"][side]]
            extent = np.ptp(transform(instance.matrix, level.scene.meshes[instance.mesh].positions), axis=0)
            flux[side] *= (extent <= 2 * half + 0.1 * half.max()).all()
        facing = np.maximum((directions * points["normal"]).sum(1), 0)
        return np.maximum(directions @ _AXES.T, 0) @ flux * facing * is_seen / (np.pi * distances**2)
