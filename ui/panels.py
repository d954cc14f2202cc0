"""The Lumel tab of the 3D Viewport's sidebar."""

import textwrap

import bpy

from ..bake_core.errors import Notice
from ..bake_core.process.messages import COMPILING
from ..operators.session.activity import activity
from ..operators.session.job import Job, Summary
from ..operators.session.overview import Overview
from ..operators.session.selection import selected_objects
from ..operators.stored.roles import Roles, is_named_hull, named_lod
from .live_mode import state
from .status import current_overview

_MOST_NOTICES, _MOST_MOVERS, _MOST_LINES = 8, 3, 12
_CHARACTER_WIDTH = 6.0  # pixels, at a scale of 1


def _wrapped(layout: bpy.types.UILayout, context: bpy.types.Context, text: str, icon: str = "NONE") -> None:
    width = max(int((context.region.width / context.preferences.system.ui_scale - 70) / _CHARACTER_WIDTH), 12)
    column = layout.column(align=True)
    column.scale_y = 0.85
    for number, line in enumerate(textwrap.wrap(text, width, max_lines=_MOST_LINES, placeholder="…")):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def _draw_progress(layout: bpy.types.UILayout, context: bpy.types.Context, job: Job) -> None:
    stage, done, compiling = job.progress
    left = job.seconds_left()
    layout.progress(factor=done, text=stage if left is None else f"{stage}, {left + 0.5:.0f} s left")
    if compiling:
        _wrapped(layout, context, COMPILING, "INFO")


def _draw_figures(layout: bpy.types.UILayout, overview: Overview, summary: Summary | None) -> None:
    figures = dict(overview.figures)
    if summary:
        figures |= {name: str(count) for name, count in summary.inferred.items() if count}
        figures["Last bake"] = f"{summary.seconds:.1f} s"
    if not figures:
        return
    column = layout.box().column(align=True)
    if overview.is_estimate:
        column.label(text="Estimate", icon="INFO")
    for name, value in figures.items():
        row = column.split(factor=0.4)
        row.label(text=name)
        row.label(text=value)


def _draw_movers(layout: bpy.types.UILayout, context: bpy.types.Context, names: list[str]) -> None:
    column = layout.box().column(align=True)
    _wrapped(column, context, "These move, and would leave their shadows behind:", "ANIM")
    for name in names[:_MOST_MOVERS]:
        button = column.operator("lumel.select", text=name, emboss=False, translate=False)
        button.name, button.message = name, "It is animated, or an active rigid body"
    if len(names) > _MOST_MOVERS:
        row = column.row()
        row.alignment = "CENTER"
        row.label(text=f"and {len(names) - _MOST_MOVERS:,} more")
    column.operator("lumel.mark_dynamic")


def _draw_notices(layout: bpy.types.UILayout, context: bpy.types.Context, notices: list[Notice]) -> None:
    column = layout.column(align=True)
    for notice in notices[:_MOST_NOTICES]:
        if notice.object and notice.object in context.view_layer.objects:
            button = column.operator("lumel.select", text=notice.object, icon="ERROR", translate=False)
            button.name, button.message = notice.object, str(notice)
        elif notice.object:
            column.label(text=notice.object, icon="ERROR", translate=False)
        _wrapped(column, context, notice.message, "NONE" if notice.object else "ERROR")
    if len(notices) > _MOST_NOTICES:
        column.label(text=f"and {len(notices) - _MOST_NOTICES:,} more")


def _draw_preview(layout: bpy.types.UILayout, manager: bpy.types.WindowManager) -> None:
    column = layout.column()
    column.label(text="Preview")
    column.row(align=True).prop(manager, "lumel_preview", expand=True)
    if manager.lumel_preview == "LIGHT":
        column.prop(manager, "lumel_layer")
    row = column.row()
    row.enabled = activity.job is None
    text = f"Live: {state.live.stage}" if state.live else "Live"
    row.prop(manager, "lumel_live", text=text, toggle=True, icon="LIGHT")


def _draw_role(column: bpy.types.UILayout, context: bpy.types.Context, obj: bpy.types.Object) -> None:
    settings, lod, is_hull, role = obj.lumel, named_lod(obj), is_named_hull(obj), Roles().of(obj)
    if is_hull or lod:
        kind, effect = (f"LOD {lod[1]}", "lit as if alone") if lod and not is_hull else ("a collision hull", "left out")
        box = column.box()
        _wrapped(box, context, f"Named as {kind}: {effect if settings.use_name else 'baked as any other'}", "INFO")
        box.prop(settings, "use_name")
    column.prop(settings, "role")
    if role != settings.role and not (is_hull and settings.use_name):
        _wrapped(column, context, f"Its collection makes it {column.enum_item_name(settings, 'role', role)}", "INFO")
    receiving = column.column()
    receiving.active = role == "receive"
    receiving.prop(settings, "scale", text="Scale")
    receiving.prop(settings, "sides")
    receiving.prop(settings, "target")


class _Panel:
    bl_space_type, bl_region_type, bl_category = "VIEW_3D", "UI", "Lumel"
    layout: bpy.types.UILayout

    def column(self) -> bpy.types.UILayout:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        return self.layout.column()


