"""Reflection probes: pictures all around some places, of the surfaces under the light that they already have."""

import itertools
import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from ..atlas.existing import signed_uv_areas
from ..atlas.surface import surface_of
from ..light.direct import direct_light
from ..light.sky import directions
from ..light.sources import lamp_trees
from ..numeric.arrays import Bools, Floats, Ints, Records
from ..numeric.harmonics import even_directions
from ..numeric.pool import Pool
from ..numeric.sampling import samples, systematic_choice
from ..passes import shown_at
from ..result import Reflections
from ..scene import ALBEDO, EMISSION, TRANSLUCENCY, Instance, Receiver, Scene, Shape, Shine, recentred
from ..texels.points import spread_weights
from ..trace.batches import cast_rays, colors_hit
from ..trace.rays import POINT
from ..trace.tracer import WALLS, Tracer, build_tracer

_ROWS = 128
_MOST_PLACED, _LEAST_SERVED = 8, 0.03  # the second as a share of the candidates
_CANDIDATES, _HEIGHT = 192, 1.3  # metres above a floor
_FAR = 1000  # metres, to the side of a box that is open
_MOST_LAMPS = 64
_AROUND = even_directions(384)


def bake_reflections(shine: Shine, embree_path: str) -> Reflections:
    scene, centre = recentred(shown_at(shine.scene, 0))
    tracer, shine = build_tracer(scene, embree_path), shine._replace(scene=scene)
    centres = shine.centres - centre if len(shine.centres) else _placed(tracer, shine)
    boxes = np.array([_box_around(tracer, each, scene.unit) for each in centres]) + centre
    with Pool() as pool:
        pictures = pool.map(partial(_picture, tracer, shine), centres)
    given = shine.boxes if len(shine.centres) else boxes
    return Reflections(centres + centre, np.where(np.isnan(given), boxes, given), prefiltered(np.array(pictures)))


def _directions(rows: int) -> Floats:
    y, x = np.indices((rows, 2 * rows)) + 0.5
    return directions(y, x, rows).reshape(-1, 3)


def _placed(tracer: Tracer, shine: Shine) -> Floats:
    """Each next probe goes where it sees most of the places above floors that no earlier one sees."""
    scene = shine.scene
    surface = surface_of(scene._replace(receivers=[Receiver(number) for number in shine.uvs] or scene.receivers))
    # By the root of area, so that a vast ground does not take them all.
    floors = np.sqrt(surface.areas) * np.where(np.abs(surface.face_normals[:, 2]) > 0.7, 1, 1e-3)
    triangles = systematic_choice(floors, 2 * _CANDIDATES)
    weights = spread_weights(samples(0), slice(0, len(triangles)))
    feet = np.einsum("pc,pca->pa", weights, surface.positions[surface.vertices[triangles]]) + [0, 0, 0.01 * scene.unit]
    room = cast_rays(tracer, feet, np.array([0, 0, 1]), WALLS)["distance"]
    places = feet + np.minimum(room / 2, _HEIGHT * scene.unit)[:, None] * [0, 0, 1]
    around = cast_rays(tracer, np.repeat(places, 32, 0), np.tile(even_directions(32), (len(places), 1)), WALLS)
    width = np.median(around["distance"].reshape(-1, 32), 1)
    is_open = (
        (room > 0.5 * scene.unit)
        & (width > 0.5 * scene.unit)
        & (_is_unlit_side(shine, around).reshape(-1, 32).mean(1) < 0.3)
    )
    places = (places[is_open] if is_open.any() else places)[:: 1 + int(is_open.sum() > _CANDIDATES)]

    offsets = (places[None] - places[:, None]).reshape(-1, 3) + 1e-9
    lengths = np.linalg.norm(offsets, axis=1)
    hits = cast_rays(tracer, np.repeat(places, len(places), 0), offsets / lengths[:, None], WALLS)
    sees, distances = ((hits["distance"] > lengths).reshape(len(places), -1), lengths.reshape(len(places), -1))
    merit, left, chosen = sees / (1 + distances / distances.mean()), np.ones(len(places), np.bool_), list[int]()
    while len(chosen) < _MOST_PLACED and left.any():
        best = int((merit @ left).argmax())
        if chosen and (sees[best] & left).mean() < _LEAST_SERVED:
            break
        chosen.append(best)
        left &= ~sees[best]
    return places[chosen]


