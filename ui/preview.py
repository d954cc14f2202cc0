"""The viewport preview: an overlay that draws baked objects with their light, and changes no material."""

from functools import cache
from typing import Any

import bpy
import gpu
import numpy as np
from bpy.props import EnumProperty
from gpu_extras.batch import batch_for_shader
from mathutils import Matrix

from ..bake_core.numeric.harmonics import basis
from ..bake_core.result import GROUP_PREFIX, HARMONICS, LIGHT
from ..operators.session.activity import activity, redraw
from ..operators.stored.record import holders, pages_of
from .drawables import WHITE, Paint, paint_of, texture_of
from .live_mode import state
from .preview_items import Item, arriving_items, baked_items, forget_all_meshes, kept, probes_of
from .shader import CHECKER, LIGHTMAP, MIRRORED, NEAREST, NORMAL_MAP, PROBE, TEXTURE, VIEW, preview_shader
from .view_transform import view_texture

_MODES = (
    ("OFF", "Off", "Show Blender's own shading"),
    ("TEXTURED", "Lit", "Texture × lightmap, as the game will draw it"),
    ("LIGHT", "Light", "The baked light alone, or another baked layer, and the light probes"),
    ("CHECKER", "Texels", "A checker of the lightmap's texels"),
)
_OUTLINE = Paint((0, 0, 0, 1), emission=(0.9, 0.25, 0.02, 1))
_PROBE_PIXELS = 9

_handles: list[object] = []
_layer_items: list[tuple[str, str, str]] = []  # Blender needs these strings kept alive


def _draw() -> None:
    context, live, job = bpy.context, state.live, activity.job
    manager = context.window_manager
    arriving = live.arriving if live and live.is_current else job and job.arriving
    arriving = arriving if arriving and arriving.pages else None
    mode = "TEXTURED" if arriving and manager.lumel_preview == "OFF" else manager.lumel_preview
    if mode == "OFF" or context.space_data.shading.type in ("WIREFRAME", "RENDERED"):
        return
    gpu.state.depth_test_set("LESS_EQUAL")
    gpu.state.depth_mask_set(True)
    painter = _Painter(context, mode)
    # During a bake, the earlier light shows wherever the new has not arrived.
    for item in sorted(() if live and arriving else baked_items(context), key=lambda item: item.selected):
        painter.draw(item)
    for item in sorted(arriving_items(context, arriving) if arriving else (), key=lambda item: item.selected):
        painter.draw(item)
    if mode == "LIGHT":
        _draw_probes(context.scene)
    gpu.state.depth_test_set("NONE")
    gpu.state.depth_mask_set(False)


class _Painter:
    def __init__(self, context: bpy.types.Context, mode: str) -> None:
        self._context, self._mode, self._shader = context, mode, preview_shader()
        # The choice is empty once its layer is no longer baked.
        self._layer = (context.window_manager.lumel_layer or LIGHT) if mode == "LIGHT" else LIGHT
        self._blank = kept("blank", None, lambda: texture_of(np.ones((1, 1, 3))))
        shows_light = mode != "CHECKER" and (self._layer == LIGHT or self._layer.startswith(GROUP_PREFIX))
        self._view = view_texture(context.scene) if shows_light else None
        self._paint_of = cache(paint_of if mode == "TEXTURED" else lambda material: WHITE)

    def draw(self, item: Item) -> None:
        shader, context = self._shader, self._context
        to_clip = context.region_data.perspective_matrix @ item.matrix
        shader.bind()
        shader.uniform_float("exposure", 2**context.scene.view_settings.exposure)
        shader.uniform_float("turn", item.matrix.decompose()[1])
        if item.selected and context.space_data.overlay.show_overlays:
            self._draw_outline(item, to_clip)
        shader.uniform_float("to_clip", to_clip)
        features = item.features | MIRRORED * item.matrix.is_negative | VIEW * bool(self._view)
        features |= (LIGHTMAP | CHECKER * (self._mode == "CHECKER")) * bool(item.textures and not item.features & PROBE)
        for slot, batch in item.batches.items():
            paint = self._paint_of(item.materials[min(slot, len(item.materials) - 1)] if item.materials else None)
            if not paint.is_glass:
                self._set_inputs(item.textures, paint, features)
                batch.draw(shader)

    def _draw_outline(self, item: Item, to_clip: Matrix) -> None:
        """The preview covers Blender's own outline. This one is the object, drawn a little to each side."""
        region = self._context.region
        self._set_inputs({}, _OUTLINE, 0)
        gpu.state.depth_mask_set(False)
        for x, y in ((-3, -3), (3, -3), (-3, 3), (3, 3)):
            self._shader.uniform_float(
                "to_clip", Matrix.Translation((x / region.width, y / region.height, 0)) @ to_clip
            )
            for batch in item.batches.values():
                batch.draw(self._shader)
        gpu.state.depth_mask_set(True)

    def _set_inputs(self, textures: dict[str, Any], paint: Paint, features: int) -> None:
        bumpy = paint.normal_map is not None and HARMONICS[1] in textures
        samplers = {
            "lightmap": textures.get(self._layer) or textures.get(LIGHT),
            "base_color": paint.texture and gpu.texture.from_image(paint.texture.image),
            "normal_map": bumpy and paint.normal_map and gpu.texture.from_image(paint.normal_map.image),
            "view_table": self._view,
            **{name: textures.get(name) for name in HARMONICS[1:]},
        }
        for name, texture in samplers.items():
            self._shader.uniform_sampler(name, texture or self._blank)
        self._shader.uniform_float("color", paint.color)
        self._shader.uniform_float("emission", paint.emission)
        textured = TEXTURE | NEAREST * (paint.texture.interpolation == "Closest") if paint.texture else 0
        self._shader.uniform_int("features", features | textured | NORMAL_MAP * bumpy)


def _draw_probes(scene: bpy.types.Scene) -> None:
    """A dot for each probe that is in the open, with the light that falls on it from above."""
    shader, probes = (
        gpu.shader.from_builtin("POINT_FLAT_COLOR" if bpy.app.version >= (4, 5, 0) else "FLAT_COLOR"),
        probes_of(scene),
    )

    def batch() -> gpu.types.GPUBatch | None:
        if probes is None or not probes.valid.any():
            return None
        colors = np.maximum(basis(np.array([[0.0, 0, 1]]))[0] @ probes.coefficients[probes.valid], 0)
        places = probes.origin + probes.spacing * np.argwhere(probes.valid)[:, ::-1]
        columns = {"pos": places, "color": np.pad(colors, ((0, 0), (0, 1)), constant_values=1)}
        return batch_for_shader(
            shader, "POINTS", {name: np.ascontiguousarray(values, "f") for name, values in columns.items()}
        )

    if dots := kept("probe dots", probes, batch):
        gpu.state.point_size_set(_PROBE_PIXELS)
        dots.draw(shader)
        gpu.state.point_size_set(1)


def _layers(manager: bpy.types.WindowManager, context: bpy.types.Context) -> list[tuple[str, str, str]]:
    names = dict.fromkeys(
        [LIGHT, *(name for holder in holders(context.scene).values() for page in pages_of(holder) for name in page)]
    )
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
    forget_all_meshes()