class _SubPanel(_Panel):
    bl_parent_id, bl_options = "LUMEL_PT_main", {"DEFAULT_CLOSED"}


class LUMEL_PT_main(_Panel, bpy.types.Panel):
    bl_label = "Lumel"

    def draw(self, context: bpy.types.Context) -> None:
        layout, overview = self.layout, current_overview(context)
        row = layout.row()
        row.scale_y = 1.5
        if activity.job:
            row.operator("lumel.cancel", icon="X")
            _draw_progress(layout, context, activity.job)
        else:
            row.operator(
                "lumel.bake",
                text=overview.action(selected_objects(context)) if overview else "Bake Lightmaps",
                icon="RENDER_STILL",
            )
        column = self.column()
        column.prop(context.scene.lumel, "quality")
        column.prop(context.scene.lumel, "size")
        layout.use_property_split = False
        if activity.error:
            box = layout.box()
            box.alert = True
            _wrapped(box, context, activity.error, "CANCEL")
        _draw_preview(layout, context.window_manager)
        if overview:
            _draw_figures(layout, overview, activity.summary)
        notices = (overview.causes if overview else []) + (activity.summary.notices if activity.summary else [])
        _draw_notices(layout, context, notices)
        if overview and overview.movers:
            _draw_movers(layout, context, overview.movers)
        row = layout.row(align=True)
        row.operator("lumel.show_atlas", icon="IMAGE")
        row.operator("lumel.clear", icon="TRASH")


class LUMEL_PT_object(_SubPanel, bpy.types.Panel):
    bl_label = "Active Object"

    def draw(self, context: bpy.types.Context) -> None:
        obj, column = context.active_object, self.column()
        if obj is None:
            column.label(text="No object is active")
            return
        column.label(text=obj.name, icon="OBJECT_DATA", translate=False)
        if obj.type == "LIGHT":
            column.prop(obj.lumel, "lamp")
        else:
            _draw_role(column, context, obj)
        column.prop(obj, "lightgroup", text="Light Group")
        column.operator("lumel.clear", text="Clear Selected").selected = True


class LUMEL_PT_collection(_SubPanel, bpy.types.Panel):
    bl_label = "Active Collection"

    def draw(self, context: bpy.types.Context) -> None:
        collection, column = context.collection, self.column()
        if collection is None or collection.is_embedded_data:
            column.label(text="Choose one in the Outliner")
            return
        column.label(text=collection.name, icon="OUTLINER_COLLECTION", translate=False)
        column.prop(collection.lumel, "role")
        column.prop(collection.lumel, "scale", text="Scale")


class LUMEL_PT_layout(_SubPanel, bpy.types.Panel):
    bl_label = "Layout"

    def draw(self, context: bpy.types.Context) -> None:
        settings, column = context.scene.lumel, self.column()
        column.prop(settings, "layout")
        column.prop(settings, "face_size" if settings.layout == "per_face" else "density")
        if settings.layout == "charts":
            row = column.row()
            row.active = not settings.density
            row.prop(settings, "adaptive")
        column.prop(settings, "padding")
        column.prop(settings, "mip_levels")
        column.prop(settings, "block_align", text="4×4 Blocks")
        self.layout.operator("lumel.bake", text="Repack and Bake All", icon="UV").repack = True


class LUMEL_PT_light(_SubPanel, bpy.types.Panel):
    bl_label = "Light"

    def draw(self, context: bpy.types.Context) -> None:
        settings, column = context.scene.lumel, self.column()
        for name in ("bounces", "threads", "seed", "target", "vertex_budget"):
            column.prop(settings, name)
        column.column(heading="Vertex Light").prop(settings, "vertex_shadows")


class LUMEL_PT_layers(_SubPanel, bpy.types.Panel):
    bl_label = "Extra Layers"

    def draw(self, context: bpy.types.Context) -> None:
        settings, column = context.scene.lumel, self.layout.column()
        for name in ("directional", "bake_normal_maps", "light_groups"):
            column.prop(settings, name)
        for switch, detail in (("ao", "ao_distance"), ("probes", "probe_spacing")):
            column.prop(settings, switch)
            if getattr(settings, switch):
                column.prop(settings, detail)


class LUMEL_PT_export(_SubPanel, bpy.types.Panel):
    bl_label = "Export"

    def draw(self, context: bpy.types.Context) -> None:
        settings, column = context.scene.lumel_export, self.column()
        column.prop(settings, "format")
        if settings.format == "png":
            column.prop(settings, "exposure_scale")
        column.prop(settings, "loader")
        column.prop(settings, "reflections")
        column.prop(settings, "flatten")
        column.prop(settings, "compress")
        self.layout.operator("lumel.export", text="Export...", icon="EXPORT")
        if (overview := current_overview(context)) and overview.has_instances:
            self.layout.operator("lumel.make_real", icon="OUTLINER_OB_GROUP_INSTANCE")


PANELS = (
    LUMEL_PT_main,
    LUMEL_PT_object,
    LUMEL_PT_collection,
    LUMEL_PT_layout,
    LUMEL_PT_light,
    LUMEL_PT_layers,
    LUMEL_PT_export,
)
