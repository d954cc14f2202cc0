"""A run of whole receivers, in the form that charting works on. Pieces are charted side by side."""

from typing import NamedTuple

import numpy as np

from ..scene import Array
from .surface import Surface
from .topology import twin_edges, weld


class Piece(NamedTuple):
    positions: Array  # (edges, 3) float32 where each edge starts
    vertices: Array  # (edges,) int32 the same, welded
    twins: Array  # (edges,) int32
    faces: Array  # (triangles,) int32, counting up from 0
    normals: Array  # (triangles, 3) float32
    areas: Array  # (triangles,) float32


def piece_of(surface: Surface, span: slice, uvs: Array | None = None) -> Piece:
    """With the (triangles, 3, 2) `uvs` of the span, triangles touch only where their UVs do too."""
    positions = surface.positions.take(surface.vertices[span].ravel(), axis=0)
    coordinates = positions if uvs is None else np.hstack([positions, uvs.reshape(-1, 2)])
    vertices = weld(np.repeat(surface.receiver[span], 3), coordinates)
    normals, faces = surface.face_normals[span], surface.face[span]
    return Piece(positions, vertices, twin_edges(vertices, normals), faces - faces[0], normals, surface.areas[span])
