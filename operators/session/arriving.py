"""Light that a worker has sent so far, and the meshes to show it on."""

from typing import NamedTuple

import numpy as np

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import Frame
from ..read.parts import Geometry
from ..read.scene import Reading


class ReadMesh(NamedTuple):
    """A mesh as it was read. It holds no Blender data, which may change meanwhile."""

    owner: int  # session_uid
    geometry: Geometry
    materials: tuple[int, ...]  # session_uid, or 0


class ArrivedPage(NamedTuple):
    uvs: dict[int, Floats]  # by instance
    light: Floats


class Arriving:
    def __init__(self, reading: Reading) -> None:
        found = reading.found
        self.meshes = [
            ReadMesh(
                part.owner.session_uid,
                found.geometries[part.geometry],
                tuple(each.session_uid if each else 0 for each in part.materials),
            )
            for part in found.parts
        ]
        self.matrices = np.array([instance.matrix for instance in reading.scene.instances])
        self.pages: list[ArrivedPage] = []
        self.is_drawn = True  # whoever draws it sets this again

    def add(self, frame: Frame) -> None:
        uvs = self.pages.pop().uvs if frame.uvs is None else frame.uvs
        self.pages.append(ArrivedPage(uvs, frame.light))
        self.is_drawn = False
