"""Means over the few points that each chart is sampled at."""

from functools import cached_property

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.sampling import Cube, morton_codes

_NEIGHBOURS = 32  # points
_PRIOR_POINTS = 3  # what the neighbours' mean counts for


class ChartMeans:
    """Values have a row for each POINT, and one column or none for each side."""

    def __init__(self, chart: Ints, points: Records, charts: int) -> None:
        self._chart, self._origins, self._counts = chart, points["origin"], np.bincount(chart, minlength=charts)

    @cached_property
    def _order(self) -> Ints:
        return np.argsort(morton_codes(Cube.holding(self._origins), self._origins))

    def own(self, values: Floats | Bools) -> Floats:
        if values.ndim > 1:
            return np.column_stack([self.own(column) for column in values.T])
        return np.bincount(self._chart, values, len(self._counts)) / np.maximum(self._counts, 1)

    def pooled(self, values: Floats | Bools) -> Floats:
        """A small chart's points may all be unlucky, so it borrows from those around it."""
        if values.ndim > 1:
            return np.column_stack([self.pooled(column) for column in values.T])
        around, own = np.empty(len(values)), self.own(values)
        window = np.full(_NEIGHBOURS, 1 / _NEIGHBOURS)
        around[self._order] = np.convolve(values[self._order], window)[_NEIGHBOURS // 2 :][: len(values)]
        return own + (self.own(around) - own) * _PRIOR_POINTS / (self._counts + _PRIOR_POINTS)
