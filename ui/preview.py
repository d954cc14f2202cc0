"""The viewport preview: an overlay that draws baked objects with their light, and changes no material."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
import gpu
import numpy as np
from bpy.props import EnumProperty
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from ..bake_core.numeric.harmonics import basis
from ..bake_core.result import HARMONICS, LIGHT
from ..operators.blender.meshes import material_indices, read_mesh, uv_map, viewport_mesh
from ..operators.read.parts import Part
from ..operators.session.activity import redraw
from ..operators.session.live import Live
from ..operators.stored.probes import stored_probes
from ..operators.stored.record import back_uvs, color_layer, images_of, lightmap_uvs, record_of, vertex_light
from . import shader as features
from .drawables import WHITE, Paint, batches_of, paint_of, texture_of
from .live_mode import state
from .shader import preview_shader

_MODES = (
    ("OFF", "Off", "Show Blender's own shading"),
    ("TEXTURED", "Lit", "Texture × lightmap, as the game will draw it"),
    ("LIGHT", "Light", "The baked light alone, or another baked layer, and the light probes"),
    ("CHECKER", "Texels", "A checker of the lightmap's texels"),
)
_DEPTH_BIAS = 2e-5  # puts the overlay in front of the same faces in Blender's own drawing
_OUTLINE = Paint((0, 0, 0, 1), emission=(0.9, 0.25, 0.02, 1))
_PROBE_PIXELS = 9

_cache: dict[Any, Any] = {}  # batches by an object's session_uid, and the live frame's texture
_handles: list[object] = []
_layer_items: list[tuple[str, str, str]] = []  # Blender needs these strings kept alive


class _Item(NamedTuple):
    batches: dict[int, gpu.types.GPUBatch]
    materials: list[bpy.types.Material | None]
    textures: dict[str, gpu.types.GPUTexture]  # by layer
    selected: bool


def forget(changed: set[int] | None = None) -> None:
    for key in list(_cache) if changed is None else changed:
        _cache.pop(key, None)


def _kept(key: object, version: object, make: Any) -> Any:
    if key not in _cache or _cache[key][0] is not version:
        _cache[key] = version, make()
    return _cache[key][1]


def _baked_items(context: bpy.types.Context) -> Iterator[_Item]:
    def batches(obj: bpy.types.Object) -> dict[int, gpu.types.GPUBatch]:
        mesh = viewport_mesh(obj, context.evaluated_depsgraph_get())
        if mesh is None:
            return {}
        inputs = {"lightmap_uv": lightmap_uvs(obj, mesh), "light": vertex_light(obj, mesh)}
        if not mesh.polygons or all(values is None for values in inputs.values()):
            return {}
        return batches_of(
            read_mesh(mesh),
            np.array(obj.matrix_world),
            material_indices(mesh),
            inputs | {"uv": uv_map(mesh), "lightmap_back_uv": back_uvs(obj, mesh)},
        )

    for obj in context.visible_objects:
        if record_of(obj) and obj.mode == "OBJECT" and (images_of(obj) or color_layer(obj)):
            textures = {name: gpu.texture.from_image(image) for name, image in images_of(obj).items()}
            materials = [slot.material for slot in obj.material_slots]
            yield _Item(
                _kept(obj.session_uid, None, lambda obj=obj: batches(obj)), materials, textures, obj.select_get()
            )


def _live_items(live: Live) -> Iterator[_Item]:
    assert live.frame
    light, found = live.frame.light, live.reading.found
    textures = {LIGHT: _kept("live frame", light, lambda: texture_of(light))}

    def batches() -> list[tuple[dict[int, gpu.types.GPUBatch], Part]]:
        made = []
        for number, uvs in live.uvs.items():
            part = found.parts[number]
            geometry = found.geometries[part.geometry]
            inputs = {"lightmap_uv": uvs[0], "lightmap_back_uv": uvs[1], "uv": geometry.inputs.get(("uv", ""))}
            made.append((batches_of(geometry.mesh, live.matrices[number], geometry.slots, inputs), part))
        return made

    for part_batches, part in _kept("live batches", live.matrices, batches):
        yield _Item(part_batches, list(part.materials), textures, part.owner.select_get())


def _draw() -> None:
    context, live = bpy.context, state.live
    manager, view = context.window_manager, context.region_data
    is_live = live is not None and live.frame is not None and live.is_current
    mode = "TEXTURED" if is_live and manager.lumel_preview == "OFF" else manager.lumel_preview
    if mode == "OFF" or context.space_data.shading.type in ("WIREFRAME", "RENDERED"):
        return
    shader, blank = preview_shader(), _kept("blank", None, lambda: texture_of(np.ones((1, 1, 3))))
    shader.bind()
    shader.uniform_float("to_clip", view.perspective_matrix)
    shader.uniform_float("depth_bias", _DEPTH_BIAS)
    shader.uniform_int("perspective", view.is_perspective)
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(True)
    layer, paints = manager.lumel_layer if mode == "LIGHT" else LIGHT, dict[object, Paint]()
    items = _live_items(live) if live and is_live else _baked_items(context)
    for item in sorted(items, key=lambda item: item.selected):
        if item.selected and context.space_data.overlay.show_overlays:
            _draw_outline(context, shader, item, blank)
        for slot, batch in item.batches.items():
            material = (
                item.materials[min(slot, len(item.materials) - 1)] if item.materials and mode == "TEXTURED" else None
            )
            paint = (
                (paints.get(material) or paints.setdefault(material, paint_of(material)))
                if mode == "TEXTURED"
                else WHITE
            )
            if not paint.is_glass:
                _set_inputs(shader, item.textures, layer, paint, blank, mode == "CHECKER")
                batch.draw(shader)
    if mode == "LIGHT" and record_of(context.scene):
        _draw_probes(context.scene)
    gpu.state.depth_test_set("NONE")
    gpu.state.depth_mask_set(False)


def _draw_outline(context: bpy.types.Context, shader: gpu.types.GPUShader, item: _Item, blank: Any) -> None:
    """The preview covers Blender's own outline. This one is the object, drawn a little to each side."""
    to_clip, region = context.region_data.perspective_matrix, context.region
    _set_inputs(shader, {}, LIGHT, _OUTLINE, blank, checker=False)
    gpu.state.depth_mask_set(False)
    for x, y in ((-3, -3), (3, -3), (-3, 3), (3, 3)):
        shader.uniform_float("to_clip", Matrix.Translation((x / region.width, y / region.height, 0)) @ to_clip)
        for batch in item.batches.values():
            batch.draw(shader)
    shader.uniform_float("to_clip", to_clip)
    gpu.state.depth_mask_set(True)


