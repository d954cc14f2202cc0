"""A run of whole receivers as a half-edge mesh, the form that charting works on."""

from typing import NamedTuple

import numpy as np

from ..numeric.arrays import Floats, Ints
from .surface import Surface
from .topology import twin_edges, weld


class HalfEdges(NamedTuple):
    positions: Floats  # (edges, 3) float32 where each edge starts
    vertices: Ints  # (edges,) int32 the same, welded
    twins: Ints  # (edges,) int32
    faces: Ints  # (triangles,) int32, counting up from 0
    normals: Floats  # (triangles, 3) float32
    areas: Floats  # (triangles,) float32


def half_edges_of(surface: Surface, span: slice, uvs: Floats | None = None) -> HalfEdges:
    """With the (triangles, 3, 2) `uvs` of the span, triangles touch only where their UVs do too."""
    positions = surface.positions.take(surface.vertices[span].ravel(), axis=0)
    coordinates = positions if uvs is None else np.hstack([positions, uvs.reshape(-1, 2)])
    vertices = weld(np.repeat(surface.receiver[span], 3), coordinates)
    normals, faces = surface.face_normals[span], surface.face[span]
    return HalfEdges(positions, vertices, twin_edges(vertices, normals), faces - faces[0], normals, surface.areas[span])
