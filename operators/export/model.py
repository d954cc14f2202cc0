"""The glTF's meshes, each on its node."""

from collections import defaultdict
from collections.abc import Callable

import bpy

from ...bake_core.numeric.arrays import Floats
from .blender_part import BlenderPart
from .contents import Drawn, SharedMesh
from .hierarchy import Hierarchy
from .primitives import Dress, Primitives


def build_model(
    context: bpy.types.Context, part: BlenderPart, contents: list[Drawn],
    dress: Callable[[bpy.types.Material | None, Drawn], Dress], vertex_scale: float,
) -> None:  # fmt: skip
    """Complete the part's glTF, and name each of the contents after its node."""
    glb, hierarchy, lights = part.glb, Hierarchy(context, part), defaultdict[SharedMesh, dict[int, Floats]](dict)
    seats = [hierarchy.seat_of(drawn) for drawn in contents]
    for drawn, seat in zip(contents, seats, strict=True):
        rest = part.shapes.get(seat.object)
        if rest and len(rest.mesh.corner_vertices) == len(drawn.shape.mesh.corner_vertices):
            drawn.shape, rest.slots = rest, drawn.shape.slots
        lights[drawn.shape] |= {} if drawn.light is None else {id(drawn.light): drawn.light}
    shapes = {shape: Primitives(glb, shape, list(each.values()), vertex_scale) for shape, each in lights.items()}
    meshes: dict[object, int] = {}
    for drawn, seat in zip(contents, seats, strict=True):
        key = drawn.shape, id(drawn.light), drawn.materials
        if key not in meshes:
            meshes[key] = glb.append(
                "meshes", shapes[drawn.shape].of(drawn, [dress(material, drawn) for material in drawn.materials])
            )
        node = glb.json["nodes"][seat.node]
        node["mesh"], drawn.name = meshes[key], node["name"]
        if "JOINTS_0" in drawn.shape.columns:
            node["skin"] = seat.skin
    hierarchy.finish()