def _set_inputs(
    shader: gpu.types.GPUShader, textures: dict[str, Any], layer: str, paint: Paint, blank: Any, checker: bool
) -> None:
    bumpy = paint.normal_map is not None and HARMONICS[1] in textures
    samplers = {
        "lightmap": textures.get(layer) or textures.get(LIGHT),
        "base_color": paint.texture and gpu.texture.from_image(paint.texture.image),
        "normal_map": bumpy and paint.normal_map and gpu.texture.from_image(paint.normal_map.image),
        **{name: textures.get(name) for name in HARMONICS[1:]},
    }
    for name, texture in samplers.items():
        shader.uniform_sampler(name, texture or blank)
    shader.uniform_float("color", paint.color)
    shader.uniform_float("emission", paint.emission)
    on_atlas = (features.LIGHTMAP | features.CHECKER * checker) * bool(textures)
    textured = features.TEXTURE | features.NEAREST * (paint.texture.interpolation == "Closest") if paint.texture else 0
    shader.uniform_int("features", on_atlas | textured | features.NORMAL_MAP * bumpy)


def _draw_probes(scene: bpy.types.Scene) -> None:
    """A dot for each probe that is in the open, with the light that falls on it from above."""
    shader, image = (
        gpu.shader.from_builtin("POINT_FLAT_COLOR" if bpy.app.version >= (4, 5, 0) else "FLAT_COLOR"),
        record_of(scene).get("probe_image"),
    )

    def batch() -> gpu.types.GPUBatch | None:
        probes = stored_probes(scene)
        if probes is None or not probes.valid.any():
            return None
        colors = np.maximum(basis(np.array([[0.0, 0, 1]]))[0] @ probes.coefficients[probes.valid], 0)
        places = probes.origin + probes.spacing * np.argwhere(probes.valid)[:, ::-1]
        columns = {"pos": places, "color": np.pad(colors, ((0, 0), (0, 1)), constant_values=1)}
        return batch_for_shader(
            shader, "POINTS", {name: np.ascontiguousarray(values, "f") for name, values in columns.items()}
        )

    if dots := _kept(("probes", image and image.session_uid), None, batch):
        gpu.state.point_size_set(_PROBE_PIXELS)
        dots.draw(shader)
        gpu.state.point_size_set(1)


def _layers(manager: bpy.types.WindowManager, context: bpy.types.Context) -> list[tuple[str, str, str]]:
    names = dict.fromkeys([LIGHT, *(name for obj in context.scene.objects for name in images_of(obj))])
    _layer_items[:] = [
        (name, "AO" if name == "ao" else name[0].upper() + name[1:], "Show this layer")
        for name in names
        if name not in HARMONICS
    ]
    return _layer_items


def register() -> None:
    manager = bpy.types.WindowManager
    manager.lumel_preview = EnumProperty(
        name="Preview", description="What the viewport shows", items=_MODES, update=lambda manager, context: redraw()
    )
    manager.lumel_layer = EnumProperty(
        name="Layer", description="The baked layer to show", items=_layers, update=lambda manager, context: redraw()
    )
    _handles.append(bpy.types.SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))


def unregister() -> None:
    bpy.types.SpaceView3D.draw_handler_remove(_handles.pop(), "WINDOW")
    del bpy.types.WindowManager.lumel_preview, bpy.types.WindowManager.lumel_layer
    forget()
