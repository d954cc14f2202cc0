"""The atlas's pixels: all pages end to end, so that a texel has one number."""

import numpy as np

from ..numeric.arrays import Array, Floats, Ints, starts_of
from .existing import uv_areas
from .layout import Layout
from .surface import Surface

_TAPS = np.array([(0, 0), (1, 0), (0, 1), (1, 1)])


class Atlas:
    def __init__(self, surface: Surface, layout: Layout) -> None:
        self.surface, self.layout = surface, layout
        self.areas = uv_areas(layout.charts.uvs)  # (triangles,) in texels
        metres, texels = (np.bincount(layout.charts.label, areas) for areas in (surface.areas, self.areas))
        self.texel = np.sqrt(metres / np.maximum(texels, 1e-9)).astype(np.float32)  # (charts,) side in metres
        self._offsets = starts_of(np.square(layout.sides))
        self.count = int(self._offsets[-1])
        self._page = layout.page[surface.receiver]

    def triangles_on(self, page: int) -> Ints:
        return np.flatnonzero((self._page == page) & (self.surface.areas > 0))

    def view(self, values: Array, page: int) -> Array:
        """One page of (texels, ...) values, as a square."""
        side = self.layout.sides[page]
        return values[self._offsets[page] : self._offsets[page + 1]].reshape(side, side, *values.shape[1:])

    def taps(self, triangles: Ints, weights: Floats) -> tuple[Ints, Floats]:
        """The (points, 4) texels that bilinear filtering reads at barycentric weights, and their shares."""
        page = self._page[triangles]
        side = np.array(self.layout.sides)[page, None]
        position = np.einsum("tc,tca->ta", weights, self.layout.charts.uvs[triangles]) - 0.5
        cells = np.floor(position)[:, None] + _TAPS
        shares = 1 - np.abs(position[:, None] - cells)
        cells = np.clip(cells.astype(np.int64), 0, side[..., None] - 1)
        return self._offsets[page, None] + cells[..., 1] * side + cells[..., 0], shares[..., 0] * shares[..., 1]

    def density(self, importance: Floats | float = 1.0) -> float:
        """Texels per metre, the median over all texels. Each chart's is divided by its importance."""
        texel = self.texel * importance
        order = np.argsort(texel)
        counts = np.cumsum(np.bincount(self.layout.charts.label, self.areas * (self._page >= 0))[order])
        return float(1 / texel[order[np.searchsorted(counts, counts[-1] / 2)]])

    def corner_uvs(self, spare: list[tuple[float, float]]) -> list[Floats]:
        """Each receiver's (2, corners, 2) UVs, for fronts and for backs. They are equal where a face has one side.

        Faces without texels all go to their page's `spare` position.
        """
        surface, sides = self.surface, np.array(self.layout.sides, np.float32)
        unused = np.repeat(
            (np.array(spare, np.float32) / sides[:, None])[self.layout.page], np.diff(surface.corner_offsets), 0
        )
        uvs, placed = np.stack([unused, unused]), self.layout.charts.uvs / sides[self._page, None, None]
        for side, own in enumerate((~surface.is_back, surface.is_back)):
            for chosen in (~own, own):
                uvs[side, surface.corners[chosen]] = placed[chosen]
        return np.split(uvs, surface.corner_offsets[1:-1], axis=1)
