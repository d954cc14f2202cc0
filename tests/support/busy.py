"""A small level with one of each kind of object."""

import bpy
import numpy as np

from . import build

# Upward faces of each kind, which the sun lights fully.
TOPS = [
    (0, -3, 1),
    (3, -3, 1),
    (-3, -3, 1),
    (0.5, 0.5, 1),
    (-0.5, 0.5, 1),
    (-3, 0, 1),
    (3, 0, 1),
    (4.2, 4.2, 2),
    (0.2, 4.2, 2),
]


def busy_scene(tmp_path):
    """One of everything."""
    library = build.collection("Library", linked=False)
    build.box("Linked", at=(0, -3, 0.5), collection=library)
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {library})
    build.empty_scene()
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, loaded):
        loaded.collections = ["Library"]
    bpy.context.scene.collection.children.link(loaded.collections[0])

    build.sun()
    build.world(lambda tree: build.node(tree, "TexGradient").outputs[0], 0.01)
    floor = build.plane(
        size=12, material=build.principled(Base_Color=build.texture(build.image(np.full((2, 2, 3), 0.3))))
    )
    floor.data.uv_layers.active = floor.data.uv_layers.new(name="Detail")
    floor.data.color_attributes.new("Paint", "BYTE_COLOR", "POINT")
    bare = build.mesh("Bare", [(0, 0, 2), (1, 0, 2), (0, 1, 2)], [(0, 1, 2)], at=(4, 4, 0))
    build.add("Bare copy", bare.data, at=(-4, 4, 0))
    build.mesh("Lone", [(0, 0, 2), (1, 0, 2), (0, 1, 2)], [(0, 1, 2)], at=(0, 4, 0))
    rigged = build.box("Rigged", at=(3, 0, 0.5))
    rigged.shape_key_add(name="Basis")
    rigged.shape_key_add(name="Smile").data[0].co.z -= 0.1
    rigged.modifiers.new("Armature", "ARMATURE").object = build.add("Rig", bpy.data.armatures.new("Rig"))
    build.box("Bevelled", at=(-3, 0, 0.5)).modifiers.new("Bevel", "BEVEL")
    kit = build.collection("Kit", linked=False)
    build.box("Crate", collection=kit, at=(0, 0, 0.5))
    build.lamp(energy=0.01, collection=kit, at=(0, 0, 3))
    build.instance_of(kit, at=(3, -3, 0), turn=(0, 0, 30))
    text = bpy.data.curves.new("Text", "FONT")
    text.body, text.align_x, text.align_y, text.size, text.offset = "I", "CENTER", "CENTER", 2, 0.05
    build.add("Text", text, at=(-3, -3, 1))

    def scatter(tree, mesh):
        cube = build.node(tree, "GeometryNodeMeshCube", {0: (0.4, 0.4, 1)})
        return build.node(tree, "GeometryNodeInstanceOnPoints", {0: mesh, "Instance": cube.outputs[0]}).outputs[0]

    build.geometry_nodes(build.plane("Scatter", 1, at=(0, 0, 0.5)), scatter)
    build.select()
