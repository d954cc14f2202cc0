"""Blender 5 can work in a wide colour space. Engines expect Rec. 709's primaries."""

from typing import Any

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats

# By the start of the working space's name. ACEScg's white is adapted to D65 by the Bradford method.
_TO_REC709 = {
    "Linear Rec.2020": [
        (1.660491, -0.587641, -0.072850),
        (-0.124550, 1.132900, -0.008349),
        (-0.018151, -0.100579, 1.118730),
    ],
    "ACEScg": [(1.705051, -0.621792, -0.083259), (-0.130256, 1.140805, -0.010548), (-0.024003, -0.128969, 1.152972)],
}


def in_rec709(colors: Any, signed: bool = False) -> Floats:
    """Converts the first three channels of the last axis. Unless they are signed, none stays negative."""
    colors = np.asarray(colors, np.float32)
    matrix = _TO_REC709.get(bpy.data.colorspace.working_space) if hasattr(bpy.data, "colorspace") else None
    if matrix is None:
        return colors
    converted = colors[..., :3] @ np.array(matrix, np.float32).T
    return np.concatenate([converted if signed else np.maximum(converted, 0), colors[..., 3:]], -1)
