"""What each shader node does to light, as formulas that work on numbers and on node sockets alike."""

from collections.abc import Callable
from typing import Any

import bpy
import numpy as np

from ...bake_core.scene import ALBEDO, COLORS, TRANSLUCENCY, TRANSMITTANCE

DEFAULT_ALBEDO = 0.8
_MASKED = 0.7  # share of a GGX highlight that its own facets hide, at full roughness
_COAT_REFLECTANCE = 0.04  # head-on, at its usual index of refraction
_METAL_LOSS = 0.18  # a rough metal bounces this much less than a diffuse surface of its colour

_REFLECTING = {"BSDF_DIFFUSE", "BSDF_TOON", "BSDF_SHEEN", "SUBSURFACE_SCATTERING", "BSDF_HAIR", "BSDF_HAIR_PRINCIPLED"}
_PASSING = {"BSDF_TRANSPARENT", "BSDF_GLASS", "BSDF_REFRACTION", "BSDF_RAY_PORTAL"}
CLOSURES = (
    _REFLECTING
    | _PASSING
    | {"BSDF_PRINCIPLED", "BSDF_TRANSLUCENT", "BSDF_GLOSSY", "BSDF_METALLIC", "EEVEE_SPECULAR", "EMISSION"}
)

# The COLORS of a shader node, from the value of each input that matters.
Formula = Callable[[bpy.types.Node, Callable[[bpy.types.NodeSocket], Any]], tuple[Any, ...]]


def closure_colors(node: bpy.types.Node, value: Callable[[bpy.types.NodeSocket], Any]) -> tuple[Any, ...]:
    """In the order of a swatch's colours."""

    def read(name: str) -> Any:
        return value(node.inputs[name])

    if node.type == "BSDF_PRINCIPLED":
        color, metallic, alpha = read("Base Color"), read("Metallic"), read("Alpha")
        glass, ior = read("Transmission Weight") * (1 - metallic), node.inputs["IOR"].default_value
        # The shiny layer over a dielectric reflects what the colour under it would have absorbed.
        level, absorbed = read("Specular IOR Level"), (1 - color) * (1 - metallic) * (1 - glass) * alpha
        unmasked = 1 - read("Roughness") ** 3 * _MASKED
        head_on = level * unmasked * (2 * ((ior - 1) / (ior + 1)) ** 2) + read("Coat Weight") * _COAT_REFLECTANCE
        return (
            color * (1 - metallic * _METAL_LOSS) * (1 - glass) * alpha + absorbed * head_on,
            read("Emission Color") * read("Emission Strength") * alpha,
            (1 - alpha) + color**0.5 * glass * alpha,  # the colour is shared between the way in and the way out
            0,
            absorbed * (level * 2) ** 0.5 * (1 - read("Roughness")),
        )
    if node.type == "EMISSION":
        return 0, read("Color") * read("Strength"), 0, 0, 0
    kind = TRANSMITTANCE if node.type in _PASSING else TRANSLUCENCY if node.type == "BSDF_TRANSLUCENT" else ALBEDO
    color = value(node.inputs[0]) * (1 - _METAL_LOSS if node.type in ("BSDF_GLOSSY", "BSDF_METALLIC") else 1)
    return tuple(color if each == kind else 0 for each in range(COLORS))


def closure_tilt(node: bpy.types.Node, value: Callable[[bpy.types.NodeSocket], Any]) -> tuple[Any, ...]:
    """What a normal or bump map adds to the world-space normal, as 0.5 plus a quarter of it."""
    socket = node.inputs.get("Normal")
    mapped = value(socket) if socket and live_links(socket) else None
    if not isinstance(mapped, Wire):
        return (0.5,)
    own = Wire(node.id_data.nodes.new("ShaderNodeNewGeometry").outputs["Normal"])
    return (mapped.normalized() * 0.25 + own * -0.25 + 0.5,)


def live_links(socket: bpy.types.NodeSocket) -> list[bpy.types.NodeLink]:
    return [link for link in socket.links if link.is_valid and not link.is_muted] if socket.is_linked else []


def socket_value(socket: bpy.types.NodeSocket) -> Any:
    """An unlinked input's number or RGB colour."""
    value = socket.default_value
    return np.maximum(value[:3], 0) if socket.type == "RGBA" else value


class Wire:
    """A socket whose arithmetic adds nodes to its tree."""

    __array_ufunc__ = None  # an array on the left must leave the operation to this class

    def __init__(self, socket: bpy.types.NodeSocket) -> None:
        self.socket = socket

    def _node(self, kind: str, *inputs: Any, **options: Any) -> "Wire":
        node = self.socket.id_data.nodes.new(kind)
        for name, option in options.items():
            setattr(node, name, option)
        for socket, value in zip(node.inputs, inputs, strict=False):
            feed(socket, value)
        return Wire(node.outputs[0])

    def __mul__(self, other: Any) -> "Wire":
        return self._node("ShaderNodeVectorMath", self, other, operation="MULTIPLY")

    def __add__(self, other: Any) -> "Wire":
        return self._node("ShaderNodeVectorMath", self, other, operation="ADD")

    def __rsub__(self, other: Any) -> "Wire":
        return self._node("ShaderNodeVectorMath", other, self, operation="SUBTRACT")

    def __pow__(self, exponent: float) -> "Wire":
        return self._node("ShaderNodeGamma", self, exponent)

    def equals(self, number: float) -> "Wire":
        return self._node("ShaderNodeMath", self, number, 0.5, operation="COMPARE")

    def normalized(self) -> "Wire":
        return self._node("ShaderNodeVectorMath", self, operation="NORMALIZE")

    __rmul__, __radd__ = __mul__, __add__


def feed(socket: bpy.types.NodeSocket, value: Any) -> None:
    if isinstance(value, Wire):
        socket.id_data.links.new(value.socket, socket)
    else:
        socket.default_value = np.broadcast_to(value, 3).tolist() if socket.type == "VECTOR" else value
