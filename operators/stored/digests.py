"""Digests of arrays and of meshes."""

import hashlib
from collections.abc import Callable
from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Array, Floats
from ...bake_core.scene import Mesh
from ..blender.meshes import attribute_values, positions_and_corners
from .attributes import our_attributes

_meshes: dict[int, dict[str, Any]] = {}  # facts by session_uid, until `forget_mesh_facts`


def digest(*parts: Array | str) -> str:
    state = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        state.update(part.encode(errors="replace") if isinstance(part, str) else np.ravel(part).data)
    return state.hexdigest()


def rounded(values: Any, places: int = 4) -> Floats:
    """Processors and versions of Blender differ in the last bits."""
    return np.round(np.array(values, np.float32), places) + np.float32(0)


def geometry_digest(mesh: Mesh) -> str:
    return digest(rounded(mesh.positions), mesh.corner_vertices)


def piece_shape(
    geometry: str, matrix: Floats, scale: float, owner: bpy.types.Object, source: bpy.types.Object, uvs: Floats | None
) -> int:
    """Stays the same while a mesh's charts still suit it, as they do when it is only moved or turned."""
    metric = matrix[:3, :3].T @ matrix[:3, :3]
    size, sides = np.trace(metric) + 1e-300, owner.lumel.sides + source.lumel.sides
    stretch = rounded([*(metric / size).flat, np.log(size) / 10, scale, np.linalg.det(matrix) < 0], 2)
    return int(digest(geometry, stretch, sides, "" if uvs is None else uvs)[:12], 16)


def mesh_digest(mesh: bpy.types.Mesh) -> str:
    ours, attributes = our_attributes(mesh), mesh.attributes
    parts: list[Array | str] = [*positions_and_corners(mesh), str((len(mesh.vertices), len(mesh.polygons)))]
    for name in sorted(name for name in attributes.keys() if not (name.startswith(".") or name in ours)):
        values = attribute_values(attributes[name])
        if values is not None and values.any():
            parts += [name, values]
    rendering = [layer.name for layer in mesh.uv_layers if layer.active_render and layer.name not in ours]
    return digest(*parts, *rendering, attributes.default_color_name * (attributes.default_color_name not in ours))


def mesh_fact(mesh: bpy.types.Mesh, name: str, work_out: Callable[[bpy.types.Mesh], Any]) -> Any:
    """Remembered until the mesh changes."""
    # Removing an attribute from a script sends no update.
    facts, name = _meshes.setdefault(mesh.session_uid, {}), f"{name} of {len(mesh.attributes)}"
    return facts[name] if name in facts else facts.setdefault(name, work_out(mesh))


def values_digest(values: Floats | None) -> str:
    """Of the UVs on a mesh's fronts, as `own_values` gives them."""
    return "" if values is None else digest(values[0].astype(np.float32))


def forget_mesh_facts(mesh: bpy.types.Mesh | None) -> None:
    """None is every mesh."""
    if mesh is None:
        _meshes.clear()
    else:
        _meshes.pop(mesh.session_uid, None)
