"""Lamps, and light and shadow linking."""

from collections import Counter

import bpy
import numpy as np

from ...bake_core.errors import BakeError, Notice
from ...bake_core.limits import MOST_LIGHT
from ...bake_core.numeric.arrays import Floats
from ...bake_core.scene import EVERYTHING, NOTHING, Lamp, Profile, Shape
from ..blender.linking import link_states
from .lamp_nodes import read_lamp_nodes
from .parts import Part, PlacedLamp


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
            included = {obj: state == "INCLUDE" for obj, state in link_states(collection).items()}
            others = not any(included.values())
            self._numbers[collection] = len(self.rows)
            self.rows.append(
                np.array([*(included.get(p.source, included.get(p.owner, others)) for p in self._parts), others])
            )
        return self._numbers[collection]


def read_lamps(placed: list[PlacedLamp], links: LinkSets, notices: list[Notice]) -> list[Lamp]:
    """By name, which is the order of the shadowmask's channels."""
    nodes: dict[bpy.types.Light, tuple[Floats, Profile | None]] = {}
    lamps = []
    for owner, source, matrix in sorted(placed, key=lambda each: each.owner.name):
        light = source.data
        is_portal = light.type == "AREA" and hasattr(light, "cycles") and light.cycles.is_portal
        mode = source.lumel.lamp
        if is_portal or mode == "left_out" or not (source.visible_diffuse and owner.visible_diffuse):
            continue
        if light not in nodes:
            nodes[light] = read_lamp_nodes(light, owner.name, notices)
        tint, profile = nodes[light]
        color = np.array(light.color) * light.energy * tint * 2 ** getattr(light, "exposure", 0)
        if getattr(light, "use_temperature", False):
            color *= light.temperature_color
        if not getattr(light, "normalize", True):
            color *= light.area(matrix_world=matrix.T.tolist())
        lights, blockers = links.of(source, owner)
        lamp = Lamp(
            owner.name, Shape.SUN, matrix, color, lights=lights, blockers=blockers if light.use_shadow else NOTHING
        )
        lamp = lamp._replace(
            group=source.lightgroup or owner.lightgroup,
            direct=mode == "baked",
            masked=mode == "shadowmask",
            profile=profile,
        )
        lamps.append(_shaped(lamp, light))
        if not (np.abs([*color, lamps[-1].radius, lamps[-1].half_angle, *lamps[-1].size]) <= MOST_LIGHT).all():
            raise BakeError(
                f"{owner.name} has a power, a colour or a size that is over {MOST_LIGHT:g}, or no number. Correct it."
            )
    return lamps


def engine_lamps(lamps: list[Lamp]) -> list[Lamp]:
    """Those that the engine draws. Those of one instancer are numbered."""
    drawn, seen = [], Counter[str]()
    for lamp in (lamp for lamp in lamps if not lamp.direct):
        seen[lamp.name] += 1
        drawn.append(lamp._replace(name=f"{lamp.name} ({seen[lamp.name]})") if seen[lamp.name] > 1 else lamp)
    return drawn


def _shaped(lamp: Lamp, light: bpy.types.Light) -> Lamp:
    if light.type == "SUN":
        return lamp._replace(half_angle=light.angle / 2)
    if light.type == "AREA":
        shape = Shape.ELLIPSE if light.shape in ("DISK", "ELLIPSE") else Shape.RECTANGLE
        height = light.size_y if light.shape in ("RECTANGLE", "ELLIPSE") else light.size
        return lamp._replace(shape=shape, size=(light.size, height), spread=light.spread)
    shape = Shape.FACING_DISK if light.use_soft_falloff or not light.shadow_soft_size else Shape.SPHERE
    spot = (light.spot_size, light.spot_blend) if light.type == "SPOT" else None
    return lamp._replace(shape=shape, radius=light.shadow_soft_size, spot=spot)
