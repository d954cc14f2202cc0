"""A material that Blender's exporter understands, in the place of any other.

Such a one is sampled, and becomes a Principled BSDF with plain values or with textures: in its UV map if it depends on
nothing else, and otherwise in the lightmap's.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import LIGHT
from ...bake_core.scene import ALBEDO, EMISSION, TRANSLUCENCY, TRANSMITTANCE, transform
from ..blender.arrays import data_image, rgba
from ..blender.scratch import NAME, SQUARE, Scratch
from ..materials.atlas_colors import PageColors
from ..materials.closures import CLOSURES, DEFAULT_ALBEDO, live_links
from ..materials.info import OBJECT_POSITION, WORLD, MaterialInfo, material_info
from ..materials.node_trees import is_page, is_vertex_light, output_socket, upstream, uses_nodes
from ..materials.shader_sampler import Request, sample_swatches
from ..materials.unlit import is_unlit_mix
from .colors import in_rec709
from .contents import Drawn, lit_items
from .image_files import srgb

ATLAS_UV = "Lumel Atlas"
_SURFACE = TRANSLUCENCY  # where `gltf_colors` has metallic, roughness and transmission
_TEXTURE_SIDE, _LARGEST_SIDE = 1024, 4096
_SHINY = "BSDF_GLOSSY", "BSDF_METALLIC"
_CLEAR = "BSDF_GLASS", "BSDF_REFRACTION"
_READ_BY_EXPORTER = {
    "TEX_IMAGE", "UVMAP", "MAPPING", "TEX_COORD", "SEPARATE_COLOR", "SEPRGB", "VERTEX_COLOR", "MATH", "REROUTE", "RGB",
    "VALUE",
}  # fmt: skip


def gltf_colors(node: bpy.types.Node, value: Callable[[bpy.types.NodeSocket], Any]) -> tuple[Any, ...]:
    """A Formula: base colour, emission, transparency, and (metallic, roughness, transmission), all times the alpha."""

    def read(name: str, default: float) -> Any:
        return value(node.inputs[name]) if name in node.inputs else default

    if node.type == "EMISSION":
        return 0, read("Color", 1) * read("Strength", 1), 0, np.array([0.0, 1, 0]), 0
    if node.type in ("BSDF_TRANSPARENT", "BSDF_RAY_PORTAL"):
        return 0, 0, 1, 0, 0
    is_glossy = node.type in ("BSDF_PRINCIPLED", "EEVEE_SPECULAR", *_SHINY, *_CLEAR)
    metallic, clear = read("Metallic", node.type in _SHINY), read("Transmission Weight", node.type in _CLEAR)
    surface = np.eye(3)[0] * metallic + np.eye(3)[1] * (read("Roughness", 1) if is_glossy else 1) + np.eye(3)[2] * clear
    alpha, glow = read("Alpha", 1), read("Emission Color", 0) * read("Emission Strength", 0)
    return value(node.inputs[0]) * alpha, glow * alpha, 1 - alpha, surface * alpha, 0


def is_understood(material: bpy.types.Material) -> bool:
    surface = output_socket(material) if uses_nodes(material) else None
    outputs = list(upstream(surface, gltf_colors)) if surface else []
    if any(is_page(output.node) or is_vertex_light(output.node) for output in outputs):
        return False
    if any(is_unlit_mix(output.node) for output in outputs):
        return True

    def is_plain(output: bpy.types.NodeSocket) -> bool:
        node = output.node
        is_product = node.type in ("MIX", "MIX_RGB") and node.blend_type == "MULTIPLY"
        is_flat = getattr(node, "projection", "FLAT") == "FLAT" and (node.type != "TEX_COORD" or output.name == "UV")
        return bool((node.type in _READ_BY_EXPORTER or is_product) and is_flat)

    shaders = [output.node.type for output in outputs if not is_plain(output)]
    return shaders == ["BSDF_PRINCIPLED"]


class Fitted(NamedTuple):
    material: bpy.types.Material
    window: Floats | None = None  # (low corner and size, 2): the part of the UV map that its textures cover


class Fitter:
    """Its materials last as long as the scratch."""

    def __init__(self, context: bpy.types.Context, scratch: Scratch, contents: list[Drawn]) -> None:
        self._context, self._scratch, self._contents = context, scratch, contents
        self._info = cache(lambda material: material_info(material, gltf_colors))
        self._is_understood = cache(lambda material: material is not None and is_understood(material))
        self._fitted: dict[tuple[object, object], Fitted] = {}
        self._atlas = cache(self._sample_atlas)
        self.notices: list[Notice] = []

    def of(self, material: bpy.types.Material | None, drawn: Drawn) -> Fitted:
        key = material, drawn.page if self._needs_atlas(material) else None
        if key not in self._fitted:
            self._fitted[key] = Fitted(material) if self._is_understood(material) else self._fit(material, drawn)
        return self._fitted[key]

    def _needs_atlas(self, material: bpy.types.Material | None) -> bool:
        return not (self._is_understood(material) or self._info(material).needs_only_uvs)

    def _fit(self, material: bpy.types.Material | None, drawn: Drawn) -> Fitted:
        info = self._info(material)
        if self._needs_atlas(material) and drawn.page:
            textures = self._atlas(drawn.page)
            return Fitted(self._principled(material, self._sample_roughly(material, drawn), ATLAS_UV, textures))
        if material and self._needs_atlas(material):
            self.notices.append(
                Notice(
                    drawn.owner.name,
                    f"has no lightmap to hold the pattern of {material.name!r}, so it gets its mean colour",
                )
            )
        if self._needs_atlas(material) or not info.inputs:
            return Fitted(self._principled(material, self._sample_roughly(material, drawn), "", None))
        [(_, name)], window = info.inputs, np.array([(0.0, 0), (1, 1)])
        if not info.repeats:
            shapes = {each.shape for each in self._contents if material in each.materials}
            uvs = np.nan_to_num(np.concatenate([shape.uvs.get(name, np.zeros((1, 2))) for shape in shapes]))
            window = np.array([uvs.min(0), np.ptp(uvs, axis=0) + 1e-6])
        side, square = _TEXTURE_SIDE, SQUARE[None]
        inputs = {("uv", name): rgba(window[0] + window[1] * square)}
        [swatch] = sample_swatches(
            [Request(material, self._wanted(info), (side, side), side * square, rgba(square)[..., :3], inputs)],
            gltf_colors,
        )
        return Fitted(self._principled(material, swatch, name, self._textures(swatch)), window)

    def _wanted(self, info: MaterialInfo) -> set[int]:
        return info.colors | {ALBEDO, _SURFACE}

    def _sample_roughly(self, material: bpy.types.Material | None, drawn: Drawn) -> Floats:
        """A small swatch, over the box around the mesh."""
        if material is None or not uses_nodes(material):
            color = material.diffuse_color[:3] if material else (DEFAULT_ALBEDO,) * 3
            surface = (material.metallic, material.roughness, 0) if material else (0, 1, 0)
            return np.array([[[color, (0, 0, 0), (0, 0, 0), surface]]], np.float32)
        info, side, square = self._info(material), 32, rgba(SQUARE[None])
        low, size = drawn.shape.mesh.positions.min(0), np.ptp(drawn.shape.mesh.positions, axis=0)
        across = np.concatenate([SQUARE, SQUARE.mean(1, keepdims=True)], 1)[None]
        inputs = {key: rgba(low + size * across) if key == OBJECT_POSITION else square for key in info.inputs - {WORLD}}
        request = Request(
            material,
            self._wanted(info),
            (side, side),
            side * SQUARE[None],
            transform(drawn.matrix, low + size * across),
            inputs,
        )
        return sample_swatches([request], gltf_colors)[0]

    def _sample_atlas(self, page: bpy.types.Image) -> dict[int, tuple[bpy.types.Image, float]]:
        colors = PageColors(page.size[0], 2 if 2 * page.size[0] <= _LARGEST_SIDE else 1, gltf_colors)
        for item, _, light, images in lit_items(self._context):
            for uvs in light if light is not None and images.get(LIGHT) == page else ():
                colors.add(item, uvs, self._needs_atlas)
        return self._textures(colors.swatch((ALBEDO, EMISSION, TRANSMITTANCE)))

    def _textures(self, swatch: Floats) -> dict[int, tuple[bpy.types.Image, float]]:
        """For the base colour and the emission: an image, and what its white stands for."""
        alpha, textures = np.clip(1 - swatch[:, :, TRANSMITTANCE].mean(2, keepdims=True), 0, 1), {}
        for color in (color for color in (ALBEDO, EMISSION) if color == ALBEDO or swatch[:, :, color].any()):
            values = in_rec709(swatch[:, :, color] / np.maximum(alpha, 0.01))
            white = max(float(values.max()), 1.0) if color == EMISSION else 1.0
            pixels = np.concatenate([srgb(values / white), alpha][: 2 if color == ALBEDO and alpha.min() < 1 else 1], 2)
            image = self._scratch.keep(data_image(NAME, pixels, float_buffer=False))
            image.pack()
            textures[color] = image, white
        return textures

    def _principled(
        self, material: bpy.types.Material | None, swatch: Floats, uv_name: str,
        textures: dict[int, tuple[bpy.types.Image, float]] | None,
    ) -> bpy.types.Material:  # fmt: skip
        """A copy, so that it keeps its settings and its normal map."""
        has_nodes = material and uses_nodes(material) and output_socket(material)
        copy = (
            self._scratch.keep(material.copy())
            if material and has_nodes
            else self._scratch.material("ShaderNodeBsdfDiffuse")[0]
        )
        copy.use_backface_culling = bool(material and material.use_backface_culling)
        tree, surface, means = copy.node_tree, output_socket(copy), swatch.mean((0, 1))
        assert surface
        shaders = [output.node for output in upstream(surface, gltf_colors) if output.node.type in CLOSURES]
        normals = [
            link.from_socket
            for node in shaders
            if "Normal" in node.inputs and node.id_data == tree
            for link in live_links(node.inputs["Normal"])
        ]
        shader, alpha = tree.nodes.new("ShaderNodeBsdfPrincipled"), max(1 - float(means[TRANSMITTANCE].mean()), 0)
        means, inputs = means / max(alpha, 0.01), shader.inputs
        strength = max(float(means[EMISSION].max()), 1)
        inputs["Base Color"].default_value, inputs["Alpha"].default_value = rgba(np.clip(means[ALBEDO], 0, 1)), alpha
        inputs["Emission Color"].default_value, inputs["Emission Strength"].default_value = (
            rgba(means[EMISSION] / strength),
            strength,
        )
        for name, value in zip(
            ("Metallic", "Roughness", "Transmission Weight"), np.clip(means[_SURFACE], 0, 1).round(3), strict=True
        ):
            inputs[name].default_value = value
        if not any(node.type in ("BSDF_PRINCIPLED", *_SHINY, *_CLEAR) for node in shaders):
            inputs["Specular IOR Level"].default_value = 0
        for color, (image, white) in (textures or {}).items():
            if color == EMISSION and not means[EMISSION].any():
                continue
            texture, uvs = tree.nodes.new("ShaderNodeTexImage"), tree.nodes.new("ShaderNodeUVMap")
            texture.image, uvs.uv_map = image, uv_name
            tree.links.new(uvs.outputs[0], texture.inputs[0])
            tree.links.new(texture.outputs[0], inputs["Base Color" if color == ALBEDO else "Emission Color"])
            if color == EMISSION:
                inputs["Emission Strength"].default_value = white
            elif alpha < 1:
                tree.links.new(texture.outputs["Alpha"], inputs["Alpha"])
        for normal in normals[:1]:
            tree.links.new(normal, inputs["Normal"])
        for output in (node for node in tree.nodes if node.type == "OUTPUT_MATERIAL"):
            tree.links.new(shader.outputs[0], output.inputs["Surface"])
        return copy
