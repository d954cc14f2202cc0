"""Whole-array access to Blender's collections."""

from typing import Any

import bpy
import numpy as np

from ..bake_core.scene import Array


def read_array(collection: Any, name: str, width: int = 1, dtype: Any = np.float32) -> Array:
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(name, values)
    return values.reshape(-1, width) if width > 1 else values


def write_array(collection: Any, name: str, values: Array, dtype: Any = np.float32) -> None:
    collection.foreach_set(name, np.ascontiguousarray(values, dtype).ravel())


def read_pixels(image: bpy.types.Image) -> Array:
    """(height, width, 4), bottom row first."""
    width, height = image.size
    pixels = np.empty(width * height * image.channels, np.float32)
    image.pixels.foreach_get(pixels)
    return pixels.reshape(height, width, -1)


def fill_mesh(mesh: bpy.types.Mesh, positions: Array, faces: Array | None = None) -> None:
    """Give an empty mesh its vertices, and (faces, corners) vertex numbers."""
    mesh.vertices.add(len(positions))
    write_array(mesh.attributes["position"].data, "vector", positions)
    if faces is not None:
        mesh.loops.add(faces.size)
        mesh.polygons.add(len(faces))
        write_array(mesh.polygons, "loop_start", np.arange(len(faces)) * faces.shape[1], np.int32)
        write_array(mesh.attributes[".corner_vert"].data, "value", faces, np.int32)
    mesh.update(calc_edges=faces is not None)
