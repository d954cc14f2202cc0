"""Getting the kernels ready while Blender is still reading the scene: from the cache, or by compiling them."""

from collections.abc import Callable

import numpy as np
from numba.core import event

from ..pipeline import bake
from ..scene import ALBEDO, COLORS, EMISSION, Instance, Lamp, MaterialBinding, Mesh, Receiver, Scene, Shape, Sky
from ..settings import Settings


def _corner_of_a_room() -> Scene:
    positions = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (0, 0, 1)], np.float32)
    corners = np.array([0, 1, 2, 0, 3, 1, 0, 2, 3], np.int32)
    normals = np.repeat(np.eye(3, dtype=np.float32)[::-1], 3, 0)
    mesh = Mesh(positions, corners, normals, np.arange(9, dtype=np.int32).reshape(3, 3), np.arange(3, dtype=np.int32))
    binding, swatch = (
        MaterialBinding(np.zeros(3, np.int32), np.zeros((0, 3, 2), np.float32)),
        np.zeros((1, 1, COLORS, 3), np.float32),
    )
    swatch[0, 0, ALBEDO], swatch[0, 0, EMISSION] = 0.5, 1e-6
    lamp = Lamp("", Shape.FACING_DISK, np.eye(4), np.ones(3))
    lamp.matrix[:3, 3] = 0.3, 0.3, 1e-3  # so near the floor that it makes virtual lights
    sky, links = Sky(np.zeros((1, 1, 3), np.float32)), np.array([[True, True], [False, False]])
    return Scene([mesh], [binding], [swatch], [Instance("", 0, 0, np.eye(4))], [Receiver(0)], [lamp], sky, links)


def warm_up(embree_path: str, on_compile: Callable[[], None]) -> None:
    """Bake a tiny scene. `on_compile` is called if the cache lacks a kernel."""

    class Listener(event.Listener):
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                on_compile()

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        bake(_corner_of_a_room(), Settings(quality="draft", size=16, threads=1), embree_path)
