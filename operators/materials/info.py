"""What a material's colours depend on, which decides how they are sampled."""

from dataclasses import dataclass, field

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import ALBEDO, COLORS, EMISSION, TRANSMITTANCE
from .closures import CLOSURES, DEFAULT_ALBEDO, Formula, closure_colors, live_links, socket_value
from .node_trees import is_page, is_vertex_light, lacks_image, output_socket, upstream, uses_nodes
from .unlit import is_unlit_mix

# Inputs that vary over a surface or between objects, as (kind, name).
Input = tuple[str, str]
GENERATED, OBJECT_POSITION, OBJECT_NORMAL, WORLD = (
    ("space", name) for name in ("Generated", "Object", "Normal", "World")
)

OWN_GLOW = COLORS  # sampled like a further colour: the emission that is left where baked light is black

_BLACK = 0.06  # albedo: no more than the shine on a black surface
_UNSUPPORTED = {
    "LIGHT_PATH": "a Light Path node, which is read as for a diffuse or shadow ray",
    "SCRIPT": "a Script node, which is not run",
    "SHADERTORGB": "a Shader to RGB node, which only EEVEE can evaluate",
    "AMBIENT_OCCLUSION": "an Ambient Occlusion node, which is read as unoccluded",
    "BSDF_RAY_PORTAL": "a Ray Portal, which is read as transparent",
}


def is_per_object(key: Input) -> bool:
    return key[0] in ("info", "object", "instancer", "view_layer")


@dataclass
class MaterialInfo:
    constant: Floats | None = None  # (COLORS, 3), if they are the same everywhere
    colors: set[int] = field(default_factory=lambda: {ALBEDO})  # those that may be other than black
    inputs: set[Input] = field(default_factory=set)
    repeats: bool = True  # with period 1 in its UVs
    problems: set[str] = field(default_factory=set)
    reflects: bool = True  # light that falls on it can be seen
    is_unlit: bool = False  # it shows a colour to the camera alone, as an imported unlit glTF material does
    shows_light: bool = False  # the artist has wired baked light into it

    @property
    def has_detail(self) -> bool:
        """Shadows and glow need more pixels than bounce colour does."""
        return not self.colors.isdisjoint((EMISSION, TRANSMITTANCE))

    @property
    def needs_only_uvs(self) -> bool:
        return len(self.inputs) <= 1 and all(kind == "uv" for kind, _ in self.inputs)

    @property
    def differs_by_object(self) -> bool:
        return WORLD in self.inputs or any(map(is_per_object, self.inputs))


def input_of(output: bpy.types.NodeSocket) -> Input | None:
    """What a node's output reads from the surface or the object."""
    node = output.node
    if node.type == "TEX_COORD":
        if output.name == "UV":
            return "uv", ""
        return ("space", output.name) if output.name in ("Generated", "Object", "Normal") and not node.object else WORLD
    if node.type in ("UVMAP", "NORMAL_MAP"):
        return "uv", node.uv_map
    if node.type == "VERTEX_COLOR":
        return "attribute", node.layer_name
    if node.type == "ATTRIBUTE":
        return "attribute" if node.attribute_type == "GEOMETRY" else node.attribute_type.lower(), node.attribute_name
    if node.type == "OBJECT_INFO" and output.name != "Material Index":
        return "info", "Color" if output.name == "Alpha" else output.name
    return WORLD if node.type in ("NEW_GEOMETRY", "VECT_TRANSFORM") else None


def implied_input(node: bpy.types.Node) -> Input | None:
    """What a texture with nothing plugged into its Vector reads."""
    if not node.type.startswith("TEX_") or "Vector" not in node.inputs or live_links(node.inputs["Vector"]):
        return None
    return ("uv", "") if node.type == "TEX_IMAGE" else GENERATED


def _constant(*colors: object) -> Floats:
    return np.array(
        [np.broadcast_to(np.asarray(color), 3) for color in colors + (0,) * (COLORS - len(colors))], np.float32
    )


def material_info(material: bpy.types.Material | None, formula: Formula = closure_colors) -> MaterialInfo:
    if material is None or not uses_nodes(material):
        return MaterialInfo(_constant(material.diffuse_color[:3] if material else DEFAULT_ALBEDO, 0, 0))
    info, surface, volume = MaterialInfo(), output_socket(material), output_socket(material, "Volume")
    if volume and live_links(volume):
        info.problems.add("a volume, which is left out")
    outputs = list(upstream(surface, formula)) if surface else []
    if not outputs:
        info.constant = _constant(0, 0, bool(info.problems)) if surface else _constant(DEFAULT_ALBEDO, 0, 0)
    elif len(outputs) == 1 and outputs[0].node.type in CLOSURES:
        info.constant = _constant(*closure_colors(outputs[0].node, socket_value))
    info.reflects, info.is_unlit = not (outputs or info.problems), any(is_unlit_mix(output.node) for output in outputs)
    for output in outputs:
        _note(info, output)
    if info.shows_light and EMISSION in info.colors:
        info.colors.add(OWN_GLOW)
    if info.is_unlit:
        info.problems.discard(_UNSUPPORTED["LIGHT_PATH"])
    return info


def _note(info: MaterialInfo, output: bpy.types.NodeSocket) -> None:
    node = output.node
    if is_page(node) or is_vertex_light(node):
        info.shows_light = info.reflects = True
        return
    info.inputs |= {found for found in (input_of(output), implied_input(node)) if found}
    if node.type in CLOSURES:
        possible = closure_colors(node, lambda socket: 0.5 if live_links(socket) else socket_value(socket))
        info.colors |= {index for index, color in enumerate(possible) if np.any(color)}
        info.reflects |= not np.any(possible[EMISSION]) or np.max(possible[ALBEDO]) > _BLACK
    elif output.type != "SHADER" and any(link.to_socket.type == "SHADER" for link in output.links):
        info.colors.add(EMISSION)  # a colour plugged in as a shader glows
    if input_of(output) and any(link.to_node.type != "TEX_IMAGE" for link in output.links):
        info.repeats = False
    if node.type == "TEX_IMAGE" and (node.extension != "REPEAT" or (node.image and node.image.source == "TILED")):
        info.repeats = False
    if node.type in _UNSUPPORTED:
        info.problems.add(_UNSUPPORTED[node.type])
    if node.type == "NEW_GEOMETRY" and output.name == "Backfacing":
        info.problems.add("Backfacing, but both sides are read as the front")
    if lacks_image(node) and node.image:
        info.problems.add(f"the missing image {node.image.filepath!r}, which is read as grey")
