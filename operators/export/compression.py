"""EXT_meshopt_compression, by the meshoptimizer library that comes with Blender 5.2."""

import ctypes
from functools import cache
from pathlib import Path

import bpy
import numpy as np

from ...bake_core.errors import BakeError
from .glb import INDICES, Glb

_EXTENSION = "EXT_meshopt_compression"
_VERTEX_CODEC, _INDEX_CODEC = 0, 1  # the versions that the extension names


@cache
def _library() -> ctypes.CDLL:
    folder = Path(bpy.utils.resource_path("LOCAL")).parent
    path = next(
        (path for place in ("lib", "blender.shared", ".") for path in (folder / place).glob("*meshoptimizer*")), None
    )
    if path is None:
        raise BakeError(
            "Compress Meshes needs Blender 5.2 or later. Turn it off, or run gltfpack -kn -ke -kv -c on scene.glb."
        )
    library = ctypes.CDLL(str(path))
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    for name, arguments in (("Vertex", [size, size]), ("Index", [size])):
        encode, bound = (
            getattr(library, f"meshopt_encode{name}Buffer"),
            getattr(library, f"meshopt_encode{name}BufferBound"),
        )
        encode.argtypes, bound.argtypes = [pointer, size, pointer, *arguments], [size, size]
        encode.restype = bound.restype = size
    return library


def compress_meshes(glb: Glb) -> None:
    """Without loss. Each accessor of a mesh has a buffer view of its own."""
    library, unpacked = _library(), 0
    library.meshopt_encodeVertexVersion(_VERTEX_CODEC)
    library.meshopt_encodeIndexVersion(_INDEX_CODEC)
    for number, accessor in enumerate(glb.json["accessors"]):
        view = glb.json["bufferViews"][accessor["bufferView"]]
        if "target" not in view:
            continue
        values = glb.array(number)
        count, stride, is_index = len(values), values[0].nbytes, view["target"] == INDICES
        if is_index:
            packed, source = (
                np.empty(library.meshopt_encodeIndexBufferBound(count, int(values.max()) + 1), np.uint8),
                values.astype(np.uint32),
            )
            size = library.meshopt_encodeIndexBuffer(packed.ctypes.data, len(packed), source.ctypes.data, count)
        else:
            packed = np.empty(library.meshopt_encodeVertexBufferBound(count, stride), np.uint8)
            size = library.meshopt_encodeVertexBuffer(
                packed.ctypes.data, len(packed), values.ctypes.data, count, stride
            )
        stored = {"byteStride": stride, "count": count, "mode": "TRIANGLES" if is_index else "ATTRIBUTES"}
        view |= {"buffer": 1, "byteOffset": unpacked, "byteLength": values.nbytes, "extensions": {_EXTENSION: stored}}
        glb.views[accessor["bufferView"]], unpacked = packed[:size].tobytes(), unpacked + -(-values.nbytes // 4) * 4
    glb.json["buffers"] = [{}, {"byteLength": unpacked, "extensions": {_EXTENSION: {"fallback": True}}}]
    glb.uses(_EXTENSION, required=True)
