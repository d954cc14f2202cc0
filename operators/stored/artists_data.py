"""Digests of the artist's data, which change when anything does that could change the light.

They are taken from the data as it is stored, not as it is evaluated, so no bake is needed to compare them, and what
the viewport hides or simplifies does not count. Lumel's own data is left out.
"""

import re
import zlib
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import bpy
from mathutils import Matrix

from ..blender.arrays import read_array, read_pixels
from ..blender.files import file_hash
from ..blender.image_files import image_files, image_path
from ..blender.linking import linked_members
from ..blender.meshes import attribute_values
from ..blender.node_graph import all_nodes
from .digests import digest, forget_mesh_facts, mesh_digest, mesh_fact, rounded
from .images import layer_of
from .modifier import our_modifiers
from .roles import Roles, named_lod

# Properties that only the interface uses, or that are results.
_SKIPPED = re.compile(
    r"rna_type|(show|open|ui|active|select|hide|bake)(_(?!render$).*|s)?|name|is_active|is_override_data|panels|tag|"
    r"use_pin_to_last|persistent_uid|frame_current|(child_)?particles|point_cache|animation_data|edit_format|trail_count"
)
_COMMON = [bpy.types.ID, bpy.types.Node]  # whose own properties have no bearing on light
_DEEPEST = 5
_OBJECT = (
    "type", "visible_shadow", "visible_diffuse", "lightgroup", "pass_index", "color", "instance_type",
    "instance_collection", "show_instancer_for_render", "use_instance_vertices_rotation", "use_instance_faces_scale",
    "instance_faces_scale", "data",
)  # fmt: skip
_TIMED = "BUILD", "WAVE", "EXPLODE", "CLOTH", "SOFT_BODY", "FLUID", "DYNAMIC_PAINT", "MESH_CACHE", "MESH_SEQUENCE_CACHE"
_USE_NODES = ("use_nodes",) * (bpy.app.version < (5, 0, 0))
_CHOSEN = {
    bpy.types.Material: ("diffuse_color", "use_backface_culling", "pass_index", "node_tree", *_USE_NODES),
    bpy.types.World: ("color", "lightgroup", "node_tree", "cycles_visibility", *_USE_NODES),
}
_WALKED = (
    bpy.types.Light, bpy.types.Curve, bpy.types.MetaBall, bpy.types.Lattice, bpy.types.Texture,
    bpy.types.ParticleSettings,
)  # fmt: skip

_others: dict[int, str] = {}  # by session_uid: those that depend on no object
_properties: dict[str, list[tuple[str, Any]]] = {}


def forget_digests(changed: Iterable[bpy.types.ID] | None = None) -> None:
    if changed is None:
        forget_mesh_facts(None)
        _others.clear()
    for data in changed or ():
        if isinstance(data, bpy.types.Mesh):
            forget_mesh_facts(data)
        elif not isinstance(data, bpy.types.Object | bpy.types.Scene | bpy.types.Collection):
            _others.clear()


@lru_cache(maxsize=4096)
def _file_digest(path: str, version: tuple[int, int]) -> str:
    return file_hash(Path(path))


def _plays(data: bpy.types.ID) -> bool:
    return isinstance(data, bpy.types.Image) and data.source in ("SEQUENCE", "MOVIE")


def _image_digest(image: bpy.types.Image) -> Any:
    if layer_of(image):
        return "a page"
    if image.is_dirty:
        return digest(read_pixels(image))
    content = [zlib.crc32(each.packed_file.data) for each in image.packed_files] or "".join(
        _file_digest(str(path), (path.stat().st_mtime_ns, path.stat().st_size)) for path in image_files(image)
    )
    return (
        content or (image_path(image).name, image.generated_color[:]),
        image.colorspace_settings.name,
        image.alpha_mode,
        _plays(image) and bpy.context.scene.frame_current,
    )


