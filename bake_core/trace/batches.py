"""Ray queries for whole arrays, where there are too few rays to be worth a kernel of their own."""

import numpy as np

from ..numeric.arrays import Floats, Ints, Records
from ..numeric.jit import kernel, wide_int
from ..numeric.sampling import Samples, cosine_direction
from ..numeric.vectors import load, store
from .materials import Materials, pixel_at
from .queries import closest_hit, first_surface
from .rays import FAR, POINT, hit_position, store_flat_point
from .tracer import SURFACES, WALLS, Tracer

_ENOUGH = 1 << 11  # rays to estimate a share

HIT = np.dtype(
    [
        ("instance", np.int32),  # -1 for a miss
        ("triangle", np.int32),
        ("distance", np.float32),
        ("weights", np.float32, 3),  # of the triangle's corners
        ("is_back", np.bool_),
        ("point", POINT),  # on the side that was hit
    ],
    align=True,
)


def cast_rays(tracer: Tracer, origins: Floats, directions: Floats, mask: int = SURFACES, reach: float = FAR) -> Records:
    """The HIT of each. Rays for SURFACES pass see-through faces at random."""
    hits = np.zeros(len(origins), HIT)
    origins, directions = (np.array(np.broadcast_to(each, origins.shape), np.float32) for each in (origins, directions))
    _cast_rays(tracer, origins, directions, mask, float(reach), hits)
    return hits


@kernel
def _cast_rays(tracer: Tracer, origins: Floats, directions: Floats, mask: int, reach: float, hits: Records) -> None:
    for index in range(len(hits)):
        origin, direction, row = load(origins[index]), load(directions[index]), hits[index]
        if mask == SURFACES:
            hit = first_surface(tracer, origin, direction, reach, index)[0]
        else:
            hit = closest_hit(tracer, origin, direction, reach, mask)
        row.instance, row.triangle, row.distance, row.is_back = hit.instance, hit.triangle, hit.distance, hit.is_back
        if hit.instance >= 0:
            store(row.weights, (1.0 - hit.u - hit.v, np.float64(hit.u), np.float64(hit.v)))
            store_flat_point(row.point, hit_position(tracer.margins, origin, direction, hit), hit.normal, hit.instance)


def cast_around(
    tracer: Tracer, samples: Samples, points: Records, sample_index: int, reach: float = FAR
) -> tuple[Records, Floats]:
    """The HIT and the direction of one cosine-weighted ray from each POINT."""
    directions = np.empty((len(points), 3), np.float32)
    _aim_around(samples, points, sample_index, directions)
    return cast_rays(tracer, points["origin"], directions, SURFACES, reach), directions


@kernel
def _aim_around(samples: Samples, points: Records, sample_index: int, directions: Floats) -> None:
    for index in range(len(points)):
        store(directions[index], cosine_direction(samples, load(points[index].face_normal), sample_index + index))


def see_through_share(tracer: Tracer, samples: Samples, points: Records) -> float:
    """Of the rays around some POINTs, those whose first face lets light through."""
    points = points[:: len(points) // _ENOUGH + 1].copy()
    directions = cast_around(tracer, samples, points, 0)[1]
    first, wall = (
        cast_rays(tracer, points["origin"], directions, mask)["distance"] for mask in (SURFACES | WALLS, WALLS)
    )
    return float((first < wall).mean())


def colors_hit(tracer: Tracer, hits: Records) -> Floats:
    """(hits, COLORS, 3), for HITs that are no misses."""
    pixels = np.empty(len(hits), np.int64)
    _pixels_hit(tracer.materials, hits, pixels)
    return tracer.materials.pixels[pixels]


@kernel
def _pixels_hit(materials: Materials, hits: Records, pixels: Ints) -> None:
    for index in range(len(hits)):
        hit = hits[index]
        u, v = np.float64(hit.weights[1]), np.float64(hit.weights[2])
        pixels[index] = pixel_at(materials, wide_int(hit.instance), wide_int(hit.triangle), u, v)
