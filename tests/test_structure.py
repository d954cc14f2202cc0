"""Imports run one way, and every control explains itself."""

import ast

import bpy
import pytest
from support import addon

# Each layer may import those before it.
LAYERS = [
    "bake_core/trace",
    "bake_core/light",
    "bake_core/atlas",
    "bake_core/post",
    "operators/read",
    "operators/write",
    "operators/cli",
    "ui",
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


def layer(name):
    return next((number for number, prefix in enumerate(LAYERS) if name.startswith(prefix)), None)


def test_imports_run_one_way():
    for source in SOURCES:
        own = layer(source.as_posix())
        for name in imports(source):
            if source.parts[0] == "bake_core":
                assert not name.startswith(("bpy", "mathutils", "operators", "ui")), f"{source} imports {name}"
            elif source.parts[0] == "operators":
                assert not name.startswith("ui"), f"{source} imports {name}"
            assert own is None or (layer(name) or 0) <= own, f"{source} imports {name}"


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


@pytest.mark.parametrize("name", ["bake", "cancel", "clear", "export", "select", "show_atlas"])
def test_operators_and_settings_have_tooltips(name):
    kind = getattr(bpy.ops.lumel, name).get_rna_type()
    assert kind.description and all(each.description for each in kind.properties if each.identifier != "rna_type")


def test_extension_can_be_disabled_and_enabled():
    bpy.ops.preferences.addon_disable(module=addon.EXTENSION)
    assert not hasattr(bpy.context.scene, "lumel")
    bpy.ops.preferences.addon_enable(module=addon.EXTENSION)
    assert bpy.context.scene.lumel.size == 1024
