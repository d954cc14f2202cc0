"""Whole-array access to Blender's collections."""

from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Array, Floats, Ints


def read_array(collection: Any, name: str, width: int = 1, dtype: Any = np.float32) -> Array:
    values = np.empty(len(collection) * width, dtype)
    collection.foreach_get(name, values)
    return values.reshape(-1, width) if width > 1 else values


def write_array(collection: Any, name: str, values: Array, dtype: Any = np.float32) -> None:
    collection.foreach_set(name, np.ascontiguousarray(values, dtype).ravel())


def read_pixels(image: bpy.types.Image) -> Floats:
    """(height, width, 4), bottom row first."""
    width, height = image.size
    pixels = np.empty(width * height * image.channels, np.float32)
    image.pixels.foreach_get(pixels)
    return pixels.reshape(height, width, -1)


def fill_mesh(mesh: bpy.types.Mesh, positions: Floats, faces: Ints | None = None) -> None:
    """Give an empty mesh its vertices, and (faces, corners) vertex numbers."""
    mesh.vertices.add(len(positions))
    write_array(mesh.attributes["position"].data, "vector", positions)
    if faces is not None:
        mesh.loops.add(faces.size)
        mesh.polygons.add(len(faces))
        write_array(mesh.polygons, "loop_start", np.arange(len(faces)) * faces.shape[1], np.int32)
        write_array(mesh.attributes[".corner_vert"].data, "value", faces, np.int32)
    mesh.update(calc_edges=faces is not None)


def rgba(values: Any) -> Floats:
    """Widen numbers, or the last axis of an array, to four channels."""
    values = np.atleast_1d(np.asarray(values, np.float32))[..., :4]
    wide = np.zeros((*values.shape[:-1], 4), np.float32)
    wide[..., 3] = 1
    wide[..., : 3 if values.shape[-1] == 1 else values.shape[-1]] = values
    return wide


def data_image(name: str, pixels: Floats, float_buffer: bool = True, has_alpha: bool = True) -> bpy.types.Image:
    """From (height, width, 1, 3 or 4) values, which Blender is to leave as they are, saving included."""
    height, width, channels = pixels.shape
    alpha = has_alpha and channels == 4
    image = bpy.data.images.new(name, width, height, alpha=alpha, float_buffer=float_buffer, is_data=True)
    image.alpha_mode, image.file_format = "CHANNEL_PACKED", "OPEN_EXR" if float_buffer else "PNG"
    image.pixels.foreach_set(np.ravel(pixels if channels == 4 else rgba(pixels)).astype(np.float32, copy=False))
    return image
