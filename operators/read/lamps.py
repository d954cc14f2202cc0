"""Lamps, and light and shadow linking."""

import math

import bpy
import numpy as np

from ...bake_core.errors import Notice
from ...bake_core.numeric.arrays import Array
from ...bake_core.scene import EVERYTHING, NOTHING, Lamp, Shape
from ..blender.scratch import NAME, SQUARE, Scratch
from ..materials.closures import socket_value
from ..materials.node_trees import fix_light_path, output_socket, private_trees, reroute, upstream, uses_nodes
from .parts import Part, PlacedLamp

# Nodes that make a lamp vary with direction or distance.
_PATTERNS = {"TEX_IES": "an IES profile", "LIGHT_PATH": "a Light Path node", "LIGHT_FALLOFF": "a Light Falloff node"}


class LinkSets:
    """Numbers the collections that light and shadow linking use."""

    def __init__(self, parts: list[Part]) -> None:
        self._parts = parts
        self._numbers: dict[bpy.types.Collection, int] = {}
        self.rows = [np.ones(len(parts) + 1, np.bool_), np.zeros(len(parts) + 1, np.bool_)]

    def of(self, source: bpy.types.Object, owner: bpy.types.Object) -> tuple[int, int]:
        """The sets that an emitter lights, and that shadow it."""
        own, outer = source.light_linking, owner.light_linking
        return (
            self._number(own.receiver_collection or outer.receiver_collection),
            self._number(own.blocker_collection or outer.blocker_collection),
        )

    def _number(self, collection: bpy.types.Collection | None) -> int:
        if collection is None:
            return EVERYTHING
        if collection not in self._numbers:
            included: dict[bpy.types.Object, bool] = {}
            for child, link in zip(collection.children, collection.collection_children, strict=True):
                included |= dict.fromkeys(child.all_objects, link.light_linking.link_state == "INCLUDE")
            for obj, link in zip(collection.objects, collection.collection_objects, strict=True):
                included[obj] = link.light_linking.link_state == "INCLUDE"
            others = not any(included.values())
            self._numbers[collection] = len(self.rows)
            self.rows.append(
                np.array([*(included.get(p.source, included.get(p.owner, others)) for p in self._parts), others])
            )
        return self._numbers[collection]


def read_lamps(placed: list[PlacedLamp], links: LinkSets, notices: list[Notice]) -> list[Lamp]:
    tints: dict[bpy.types.Light, Array] = {}
    lamps = []
    for owner, source, matrix in placed:
        light = source.data
        is_portal = light.type == "AREA" and hasattr(light, "cycles") and light.cycles.is_portal
        mode = source.lumel.lamp
        if is_portal or mode == "left_out" or not (source.visible_diffuse and owner.visible_diffuse):
            continue
        if light not in tints:
            tints[light] = _node_tint(light, owner.name, notices)
        color = np.array(light.color) * light.energy * tints[light] * 2 ** getattr(light, "exposure", 0)
        if getattr(light, "use_temperature", False):
            color *= light.temperature_color
        if not getattr(light, "normalize", True):
            color *= light.area(matrix_world=matrix.T.tolist())
        lights, blockers = links.of(source, owner)
        lamp = Lamp(
            owner.name, Shape.SUN, matrix, color, lights=lights, blockers=blockers if light.use_shadow else NOTHING
        )
        lamp = lamp._replace(
            group=source.lightgroup or owner.lightgroup, direct=mode == "baked", masked=mode == "shadowmask"
        )
        lamps.append(_shaped(lamp, light))
    return lamps


def _shaped(lamp: Lamp, light: bpy.types.Light) -> Lamp:
    if light.type == "SUN":
        return lamp._replace(size=(light.angle / 2, 0))
    if light.type == "AREA":
        shape = Shape.ELLIPSE if light.shape in ("DISK", "ELLIPSE") else Shape.RECTANGLE
        height = light.size_y if light.shape in ("RECTANGLE", "ELLIPSE") else light.size
        return lamp._replace(shape=shape, size=(light.size, height), spread=light.spread)
    shape = Shape.FACING_DISK if light.use_soft_falloff or not light.shadow_soft_size else Shape.SPHERE
    spot = (light.spot_size, light.spot_blend) if light.type == "SPOT" else None
    return lamp._replace(shape=shape, size=(light.shadow_soft_size, 0), spot=spot)


def _node_tint(light: bpy.types.Light, name: str, notices: list[Notice]) -> Array:
    """What the lamp's nodes multiply it by."""
    if not uses_nodes(light):
        return np.ones(3)
    surface = output_socket(light)
    nodes = [output.node for output in upstream(surface)] if surface else []
    if not nodes:
        return np.zeros(3)
    if len(nodes) == 1 and nodes[0].type == "EMISSION":
        return socket_value(nodes[0].inputs["Color"]) * socket_value(nodes[0].inputs["Strength"])
    patterns = {
        _PATTERNS.get(node.type, "a texture")
        for node in nodes
        if node.type in _PATTERNS or node.type.startswith("TEX_")
    }
    if patterns:
        notices.append(
            Notice(name, f"uses {' and '.join(sorted(patterns))}, but is baked as a lamp of one even colour")
        )
    return _measured_tint(light)


def _measured_tint(light: bpy.types.Light) -> Array:
    """Let Cycles shine the lamp's nodes, as a sun of unit light, on a white square."""
    with Scratch() as scratch:
        sun = scratch.keep(light.copy())
        sun.animation_data_clear()
        sun.type = "SUN"
        sun = sun.type_recast()
        plain = {
            "energy": math.pi,
            "color": (1, 1, 1),
            "angle": 0,
            "exposure": 0,
            "use_temperature": False,
            "normalize": True,
        }
        for name, value in plain.items():
            if hasattr(sun, name):
                setattr(sun, name, value)
        for node in [node for tree in private_trees(scratch, sun.node_tree) for node in tree.nodes]:
            if node.type == "LIGHT_PATH":
                fix_light_path(node, 0.0, 1.0)
            elif node.type in _PATTERNS:
                strength = node.inputs["Strength"]
                for output in node.outputs:
                    reroute(output, strength.links[0].from_socket if strength.is_linked else strength.default_value)
        scene = scratch.cycles_scene()
        scene.collection.objects.link(scratch.keep(bpy.data.objects.new(NAME, sun)))
        target = scratch.quads(np.pad(SQUARE, ((0, 0), (0, 1)))[None])
        target.data.materials.append(scratch.material("ShaderNodeBsdfDiffuse")[0])
        return scratch.bake_pixels(
            scene, target, 4 * SQUARE[None], (4, 4), type="DIFFUSE", pass_filter={"DIRECT"}
        ).mean((0, 1))
