"""A mesh as glTF primitives. Its copies share every accessor but that of their light.

A face with light on both sides is written twice, back to back, so that with back-face culling any engine is right.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...bake_core.numeric.arrays import Array, Bools, Floats, Ints
from ..blender.arrays import rgba
from .colors import in_rec709
from .contents import Drawn, SharedMesh
from .fitting import ATLAS_UV
from .glb import INDICES, TO_GLTF, Glb, Json


class Dress(NamedTuple):
    """How one material is written."""

    material: Callable[[bool], int]  # its number, given whether its back is culled
    uv_names: tuple[str, ...]  # the first is TEXCOORD_0, and any others follow the lightmap's
    window: Floats | None  # as in a Fitted
    color_name: str | None  # the attribute that it multiplies its colour by


class Primitives:
    def __init__(self, glb: Glb, shape: SharedMesh, lights: list[Floats], vertex_scale: float) -> None:
        """`lights` are those of all its copies."""
        self._glb, self._shape, self._vertex_scale = glb, shape, vertex_scale
        mesh = shape.mesh
        normals = np.nan_to_num(mesh.corner_normals) @ TO_GLTF.T
        normals[np.linalg.norm(normals, axis=1) < 0.5] = 0, 1, 0
        self._columns = {
            "POSITION": np.nan_to_num(mesh.positions)[mesh.corner_vertices] @ TO_GLTF.T,
            "NORMAL": normals,
        } | shape.columns
        targets = (values for target in shape.targets for values in target.values())
        sides = (side for light in lights for side in light)
        self._corners, vertices = _welded(
            [*self._columns.values(), *targets, *shape.uvs.values(), *shape.colors.values(), *sides]
        )
        self._triangles = vertices[mesh.triangles].astype(np.uint16 if len(self._corners) < 65535 else np.uint32)
        self._accessors: dict[object, int] = {}

    def of(self, drawn: Drawn, dresses: list[Dress]) -> Json:
        """A glTF mesh."""
        shape, light, primitives = self._shape, drawn.light, []
        slots, has_two = np.clip(shape.slots, 0, len(dresses) - 1), np.zeros(len(shape.slots), np.bool_)
        if light is not None and len(light) > 1:
            has_two = (light[0] != light[1]).any(1)[shape.mesh.triangles].any(1)
        for slot in np.unique(slots).tolist():
            for is_culled, side in ((False, 0), (True, 0), (True, 1)):
                if (chosen := (slots == slot) & (has_two == is_culled)).any():
                    primitives.append(
                        self._primitive(drawn, dresses[slot], chosen, side)
                        | {"material": dresses[slot].material(is_culled)}
                    )
        optional = {"weights": shape.weights, "extras": shape.extras}
        return {"name": shape.name, "primitives": primitives} | {key: value for key, value in optional.items() if value}

    def _primitive(self, drawn: Drawn, dress: Dress, chosen: Bools, side: int) -> Json:
        shape, light = self._shape, drawn.light

        def sided(columns: dict[str, Array], key: object) -> Json:
            flips = {name: side and name == "NORMAL" for name in columns}
            return {
                name: self._accessor(
                    (key, name, flips[name]),
                    partial(np.negative if flips[name] else np.asarray, values),
                    name == "POSITION",
                )
                for name, values in columns.items()
            }

        attributes, maps = sided(self._columns, None), [self._uvs(drawn, dress, name, side) for name in dress.uv_names]
        if drawn.page or len(maps) > 1:
            maps.insert(1, self._uvs(drawn, dress, ATLAS_UV, side))
        attributes |= {f"TEXCOORD_{number}": each for number, each in enumerate(maps)}
        tint = None if dress.color_name is None else shape.colors.get(dress.color_name)
        if light is not None and not drawn.page:
            lit = np.clip(in_rec709(light[0]) / self._vertex_scale, 0, 1)
            attributes["COLOR_0"] = self._accessor((id(light), id(tint)), lambda: _colors(lit, tint))
        elif tint is not None:
            attributes["COLOR_0"] = self._accessor(id(tint), lambda: _colors(1, tint))
        key = np.packbits(chosen).tobytes(), side
        if key not in self._accessors:
            self._accessors[key] = self._glb.add_array(
                self._triangles[chosen][:, :: -1 if side else 1].reshape(-1, 1), INDICES
            )
        targets = [sided(target, number) for number, target in enumerate(shape.targets)]
        return {"attributes": attributes, "indices": self._accessors[key]} | ({"targets": targets} if targets else {})

    def _uvs(self, drawn: Drawn, dress: Dress, name: str, side: int) -> int:
        def flipped(uvs: Floats) -> Floats:
            return np.nan_to_num(uvs * [1, -1] + [0, 1]).astype(np.float32)

        if name == ATLAS_UV and drawn.page and drawn.light is not None:
            return self._accessor((id(drawn.light), side), partial(flipped, drawn.light[side]))
        uvs = self._shape.uvs.get(name, self._shape.uvs.get("", np.zeros((len(self._shape.mesh.corner_vertices), 2))))
        window = dress.window if dress.window is not None and name == dress.uv_names[0] else np.array([(0, 0), (1, 1)])
        return self._accessor((name, window.tobytes()), lambda: flipped((uvs - window[0]) / window[1]))

    def _accessor(self, key: object, by_corner: Callable[[], Array], bounded: bool = False) -> int:
        if key not in self._accessors:
            self._accessors[key] = self._glb.add_array(by_corner()[self._corners], bounded=bounded)
        return self._accessors[key]


def _colors(light: Floats | float, tint: Floats | None) -> Floats:
    colors = rgba(light)
    return colors if tint is None else np.clip(colors * in_rec709(rgba(tint)), 0, 1)


def _welded(columns: list[Array]) -> tuple[Ints, Ints]:
    """A corner for each vertex, in order of first use, and each corner's vertex. Corners join if all columns agree."""
    keys, random = np.zeros(len(columns[0]), np.uint64), np.random.default_rng(0)
    for column in columns:
        bits = (np.asarray(column, np.float32) + np.float32(0)).view(np.uint32).astype(np.uint64)
        keys += bits @ random.integers(1 << 63, size=bits.shape[1], dtype=np.uint64)
    _, first, vertex = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(first), np.argsort(np.argsort(first))[vertex]
