"""Turning the parts' materials into swatches, and telling each triangle where to look in them.

A plain material is one pixel. One that depends on UVs alone has one swatch for all its users. Any other gets
a square of pixels for each triangle.
"""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import bpy
import numpy as np

from ...bake_core.scene import ALBEDO, EMISSION, TRANSMITTANCE, Array, Skin, transform
from .looks import Look
from .object_inputs import rgba
from .parts import Part, Parts
from .scratch import SQUARE
from .shader_sampler import Request, sample_swatches

# Pixels for the materials of one kind in all, and for one of them. Shadows and glow need more than bounce colour.
_BOUNCE_PIXELS, _DETAIL_PIXELS = (1 << 18, 128**2), (1 << 20, 512**2)
_MOST_SQUARES = 1 << 14  # of bounce colour on one part; past that, neighbouring triangles share
_MOST_SEPARATE_TRIANGLES = 1 << 20  # past that, instances of a mesh share the first one's colours
_OPAQUE = 1e-3


class _Use(NamedTuple):
    """Some triangles of a skin that have one material."""

    part: Part
    skin: Skin
    triangles: Array


def read_skins(found: Parts) -> tuple[list[int], list[Skin], list[Array]]:
    """Each part's skin number, the skins, and the swatches."""
    numbers, skins, uses = _assign_skins(found)
    swatches: list[Array] = []
    for material, look in found.looks.items():
        if look.constant is not None:
            for use in uses.pop(material, []):
                use.skin.swatch[use.triangles] = len(swatches)
            swatches.append(look.constant[None, None])

    detailed = {material: found.looks[material].colors != {ALBEDO} for material in uses}
    counts, requests = Counter(detailed.values()), list[Request]()
    for material, its_uses in uses.items():
        total, most = _DETAIL_PIXELS if detailed[material] else _BOUNCE_PIXELS
        pixels, look = max(min(total // counts[detailed[material]], most), 32**2), found.looks[material]
        first = len(swatches) + len(requests)
        if look.needs_only_uvs:
            requests.append(_uv_request(found, material, look, its_uses, math.isqrt(pixels), first))
        else:
            requests += _surface_requests(found, material, look, its_uses, pixels, first)
    return numbers, skins, [_physical(swatch) for swatch in swatches + sample_swatches(requests)]


def _physical(swatch: Array) -> Array:
    """No surface gives back more light than it gets."""
    passed = np.clip(swatch[:, :, TRANSMITTANCE], 0, 1)
    passed *= passed > _OPAQUE
    return np.stack([np.clip(swatch[:, :, ALBEDO], 0, 1 - passed), swatch[:, :, EMISSION], passed], 2)


def _assign_skins(found: Parts) -> tuple[list[int], list[Skin], dict[bpy.types.Material, list[_Use]]]:
    copies = Counter(part.geometry for part in found.parts)
    known: dict[tuple[object, ...], int] = {}
    numbers, skins, uses = [], list[Skin](), defaultdict(list)
    for index, part in enumerate(found.parts):
        geometry, looks = found.geometries[part.geometry], [found.looks[material] for material in part.materials]
        count = len(geometry.mesh.triangles)
        separate = (
            any(look.differs_by_object for look in looks)
            and (copies[part.geometry] - 1) * count < _MOST_SEPARATE_TRIANGLES
        )
        key = part.geometry, part.materials, separate and index
        if key not in known:
            known[key] = len(skins)
            textured = any(look.constant is None for look in looks)
            skins.append(Skin(np.zeros(count, np.int32), np.zeros((count * textured, 3, 2), np.float32)))
            slots = np.clip(geometry.slots, 0, len(looks) - 1)[geometry.mesh.faces]
            for slot in np.flatnonzero(np.bincount(slots)):
                uses[part.materials[slot]].append(_Use(part, skins[-1], np.flatnonzero(slots == slot)))
        numbers.append(known[key])
    return numbers, skins, uses


def _uv_request(
    found: Parts, material: bpy.types.Material, look: Look, uses: list[_Use], side: int, number: int
) -> Request:
    uvs = []
    for use in uses:
        geometry = found.geometries[use.part.geometry]
        corners = geometry.mesh.triangles[use.triangles]
        uvs.append(
            np.nan_to_num(geometry.inputs[min(look.inputs)][corners]) if look.inputs else np.zeros((len(corners), 3, 2))
        )
    low, span = np.zeros(2), np.ones(2)
    if not look.repeats:
        every = np.concatenate(uvs).reshape(-1, 2)
        low, span = every.min(0) - 1e-5, np.ptp(every, axis=0) + 2e-5
    for use, its_uvs in zip(uses, uvs, strict=True):
        use.skin.swatch[use.triangles], use.skin.uvs[use.triangles] = number, (its_uvs - low) / span
    side = side if look.inputs else 1
    inputs = {key: rgba(low + span * SQUARE[None]) for key in look.inputs}
    return Request(material, look.colors, (side, side), side * SQUARE[None], rgba(SQUARE[None])[..., :3], inputs)


def _surface_requests(
    found: Parts, material: bpy.types.Material, look: Look, uses: list[_Use], pixels: int, first: int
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
                _square_request(found, material, look, chosen, corners[sides == side], side, first + len(requests))
            )
    return requests


def _square_request(
    found: Parts, material: bpy.types.Material, look: Look, use: _Use, corners: Array, side: int, number: int
) -> Request:
    """Each triangle is the lower left half of a square of `side` pixels."""
    stride = len(corners) // _MOST_SQUARES + 1 if look.colors == {ALBEDO} else 1
    square = np.arange(len(corners)) // stride
    across = math.isqrt(square[-1]) + 1
    size = np.array([across, square[-1] // across + 1])
    cells = np.stack([square % across, square // across], 1)[:, None]
    use.skin.swatch[use.triangles] = number
    use.skin.uvs[use.triangles] = (cells + 0.001 + 0.998 * SQUARE[[0, 1, 3]]) / size

    # One pixel is sampled at the triangle's centre, and more reach past it to the whole square.
    uv = SQUARE if side > 1 else 1 / 3 + (SQUARE - 0.5) / 8
    weights = np.column_stack([1 - uv.sum(1), uv])
    geometry = found.geometries[use.part.geometry]
    sampled = geometry.mesh.triangles[use.triangles[::stride]]
    inputs = {key: weights @ rgba(geometry.inputs[key][sampled]) for key in look.inputs if key in geometry.inputs}
    inputs |= {key: value for key, value in use.part.inputs.items() if key in look.inputs}
    pixels = (cells[::stride] + SQUARE) * side
    return Request(
        material,
        look.colors,
        (size[0] * side, size[1] * side),
        pixels,
        np.nan_to_num(weights @ corners[::stride]),
        inputs,
    )
