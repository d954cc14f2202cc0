"""A translucent face shows the light on its far side too. Its texels mix the two, as in Cycles' bake."""

import numpy as np

from ..atlas.surface import Surface
from ..numeric.arrays import Floats, Ints
from ..numeric.sampling import triangle_pieces
from ..scene import ALBEDO, TRANSLUCENCY
from ..trace.materials import Materials, colors_at


def far_shares(materials: Materials, surface: Surface, label: Ints) -> Floats:
    """(charts, 3): the far side's share in each channel."""
    sums = np.zeros((2, label.max() + 1, 3))
    for receiver, instance in enumerate(surface.instance.tolist() if materials.pixels[:, TRANSLUCENCY].any() else ()):
        span = slice(*surface.triangle_offsets[receiver : receiver + 2])
        for total, color in zip(sums, (TRANSLUCENCY, ALBEDO), strict=True):
            colors = colors_at(materials, instance, surface.source[span], triangle_pieces(2).mean(1), color).mean(1)
            np.add.at(total, label[span], colors * surface.areas[span, None])
    return (sums[0] / np.maximum(sums.sum(0), 1e-30)).astype(np.float32)
