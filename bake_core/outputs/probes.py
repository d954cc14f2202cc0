"""Light probes: the light on every normal at the points of a grid, for objects that move."""

import itertools
from collections.abc import Callable

import numpy as np

from ..errors import BakeError
from ..limits import MOST_PROBES
from ..numeric.arrays import Bools, Floats, Ints, Records, spans
from ..numeric.harmonics import basis, even_directions
from ..numeric.pool import Pool
from ..numeric.sampling import samples
from ..result import Probes
from ..texels.burial import Hollows, buried_points
from ..trace.rays import POINT
from ..trace.tracer import Tracer

_NORMALS = even_directions(24)
_RAYS_IN_ALL = 1 << 22
_AXES = np.vstack([np.eye(3), -np.eye(3)])
_INSIDE = 0.3  # share of those directions in which a probe in a wall is buried, at least
_CHUNK = 128


class ProbeGrid:
    """Probes at the centres of cells that cover the given positions."""

    def __init__(self, tracer: Tracer, hollows: Hollows, positions: Floats, spacing: float) -> None:
        low, high = positions.min(0).astype(np.float64), positions.max(0).astype(np.float64)
        high[2] = max(high[2], low[2] + spacing)  # over a flat floor, not in it
        counts = np.maximum(np.ceil((high - low) / spacing - 1e-3), 1)
        if counts.prod() > MOST_PROBES:
            raise BakeError(
                f"That spacing makes {counts.prod():,.0f} light probes, and the limit is {MOST_PROBES:,}. Raise it."
            )
        self.spacing, self.origin, self.shape = (
            spacing,
            (low + high - (counts - 1) * spacing) / 2,
            tuple(counts[::-1].astype(int).tolist()),
        )
        self.positions = self.origin + spacing * np.indices(self.shape).reshape(3, -1)[::-1].T
        self.valid = np.concatenate(
            [self._in_the_open(tracer, hollows, span) for span in spans(len(self.positions), 4096)]
        )

    def _in_the_open(self, tracer: Tracer, hollows: Hollows, span: slice) -> Bools:
        points = self.points(np.arange(span.start, span.stop), _AXES)
        buried = buried_points(tracer, hollows, samples(0), points, np.zeros(len(points)))
        return buried.reshape(-1, len(_AXES)).mean(1) < _INSIDE

    def points(self, probes: Ints, normals: Floats = _NORMALS) -> Records:
        """One for each normal of each probe."""
        points = np.zeros((len(probes), len(normals)), POINT)
        points["origin"], points["instance"] = self.positions[probes, None], -1
        points["normal"] = points["face_normal"] = normals
        return points.ravel()

    def some_points(self, count: int) -> Records:
        """Those of about that many probes in the open."""
        return self.points(np.flatnonzero(self.valid)[:: self.valid.size // count + 1])

    def lit(self, pool: Pool, light_at: Callable[[Records, int, int], Floats], shift: Floats) -> Probes:
        valid, fit = np.flatnonzero(self.valid), np.linalg.pinv(basis(_NORMALS))
        rays = 1 << int(np.clip(np.log2(_RAYS_IN_ALL / (len(_NORMALS) * len(valid) + 1)), 3, 8))
        coefficients = np.zeros((len(self.valid), 9, 3), np.float32)

        def light(span: slice) -> None:
            points = self.points(valid[span])
            total = light_at(points, rays, span.start * len(_NORMALS))
            coefficients[valid[span]] = fit @ np.reshape(total, (-1, len(_NORMALS), 3))

        pool.map(light, spans(len(valid), _CHUNK), share=1)
        known = self.valid.reshape(self.shape)
        return Probes(self.origin + shift, self.spacing, _filled(coefficients.reshape(*self.shape, 9, 3), known), known)


def _filled(values: Floats, known: Bools) -> Floats:
    """Give probes in walls the mean of their known neighbours, so that plain interpolation shows no dark spots."""
    while known.any() and not known.all():
        total, count = np.zeros_like(values), np.zeros(known.shape, np.float32)
        for axis, (source, target) in itertools.product(range(3), itertools.permutations((slice(1, None), slice(-1)))):
            before = (slice(None),) * axis
            total[*before, target] += values[*before, source]
            count[*before, target] += known[*before, source]
        new = ~known & (count > 0)
        values[new], known = total[new] / count[new, None, None], known | new
    return values
