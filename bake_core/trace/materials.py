"""The colours of a surface where a ray hits it."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Array, starts_of
from ..numeric.jit import Record, helper, kernel
from ..numeric.sampling import fraction
from ..numeric.vectors import load, store
from ..scene import Scene


class Materials(NamedTuple):
    """All bindings and swatches of a scene, end to end."""

    first_triangle: Array  # (instances,) into `swatch`
    first_uv: Array  # (instances,) into `uvs`
    swatch: Array  # (triangles,)
    uvs: Array  # (triangles of textured bindings, 3, 2)
    first_pixel: Array  # (swatches,) into `pixels`
    sizes: Array  # (swatches, 2) height, width
    pixels: Array  # (pixels, 3 colours, 3)

    @staticmethod
    def of(scene: Scene) -> "Materials":
        bindings = np.array([instance.binding for instance in scene.instances])
        sizes = np.array([swatch.shape[:2] for swatch in scene.swatches])
        return Materials(
            starts_of([len(binding.swatch) for binding in scene.bindings])[bindings],
            starts_of([len(binding.uvs) for binding in scene.bindings])[bindings],
            np.concatenate([binding.swatch for binding in scene.bindings], dtype=np.int32),
            np.concatenate([binding.uvs for binding in scene.bindings], dtype=np.float32),
            starts_of(sizes.prod(1)),
            sizes,
            np.concatenate([swatch.reshape(-1, 3, 3) for swatch in scene.swatches], dtype=np.float32),
        )

    def at(self, hits: Array) -> Array:
        """(hits, 3 colours, 3): albedo, emission and transmittance. Zero for a miss."""
        colors = np.zeros((len(hits), 3, 3), np.float32)
        _look_up(self, hits, colors)
        return colors


@helper
def pixel_at(materials: Materials, hit: Record) -> int:
    swatch = materials.swatch[materials.first_triangle[hit.instance] + hit.triangle]
    height, width = materials.sizes[swatch, 0], materials.sizes[swatch, 1]
    pixel = materials.first_pixel[swatch]
    if height * width > 1:
        uvs = materials.uvs[materials.first_uv[hit.instance] + hit.triangle]
        x = fraction(uvs[0, 0] + hit.u * (uvs[1, 0] - uvs[0, 0]) + hit.v * (uvs[2, 0] - uvs[0, 0]))
        y = fraction(uvs[0, 1] + hit.u * (uvs[1, 1] - uvs[0, 1]) + hit.v * (uvs[2, 1] - uvs[0, 1]))
        pixel += min(int(y * height), height - 1) * width + min(int(x * width), width - 1)
    return pixel


@kernel
def _look_up(materials: Materials, hits: Array, colors: Array) -> None:
    for index in range(len(hits)):
        if hits[index].instance >= 0:
            pixel = pixel_at(materials, hits[index])
            for color in range(3):
                store(colors[index, color], load(materials.pixels[pixel, color]))
