"""The glTF. It is exported from copies, in which the lightmap is the second UV map and materials are per page."""

from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np
from mathutils import Matrix

from ...bake_core.numeric.arrays import Floats
from ..blender.arrays import read_array, write_array
from ..blender.meshes import material_indices, viewport_mesh
from ..blender.node_graph import inputs_of, set_inputs
from ..blender.scratch import NAME, Scratch
from ..materials.closures import DEFAULT_ALBEDO
from ..materials.info import material_info
from ..stored.attributes import FIRST_UV_LAYER
from ..stored.modifier import our_modifiers
from ..stored.record import IMAGE, UV_LAYER, UV_NAME, back_layer, back_uvs, color_layer, lightmap_uvs, vertex_light
from .contents import Contents
from .gltf_hooks import Binding, run_exporter
from .two_sided import double_faces

# Gives the material to export in place of a lightmapped one, on a page.
Dress = Callable[[Scratch, bpy.types.Material | None, bpy.types.Image], tuple[bpy.types.Material, Binding]]


def material_copy(scratch: Scratch, material: bpy.types.Material | None) -> bpy.types.Material:
    if material:
        return scratch.keep(material.copy())
    copy, shader = scratch.material("ShaderNodeBsdfPrincipled", (DEFAULT_ALBEDO,) * 3 + (1,))
    shader.inputs["Specular IOR Level"].default_value = 0
    return copy


def write_model(
    context: bpy.types.Context,
    path: Path,
    contents: Contents,
    dress: Dress,
    vertex_scale: float,
    flat: bool,
) -> None:
    """A `flat` model has the lightmap's UVs as its only ones."""
    with Scratch() as scratch:
        model = _Model(scratch, context.evaluated_depsgraph_get(), dress, vertex_scale, flat)
        emptied, repeats = contents.owners.difference(contents.baked), {}
        copies = {obj: model.empty(obj) if obj in emptied else model.copy(obj) for obj in contents.objects}
        collection = scratch.keep(bpy.data.collections.new(NAME))
        for obj, copy in copies.items():
            copy.parent = copies.get(obj.parent)
            if obj.parent in copies:
                copy.parent_type, copy.matrix_parent_inverse = obj.parent_type, obj.matrix_parent_inverse
            elif obj.parent:
                copy.matrix_world = obj.matrix_world
            if obj in contents.copies:
                _, owner, matrices = contents.copies[obj]
                places = np.linalg.pinv(np.array(owner.matrix_world)) @ matrices
                copy.parent, copy.matrix_basis, repeats[copy.name] = (
                    copies[owner],
                    Matrix(places[0].tolist()),
                    places[1:],
                )
            if obj in contents.owners:
                copy.instance_type = "NONE"
            for modifier in copy.modifiers:
                modifier.object = copies.get(modifier.object)
            collection.objects.link(copy)
        context.scene.collection.children.link(collection)
        context.view_layer.update()
        run_exporter(path, collection, model.names | {collection.name: context.scene.name}, model.bindings, repeats)


