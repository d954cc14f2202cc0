"""A glTF's nodes: adding them, copying them with their skins and animation, and dropping them."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from mathutils import Matrix

from ...bake_core.numeric.arrays import Floats
from .glb import TO_GLTF, Glb, Json

_AXES = np.block([[TO_GLTF, np.zeros((3, 1))], [np.zeros(3), 1]])


class Nodes:
    """A parent of None is the scene."""

    def __init__(self, glb: Glb) -> None:
        self._glb, self._nodes, self._scene = glb, glb.json.setdefault("nodes", []), glb.json["scenes"][0]
        self._parents = {child: number for number, node in enumerate(self._nodes) for child in node.get("children", ())}
        self._channels = defaultdict[int, list[tuple[Json, Json]]](list)
        for animation in glb.json.get("animations", ()):
            for channel in animation["channels"]:
                self._channels[channel["target"]["node"]].append((animation, channel))

    def __getitem__(self, number: int) -> Json:
        return self._nodes[number]

    def add(self, parent: int | None, matrix: Floats) -> int:
        """`matrix` is relative to the parent, in Blender's axes."""
        outer, *inner = _placements(_AXES @ np.nan_to_num(matrix) @ _AXES.T)
        number = self._attach(parent, outer)
        return self._attach(number, inner[0]) if inner else number

    def copy(self, number: int, holder: int, copies: dict[int, int]) -> int:
        """With all its parents, under the holder. `copies` has those that the holder already has."""
        if number not in copies:
            parent = self.copy(self._parents[number], holder, copies) if number in self._parents else holder
            copies[number] = self._attach(
                parent, {key: value for key, value in self[number].items() if key != "children"}
            )
            for animation, channel in self._channels[number]:
                animation["channels"].append(channel | {"target": channel["target"] | {"node": copies[number]}})
        return copies[number]

    def copy_skin(self, number: int, holder: int, copies: dict[int, int]) -> int:
        skin = self._glb.json["skins"][number]
        return self._glb.append(
            "skins", skin | {"joints": [self.copy(each, holder, copies) for each in skin["joints"]]}
        )

    def drop(self, numbers: Iterable[int]) -> None:
        """With their children. What is left of each is empty, and in no scene."""
        pending = list(numbers)
        for number in pending:
            pending += self[number].get("children", ())
            self._nodes[number] = {}
        dropped, animations = set(pending), self._glb.json.get("animations", [])
        for holder, key in ((self._scene, "nodes"), *((node, "children") for node in self._nodes)):
            if kept := [number for number in holder.pop(key, ()) if number not in dropped]:
                holder[key] = kept
        for animation in animations:
            animation["channels"] = [each for each in animation["channels"] if each["target"]["node"] not in dropped]
        animations[:] = [animation for animation in animations if animation["channels"]]

    def _attach(self, parent: int | None, node: Json) -> int:
        number = self._glb.append("nodes", node)
        if parent is None:
            self._scene.setdefault("nodes", []).append(number)
        else:
            self[parent].setdefault("children", []).append(number)
            self._parents[number] = parent
        return number


def _placements(matrix: Floats) -> list[Json]:
    """One node's translation, rotation and scale, or for a matrix that shears those of a node and its child."""
    place, turn, size = Matrix(matrix.tolist()).decompose()
    linear = matrix[:3, :3]
    if np.abs(np.array(turn.to_matrix()) * size - linear).max() <= 1e-4 * np.abs(linear).max():
        return [{"translation": place[:], "rotation": [*turn[1:], turn.w], "scale": size[:]}]
    outer, scales, inner = np.linalg.svd(linear)
    signs = np.linalg.det([outer, inner])
    turns = [
        Matrix((each * sign).tolist()).to_quaternion().normalized()
        for each, sign in zip((outer, inner), signs, strict=True)
    ]
    first, second = ({"rotation": [*each[1:], each.w]} for each in turns)
    return [first | {"translation": place[:], "scale": (scales * signs.prod()).tolist()}, second]