def _is_unlit_side(shine: Shine, hits: Records) -> Bools:
    """As the inside of a solid is. A chart for backs is mirrored."""
    unlit = (hits["instance"] >= 0) & hits["is_back"]
    for rows, instance, _, uvs in _by_instance(shine, hits):
        corners = shine.scene.meshes[instance.mesh].triangles[hits["triangle"][rows]]
        is_for_backs = signed_uv_areas(uvs[0, corners]) * np.linalg.det(instance.matrix) < 0
        unlit[rows] = (is_for_backs != hits["is_back"][rows]) & (uvs[0, corners] == uvs[-1, corners]).all((1, 2))
    return unlit


def _by_instance(shine: Shine, hits: Records) -> Iterator[tuple[Ints, Instance, int, Floats]]:
    """The hits on each instance that has a lightmap, with its page and its UVs."""
    for number in shine.uvs.keys() & set(np.unique(hits["instance"]).tolist()):
        yield np.flatnonzero(hits["instance"] == number), shine.scene.instances[number], *shine.uvs[number]


def _box_around(tracer: Tracer, centre: Floats, metre: float) -> Floats:
    """Each side is where most rays toward it end on faces that face back along that axis."""
    hits = cast_rays(tracer, np.tile(centre, (len(_AROUND), 1)), _AROUND, WALLS)
    box = np.empty((2, 3))
    for axis, side in itertools.product(range(3), range(2)):
        lean = _AROUND[:, axis] * (2 * side - 1)
        is_wall = (hits["instance"] >= 0) & (np.abs(hits["point"]["face_normal"][:, axis]) > 0.7)
        depths = np.where(is_wall, hits["distance"] * lean, _FAR * metre)[
            (lean > 0.75) & (is_wall | (hits["instance"] < 0))
        ]
        box[side, axis] = centre[axis] + (2 * side - 1) * (
            np.percentile(depths, 60, method="lower") if len(depths) else _FAR * metre
        )
    return box


