"""Hot spots: patches far brighter than their surroundings, such as sunlight on a dim room's floor.

Gather rays would find them too seldom and leave blotches. So their light is measured again on a
regular grid, and they are sampled like lamps.
"""

from collections.abc import Callable

import numpy as np

from ..numeric.arrays import Array
from ..numeric.jit import kernel
from ..scene import Shape
from ..trace.rays import FAR, segments
from ..trace.tracer import Tracer
from .patches import NO_PATCH, Patches, exact_patches
from .shapes import LIGHT
from .surfels import surfels_hit
from .transfer import Transfer

_CONTRAST = 10  # over the light that those who see the patch get
_FEW = 0.03  # share of all surfels
_MOST = 1 << 13
_GRID = 3
_VIEWERS, _LEAST_EXPOSURE = 16, 0.05


def find_hot_patches(patches: Patches, transfer: Transfer, source: Array, ambient: Array, seen: Array) -> Array:
    """`source` is each patch's luminance, `ambient` roughly all the light that it gets, `seen` its surfels' weight."""
    sums = np.zeros((len(source), 2))
    _sum_viewers(transfer.targets, seen / np.maximum(ambient, 1e-12), seen, sums)
    # A patch that no ray found is judged against the scene's usual light, as if one viewer had that.
    usual = max(float(np.median(ambient[seen >= 1])) if (seen >= 1).any() else 0.0, 1e-12)
    contrast = source * (sums[:, 0] + 1 / usual) / (sums[:, 1] + 1)
    # Bright surfaces that face each other hide their contrast from the rays, but are known by being few.
    order = np.argsort(-source)
    few = order[: np.searchsorted(np.cumsum(seen[order]), _FEW * seen.sum())]
    contrast[few] = np.maximum(contrast[few], source[few] / usual / 3)
    hot = np.flatnonzero(contrast > _CONTRAST)
    strength = (contrast * patches.table["size"])[hot]
    return np.sort(hot[np.argsort(-strength, kind="stable")[:_MOST]])


@kernel
def _sum_viewers(targets: Array, darkness: Array, seen: Array, sums: Array) -> None:
    for viewer in range(len(targets)):
        for target in targets[viewer]:
            if target != NO_PATCH:
                sums[target, 0] += darkness[viewer]
                sums[target, 1] += seen[viewer]


def hot_lights(
    tracer: Tracer,
    patches: Patches,
    hot: Array,
    anchors: Array,
    direct: Callable[[Array], Array],
    ambient: Array,
    viewers: Array,
) -> Array:
    """Specks that reflect the direct light at the hot patches, and their (hot, 3) `ambient` light."""
    table, rows = patches.table.take(hot), np.arange(len(hot))
    sizes, normals, low = table["size"][:, None], anchors["face_normal"], np.array(patches.octree.cube.low)
    corners = low + np.floor((anchors["origin"] - low) / sizes) * sizes

    # A grid over the part of the anchor's plane that the leaf spans.
    axis = np.abs(normals).argmax(1)
    cells = (np.indices((_GRID, _GRID)).reshape(2, -1).T + np.random.default_rng(0).random((len(hot), 1, 2))) / _GRID
    sideways = np.eye(3).take(axis[:, None] + np.array([1, 2]), axis=0, mode="wrap")
    targets = corners[:, None] + cells @ sideways * sizes[:, None]
    off_plane = ((anchors["origin"][:, None] - targets) * normals[:, None]).sum(2) / normals[rows, axis, None]
    targets += off_plane[..., None] * np.eye(3)[axis, None]

    patch = np.repeat(rows, _GRID**2)
    rays = segments(table["lookout"][patch], targets.reshape(-1, 3))
    plane_area = ((sizes[:, 0] / _GRID) ** 2 / np.abs(normals[rows, axis]))[patch]
    solid_angle = plane_area * np.abs((rays["direction"] * normals[patch]).sum(1)) / rays["reach"] ** 2
    rays["reach"] = FAR
    surfels, found = surfels_hit(tracer, rays, 0)
    offsets = surfels.points["origin"] - rays["origin"][found]
    height = np.abs((offsets * surfels.points["normal"]).sum(1))
    area = solid_angle[found] * np.linalg.norm(offsets, axis=1) ** 3 / np.maximum(height, 1e-20)
    area = np.minimum(area, 4 * plane_area[found])

    lights = np.zeros(len(found), LIGHT)
    lights["shape"], lights["position"], lights["axis"] = (
        Shape.SPECK,
        surfels.points["origin"],
        surfels.points["normal"],
    )
    lights["area"], lights["radius"] = area, np.sqrt(area / np.pi)
    lights["blend"] = table["size"][patch[found]]
    lights["color"] = np.pi * area[:, None] * surfels.albedo * (direct(surfels.points) + ambient[patch[found]])
    lights["exposure"] = _exposure(tracer, lights["position"], lights["axis"], viewers)
    return lights[(exact_patches(tracer, patches, surfels.points) == hot[patch[found]]) & lights["color"].any(1)]


def _exposure(tracer: Tracer, positions: Array, normals: Array, viewers: Array) -> Array:
    """The share of the viewers in front of each speck that see it. Many are hidden, in the fitting of their lamp."""
    ends = viewers[np.random.default_rng(0).integers(len(viewers), size=len(positions) * _VIEWERS)]
    rays = segments(np.repeat(positions, _VIEWERS, 0), ends)
    facing = np.maximum((rays["direction"].reshape(-1, _VIEWERS, 3) * normals[:, None]).sum(2), 0)
    return (facing * ~tracer.blocked(rays).reshape(-1, _VIEWERS)).sum(1) / (facing.sum(1) + 1e-9) + _LEAST_EXPOSURE
