"""Giving charts the side of their faces that is seen, or a second chart where both are."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Ints, Records, starts_of
from ..numeric.jit import helper, wide_int
from ..scene import BACK, BOTH, FRONT, Scene
from ..trace.rays import Hit
from .charts import Charts
from .existing import given_uvs, keeping, signed_uv_areas
from .surface import Surface, take_triangles, turned


class TriangleIndex(NamedTuple):
    """Finds the surface's triangle where a ray hits."""

    offsets: Ints  # (instances, 2) start and stop in `triangles`
    triangles: Ints  # (a receiver's own triangles, 2) int32 for the front and for the back, or -1

    @staticmethod
    def of(surface: Surface, instances: int) -> "TriangleIndex":
        starts = starts_of(np.maximum.reduceat(surface.source, surface.triangle_offsets[:-1]) + 1)
        index = TriangleIndex(np.zeros((instances, 2), np.int64), np.full((starts[-1], 2), -1, np.int32))
        index.offsets[surface.instance] = np.column_stack([starts[:-1], starts[1:]])
        index.triangles[starts[surface.receiver] + surface.source, surface.is_back.view(np.uint8)] = np.arange(
            len(surface.source)
        )
        return index

    def fronts(self, hits: Records) -> Ints:
        """For HITs on either side; -1 for a miss, and off the surface."""
        start, stop = np.moveaxis(self.offsets[hits["instance"]], -1, 0)
        rows = start + hits["triangle"]
        found = (hits["instance"] >= 0) & (rows < stop)
        return np.where(found, self.triangles[rows * found, 0], -1)


@helper
def triangle_hit(index: TriangleIndex, hit: Hit) -> int:
    """The one for the side that was hit, or -1."""
    row = index.offsets[hit.instance, 0] + hit.triangle
    found = hit.instance >= 0 and row < index.offsets[hit.instance, 1]
    return wide_int(index.triangles[row, int(hit.is_back)]) if found else -1


def with_sides(surface: Surface, charts: Charts, sides: Ints) -> tuple[Surface, Charts, Ints]:
    """`sides` is FRONT, BACK or BOTH for each chart. Also returns the chart that each new one was made from."""
    count, doubled = len(sides), sides == BOTH
    copies = np.flatnonzero(doubled[charts.label])
    originals = np.append(np.arange(len(charts.label)), copies)
    order = np.argsort(surface.receiver[originals], kind="stable")
    taken, is_copy = originals[order], order >= len(charts.label)
    is_back = is_copy | (sides == BACK)[charts.label[taken]]

    copies_so_far = np.cumsum(doubled) - doubled
    label = (np.arange(count) + copies_so_far)[charts.label[taken]] + is_copy
    surface = take_triangles(surface, taken)
    surface = surface._replace(is_back=is_back, face_normals=turned(surface.face_normals, is_back))
    sided = Charts._make([label.astype(np.int32), *(field.take(taken, axis=0) for field in charts[1:])])
    return surface, sided, np.repeat(np.arange(count), 1 + doubled)


def with_backs_mirrored(surface: Surface, charts: Charts, chosen: Bools) -> Charts:
    """Those of the chosen charts that are for backs, as seen from there. A later bake reads their side from that."""
    triangles = np.flatnonzero(surface.is_back & chosen[charts.label])
    widths, uvs = np.zeros(len(chosen), np.float32), charts.uvs.copy()
    np.maximum.at(widths, charts.label[triangles], uvs[triangles, :, 0].max(1))
    uvs[triangles, :, 0] = widths[charts.label[triangles], None] - uvs[triangles, :, 0]
    return charts._replace(uvs=uvs)


def stored_sides(scene: Scene, surface: Surface, charts: Charts) -> Ints:
    """Those that each chart has texels for in a kept layout, or 0 if it is new."""
    backs = given_uvs(scene, surface._replace(is_back=~surface.is_back))
    has_both = np.bincount(charts.label, (backs != charts.uvs).reshape(-1, 6).any(1)) > 0
    is_back = np.bincount(charts.label, signed_uv_areas(charts.uvs)) < 0
    is_kept = np.zeros(len(has_both), np.bool_)
    is_kept[charts.label] = keeping(scene)[surface.receiver]
    return np.select([~is_kept, has_both, is_back], [0, BOTH, BACK], FRONT)
