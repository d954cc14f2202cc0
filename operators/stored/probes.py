"""Light probes in the file: a record on the scene, and a packed image with nine pixels for each probe."""

import math
from typing import Any

import bpy
import numpy as np

from ...bake_core.result import Probes
from ..blender.arrays import read_pixels
from .images import IMAGE_NAME, new_image
from .record import record_of

_PROBES_ACROSS = 256


def probe_record(probes: Probes) -> dict[str, Any]:
    """Makes the image. Returns what the scene's record needs."""
    count = probes.valid.size
    pixels = np.zeros((math.ceil(count / _PROBES_ACROSS) * _PROBES_ACROSS, 9, 4), np.float32)
    pixels[:count, :, :3], pixels[:count, :, 3] = probes.coefficients.reshape(-1, 9, 3), probes.valid.reshape(-1, 1)
    image = new_image(f"{IMAGE_NAME} probes", pixels.reshape(-1, 9 * _PROBES_ACROSS, 4))
    return {
        "probe_image": image,
        "origin": probes.origin.tolist(),
        "spacing": probes.spacing,
        "counts": probes.valid.shape[::-1],
    }


def stored_probes(scene: bpy.types.Scene) -> Probes | None:
    record = record_of(scene)
    if not (record and record.get("probe_image")):
        return None
    shape = tuple(record["counts"])[::-1]
    pixels = read_pixels(record["probe_image"]).reshape(-1, 9, 4)[: math.prod(shape)].reshape(*shape, 9, 4)
    return Probes(np.array(record["origin"]), record["spacing"], pixels[..., :3], pixels[..., 0, 3] > 0.5)