def _properties_of(kind: bpy.types.Struct) -> list[tuple[str, Any]]:
    """The name and the default of each that could matter."""
    if kind.identifier in _properties:
        return _properties[kind.identifier]
    common = {each.identifier for base in _COMMON for each in base.bl_rna.properties if _extends(kind, base)} - {"mute"}
    found = [
        (each.identifier, getattr(each, "default", None))
        for each in kind.properties
        if (each.type in ("POINTER", "COLLECTION") or not each.is_readonly)
        and not (
            _SKIPPED.fullmatch(each.identifier) or each.identifier in common or getattr(each, "is_deprecated", False)
        )
    ]
    # The type of a modifier's inputs changes with its node group.
    return _properties.setdefault(kind.identifier, found) if hasattr(bpy.types, kind.identifier) else found


def _extends(kind: bpy.types.Struct | None, base: Any) -> bool:
    return kind is not None and (kind.identifier == base.bl_rna.identifier or _extends(kind.base, base))


class Digests:
    """Valid until the data changes."""

    def __init__(self, roles: Roles) -> None:
        self._roles = roles
        self._known: dict[bpy.types.ID, str] = {}
        self._properties_read = cache(_properties_read)
        if any(image.is_dirty and not layer_of(image) for image in bpy.data.images):  # painting tells nobody
            _others.clear()
        self._placed = 0  # counts uses of what may depend on an object or on the frame

    def of(self, data: bpy.types.ID | None) -> str:
        if data is None:
            return ""
        if isinstance(data, bpy.types.Mesh):
            return str(mesh_fact(data, "digest", mesh_digest))
        if data.session_uid in _others:
            return _others[data.session_uid]
        placed = self._placed
        self._placed += isinstance(data, bpy.types.Object | bpy.types.Collection) or data in self._known or _plays(data)
        if data not in self._known:
            self._known[data] = "itself"
            self._known[data] = digest(repr(self._describe(data)))
        if placed == self._placed and not data.is_embedded_data:
            _others[data.session_uid] = self._known[data]
        return self._known[data]

    def _describe(self, data: Any) -> Any:
        match data:
            case bpy.types.Object():
                return self._object(data)
            case bpy.types.Image():
                return _image_digest(data)
            case bpy.types.NodeTree():
                return self._tree(data)
            case bpy.types.Collection():
                members = [(self.of(each), each.hide_render) for each in (*data.objects, *data.children)]
                links = [
                    each.light_linking.link_state for each in (*data.collection_objects, *data.collection_children)
                ]
                return members, links, data.instance_offset[:]
            case bpy.types.Key():
                return [
                    (key.value, key.mute, key.vertex_group, digest(read_array(key.data, "co", 3)))
                    for key in data.key_blocks
                ]
        if type(data) in _CHOSEN:
            return [self._value(getattr(data, name, None)) for name in _CHOSEN[type(data)]]
        if isinstance(data, _WALKED):
            return self._struct(data, 0)
        arrays = map(attribute_values, getattr(data, "attributes", ()))
        return digest(*(values for values in arrays if values is not None))

    def _object(self, obj: bpy.types.Object) -> Any:
        ours, settings = our_modifiers(obj), obj.lumel
        modifiers = [each for each in obj.modifiers if each.show_render and each not in ours]
        described = [
            digest(rounded(_world_matrix(obj))),
            [self._value(getattr(obj, name)) for name in _OBJECT],
            [self.of(slot.material) for slot in obj.material_slots],
            [(self._struct(each, 0), self._inputs(each)) for each in modifiers],
            self.of(getattr(obj.data, "shape_keys", None)),
            (self._roles.of(obj), self._roles.scale(obj), settings.sides, settings.target, settings.lamp),
            settings.use_name and (named_lod(obj) or (None, None))[1],
            linked_members(obj),
        ]
        if obj.pose:
            described.append(digest(rounded(read_array(obj.pose.bones, "matrix", 16))))
        if obj.instance_type in ("VERTS", "FACES"):
            described.append([self.of(child) for child in obj.children])
        if obj.type == "MESH" and obj.vertex_groups and (modifiers or obj.data.shape_keys):
            described.append(mesh_fact(obj.data, "weights", _weights_digest))
        if any(map(_is_timed, modifiers)):
            described.append(bpy.context.scene.frame_current)
        read = {each for slot in obj.material_slots for each in self._properties_read(slot.material)}
        return described + [
            self._value(holder.get(name))
            for name, is_global in sorted(read)
            for holder in (global_holders() if is_global else (obj, obj.data))
            if holder
        ]

    def _inputs(self, modifier: bpy.types.Modifier) -> Any:
        """Before Blender 5.2, those of a node modifier are custom properties."""
        is_custom = modifier.type == "NODES" and not hasattr(modifier, "properties")
        return is_custom and [self._value(value) for _, value in sorted(modifier.items())]

    def _tree(self, tree: bpy.types.NodeTree) -> Any:
        links = [
            (
                link.from_node.name,
                link.from_socket.identifier,
                link.to_node.name,
                link.to_socket.identifier,
                link.is_muted,
            )
            for link in tree.links
        ]
        linked = {name for link in links for name in (link[0], link[2])}
        nodes = [
            (
                node.name,
                self._struct(node, 0),
                [self._value(getattr(each, "default_value", 0)) for each in (*node.inputs, *node.outputs)],
            )
            for node in sorted(tree.nodes, key=lambda node: node.name)
            if node.name in linked
        ]
        return sorted(links), nodes

    def _struct(self, struct: Any, depth: int) -> Any:
        """Without defaults, so that a property that a later Blender adds changes nothing."""
        values = (
            (name, self._value(getattr(struct, name), depth + 1), default)
            for name, default in _properties_of(struct.bl_rna)
        )
        return [(name, value) for name, value, default in values if value != default and value != []]

    def _value(self, value: Any, depth: int = 1) -> Any:
        if value is None or isinstance(value, int | float | str):
            return value
        if isinstance(value, bpy.types.ID):
            return self.of(value)
        if isinstance(value, bpy.types.bpy_struct):
            return self._struct(value, depth) if depth < _DEEPEST and not isinstance(value, bpy.types.Node) else None
        return [self._value(each, depth) for each in (sorted(value) if isinstance(value, set) else value)]


