"""The rest of the scene's look: its sky, its reflections, the lamps that the engine draws, and its view transform."""

import math
from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Vector

from ...bake_core.numeric.arrays import Floats
from ...bake_core.result import Reflections
from ...bake_core.scene import Lamp, Shape
from ..blender.view_table import LOWEST_STOP, STEPS, STOPS, view_table
from .colors import in_rec709
from .glb import TO_GLTF, Glb, Json
from .image_files import write_page

_PUNCTUAL = "KHR_lights_punctual"
_FLAT = Shape.RECTANGLE, Shape.ELLIPSE


class Surroundings(NamedTuple):
    sky: Floats  # laid out as a Sky is
    lamps: list[Lamp]  # whose direct light is not baked
    reflections: Reflections | None


def write_look(scene: bpy.types.Scene, stage: Path, surroundings: Surroundings) -> Json:
    """Returns its entries for the manifest."""
    sky, lamps, reflections = surroundings
    view = scene.view_settings
    table = write_page(stage, "view", view_table(scene), "linear_png")["file"]
    entries: Json = {
        "sky": {"file": write_page(stage, "sky", in_rec709(sky[:, ::-1]), "hdr")["file"]},
        "view": {
            "transform": view.view_transform,
            "exposure": 2**view.exposure,
            "file": table,
            "steps": STEPS,
            "lowest_stop": LOWEST_STOP,
            "stops": STOPS,
        },
        "lamps": [
            {
                "name": lamp.name,
                "intensity": _emission(lamp)[1],
                "distant": lamp.shape == Shape.SUN,
                "place": (TO_GLTF @ lamp.matrix[:3, 2 if lamp.shape == Shape.SUN else 3]).tolist(),
            }
            for lamp in lamps
        ],
    }
    if reflections:
        boxes, stacked = np.sort(reflections.boxes @ TO_GLTF.T, axis=1), np.concatenate(in_rec709(reflections.pictures))
        entries["reflections"] = {
            "file": write_page(stage, "reflections", stacked, "hdr")["file"],
            "probes": [
                {"centre": (TO_GLTF @ centre).tolist(), "low": low.tolist(), "high": high.tolist()}
                for centre, (low, high) in zip(reflections.centres, boxes, strict=True)
            ],
        }
    return entries


def _emission(lamp: Lamp) -> tuple[list[float], float]:
    """Its colour and its intensity, in the lightmap's units: with no factor from watts to lumens."""
    color = np.maximum(in_rec709(lamp.color), 0)
    peak = max(float(color.max()), 1e-20)
    spread = 1 if lamp.shape == Shape.SUN else math.pi if lamp.shape in _FLAT else 4 * math.pi
    return (color / peak).tolist(), peak / spread


def add_lamps(glb: Glb, lamps: list[Lamp]) -> None:
    """An area lamp becomes a wide spot."""
    for lamp in lamps:
        (color, intensity), is_flat = _emission(lamp), lamp.shape in _FLAT
        light: Json = {"name": lamp.name, "color": color, "intensity": intensity}
        light["type"] = "directional" if lamp.shape == Shape.SUN else "spot" if is_flat or lamp.spot else "point"
        if light["type"] == "spot":
            angle, blend = lamp.spot or (math.pi, 1)
            outer = min(angle / 2, 1.57)
            inner = math.acos(min(math.cos(outer) + (1 - math.cos(outer)) * max(blend, 0.01), 1))
            light["spot"] = {"innerConeAngle": inner, "outerConeAngle": outer}
        lights = glb.json.setdefault("extensions", {}).setdefault(_PUNCTUAL, {"lights": []})["lights"]
        # A lamp shines along its own -Z in both, so only the world's axes turn.
        turn = Vector(TO_GLTF @ lamp.matrix[:3, 2]).to_track_quat("Z", "Y")
        node = {
            "name": lamp.name,
            "translation": (TO_GLTF @ lamp.matrix[:3, 3]).tolist(),
            "rotation": [*turn[1:], turn.w],
        }
        glb.json["scenes"][0]["nodes"].append(
            glb.append("nodes", node | {"extensions": {_PUNCTUAL: {"light": len(lights)}}})
        )
        lights.append(light)
        glb.uses(_PUNCTUAL)
