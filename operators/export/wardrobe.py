"""The glTF's materials: one for each of the artist's, on each page that it is used on."""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import cache

import bpy
import numpy as np

from ...bake_core.scene import TRANSMITTANCE
from ..materials.info import material_info
from .blender_part import BlenderPart
from .colors import in_rec709
from .contents import Drawn, extras_of
from .fitting import ATLAS_UV, Fitter
from .glb import Glb, Json, texture_uses
from .primitives import Dress

_UNLIT = "KHR_materials_unlit"


class Wardrobe:
    def __init__(
        self, part: BlenderPart, fitter: Fitter, pages: dict[bpy.types.Image, int], vertex_scale: float,
        lightmaps: dict[int, Json],
    ) -> None:  # fmt: skip
        """`lightmaps` has a MOZ_lightmap for each page, or for none."""
        self._part, self._fitter, self._pages, self._vertex_scale = part, fitter, pages, vertex_scale
        self._lightmaps, self._dresses = lightmaps, dict[object, Dress]()

    def dress(self, material: bpy.types.Material | None, drawn: Drawn) -> Dress:
        key = material, drawn.page, drawn.light is None
        if key not in self._dresses:
            self._dresses[key] = self._new_dress(material, drawn)
        return self._dresses[key]

    def _new_dress(self, material: bpy.types.Material | None, drawn: Drawn) -> Dress:
        fitted, glb = self._fitter.of(material, drawn), self._part.glb
        written, names = deepcopy(self._part.materials[fitted.material])
        written |= {"name": material.name if material else "Default", "extras": extras_of(material) if material else {}}
        pbr, extensions = written.setdefault("pbrMetallicRoughness", {}), written.setdefault("extensions", {})
        for holder, factor in ((pbr, "baseColorFactor"), (written, "emissiveFactor")):
            if factor in holder:
                holder[factor] = np.clip(in_rec709(holder[factor]), 0, 1).tolist()
        # Some engines draw every texture with the first UV map, so that is the base colour's.
        uses = [*texture_uses(pbr), *texture_uses({key: value for key, value in written.items() if value is not pbr})]
        used = list(dict.fromkeys(names[use.get("texCoord", 0)] for use in uses)) or [""]
        for use in uses:
            place = used.index(names[use.get("texCoord", 0)])
            use["texCoord"] = place + bool(place)
            use.get("extensions", {}).get("KHR_texture_transform", {}).pop("texCoord", None)
        if drawn.page:
            written["extras"]["lumel"] = {"page": self._pages[drawn.page]}
            if lightmap := self._lightmaps.get(self._pages[drawn.page]):
                intensity = lightmap["intensity"] * (1 if _UNLIT in extensions else math.pi)
                extensions["MOZ_lightmap"] = lightmap | {"intensity": intensity}
        elif drawn.light is not None:
            written["extras"]["lumel"], written["extensions"] = {"vertex_scale": self._vertex_scale}, {_UNLIT: {}}
        for extension in written["extensions"]:
            glb.uses(extension)
        read = [name for kind, name in material_info(fitted.material).inputs if kind == "attribute"]
        return Dress(material_adder(glb, written), tuple(used), fitted.window, min(read, default=None))


def material_adder(glb: Glb, written: Json) -> Callable[[bool], int]:
    def add(is_culled: bool) -> int:
        kept = {
            key: value
            for key, value in deepcopy(written).items()
            if value != {} and (key != "doubleSided" or not is_culled)
        }
        return glb.append("materials", kept)

    return cache(add)


def flat_dress(glb: Glb, material: bpy.types.Material | None, page: int, texture: int) -> Dress:
    """Unlit, with a texture that has the light in it."""
    glb.uses(_UNLIT)
    written: Json = {
        "name": material.name if material else "Default",
        "pbrMetallicRoughness": {"baseColorTexture": {"index": texture}, "metallicFactor": 0},
        "alphaMode": "BLEND" if TRANSMITTANCE in material_info(material).colors else "OPAQUE",
        "doubleSided": not (material and material.use_backface_culling),
        "extensions": {_UNLIT: {}},
        "extras": {"lumel": {"page": page}},
    }
    return Dress(material_adder(glb, written), (ATLAS_UV,), None, None)
