"""Meshes and materials in the form that the preview draws."""

from typing import Any, NamedTuple

import bpy
import gpu
import numpy as np

from ..bake_core.numeric.arrays import Floats, Ints
from ..bake_core.scene import ALBEDO, EMISSION, TRANSLUCENCY, TRANSMITTANCE, Mesh
from ..operators.blender.arrays import rgba
from ..operators.materials.closures import (
    CLOSURES,
    DEFAULT_ALBEDO,
    Formula,
    closure_colors,
    closure_tilt,
    live_links,
    socket_value,
)
from ..operators.materials.node_trees import is_page, lacks_image, output_socket, upstream, uses_nodes


class Paint(NamedTuple):
    """A material as a game would have it: a colour or one image, and a normal map."""

    color: tuple[float, ...]
    emission: tuple[float, ...] = (0, 0, 0, 0)
    texture: bpy.types.Node | None = None
    normal_map: bpy.types.Node | None = None
    is_glass: bool = False


WHITE = Paint((1, 1, 1, 1))
Batches = dict[int, gpu.types.GPUBatch]  # by material slot


def paint_of(material: bpy.types.Material | None) -> Paint:
    surface = output_socket(material) if material and uses_nodes(material) else None
    shader = (
        next((output.node for output in upstream(surface) if output.node.type in CLOSURES), None) if surface else None
    )
    if shader is None:
        return Paint(tuple(material.diffuse_color) if material else (DEFAULT_ALBEDO,) * 4)

    def first_image(socket: Any, formula: Formula = closure_colors) -> bpy.types.Node | None:
        nodes = (output.node for output in upstream(socket, formula))
        return next(
            (node for node in nodes if node.type == "TEX_IMAGE" and not (lacks_image(node) or is_page(node))), None
        )

    # Baked light that is wired into a glow is drawn as that colour, lit.
    glow = shader.inputs.get("Emission Color") or shader.inputs[0]
    if shader.type in ("EMISSION", "BSDF_PRINCIPLED") and any(is_page(output.node) for output in upstream(glow)):
        return WHITE._replace(texture=first_image(glow))
    image = first_image(shader.inputs[0])
    colors = closure_colors(shader, lambda s: 1.0 if image and s == shader.inputs[0] else socket_value(s))
    shown = colors[ALBEDO] + colors[TRANSLUCENCY], colors[EMISSION], colors[TRANSMITTANCE]
    albedo, emission, passed = ((*np.broadcast_to(color, 3).tolist(), 1) for color in shown)
    normal = shader.inputs.get("Normal")
    mapped = normal and any(link.from_node.type == "NORMAL_MAP" for link in live_links(normal))
    return Paint(albedo, emission, image, first_image(normal, closure_tilt) if mapped else None, min(passed[:3]) > 0.5)


def batches_of(mesh: Mesh, matrices: Floats, slots: Ints, inputs: dict[str, Floats | None]) -> Batches:
    """A copy of the mesh for each of the (copies, 4, 4) matrices.

    `inputs` are the shader's `uv`, `light` and both lightmap UVs. They broadcast to (copies, corners, width).
    """
    copies, count, linear = len(matrices), len(mesh.corner_vertices), matrices[:, :3, :3]
    columns = {
        "position": mesh.positions[mesh.corner_vertices] @ linear.swapaxes(1, 2) + matrices[:, None, :3, 3],
        "normal": mesh.corner_normals @ np.linalg.pinv(linear),
        **{name: np.zeros(width) for name, width in (("uv", 2), ("lightmap_uv", 2), ("light", 3))},
        **{name: values for name, values in inputs.items() if values is not None},
    }
    columns.setdefault("lightmap_back_uv", columns["lightmap_uv"])
    triangles = np.where(np.linalg.det(linear)[:, None, None] < 0, mesh.triangles[:, ::-1], mesh.triangles)
    triangles += count * np.arange(copies, dtype=np.int32)[:, None, None]
    layout = gpu.types.GPUVertFormat()
    for name, values in columns.items():
        layout.attr_add(id=name, comp_type="F32", len=values.shape[-1], fetch_mode="FLOAT")
    vertices = gpu.types.GPUVertBuf(layout, copies * count)
    for name, values in columns.items():
        whole = np.ascontiguousarray(np.broadcast_to(values, (copies, count, values.shape[-1])), np.float32)
        vertices.attr_fill(name, whole.reshape(copies * count, -1))
    slots = slots[mesh.faces]
    indices = {
        slot: np.ascontiguousarray(triangles[:, slots == slot].reshape(-1, 3)) for slot in np.unique(slots).tolist()
    }
    return {
        slot: gpu.types.GPUBatch(type="TRIS", buf=vertices, elem=gpu.types.GPUIndexBuf(type="TRIS", seq=each))
        for slot, each in indices.items()
    }


def texture_of(pixels: Floats) -> gpu.types.GPUTexture:
    values = rgba(pixels).ravel()
    return gpu.types.GPUTexture(
        pixels.shape[1::-1], format="RGBA16F", data=gpu.types.Buffer("FLOAT", len(values), values)
    )