class _Model:
    def __init__(
        self, scratch: Scratch, depsgraph: bpy.types.Depsgraph, dress: Dress, vertex_scale: float, flat: bool
    ) -> None:
        self._scratch, self._depsgraph, self._dress, self._vertex_scale, self._flat = (
            scratch,
            depsgraph,
            dress,
            vertex_scale,
            flat,
        )
        self._materials: dict[tuple[object, object, bool], bpy.types.Material] = {}
        self._unbaked: dict[bpy.types.Mesh, bpy.types.Mesh] = {}
        self.names: dict[str, str] = {}
        self.bindings: dict[str, Binding] = {}

    def copy(self, obj: bpy.types.Object) -> bpy.types.Object:
        shown = viewport_mesh(obj, self._depsgraph)
        if shown is None or not shown.polygons:
            copy = self._scratch.keep(obj.copy())
            copy.modifiers.clear()
        else:
            copy = self._mesh_copy(obj)
        copy.hide_viewport = False
        self.names[copy.name] = obj.name
        return copy

    def empty(self, obj: bpy.types.Object) -> bpy.types.Object:
        """For an object that has no more than a place of its own."""
        copy = self._scratch.keep(obj.copy() if obj.type == "EMPTY" else bpy.data.objects.new(obj.name, None))
        copy.matrix_basis, copy.hide_viewport, self.names[copy.name] = obj.matrix_basis, False, obj.name
        return copy

    def _mesh_copy(self, obj: bpy.types.Object) -> bpy.types.Object:
        """A mesh with no other modifier keeps its rig and shape keys. Any other is as the viewport shows it."""
        rigged = obj.type == "MESH" and all(modifier.type == "ARMATURE" for modifier in obj.modifiers)
        shareable = rigged and not (obj.get(IMAGE) or color_layer(obj) or our_modifiers(obj))
        if shareable and obj.data in self._unbaked:
            mesh = self._unbaked[obj.data]
        elif rigged:
            mesh = self._scratch.keep(obj.data.copy())
        else:
            evaluated = obj.evaluated_get(self._depsgraph)
            mesh = self._scratch.keep(
                bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=self._depsgraph)
            )
        if shareable:
            self._unbaked[obj.data] = mesh
        self.names[mesh.name] = obj.name if obj.data.name.startswith(".") else obj.data.name

        if obj.type == "MESH":
            copy = self._scratch.keep(obj.copy())
            copy.data = mesh
            for modifier in our_modifiers(copy):
                if inputs_of(modifier).get("Mesh"):  # removing the modifier would leave that object a user
                    set_inputs(modifier, {"Mesh": None})
            if not rigged:
                copy.modifiers.clear()
        else:
            copy = self._scratch.keep(bpy.data.objects.new(obj.name, mesh))
            copy.matrix_basis = obj.matrix_basis
        materials = [
            slot.material and slot.material.original for slot in obj.evaluated_get(self._depsgraph).material_slots
        ] or [None]
        uvs, light = lightmap_uvs(obj, mesh), vertex_light(obj, mesh)
        backs = back_uvs(obj, mesh)
        if backs is not None:
            mesh.attributes.remove(mesh.attributes[back_layer(obj)])
        self._set_colors(mesh, materials, light)
        if uvs is not None:
            self._set_uvs(mesh, obj.get(UV_NAME, UV_LAYER), uvs)
        if uvs is not None or light is not None:
            for _ in range(len(mesh.materials), len(materials)):
                mesh.materials.append(None)
            for slot, material in zip(copy.material_slots, materials, strict=False):
                slot.link = "DATA"
                slot.material = self._material(material, obj.get(IMAGE) if uvs is not None else None)
        if uvs is not None and backs is not None:
            double_faces(mesh, NAME, uvs, backs)
            indices = material_indices(mesh)
            for material in materials:
                mesh.materials.append(self._material(material, obj[IMAGE], culled=True))
            write_array(mesh.attributes["material_index"].data, "value", indices, np.int32)
        return copy

    def _material(
        self, material: bpy.types.Material | None, page: bpy.types.Image | None, culled: bool = False
    ) -> bpy.types.Material:
        if (material, page, culled) not in self._materials:
            if page:
                copy, binding = self._dress(self._scratch, material, page)
            else:
                copy = material_copy(self._scratch, material)
                binding = Binding(
                    material.name if material else "Default", {"vertex_scale": self._vertex_scale}, unlit=True
                )
            copy.use_backface_culling |= culled
            self._materials[material, page, culled], self.bindings[copy.name] = copy, binding
        return self._materials[material, page, culled]

    def _set_uvs(self, mesh: bpy.types.Mesh, name: str, uvs: Floats) -> None:
        """glTF numbers UV maps in their order."""
        layers = {layer.name: read_array(mesh.attributes[layer.name].data, "vector", 2) for layer in mesh.uv_layers}
        rendered = next((layer.name for layer in mesh.uv_layers if layer.active_render), "")
        if rendered != name and next(iter(layers)) != name:
            del layers[name]
        for _ in range(len(mesh.uv_layers)):
            mesh.uv_layers.remove(mesh.uv_layers[0])
        kept = [] if self._flat else list(layers.items()) or [(FIRST_UV_LAYER, 0 * uvs)]
        for layer, values in [*kept[:1], (NAME, uvs), *kept[1:]][:8]:
            mesh.uv_layers.new(name=layer, do_init=False).active_render = layer == rendered
            write_array(mesh.attributes[layer].data, "vector", values)

    def _set_colors(
        self, mesh: bpy.types.Mesh, materials: list[bpy.types.Material | None], light: Floats | None
    ) -> None:
        """Leave one colour attribute for COLOR_0, at most: the light, or that which a material reads."""
        default = mesh.attributes.default_color_name
        read = (
            {
                name or default
                for material in materials
                for kind, name in material_info(material).inputs
                if kind == "attribute"
            }
            if mesh.color_attributes
            else set()
        )
        kept = (
            ""
            if light is not None or self._flat
            else next((name for name in mesh.color_attributes.keys() if name in read), "")
        )
        for name in set(mesh.color_attributes.keys()) - {kept}:
            mesh.attributes.remove(mesh.attributes[name])
        if light is not None:
            kept = mesh.attributes.new(NAME, "FLOAT_COLOR", "CORNER").name
            write_array(
                mesh.attributes[kept].data,
                "color",
                np.pad(np.clip(light / self._vertex_scale, 0, 1), ((0, 0), (0, 1)), constant_values=1),
            )
        mesh.attributes.active_color_name = mesh.attributes.default_color_name = kept
