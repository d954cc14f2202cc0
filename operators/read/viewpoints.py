"""Where the artist says that people look: cameras, and focus volumes."""

import bpy
import numpy as np

from ...bake_core.numeric.arrays import Floats


def camera_positions(layer: bpy.types.ViewLayer) -> Floats:
    positions = [
        obj.matrix_world.translation for obj in layer.objects if obj.type == "CAMERA" and obj.lumel.role != "ignore"
    ]
    return np.array([each for each in positions if np.isfinite(each).all()], np.float64).reshape(-1, 3)


def focus_boxes(layer: bpy.types.ViewLayer) -> Floats:
    """Matrices from the cube -1..1. An empty's box is the one that it is drawn as."""
    boxes = []
    for obj in layer.objects:
        if obj.lumel.role == "focus":
            corners = (
                obj.empty_display_size * np.array([[-1] * 3, [1] * 3])
                if obj.type == "EMPTY"
                else np.array(obj.bound_box)
            )
            box = np.diag([*np.ptp(corners, axis=0) / 2, 1])
            box[:3, 3] = (corners.min(0) + corners.max(0)) / 2
            boxes.append(np.array(obj.matrix_world) @ box)
    return np.nan_to_num(np.reshape(boxes, (-1, 4, 4)))
