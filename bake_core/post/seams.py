"""Making light continuous where charts meet, within an object or between two."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..scene import LUMINANCE

_STIFFNESS = 100  # a step's cost, against that of changing a texel
_SWEEPS = 32


class Seams(NamedTuple):
    """Each sample reads four texels on either side. Texels are numbered across all pages."""

    texels: Ints  # (samples, 8) int64
    weights: Floats  # (samples, 8) float32 bilinear, negative on the far side


def close_seams(pool: Pool, seams: Seams, atlas: Floats, unsigned: list[slice]) -> None:
    """Least squares over (texels, channels), in place: no step at the seams, for the least relative change.

    The `unsigned` channels are kept from going negative.
    """
    touched = np.zeros(len(atlas), np.bool_)
    touched[seams.texels] = True
    texels = np.flatnonzero(touched)
    local = seams._replace(texels=(np.cumsum(touched, dtype=np.int32) - 1)[seams.texels])
    values = atlas[texels].T.copy()
    mobility = np.abs(LUMINANCE @ values[:3]) + np.float32(1e-12)
    pool.map(lambda channel: _relax(local, mobility, channel, np.zeros(len(seams.texels), np.float32)), values)
    for channels in unsigned:
        np.maximum(values[channels], 0, out=values[channels])
    atlas[texels] = values.T


@kernel
def _relax(seams: Seams, mobility: Floats, values: Floats, tension: Floats) -> None:
    """Gauss-Seidel on the dual problem: each sample pulls its texels together as far as its stiffness allows."""
    for _ in range(_SWEEPS):
        for sample in range(len(tension)):
            texels, weights = seams.texels[sample], seams.weights[sample]
            step = give = np.float32(0)
            for tap in range(8):
                step += weights[tap] * values[texels[tap]]
                give += weights[tap] * weights[tap] * mobility[texels[tap]]
            slack = give / _STIFFNESS
            pull = -(step + slack * tension[sample]) / (give + slack)
            tension[sample] += pull
            for tap in range(8):
                values[texels[tap]] += pull * weights[tap] * mobility[texels[tap]]
