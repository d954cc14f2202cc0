"""The glTF's scene: a node for each object and each instance, in the artist's hierarchy."""

from collections import Counter, defaultdict
from collections.abc import Callable

import bpy
import numpy as np
from mathutils import Matrix

from ...bake_core.numeric.arrays import Floats
from ..blender.rendered import rendered_objects
from .blender_part import BlenderPart
from .contents import Drawn, SharedMesh, extras_of, is_exported
from .glb import TO_GLTF, Json
from .primitives import Dress, Primitives

_AXES = np.block([[TO_GLTF, np.zeros((3, 1))], [np.zeros(3), 1]])


def build_model(
    context: bpy.types.Context, part: BlenderPart, contents: list[Drawn],
    dress: Callable[[bpy.types.Material | None, Drawn], Dress], vertex_scale: float,
) -> None:  # fmt: skip
    """Complete the part's glTF, and name each of the contents after its node."""
    glb, tree, lights = part.glb, _Tree(context, part), defaultdict[SharedMesh, dict[int, Floats]](dict)
    for drawn in contents:
        rest = part.shapes.get(drawn.owner) if drawn.source is None else None
        if rest and len(rest.mesh.corner_vertices) == len(drawn.shape.mesh.corner_vertices):
            drawn.shape, rest.slots = rest, drawn.shape.slots
        lights[drawn.shape] |= {} if drawn.light is None else {id(drawn.light): drawn.light}
    shapes = {shape: Primitives(glb, shape, list(each.values()), vertex_scale) for shape, each in lights.items()}
    meshes: dict[object, int] = {}
    for drawn in contents:
        key = drawn.shape, id(drawn.light), drawn.materials
        if key not in meshes:
            meshes[key] = glb.append(
                "meshes", shapes[drawn.shape].of(drawn, [dress(material, drawn) for material in drawn.materials])
            )
        node = tree.node_for(drawn)
        node["mesh"], drawn.name = meshes[key], node["name"]
    tree.finish()


class _Tree:
    def __init__(self, context: bpy.types.Context, part: BlenderPart) -> None:
        self._glb, self._numbers, self._spare = part.glb, dict(part.nodes), list(part.spare_nodes)
        self._nodes, self._scene = part.glb.json.setdefault("nodes", []), part.glb.json["scenes"][0]
        spare = set(self._spare)
        self._scene |= {
            "name": context.scene.name,
            "nodes": [each for each in self._scene.get("nodes", ()) if each not in spare],
        }
        self._scene["extras"] = extras_of(context.scene)
        self._names = Counter(obj.name for obj in context.scene.objects)
        self._skins = {}
        for obj, number in part.nodes.items():
            self._nodes[number].pop("mesh", None)
            self._nodes[number] |= {"name": obj.name, "extras": extras_of(obj)}
            self._skins[obj] = self._nodes[number].pop("skin", None)
        for obj in filter(is_exported, rendered_objects(context.view_layer.layer_collection)):
            self._number_of(obj)

    def node_for(self, drawn: Drawn) -> Json:
        owner = self._number_of(drawn.owner)
        if drawn.source is None:
            if "JOINTS_0" in drawn.shape.columns:
                self._nodes[owner]["skin"] = self._skins[drawn.owner]
            return self._nodes[owner]
        # Loaders find nodes by name.
        name = stem = drawn.source.name
        while self._names[name]:
            name, self._names[stem] = f"{stem}.{self._names[stem]:03}", self._names[stem] + 1
        self._names[name] += 1
        extras = extras_of(drawn.source) if drawn.source != drawn.owner else {}
        return self._nodes[self._add(name, extras, drawn.owner, drawn.matrix)]

    def finish(self) -> None:
        """A spare node that is left is in no scene."""
        for number in self._spare:
            self._nodes[number] = {}
        for item in (*self._nodes, self._scene):
            if not item.get("extras", True):
                del item["extras"]

    def _number_of(self, obj: bpy.types.Object) -> int:
        if obj not in self._numbers:
            self._numbers[obj] = self._add(obj.name, extras_of(obj), obj.parent, np.array(obj.matrix_world, np.float64))
        return self._numbers[obj]

    def _add(self, name: str, extras: Json, parent: bpy.types.Object | None, world: Floats) -> int:
        if parent and abs(parent.matrix_world.determinant()) > 1e-18:
            siblings = self._nodes[self._number_of(parent)].setdefault("children", [])
            world = np.linalg.solve(np.array(parent.matrix_world, np.float64), world)
        else:
            siblings = self._scene["nodes"]
        number = -1
        for placement in _placements(_AXES @ np.nan_to_num(world) @ _AXES.T):
            if number >= 0:
                siblings = self._nodes[number].setdefault("children", [])
            number = self._spare.pop() if self._spare else self._glb.append("nodes", {})
            self._nodes[number] = placement
            siblings.append(number)
        self._nodes[number] |= {"name": name, "extras": extras}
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
