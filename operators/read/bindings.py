"""Turning the parts' materials into swatches, and telling each triangle where to look in them.

A plain material is one pixel. One that depends on UVs alone has one swatch for all its users. Any other gets
a square of pixels for each triangle.
"""

import math
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats, Ints
from ...bake_core.scene import ALBEDO, GRAZING, TRANSLUCENCY, TRANSMITTANCE, MaterialBinding, transform
from ..blender.arrays import rgba
from ..blender.scratch import SQUARE, Scratch
from ..materials.info import MaterialInfo, material_info
from ..materials.shader_sampler import Request, sample_swatches
from ..materials.unlit import matte_copy
from ..stored.artists_data import Digests
from ..stored.digests import digest
from ..stored.roles import Roles
from .parts import Part, Parts

# Pixels for the materials of one kind in all, and for one of them. Shadows and glow need more than bounce colour.
_BOUNCE_PIXELS, _DETAIL_PIXELS = (1 << 18, 128**2), (1 << 20, 512**2)
_MOST_SQUARES = 1 << 14  # of bounce colour on one part; past that, neighbouring triangles share
_MOST_SEPARATE_TRIANGLES = 1 << 20  # past that, instances of a mesh share the first one's colours
_OPAQUE = 1e-3

_latest: dict[str, Floats] = {}  # the last bake's swatches, by a digest of all that each depends on


class _Use(NamedTuple):
    """Some triangles of a binding that have one material."""

    part: Part
    binding: MaterialBinding
    triangles: Ints


def read_bindings(
    found: Parts, backdrops: set[bpy.types.Material]
) -> tuple[list[int], list[MaterialBinding], list[Floats]]:
    """Each part's binding number, the bindings, and the swatches. Unlit materials are matte, except backdrops."""
    with Scratch() as scratch:
        mattes = {
            material: matte_copy(scratch, material)
            for material, info in found.infos.items()
            if info.is_unlit and material not in backdrops
        }
        parts = [
            part._replace(materials=tuple(mattes.get(each, each) for each in part.materials)) for part in found.parts
        ]
        infos = {material: info for material, info in found.infos.items() if material not in mattes}
        return _read(replace(found, parts=parts, infos=infos | {copy: material_info(copy) for copy in mattes.values()}))


