"""Extra care for the few patches that give much of a room's light.

A sunlit floor's surfels are too few to tell its power, so it is measured again on a grid. A spot beside a lamp is
too small for even guided rays to find, so its peak is moved into virtual point lights, which are sampled like lamps.
"""

import numpy as np

from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.jit import kernel
from ..numeric.pool import Pool
from ..numeric.sampling import Samples, fraction, uniform
from ..numeric.vectors import TINY, dot, facing, length, load, sub, unit
from ..scene import LUMINANCE, Shape
from ..trace.batches import cast_around
from ..trace.rays import FAR
from ..trace.tracer import Tracer
from .octree import find_leaf
from .patches import Patches, find_patch
from .sources import blank_lights
from .surfels import Surfels, land_surfel

_GRID = 6
_MEASURED_SHARE = 1 / 4  # of the patches, at most
_NEGLIGIBLE = 3e-6  # share of all bounce light, that a patch may be wrong by without being measured
_LIGHTS_PER_PATCH = 4
_PEAK_AREA = 0.002  # share of all that is seen, which virtual lights may stand for
_LEAST_CONTRAST = 10  # of a peak, over the light that those who see it get
_MOST_PEAKS = 1 << 12
_FITTING = 30  # radii of a virtual light
_EXPOSURE_RAYS, _LEAST_EXPOSURE = 16, 0.02
_CHUNK = 1 << 7


def peak_shares(contrast: Floats, seen: Floats) -> Floats:
    """The share of each patch's light that goes into virtual lights: what lies above a level that few reach.

    `seen` is how much of the view each fills. A wide, evenly bright floor sets the level, and so keeps its light.
    """
    order = np.argsort(-contrast)[: _MOST_PEAKS + 1]
    last = min(int(np.searchsorted(np.cumsum(seen[order]), _PEAK_AREA * seen.sum())), len(order) - 1)
    level = max(contrast[order[last]], _LEAST_CONTRAST)
    return np.where(contrast > 2 * level, 1 - level / np.maximum(contrast, level), 0)


def doubtful_patches(
    patches: Patches, sizes: Floats, source: Floats, brightest: Floats, darkness: Floats, seen: Floats
) -> Bools:
    """Those at the edge of a pool of light that matters. All their own surfels may lie outside it, or all inside.

    `source` is each one's mean luminance, and `brightest` that of its brightest surfel. A patch is judged by those
    beside it alone: to measure again only where its own surfels were lucky would darken the level.
    """
    highs, lows = ([np.roll(values, shift) for shift in (-3, -2, -1, 1, 2, 3)] for values in (brightest, source))
    doubt = (np.max(highs, axis=0) - np.min(lows, axis=0)) * darkness * np.sqrt(seen) / seen.sum()
    # From a lookout in a crack, the grid would count what nobody else can see.
    doubt *= np.linalg.norm(patches.table["height"], axis=1) > sizes / 4
    return doubt > max(float(np.quantile(doubt, 1 - _MEASURED_SHARE)), _NEGLIGIBLE)


def measure_patches(pool: Pool, tracer: Tracer, patches: Patches, sizes: Floats, chosen: Ints, key: int) -> Surfels:
    """A grid of surfels on each chosen patch, in turn. A surfel's weight is its area, and 0 where there is none."""
    surfels = Surfels.empty(len(chosen) * _GRID**2)
    pool.over(
        len(chosen), _CHUNK, lambda start, stop: _measure(tracer, patches, sizes, chosen, start, stop, key, surfels)
    )
    return surfels


@kernel
def _measure(
    tracer: Tracer, patches: Patches, sizes: Floats, chosen: Ints, start: int, stop: int, key: int, surfels: Surfels
) -> None:
    """Rays go from the lookout through a grid on the part of the anchor's plane that the leaf spans."""
    low = patches.octree.cube.low
    for number in range(start, stop):
        patch, size = chosen[number], sizes[chosen[number]]
        lookout, height = load(patches.table[patch].lookout), load(patches.table[patch].height)
        anchor, normal = sub(lookout, height), unit(height)
        axis = facing(normal) // 2
        across, up = (axis + 1) % 3, (axis + 2) % 3
        cell_area = (size / _GRID) ** 2 / (abs(normal[axis]) + TINY)
        for cell in range(_GRID**2):
            index = number * _GRID**2 + cell
            a = (
                (cell % _GRID + uniform(key + 2 * index)) / _GRID - fraction((anchor[across] - low[across]) / size)
            ) * size
            b = (
                (cell // _GRID + uniform(key + 2 * index + 1)) / _GRID - fraction((anchor[up] - low[up]) / size)
            ) * size
            c = -(a * normal[across] + b * normal[up]) / (normal[axis] + TINY)
            aim = sub((c, a, b) if axis == 0 else (b, c, a) if axis == 1 else (a, b, c), height)
            point, area = surfels.points[index], 0.0
            if land_surfel(tracer, lookout, unit(aim), FAR, key + index, surfels, index):
                position, facing_normal = load(point.origin), load(point.normal)
                leaf, offset = find_leaf(patches.octree, position, facing_normal), sub(position, lookout)
                if find_patch(tracer, patches, leaf, position) == patch:
                    solid_angle = cell_area * length(height) / length(aim) ** 3
                    area = min(
                        solid_angle * length(offset) ** 3 / (abs(dot(offset, facing_normal)) + TINY), 4 * cell_area
                    )
            surfels.weight[index] = area


def virtual_lights(tracer: Tracer, samples: Samples, surfels: Surfels, radiance: Floats) -> Records:
    """SOURCEs for the grids of some patches, given each surfel's radiance. A few carry each patch's whole power."""
    power = (np.pi * surfels.weight[:, None] * radiance).reshape(-1, _GRID**2 // _LIGHTS_PER_PATCH, 3)
    shares = np.cumsum(np.abs(power) @ LUMINANCE, axis=1)
    # Each stands on the surfel that halves the power of its part of the grid.
    middles = (shares < shares[:, -1:] / 2).sum(1) + np.arange(len(power)) * power.shape[1]
    shining = shares[:, -1] > 0
    points = surfels.points.take(middles[shining])
    lights = blank_lights(len(points), Shape.VIRTUAL)
    lights["centre"], lights["axis"], lights["color"] = points["origin"], points["normal"], power.sum(1)[shining]
    lights["area"] = surfels.weight.reshape(power.shape[:2]).sum(1)[shining]
    lights["radius"] = np.sqrt(lights["area"] / np.pi)
    # Many are hidden in the fitting of their lamp, where rays end at once.
    hits = cast_around(tracer, samples, points.repeat(_EXPOSURE_RAYS), 0)[0]
    is_open = hits["distance"].reshape(-1, _EXPOSURE_RAYS) > _FITTING * lights["radius"][:, None]
    lights["exposure"] = is_open.mean(1) + _LEAST_EXPOSURE
    return lights
