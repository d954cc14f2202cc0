"""The Embree 4 library: loading it, and building its scenes. Constants are those of its rtcore headers."""

import ctypes
import weakref
from ctypes import c_bool, c_char_p, c_size_t, c_uint, c_void_p
from functools import cache

import numpy as np
from llvmlite import binding

from ..errors import BakeError
from ..numeric.arrays import Floats

_TRIANGLES, _INSTANCE = 0, 121
_INDEX_BUFFER, _VERTEX_BUFFER = 0, 1
_UINT3, _FLOAT3, _FLOAT3X4_ROW_MAJOR = 0x5003, 0x9003, 0x9134
_MEDIUM_QUALITY, _HIGH_QUALITY = 1, 2
_FILTER_IN_ARGUMENTS = 8
_OUT_OF_MEMORY = 4
# Splitting long triangles makes rays up to a quarter faster, and the build three times slower.
_MOST_SPLIT_TRIANGLES = 400_000

_SIGNATURES = {
    "rtcNewDevice": (c_void_p, c_char_p),
    "rtcGetDeviceError": (c_uint, c_void_p),
    "rtcNewScene": (c_void_p, c_void_p),
    "rtcSetSceneFlags": (None, c_void_p, c_uint),
    "rtcSetSceneBuildQuality": (None, c_void_p, c_uint),
    "rtcCommitScene": (None, c_void_p),
    "rtcReleaseScene": (None, c_void_p),
    "rtcNewGeometry": (c_void_p, c_void_p, c_uint),
    "rtcSetSharedGeometryBuffer": (None, c_void_p, c_uint, c_uint, c_uint, c_void_p, c_size_t, c_size_t, c_size_t),
    "rtcSetGeometryInstancedScene": (None, c_void_p, c_void_p),
    "rtcSetGeometryTransform": (None, c_void_p, c_uint, c_uint, c_void_p),
    "rtcSetGeometryMask": (None, c_void_p, c_uint),
    "rtcSetGeometryEnableFilterFunctionFromArguments": (None, c_void_p, c_bool),
    "rtcCommitGeometry": (None, c_void_p),
    "rtcAttachGeometryByID": (None, c_void_p, c_void_p, c_uint),
    "rtcReleaseGeometry": (None, c_void_p),
}


@cache
def open_library(path: str) -> tuple[ctypes.CDLL, int]:
    """Open the library, offer its ray queries to the kernels, and return it with a device."""
    try:
        library = ctypes.CDLL(path)
    except OSError as error:
        raise BakeError(
            f"Embree 4 could not be loaded ({error}). Use a build of Blender from blender.org, "
            "or install your system's Embree 4 package."
        ) from error
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, arguments
    for name in ("rtcIntersect1", "rtcOccluded1", "rtcOccluded8"):
        binding.add_symbol(name, ctypes.cast(getattr(library, name), c_void_p).value)
    # One build thread: the tree's shape decides between coincident faces, so it must not depend on timing.
    return library, library.rtcNewDevice(b"threads=1")


class EmbreeScene:
    """A bounding volume hierarchy over triangle meshes and instances of other scenes."""

    def __init__(self, path: str, has_filters: bool, is_brief: bool) -> None:
        """`is_brief` if too few rays will follow to repay a careful build."""
        self._library, self._device = open_library(path)
        self.handle: int = self._library.rtcNewScene(self._device)
        self._library.rtcSetSceneFlags(self.handle, _FILTER_IN_ARGUMENTS * has_filters)
        self._borrowed: list[object] = []
        self._triangles, self._most_split = 0, 0 if is_brief else _MOST_SPLIT_TRIANGLES
        weakref.finalize(self, self._library.rtcReleaseScene, self.handle)

    def add_triangles(self, identifier: int, mask: int, corners: Floats, filtered: bool) -> None:
        """`corners` is (3 * triangles + 1, 3) float32: Embree reads 16 bytes at the last vertex.

        Triangles with a NaN are left out. A query's filter function is asked about each hit on `filtered` ones,
        and may be asked twice.
        """
        indices = np.arange(len(corners) - 1, dtype=np.uint32)
        self._borrowed += [corners, indices]
        self._triangles += len(indices) // 3
        geometry = self._library.rtcNewGeometry(self._device, _TRIANGLES)
        share = self._library.rtcSetSharedGeometryBuffer
        share(geometry, _VERTEX_BUFFER, 0, _FLOAT3, corners.ctypes.data, 0, 12, len(indices))
        share(geometry, _INDEX_BUFFER, 0, _UINT3, indices.ctypes.data, 0, 12, len(indices) // 3)
        self._library.rtcSetGeometryEnableFilterFunctionFromArguments(geometry, filtered)
        self._attach(geometry, identifier, mask)

    def add_instance(self, identifier: int, mask: int, scene: "EmbreeScene", matrix: Floats) -> None:
        rows = np.ascontiguousarray(matrix[:3], np.float32)
        self._borrowed.append(scene)
        geometry = self._library.rtcNewGeometry(self._device, _INSTANCE)
        self._library.rtcSetGeometryInstancedScene(geometry, scene.handle)
        self._library.rtcSetGeometryTransform(geometry, 0, _FLOAT3X4_ROW_MAJOR, rows.ctypes.data)
        self._attach(geometry, identifier, mask)

    def commit(self) -> None:
        quality = _HIGH_QUALITY if self._triangles <= self._most_split else _MEDIUM_QUALITY
        self._library.rtcSetSceneBuildQuality(self.handle, quality)
        self._library.rtcCommitScene(self.handle)
        code = self._library.rtcGetDeviceError(self._device)
        if code == _OUT_OF_MEMORY:
            raise MemoryError
        if code:
            raise BakeError(f"Embree could not build the scene (its error {code}).")

    def _attach(self, geometry: int, identifier: int, mask: int) -> None:
        self._library.rtcSetGeometryMask(geometry, mask)
        self._library.rtcCommitGeometry(geometry)
        self._library.rtcAttachGeometryByID(self.handle, geometry, identifier)
        self._library.rtcReleaseGeometry(geometry)
