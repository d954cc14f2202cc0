"""The light of meshes that cannot hold it themselves: instances, metaballs and objects from libraries.

It is kept in a carrier mesh, which their owner's record names. That mesh's own record has a row for each.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats, Ints
from ...bake_core.result import LIGHT
from ...bake_core.scene import Mesh
from ..blender.meshes import corner_keys, nearest
from .modifier import carried, carrier_mesh, widened
from .record import IMAGE, Holder, Layers, images_of, instance_pages, record_of, update_record

OWN = -1  # the key of an object's own mesh
_MOST_SHADES, _SHADED_CORNERS = 64, 1 << 20  # for the copies of one mesh in a crowd, and in all those shades
_ROW = "key", "corners", "start", "sides", "page", "shape", "partial", "texels", "area", "order", "keys"


class MeshLight(NamedTuple):
    """What is stored for one mesh."""

    values: Floats  # (1 or 2 sides, corners, 2) atlas coordinates, or (1, corners, 3) vertex light
    images: Layers  # empty for vertex light
    shape: int  # see `piece_shape`
    is_partial: bool  # some faces were left out
    areas: tuple[float, float]  # of its charts, in texels and in the scene's units
    order: int = 0  # see `order_digest`
    keys: Floats | None = None  # see `corner_keys`; for a mesh that modifiers make


class InstanceLight(NamedTuple):
    meshes: dict[tuple[int, int], MeshLight]  # by key and number of corners
    crowd: dict[int, Floats]  # one colour, by key

    def on(self, key: int, mesh: Mesh) -> MeshLight | None:
        """With its values in the order of that mesh's corners, which may differ between versions of Blender."""
        light = self.meshes.get((key, len(mesh.corner_vertices)))
        if light is None or light.keys is None or light.order == order_digest(mesh):
            return light
        return light._replace(values=light.values[:, nearest(light.keys, corner_keys(mesh))])


def own_light(holder: Holder, values: Floats) -> MeshLight:
    """Those values of an object's own mesh, with what its record says of them."""
    record = record_of(holder)
    shape = 0 if record.get("version") == 1 else int(record.get("shape", 0))  # format 1 has a digest of another kind
    return MeshLight(values, images_of(holder), shape, bool(record.get("partial")), tuple(record.get("areas", (0, 0))))


def order_digest(mesh: Mesh) -> int:
    return zlib.crc32(mesh.corner_vertices.data)


def instance_record(light: InstanceLight) -> dict[str, Any]:
    """Makes the carrier. Returns what its owner's record needs."""
    runs, rows, start = [np.reshape(list(light.crowd.values()), (-1, 3))], [], len(light.crowd)
    pages = {each.images[LIGHT]: each.images for each in light.meshes.values() if each.images}
    numbers, key_starts = {page: number for number, page in enumerate(pages)}, {id(None): -1}
    for (key, corners), each in light.meshes.items():
        if id(each.keys) not in key_starts and each.keys is not None:
            key_starts[id(each.keys)], start = start, start + corners
            runs.append(each.keys)
        page = numbers.get(each.images.get(LIGHT), -1)
        facts = each.shape, each.is_partial, *each.areas, each.order, key_starts[id(each.keys)]
        rows.append((key, corners, start, len(each.values), page, *facts))
        runs.append(widened(each.values.reshape(-1, each.values.shape[2])))
        start += len(runs[-1])
    mesh = carrier_mesh(np.concatenate(runs))
    update_record(mesh, rows=np.array(rows, np.float64).ravel(), crowd=np.fromiter(light.crowd, np.int32))
    return {"instances": mesh, "pages": list(pages.values())}


def _rows(holder: Holder) -> Floats:
    return np.array((record_of(instance_carrier(holder)) or {}).get("rows", ())).reshape(-1, len(_ROW))


def instance_carrier(holder: Holder | None) -> bpy.types.Mesh | None:
    return (record_of(holder) or {}).get("instances")


def instance_light(holder: Holder | None) -> InstanceLight:
    carrier, meshes = instance_carrier(holder), {}
    if not record_of(carrier):
        return InstanceLight({}, {})
    values, pages = carried(carrier), instance_pages(holder)
    for row in _rows(holder).tolist():
        key, corners, start, sides, page, shape, is_partial, _, _, order, keys = map(int, row)
        if page < 0 or pages[page]:
            meshes[key, corners] = MeshLight(
                values[start : start + sides * corners, : 3 if page < 0 else 2].reshape(sides, corners, -1),
                {} if page < 0 else pages[page],
                shape,
                bool(is_partial),
                (row[_ROW.index("texels")], row[_ROW.index("area")]),
                order,
                None if keys < 0 else values[keys : keys + corners],
            )
    return InstanceLight(meshes, dict(zip(record_of(carrier)["crowd"], values, strict=False)))


def page_areas(holders: Iterable[Holder]) -> dict[bpy.types.Image, Floats]:
    """For each page that they use, their charts' area in texels and in the scene's units."""
    areas: dict[bpy.types.Image, Floats] = defaultdict(lambda: np.zeros(2))
    for holder in holders:
        if images_of(holder):
            areas[holder[IMAGE]] += record_of(holder).get("areas", (0, 0))
        for number, page in enumerate(instance_pages(holder)):
            rows = _rows(holder)
            if page:
                areas[page[LIGHT]] += rows[rows[:, _ROW.index("page")] == number, _ROW.index("texels") :][:, :2].sum(0)
    return dict(areas)


def shade_groups(colors: Floats, corners: int) -> list[Ints]:
    """A crowd's copies of a mesh, in a few groups of like colour: the group whose colours differ most is halved."""
    groups, seen = list[Ints]([np.arange(len(colors))]), np.sqrt(colors)
    while len(groups) < min(_MOST_SHADES, _SHADED_CORNERS // corners):
        spreads = np.array([seen[group].var(0) * len(group) for group in groups])
        number, channel = divmod(int(spreads.argmax()), 3)
        upper = seen[groups[number], channel] > seen[groups[number], channel].mean()
        if upper.all() or not upper.any():
            break
        groups[number : number + 1] = groups[number][upper], groups[number][~upper]
    return groups
