"""Pictures of a bake, in which no light is computed: each surface glows with its colour times its baked light."""

import bpy

from . import build
from .measure import set_up_cycles


def _glow(material, obj, layer, textured):
    material = material.copy() if material else build.matte(0.8)
    tree = material.node_tree
    base = tree.get_output_node("CYCLES").inputs["Surface"].links[0].from_node.inputs[0]
    color = (base.links[0].from_socket if base.links else base.default_value[:3]) if textured else 1.0
    if "lightmap_image" in obj:
        image = obj["lightmap_layers"][layer] if layer else obj["lightmap_image"]
        light = build.node(
            tree,
            "TexImage",
            {0: build.node(tree, "UVMap", uv_map="Lightmap").outputs[0]},
            image=image,
            extension="EXTEND",
        )
    else:
        light = build.node(tree, "Attribute", attribute_name="LightmapColor")
    product = build.node(tree, "MixRGB", {0: 1, 1: color, 2: light.outputs[0]}, blend_type="MULTIPLY")
    material.cycles.emission_sampling = "NONE"
    return build.wire(material, lambda tree: build.node(tree, "Emission", {0: product.outputs[0]}))


def render_baked(path, size=(1280, 720), layer=None, textured=True, view="Standard", exposure=0.0, samples=8):
    """From the scene's camera. It changes the open file, so save first."""
    scene, depsgraph = bpy.context.scene, bpy.context.evaluated_depsgraph_get()
    shown = [obj for obj in scene.objects if "lumel_bake" in obj and obj.type == "MESH" and obj.visible_get()]
    meshes = [(bpy.data.meshes.new_from_object(obj.evaluated_get(depsgraph)), obj.matrix_world.copy()) for obj in shown]
    for obj in scene.objects:
        obj.hide_render = obj.type != "CAMERA"
    for obj, (mesh, matrix) in zip(shown, meshes, strict=True):
        materials = [_glow(slot.material, obj, layer, textured) for slot in obj.material_slots] or [
            _glow(None, obj, layer, textured)
        ]
        for index, material in enumerate(materials):
            if index == len(mesh.materials):
                mesh.materials.append(None)
            mesh.materials[index] = material
        build.add("Lit", mesh).matrix_world = matrix
    set_up_cycles(samples, 0)
    scene.render.resolution_x, scene.render.resolution_y, scene.render.resolution_percentage = *size, 100
    scene.view_settings.view_transform, scene.view_settings.exposure, scene.render.dither_intensity = view, exposure, 0
    scene.render.image_settings.file_format = "JPEG" if path.suffix == ".jpg" else "PNG"
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)
