"""Baking the detail of normal and bump maps into a directional bake's light."""

import numpy as np

from ..numeric.arrays import Floats
from ..result import DIRECTION, HARMONICS, LIGHT, Page


def with_normal_detail(page: Page, tilt: Floats) -> Page:
    """`tilt` is added to each texel's normal. The directional layers were baked only for this, and are dropped."""
    tilt = tilt if page.texels is None else tilt.reshape(1, -1, 3)[:, page.texels]
    tilt = np.where(page.backs[..., None], -tilt, tilt)
    change = sum(page.layers[name] * tilt[..., axis, None] for axis, name in enumerate(HARMONICS[1:]))
    layers = {name: pixels for name, pixels in page.layers.items() if name not in (DIRECTION, *HARMONICS)}
    return page._replace(layers=layers | {LIGHT: np.maximum(page.layers[LIGHT] + change, 0)})
