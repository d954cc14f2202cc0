"""Running Blender's glTF exporter with hooks that bind the lightmaps."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import bpy
import numpy as np
from mathutils import Matrix

from ...bake_core.errors import BakeError
from ...bake_core.numeric.arrays import Floats

TO_GLTF = np.array([(1, 0, 0, 0), (0, 0, 1, 0), (0, -1, 0, 0), (0, 0, 0, 1)])  # Z up to Y up


class Binding(NamedTuple):
    """What an exported material is given."""

    name: str
    extras: dict[str, Any]
    lightmap: str = ""  # file name
    intensity: float = 1.0
    unlit: bool = False


class glTF2ExportUserExtension:
    names: ClassVar[dict[str, str]] = {}  # of the copies of objects and meshes, to those of the originals
    bindings: ClassVar[dict[str, Binding]] = {}  # by the name of a material's copy
    repeats: ClassVar[dict[str, Floats]] = {}  # by the name of an object's copy: its further places in its parent

    def __init__(self) -> None:
        from io_scene_gltf2.io.com import gltf2_io
        from io_scene_gltf2.io.com.gltf2_io_extensions import Extension

        self._gltf, self._extension = gltf2_io, Extension
        self._textures: dict[str, Any] = {}

    def gather_material_hook(self, material: Any, blender_material: Any, export_settings: Any) -> None:
        binding = self.bindings.get(material.name)
        if binding is None:
            return
        material.extensions = dict(material.extensions or {})
        if binding.unlit:
            material.extensions = {"KHR_materials_unlit": self._extension("KHR_materials_unlit", {}, False)}
        if binding.lightmap:
            intensity = binding.intensity * (1 if "KHR_materials_unlit" in material.extensions else 3.141592653589793)
            lightmap = {"index": self._texture(binding.lightmap), "texCoord": 1, "intensity": intensity}
            material.extensions["MOZ_lightmap"] = self._extension("MOZ_lightmap", lightmap, False)

    gather_material_unlit_hook = gather_material_hook

    def gather_gltf_extensions_hook(self, gltf: Any, export_settings: Any) -> None:
        for parent in [node for node in gltf.nodes if node.children]:
            for child in [gltf.nodes[number] for number in parent.children]:
                for matrix in self.repeats.get(child.name, ()):
                    parent.children.append(len(gltf.nodes))
                    gltf.nodes.append(self._node_at(child, matrix))
        for item in (*gltf.nodes, *gltf.meshes):
            item.name = self.names.get(item.name, item.name)
        for material in gltf.materials:
            if binding := self.bindings.get(material.name):
                material.name, material.extras = binding.name, {"lumel": binding.extras}

    def _node_at(self, like: Any, matrix: Floats) -> Any:
        place, turn, size = Matrix((TO_GLTF @ matrix @ TO_GLTF.T).tolist()).decompose()
        node = self._gltf.Node.from_dict({"name": like.name, "mesh": like.mesh})
        node.translation, node.rotation, node.scale = list(place), [*turn[1:], turn.w], list(size)
        return node

    def _texture(self, file: str) -> Any:
        if file not in self._textures:
            radiance = file.endswith(".hdr")
            image = self._gltf.Image.from_dict(
                {"uri": file, "mimeType": "image/vnd.radiance" if radiance else "image/png"}
            )
            texture = self._textures[file] = self._gltf.Texture.from_dict({})
            # Linear, without mip maps, and clamped.
            texture.sampler = self._gltf.Sampler.from_dict(
                {"magFilter": 9729, "minFilter": 9729, "wrapS": 33071, "wrapT": 33071}
            )
            if radiance:
                texture.extensions = {"MOZ_texture_rgbe": self._extension("MOZ_texture_rgbe", {"source": image}, False)}
            else:
                texture.source = image
        return self._textures[file]


def run_exporter(
    path: Path,
    collection: bpy.types.Collection,
    names: dict[str, str],
    bindings: dict[str, Binding],
    repeats: dict[str, Floats],
) -> None:
    """The exporter takes hooks from the modules of enabled add-ons, so this module is listed as one meanwhile."""
    preferences = bpy.context.preferences
    if "io_scene_gltf2" not in preferences.addons:
        raise BakeError("Export needs Blender's glTF add-on, which is off. Enable it in Preferences > Add-ons.")
    export: Callable[..., object] = bpy.ops.export_scene.gltf
    was_dirty, entry = preferences.is_dirty, preferences.addons.new()
    entry.module = __name__
    glTF2ExportUserExtension.names, glTF2ExportUserExtension.bindings = names, bindings
    glTF2ExportUserExtension.repeats, scene = repeats, bpy.context.scene
    frame = scene.frame_current, scene.frame_subframe
    try:
        export(
            filepath=str(path),
            export_format="GLB",
            collection=collection.name,
            use_active_scene=True,
            export_cameras=True,
            export_current_frame=True,
            export_vertex_color="ACTIVE",
            export_all_vertex_colors=False,
        )
    finally:
        preferences.addons.remove(entry)
        preferences.is_dirty = was_dirty
        if frame != (scene.frame_current, scene.frame_subframe):
            scene.frame_set(frame[0], subframe=frame[1])
