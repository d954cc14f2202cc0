"""Everything in the open file that an artist could notice, as plain values."""

import bpy
import numpy as np

_DERIVED = {
    "rna_type", "session_uid", "tag", "execution_time", "is_dirty", "has_data", "bindcode", "preview", "original",
    "loop_triangles", "loop_triangle_polygons", "corner_normals", "vertex_normals", "polygon_normals", "depsgraph",
    "node_warnings", "dimensions", "bound_box", "internal_links", "frame_duration", "pixels", "render_slots",
    "lumel", "lumel_export", "is_library_indirect", "is_evaluated", "type_recast",
}  # fmt: skip
# In Blender 4, reading these adds attributes to the mesh, or crashes.
_UNSAFE = {"pin", "vertex_selection", "edge_selection", "uv_sculpt"}
if bpy.app.version < (4, 3, 0):  # copying a scene or a material counts users twice there, until the next load or undo
    _DERIVED.add("users")
_NOT_THE_FILE = {"window_managers", "screens", "workspaces", "brushes", "all_ids"}


def _walk(value, path, found, seen, top=False):
    if isinstance(value, bpy.types.ID) and not top and not value.is_embedded_data:
        found[path] = value.name_full
    elif isinstance(value, bpy.types.bpy_struct):
        key = value.as_pointer(), type(value)
        if key not in seen:
            seen.add(key)
            for name in sorted({each.identifier for each in value.bl_rna.properties} - _DERIVED - _UNSAFE):
                _walk(getattr(value, name), f"{path}.{name}", found, seen)
    elif isinstance(value, bpy.types.bpy_prop_collection):
        found[path] = len(value)
        for index, item in enumerate(value):
            _walk(item, f"{path}[{index}]", found, seen)
        for name in ("active_index", "active_color_name", "default_color_name"):
            found[f"{path}.{name}"] = getattr(value, name, None)
    else:
        found[path] = (
            sorted(value)
            if isinstance(value, set)
            else value
            if isinstance(value, str | bytes)
            else np.array(value).tolist()
        )


def fingerprint():
    bpy.context.view_layer.update()
    found = {}
    for kind in sorted(
        {each.identifier for each in bpy.data.bl_rna.properties if each.type == "COLLECTION"} - _NOT_THE_FILE
    ):
        for block in getattr(bpy.data, kind):
            path = f"{kind}[{block.name_full}]"
            _walk(block, path, found, set(), top=True)
            found[f"{path} custom"] = sorted(
                set(block.keys()) - {"lumel", "lumel_export", "cycles", "cycles_visibility", "cycles_curves"}
            )
    for obj in bpy.context.view_layer.objects:
        found[f"state of {obj.name}"] = obj.hide_get(), obj.select_get()
    return found


def differences(before, after):
    return {
        key: (before.get(key), after.get(key))
        for key in before.keys() | after.keys()
        if repr(before.get(key)) != repr(after.get(key))
    }
