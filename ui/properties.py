"""Settings as Blender properties, made from their one declaration."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty

from ..bake_core.settings import About, Declared, ExportSettings, ObjectSettings, Settings


def _property(default: Any, about: About) -> Any:
    common = {"name": about.label, "description": about.help, "default": default, "options": set()}
    if about.choices:
        return EnumProperty(items=about.choices, **common)
    if isinstance(default, bool):
        return BoolProperty(**common)
    if isinstance(default, int):
        return IntProperty(min=about.low, max=about.high, **common)
    return FloatProperty(min=about.low, max=about.high, unit=about.unit, **common)


def _group(name: str, declared: type[Declared]) -> type:
    properties = {field: _property(default, about) for field, default, about in declared.declared()}
    return type(name, (bpy.types.PropertyGroup,), {"__annotations__": properties})


_GROUPS = (
    (bpy.types.Scene, "lumel", _group("LumelSettings", Settings)),
    (bpy.types.Scene, "lumel_export", _group("LumelExportSettings", ExportSettings)),
    (bpy.types.Object, "lumel", _group("LumelObjectSettings", ObjectSettings)),
)


def register() -> None:
    for owner, name, group in _GROUPS:
        bpy.utils.register_class(group)
        setattr(owner, name, PointerProperty(type=group))


def unregister() -> None:
    for owner, name, group in _GROUPS:
        delattr(owner, name)
        bpy.utils.unregister_class(group)