def _picture(tracer: Tracer, shine: Shine, centre: Floats) -> Floats:
    """(rows, 2 * rows, 3), laid out as a Sky is."""
    scene, toward = shine.scene, _directions(_ROWS)
    hits, sky = cast_rays(tracer, np.tile(centre, (len(toward), 1)), toward), scene.sky.radiance
    rows, columns = np.indices((_ROWS, 2 * _ROWS)).reshape(2, -1)
    picture = sky[rows * len(sky) // _ROWS, columns * sky.shape[1] // (2 * _ROWS)].copy()
    met = hits[hits["instance"] >= 0]
    colors = colors_hit(tracer, met)
    picture[hits["instance"] >= 0] = (colors[:, ALBEDO] + colors[:, TRANSLUCENCY]) * _light_on(shine, met) + colors[
        :, EMISSION
    ]

    solid_angles = np.sqrt(1 - toward[:, 2] ** 2) * (np.pi / _ROWS) ** 2
    for direction, irradiance in _lamps_seen(tracer, scene, centre):
        cosines = toward @ direction
        disk = cosines >= min(cosines.max(), math.cos(1.5 * np.pi / _ROWS))
        picture[disk] += irradiance / solid_angles[disk].sum()
    return np.maximum(picture, 0).reshape(_ROWS, 2 * _ROWS, 3)


def _light_on(shine: Shine, hits: Records) -> Floats:
    """What has no lightmap is taken to have the mean light of what has."""
    light = np.full((len(hits), 3), np.nan, np.float32)
    for rows, instance, page, uvs in _by_instance(shine, hits):
        corners = shine.scene.meshes[instance.mesh].triangles[hits["triangle"][rows]]
        sides = hits["is_back"][rows, None] * (len(uvs) - 1)
        places = np.einsum("pc,pca->ap", hits["weights"][rows], uvs[sides, corners]) * len(shine.pages[page])
        x, y = np.clip(places.astype(np.int64), 0, len(shine.pages[page]) - 1)
        light[rows] = shine.pages[page][y, x]
    known = ~np.isnan(light[:, 0])
    light[~known] = light[known].mean(0) if known.any() else shine.scene.sky.radiance.mean((0, 1))
    return light


def _lamps_seen(tracer: Tracer, scene: Scene, centre: Floats) -> Iterator[tuple[Floats, Floats]]:
    """The direction and the irradiance of each baked lamp, and of each peak of the sky. No ray could meet them."""
    lamps = sorted(
        (lamp for lamp in scene.lamps if lamp.direct),
        key=lambda lamp: (lamp.shape != Shape.SUN) * np.linalg.norm(lamp.matrix[:3, 3] - centre),
    )
    point = np.zeros(1, POINT)
    for lamp in lamps[:_MOST_LAMPS]:
        direction = lamp.matrix[:3, 2] if lamp.shape == Shape.SUN else lamp.matrix[:3, 3] - centre
        direction = direction / (np.linalg.norm(direction) + 1e-20)
        point["origin"], point["normal"], point["face_normal"], point["instance"] = centre, direction, direction, -1
        yield direction, np.pi * direct_light(tracer, lamp_trees([lamp]), samples(0), point, 16, 0)[0, 0]
    peaks = scene.sky.peak_directions
    is_seen = cast_rays(tracer, np.tile(centre, (len(peaks), 1)), peaks)["instance"] < 0
    yield from zip(peaks[is_seen], scene.sky.peak_irradiance[is_seen], strict=True)


def prefiltered(pictures: Floats) -> Floats:
    """Each (rows, 2 * rows) picture, with a square to its right for rougher surfaces.

    The square's lower half is for a roughness of 0.2. Its upper half has four quarters, for 0.4 to 1, row by row.
    """
    count, rows = pictures.shape[:2]
    weighted = pictures * np.sin((np.arange(rows) + 0.5) * np.pi / rows)[:, None, None]

    def shrunk(factor: int) -> Floats:
        sums = weighted.reshape(count, rows // factor, factor, -1, factor, 3).mean((2, 4))
        return sums / np.sin((np.arange(rows // factor) + 0.5) * np.pi * factor / rows)[:, None, None]

    soft, toward = shrunk(2), _directions(rows // 4).astype(np.float32)
    soft = (2 * soft + np.roll(soft, 1, 2) + np.roll(soft, -1, 2)) / 4
    soft = (
        2 * soft + soft[:, np.append(0, np.arange(rows // 2 - 1))] + soft[:, np.append(np.arange(1, rows // 2), -1)]
    ) / 4
    cosines, rough = toward @ toward.T, []
    for roughness in (0.4, 0.6, 0.8, 1.0):  # GGX, seen head-on
        lobes = (
            np.maximum(cosines, 0) / ((1 + cosines) / 2 * (roughness**4 - 1) + 1) ** 2 * np.sqrt(1 - toward[:, 2] ** 2)
        )
        blurred = lobes / lobes.sum(1, keepdims=True) @ shrunk(4).reshape(count, -1, 3).astype(np.float32)
        rough.append(blurred.reshape(count, rows // 4, -1, 3))
    square = np.concatenate([soft, np.concatenate(rough[:2], 2), np.concatenate(rough[2:], 2)], 1)
    return np.concatenate([pictures, square], 2, dtype=np.float32)