def _read(found: Parts) -> tuple[list[int], list[MaterialBinding], list[Floats]]:
    numbers, bindings, uses = _assign_bindings(found)
    swatches: list[Floats] = []
    for material, info in found.infos.items():
        if info.constant is not None:
            for use in uses.pop(material, []):
                use.binding.swatch[use.triangles] = len(swatches)
            swatches.append(info.constant[None, None])

    detailed = {material: found.infos[material].has_detail for material in uses}
    counts, requests = Counter(detailed.values()), list[Request]()
    for material, its_uses in uses.items():
        total, most = _DETAIL_PIXELS if detailed[material] else _BOUNCE_PIXELS
        pixels, info = max(min(total // counts[detailed[material]], most), 32**2), found.infos[material]
        first = len(swatches) + len(requests)
        if info.needs_only_uvs:
            requests.append(_uv_request(found, material, info, its_uses, math.isqrt(pixels), first))
        else:
            requests += _surface_requests(found, material, info, its_uses, pixels, first)
    return numbers, bindings, [_physical(swatch) for swatch in swatches + _sampled(requests)]


def _sampled(requests: list[Request]) -> list[Floats]:
    digests, frame, keys = Digests(Roles()), bpy.context.scene.frame_current, []
    for material, colors, size, pixels, positions, inputs in requests:
        facts = repr((frame, sorted(colors), size, list(inputs)))
        keys.append(digest(digests.of(material), facts, pixels, positions, *inputs.values()))
    missing = {key: request for key, request in zip(keys, requests, strict=True) if key not in _latest}
    known = _latest | dict(zip(missing, sample_swatches(list(missing.values())), strict=True))
    _latest.clear()
    _latest.update({key: known[key] for key in keys})
    return [known[key] for key in keys]


def _physical(swatch: Floats) -> Floats:
    """No surface gives back more light than it gets."""
    swatch = swatch.copy()
    left: Floats = np.ones(3, np.float32)
    swatch[:, :, TRANSMITTANCE] *= swatch[:, :, TRANSMITTANCE] > _OPAQUE
    for color in (TRANSMITTANCE, ALBEDO, TRANSLUCENCY, GRAZING):
        swatch[:, :, color] = np.clip(swatch[:, :, color], 0, left)
        left = left - swatch[:, :, color]
    return swatch


def _assign_bindings(found: Parts) -> tuple[list[int], list[MaterialBinding], dict[bpy.types.Material, list[_Use]]]:
    copies = Counter(part.geometry for part in found.parts)
    known: dict[tuple[object, ...], int] = {}
    numbers, bindings, uses = [], list[MaterialBinding](), defaultdict(list)
    for index, part in enumerate(found.parts):
        geometry, infos = found.geometries[part.geometry], [found.infos[material] for material in part.materials]
        count = len(geometry.mesh.triangles)
        separate = (
            any(info.differs_by_object for info in infos)
            and (copies[part.geometry] - 1) * count < _MOST_SEPARATE_TRIANGLES
        )
        key = part.geometry, part.materials, separate and index
        if key not in known:
            known[key] = len(bindings)
            textured = any(info.constant is None for info in infos)
            bindings.append(MaterialBinding(np.zeros(count, np.int32), np.zeros((count * textured, 3, 2), np.float32)))
            slots = found.slots_of(part)[geometry.mesh.faces]
            for slot in np.flatnonzero(np.bincount(slots)):
                uses[part.materials[slot]].append(_Use(part, bindings[-1], np.flatnonzero(slots == slot)))
        numbers.append(known[key])
    return numbers, bindings, uses


def _uv_request(
    found: Parts, material: bpy.types.Material, info: MaterialInfo, uses: list[_Use], side: int, number: int
) -> Request:
    uvs = []
    for use in uses:
        geometry = found.geometries[use.part.geometry]
        corners = geometry.mesh.triangles[use.triangles]
        uvs.append(
            np.nan_to_num(geometry.inputs[min(info.inputs)][corners]) if info.inputs else np.zeros((len(corners), 3, 2))
        )
    low, span = np.zeros(2), np.ones(2)
    if not info.repeats:
        every = np.concatenate(uvs).reshape(-1, 2)
        low, span = every.min(0) - 1e-5, np.ptp(every, axis=0) + 2e-5
    for use, its_uvs in zip(uses, uvs, strict=True):
        use.binding.swatch[use.triangles], use.binding.uvs[use.triangles] = number, (its_uvs - low) / span
    side = side if info.inputs else 1
    inputs = {key: rgba(low + span * SQUARE[None]) for key in info.inputs}
    return Request(material, info.colors, (side, side), side * SQUARE[None], rgba(SQUARE[None])[..., :3], inputs)


def _surface_requests(
    found: Parts, material: bpy.types.Material, info: MaterialInfo, uses: list[_Use], pixels: int, first: int
) -> list[Request]:
    requests: list[Request] = []
    for use in uses:
        mesh = found.geometries[use.part.geometry].mesh
        corners = transform(use.part.matrix, mesh.positions[mesh.corner_vertices[mesh.triangles[use.triangles]]])
        areas = np.nan_to_num(
            np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        )
        shares = areas / max(areas.sum(), 1e-30) * max(pixels / len(uses), 64)
        sides = 2 ** np.rint(np.log2(np.maximum(shares, 1)) / 2).astype(int)
        for side in np.unique(sides).tolist():
            chosen = use._replace(triangles=use.triangles[sides == side])
            requests.append(
                _square_request(found, material, info, chosen, corners[sides == side], side, first + len(requests))
            )
    return requests


def _square_request(
    found: Parts, material: bpy.types.Material, info: MaterialInfo, use: _Use, corners: Floats, side: int, number: int
) -> Request:
    """Each triangle is the lower left half of a square of `side` pixels."""
    stride = 1 if info.has_detail else len(corners) // _MOST_SQUARES + 1
    square = np.arange(len(corners)) // stride
    across = math.isqrt(square[-1]) + 1
    size = np.array([across, square[-1] // across + 1])
    cells = np.stack([square % across, square // across], 1)[:, None]
    use.binding.swatch[use.triangles] = number
    use.binding.uvs[use.triangles] = (cells + 0.001 + 0.998 * SQUARE[[0, 1, 3]]) / size

    # One pixel is sampled at the triangle's centre, and more reach past it to the whole square.
    uv = SQUARE if side > 1 else 1 / 3 + (SQUARE - 0.5) / 8
    weights = np.column_stack([1 - uv.sum(1), uv])
    geometry = found.geometries[use.part.geometry]
    sampled = geometry.mesh.triangles[use.triangles[::stride]]
    inputs = {key: weights @ rgba(geometry.inputs[key][sampled]) for key in info.inputs if key in geometry.inputs}
    inputs |= {key: value for key, value in use.part.inputs.items() if key in info.inputs}
    pixels = (cells[::stride] + SQUARE) * side
    return Request(
        material,
        info.colors,
        (size[0] * side, size[1] * side),
        pixels,
        np.nan_to_num(weights @ corners[::stride]),
        inputs,
    )
