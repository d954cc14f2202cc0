"""Imports run one way, and every control explains itself."""

import ast

import bpy
import pytest
from support import addon

# A folder or a file may import from the rows before its own. Folders of one row know nothing of each other.
LAYERS = [
    ["bake_core/numeric"],
    [f"bake_core/{name}" for name in ("__init__", "errors", "limits", "quality", "result", "scene", "settings")],
    ["bake_core/trace"],
    ["bake_core/light", "bake_core/atlas", "bake_core/post"],
    ["bake_core/texels"],
    ["bake_core/level", "bake_core/passes"],
    ["bake_core/outputs", "bake_core/page_lighting"],
    ["bake_core/pipeline"],
    ["bake_core/process"],
    ["operators/blender"],
    ["operators/stored"],
    ["operators/materials"],
    ["operators/read", "operators/write", "operators/export"],
    ["operators/session"],
    [f"operators/{name}" for name in ("__init__", "api", "bake", "buttons", "properties")],
    ["operators/cli"],
    ["ui"],
]
SOURCES = [
    path.relative_to(addon.CHECKOUT)
    for folder in ("bake_core", "operators", "ui")
    for path in (addon.CHECKOUT / folder).rglob("*.py")
]


def imports(source):
    for node in ast.walk(ast.parse((addon.CHECKOUT / source).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = [
                *(source.parts[: -node.level] if node.level else ()),
                *filter(None, (node.module or "").split(".")),
            ]
            yield from ("/".join([*module, alias.name] if node.module is None else module) for alias in node.names)


def place(name):
    """The row, and the entry in it."""
    [found] = [
        (row, entry) for row, entries in enumerate(LAYERS) for entry in entries if f"{name}/".startswith(f"{entry}/")
    ]
    return found


def test_imports_run_one_way():
    for source in SOURCES:
        row, entry = place(source.with_suffix("").as_posix())
        for name in imports(source):
            assert not (entry.startswith("bake_core") and name.startswith(("bpy", "bmesh", "mathutils"))), source
            if name.startswith(("bake_core/", "operators/", "ui/")):
                its_row, its_entry = place(name)
                are_files = not (addon.CHECKOUT / entry).is_dir()
                assert its_row < row or its_entry == entry or (its_row == row and are_files), f"{source} imports {name}"


def test_no_import_cycles():
    import graphlib

    graph = {source.with_suffix("").as_posix(): set(imports(source)) for source in SOURCES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(SOURCES)


def test_blenders_side_never_imports_numba():
    graph = {source.with_suffix("").as_posix(): set(imports(source)) for source in SOURCES}
    reached = [name for name in graph if not name.startswith("bake_core")]
    for name in reached:
        # The farm imports the engine only on a cluster's workers.
        reached += [other for other in graph.get(name, ()) if other not in reached and name != "bake_core/process/farm"]
    assert "bake_core/settings" in reached and not [name for name in reached if name.startswith(("numba", "llvmlite"))]


@pytest.mark.parametrize(
    "name", ["bake", "cancel", "clear", "export", "make_real", "mark_dynamic", "select", "show_atlas"]
)
def test_operators_and_settings_have_tooltips(name):
    kind = getattr(bpy.ops.lumel, name).get_rna_type()
    assert kind.description and all(each.description for each in kind.properties if each.identifier != "rna_type")


def test_extension_can_be_disabled_and_enabled():
    bpy.ops.preferences.addon_disable(module=addon.EXTENSION)
    assert not hasattr(bpy.context.scene, "lumel")
    bpy.ops.preferences.addon_enable(module=addon.EXTENSION)
    assert bpy.context.scene.lumel.size == 1024