def _weights_digest(mesh: bpy.types.Mesh) -> str:
    return digest(rounded([(each.group, each.weight) for vertex in mesh.vertices for each in vertex.groups]))


def _is_timed(modifier: bpy.types.Modifier) -> bool:
    """Its result depends on the frame."""
    if modifier.type == "PARTICLE_SYSTEM":
        return bool(modifier.particle_system.settings.type == "EMITTER")
    nodes = all_nodes(modifier.node_group) if modifier.type == "NODES" else ()
    return modifier.type in _TIMED or any(node.bl_idname.endswith(("SceneTime", "SimulationOutput")) for node in nodes)


def _properties_read(material: bpy.types.Material | None) -> list[tuple[str, bool]]:
    """The name of each, and whether it is the view layer's rather than the object's."""
    return [
        (node.attribute_name, node.attribute_type == "VIEW_LAYER")
        for node in all_nodes(material and material.node_tree)
        if node.type == "ATTRIBUTE" and node.attribute_type != "GEOMETRY"
    ]


def global_holders() -> tuple[Any, ...]:
    """Where an Attribute node of the View Layer type looks for its property, in order."""
    return bpy.context.view_layer, bpy.context.scene, bpy.context.scene.world


def _world_matrix(obj: bpy.types.Object) -> Matrix:
    """Where it can be, from its own transform: Blender updates `matrix_world` only for what the viewport evaluates."""
    if obj.constraints or obj.rigid_body or obj.parent_type != "OBJECT":
        return obj.matrix_world
    return _world_matrix(obj.parent) @ obj.matrix_parent_inverse @ obj.matrix_basis if obj.parent else obj.matrix_basis
