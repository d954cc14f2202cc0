"""The glTF's scene: a node for each object and each instance, in the artist's hierarchy."""

from collections import Counter, defaultdict
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...bake_core.numeric.arrays import Floats
from ..blender.rendered import rendered_objects
from .blender_part import BlenderPart, instanced_collection, members_of, with_parents_and_rigs
from .contents import Drawn, extras_of, is_exported
from .nodes import Nodes

_SAME_PLACE = 1e-3  # relative difference between two matrices


class Seat(NamedTuple):
    """The node that a mesh goes on."""

    node: int
    object: bpy.types.Object | None = None  # whose rig, shape keys and animation it has; None for a still copy
    skin: int | None = None


class Hierarchy:
    """A collection in which something moves is built once, and copied for each of its instances."""

    def __init__(self, context: bpy.types.Context, part: BlenderPart) -> None:
        self._part, self._nodes, self._numbers = part, Nodes(part.glb), dict(part.nodes)
        part.glb.json["scenes"][0] |= {"name": context.scene.name, "extras": extras_of(context.scene)}
        self._names, self._skins = Counter(obj.name for obj in context.scene.objects), {}
        for obj, number in part.nodes.items():
            self._nodes[number].pop("mesh", None)
            self._nodes[number].update(name=obj.name, extras=extras_of(obj))
            self._skins[obj] = self._nodes[number].pop("skin", None)
        self._shown = list(dict.fromkeys(filter(is_exported, rendered_objects(context.view_layer.layer_collection))))
        self._moves: dict[bpy.types.Collection, bool] = {}
        # By owner and source, each with its matrix.
        self._seats = defaultdict[tuple[bpy.types.Object, bpy.types.Object], list[tuple[Floats, Seat]]](list)
        for obj in self._shown:
            number = self._number_of(obj)
            if self._has_movers(obj):
                self._copy_members(obj, obj, number, obj.matrix_world)

    def seat_of(self, drawn: Drawn) -> Seat:
        if drawn.source is None:
            return Seat(self._number_of(drawn.owner), drawn.owner, self._skins.get(drawn.owner))
        seats = self._seats[drawn.owner, drawn.source]
        for index, (matrix, _) in enumerate(seats):
            if np.abs(matrix - drawn.matrix).max() <= _SAME_PLACE * np.abs(matrix[:3, :3]).max():
                return seats.pop(index)[1]
        number = self._add(drawn.owner, drawn.matrix)
        extras = extras_of(drawn.source) if drawn.source != drawn.owner else {}
        self._nodes[number].update(name=self._free_name(drawn.source.name), extras=extras)
        return Seat(number)

    def finish(self) -> None:
        needed, gltf = with_parents_and_rigs(self._shown), self._part.glb.json
        self._nodes.drop([*self._part.spare_nodes, *(node for obj, node in self._numbers.items() if obj not in needed)])
        for item in (*gltf["nodes"], *gltf["scenes"]):
            if not item.get("extras", True):
                del item["extras"]

    def _has_movers(self, instancer: bpy.types.Object) -> bool:
        collection = instanced_collection(instancer)
        if collection not in self._moves:
            self._moves[collection] = any(
                obj in self._part.nodes or self._has_movers(obj) for obj in members_of(instancer)
            )
        return self._moves[collection]

    def _copy_members(self, owner: bpy.types.Object, instancer: bpy.types.Object, node: int, world: Matrix) -> None:
        if not (members := members_of(instancer)):
            return
        shift, copies = Matrix.Translation(-instancer.instance_collection.instance_offset), dict[int, int]()
        holder = self._nodes.add(node, np.array(shift))
        for obj in members:
            number, skin = self._nodes.copy(self._number_of(obj), holder, copies), self._skins.get(obj)
            self._nodes[number]["name"], matrix = self._free_name(obj.name), world @ shift @ obj.matrix_world
            seat = Seat(number, obj, None if skin is None else self._nodes.copy_skin(skin, holder, copies))
            self._seats[owner, obj].append((np.array(matrix), seat))
            self._copy_members(owner, obj, number, matrix)

    def _free_name(self, stem: str) -> str:
        """Loaders find nodes by name."""
        name = stem
        while self._names[name]:
            name, self._names[stem] = f"{stem}.{self._names[stem]:03}", self._names[stem] + 1
        self._names[name] += 1
        return name

    def _number_of(self, obj: bpy.types.Object) -> int:
        if obj not in self._numbers:
            self._numbers[obj] = self._add(obj.parent, np.array(obj.matrix_world, np.float64))
            self._nodes[self._numbers[obj]].update(name=obj.name, extras=extras_of(obj))
        return self._numbers[obj]

    def _add(self, parent: bpy.types.Object | None, world: Floats) -> int:
        if not parent or abs(parent.matrix_world.determinant()) <= 1e-18:
            return self._nodes.add(None, world)
        return self._nodes.add(
            self._number_of(parent), np.linalg.solve(np.array(parent.matrix_world, np.float64), world)
        )
