"""Bounce light: build the patches, and let light pass between them until it settles."""

import numpy as np

from ..numeric.arrays import Array, spans
from ..numeric.pool import Pool
from ..numeric.sampling import Cube
from ..scene import LUMINANCE
from .hotspots import find_hot_patches, hot_lights
from .lighting import Bounce, Lighting
from .octree import build_octree, octree_keys
from .patches import group_surfels
from .surfels import scatter_surfels
from .transfer import Transfer, find_transfer, ray_origins
from .tree import light_trees

_CHUNK = 1 << 13
_LAMP_RAYS = 6
_HOT_POINTS, _HOT_RAYS = 2, 8  # for each patch
_SETTLED = 2e-4  # the last bounce's mean share of a patch's light
_MOST_BOUNCES = 1000
DBG = 0
_ROUGHLY_SETTLED = 5e-3


def solve_bounce(pool: Pool, lighting: Lighting, starts: Array, rays: int, bounces: int) -> Bounce | None:
    """Solve for the surfaces that light the starting points. A negative `bounces` is no limit."""
    lighting, tracer, samples = lighting.with_all_lamps(), lighting.tracer, lighting.samples
    surfels = scatter_surfels(pool, tracer, samples, lighting.trees, starts)
    if not len(surfels.points):
        return None
    cube = Cube.holding(surfels.points["origin"])
    keys = octree_keys(cube, surfels.points)
    order = np.argsort(keys)
    surfels = surfels.take(order)

    def direct(points: Array) -> Array:
        parts = pool.map(lambda span: lighting.direct(points[span], _LAMP_RAYS, span.start), spans(len(points), _CHUNK))
        return np.concatenate([np.zeros((0, 1, 3), "f"), *parts])[:, 0]

    reflected = surfels.albedo * direct(surfels.points)
    octree, leaves = build_octree(cube, keys[order], reflected @ LUMINANCE)
    patches, members = group_surfels(pool, tracer, octree, leaves, surfels.points)
    transfer = find_transfer(pool, tracer, samples, lighting.sky, patches, members, surfels.points, rays)
    seen = members.sums(surfels.weight)
    albedo, source = (
        members.sums(value * surfels.weight[:, None]) / seen[:, None] for value in (surfels.albedo, reflected)
    )

    # A first solution finds the hot spots. Where bounces are not counted, their specks carry all of their light.
    settling = bounces < 0
    radiance, ambient = _settle(pool, transfer, albedo, source, np.zeros_like(source), bounces, _ROUGHLY_SETTLED)
    hot = find_hot_patches(
        patches, transfer, (radiance if settling else source) @ LUMINANCE, (ambient + source) @ LUMINANCE, seen
    )
    anchors = surfels.points.take(members.anchors[hot])
    hot_trees = light_trees(
        hot_lights(tracer, patches, hot, anchors, direct, ambient[hot] * settling, starts["origin"])
    )
    patches.table["hot"][hot] = (radiance if settling else source)[hot]
    source[hot], albedo[hot] = 0, albedo[hot] * (not settling)
    if DBG:
        print(
            len(source),
            len(hot),
            [len(t.lights) for t in hot_trees],
            (transfer.targets < 0).mean(),
            np.mean(patches.table["next"] >= 0),
            (transfer.weights * 32).mean(),
        )

    def from_hot_spots(span: slice) -> Array:
        points = ray_origins(members, surfels.points, span, _HOT_POINTS)
        light = lighting.from_trees(hot_trees, points, _HOT_RAYS, span.start * _HOT_POINTS)
        return light.reshape(-1, _HOT_POINTS, 3).mean(1)

    from_hot = np.concatenate(pool.map(from_hot_spots, spans(len(source), _CHUNK // _HOT_POINTS)))
    from_hot += transfer.to_near(patches.table).apply(pool, patches.table["hot"].copy())
    patches.table["radiance"], irradiance = _settle(pool, transfer, albedo, source, from_hot, bounces, _SETTLED)
    return Bounce(patches, irradiance, hot_trees)


def _settle(
    pool: Pool, transfer: Transfer, albedo: Array, source: Array, from_hot: Array, bounces: int, settled: float
) -> tuple[Array, Array]:
    """Each patch's radiance after that many reflections, and the irradiance / pi that it then gathers."""
    radiance = source + albedo * transfer.sky
    latest = transfer.apply(pool, radiance) + from_hot
    irradiance = transfer.sky + latest
    for _ in range(1, _MOST_BOUNCES if bounces < 0 else bounces):
        reflected = albedo * latest
        radiance += reflected
        latest = transfer.apply(pool, reflected)
        irradiance += latest
        if (np.abs(latest) / (np.abs(irradiance) + 1e-20)).mean() < settled:
            break
    return radiance, irradiance
