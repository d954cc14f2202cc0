"""Settings as Blender properties, made from their one declaration."""

from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, PointerProperty

from ..bake_core.settings import About, CollectionSettings, Declared, ExportSettings, ObjectSettings, Settings


def _property(default: Any, about: About, options: set[str]) -> Any:
    common = {"name": about.label, "description": about.help, "default": default, "options": options}
    if about.choices:
        return EnumProperty(items=about.choices, **common)
    if isinstance(default, bool):
        return BoolProperty(**common)
    if isinstance(default, int):
        return IntProperty(min=about.low, max=about.high, **common)
    return FloatProperty(min=about.low, max=about.high, unit=about.unit, **common)


def properties_of(declared: type[Declared], *options: str) -> dict[str, Any]:
    return {name: _property(default, about, set(options)) for name, default, about in declared.declared()}


def given_to(operator: bpy.types.Operator, declared: type[Declared]) -> dict[str, Any]:
    """The settings that an operator's caller passed."""
    return {
        name: getattr(operator, name) for name, _, _ in declared.declared() if operator.properties.is_property_set(name)
    }


def _group(name: str, declared: type[Declared]) -> type:
    return type(name, (bpy.types.PropertyGroup,), {"__annotations__": properties_of(declared)})


_GROUPS = (
    (bpy.types.Scene, "lumel", _group("LumelSettings", Settings)),
    (bpy.types.Scene, "lumel_export", _group("LumelExportSettings", ExportSettings)),
    (bpy.types.Object, "lumel", _group("LumelObjectSettings", ObjectSettings)),
    (bpy.types.Collection, "lumel", _group("LumelCollectionSettings", CollectionSettings)),
)


def register() -> None:
    """Does nothing if they are there, so the API can call it too."""
    for owner, name, group in _GROUPS:
        if not hasattr(owner, name):
            bpy.utils.register_class(group)
            setattr(owner, name, PointerProperty(type=group))


def unregister() -> None:
    for owner, name, group in _GROUPS:
        if group.is_registered:  # type: ignore[attr-defined]
            delattr(owner, name)
            bpy.utils.unregister_class(group)
