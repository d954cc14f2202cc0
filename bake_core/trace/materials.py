"""The colours of a surface where a ray hits it."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, starts_of
from ..numeric.jit import helper, kernel
from ..numeric.sampling import fraction
from ..scene import COLORS, TRANSMITTANCE, Scene


class Materials(NamedTuple):
    """All material bindings and swatches of a scene, end to end."""

    bindings: Ints  # (instances, 2) offsets into `swatch` and into `uvs`
    swatch: Ints  # (triangles,) int32
    uvs: Floats  # (triangles of textured bindings, 3, 2) float32
    swatches: Ints  # (swatches, 3) offset into `pixels`, height and width
    pixels: Floats  # (pixels, COLORS, 3) float32
    clearness: Floats  # (pixels,) float32 mean transmittance, negated where it has a tint; compact, for the cache

    @staticmethod
    def of(scene: Scene) -> "Materials":
        chosen = np.array([instance.binding for instance in scene.instances])
        offsets = [starts_of([len(field) for field in fields])[chosen] for fields in zip(*scene.bindings, strict=True)]
        sizes = np.array([swatch.shape[:2] for swatch in scene.swatches], np.int64)
        pixels = np.concatenate([swatch.reshape(-1, COLORS, 3) for swatch in scene.swatches], dtype=np.float32)
        red, green, blue = pixels[:, TRANSMITTANCE].T
        return Materials(
            np.column_stack(offsets),
            np.concatenate([binding.swatch for binding in scene.bindings], dtype=np.int32),
            np.concatenate([binding.uvs for binding in scene.bindings], dtype=np.float32),
            np.column_stack([starts_of(sizes.prod(1))[:-1], sizes]),
            pixels,
            np.where((red == green) & (green == blue), red, -(red + green + blue) / 3),
        )


@helper
def pixel_at(materials: Materials, instance: int, triangle: int, u: float, v: float) -> int:
    """`u` and `v` are the weights of the triangle's second and third corners."""
    swatch = materials.swatch[materials.bindings[instance, 0] + triangle]
    pixel, height, width = materials.swatches[swatch, 0], materials.swatches[swatch, 1], materials.swatches[swatch, 2]
    if height * width > 1:
        uvs = materials.uvs[materials.bindings[instance, 1] + triangle]
        x = fraction(uvs[0, 0] + u * (uvs[1, 0] - uvs[0, 0]) + v * (uvs[2, 0] - uvs[0, 0]))
        y = fraction(uvs[0, 1] + u * (uvs[1, 1] - uvs[0, 1]) + v * (uvs[2, 1] - uvs[0, 1]))
        pixel += min(int(y * height), height - 1) * width + min(int(x * width), width - 1)
    return pixel


@kernel
def _find_pixels(materials: Materials, instance: int, triangles: Ints, weights: Floats, pixels: Ints) -> None:
    for row in range(len(triangles)):
        for column in range(len(weights)):
            pixels[row, column] = pixel_at(materials, instance, triangles[row], weights[column, 1], weights[column, 2])


def colors_at(materials: Materials, instance: int, triangles: Ints, weights: Floats, color: int) -> Floats:
    """(triangles, weights, 3): one of the colours, at the same (weights, 3) barycentric places in each triangle."""
    pixels = np.empty((len(triangles), len(weights)), np.int64)
    _find_pixels(materials, instance, triangles.astype(np.int64), np.ascontiguousarray(weights, np.float64), pixels)
    return materials.pixels[pixels, color]


def see_through_triangles(scene: Scene) -> list[Bools]:
    """For each binding, the triangles that let any light through. Many in a texture with alpha let none."""
    sheer = [swatch[:, :, TRANSMITTANCE].any(2) for swatch in scene.swatches]
    anywhere, everywhere = (np.array([test(pixels) for pixels in sheer]) for test in (np.any, np.all))
    # Summed areas of two repeats each way, so that any rectangle of a repeating texture is one look-up.
    sums = {
        number: np.pad(np.tile(sheer[number], (2, 2)).cumsum(0, np.int32).cumsum(1, np.int32), (1, 0))
        for number in np.flatnonzero(anywhere & ~everywhere).tolist()
    }
    found = [anywhere[binding.swatch] for binding in scene.bindings]
    for binding, faces in zip(scene.bindings, found, strict=True):
        for number in sums.keys() & set(np.unique(binding.swatch[faces]).tolist()) if sums else ():
            chosen, size = binding.swatch == number, np.array(sheer[number].shape[::-1])
            corners = np.floor(np.nan_to_num(binding.uvs[chosen]) * size).astype(np.int64)
            low = corners.min(1) % size
            (left, bottom), (right, top) = low.T, (low + np.minimum(np.ptp(corners, axis=1) + 1, size)).T
            table = sums[number]
            faces[chosen] = table[top, right] - table[top, left] - table[bottom, right] + table[bottom, left] > 0
    return found
