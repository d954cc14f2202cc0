"""A lightmap made with Blender alone: one joined mesh, Smart UV Project, Cycles, then Open Image Denoise."""

import ctypes
import time

import bpy
import numpy as np

from tests.support import build
from tests.support.measure import pixels, set_up_cycles


def _denoised(values: np.ndarray) -> np.ndarray:
    library, pointer, size = ctypes.CDLL("libOpenImageDenoise.so.2"), ctypes.c_void_p, ctypes.c_size_t
    library.oidnNewDevice.restype = library.oidnNewFilter.restype = pointer
    library.oidnSetSharedFilterImage.argtypes = pointer, ctypes.c_char_p, pointer, ctypes.c_int, *[size] * 5
    cpu, three_floats = 1, 3
    device = pointer(library.oidnNewDevice(cpu))
    library.oidnCommitDevice(device)
    denoiser = pointer(library.oidnNewFilter(device, b"RT"))
    for role in (b"color", b"output"):
        library.oidnSetSharedFilterImage(
            denoiser, role, values.ctypes.data, three_floats, *values.shape[1::-1], 0, 16, 0
        )
    library.oidnSetFilterBool(denoiser, b"hdr", True)
    library.oidnCommitFilter(denoiser)
    library.oidnExecuteFilter(denoiser)
    if library.oidnGetDeviceError(device, None):
        raise SystemExit("Open Image Denoise failed")
    return values


def bake_with_cycles(size: int, samples: int) -> float:
    """Replaces the open scene's meshes with the baked one. Returns the seconds taken."""
    start = time.perf_counter()
    build.select(
        *(obj for obj in bpy.context.scene.objects if obj.type == "MESH" and obj.visible_get() and not obj.hide_render)
    )
    bpy.ops.object.make_single_user(obdata=True)
    bpy.ops.object.convert(target="MESH")
    bpy.ops.object.join()
    bpy.ops.object.transform_apply()
    level = bpy.context.active_object
    level.data.uv_layers.active = level.data.uv_layers.new(name="Lightmap")
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(margin_method="FRACTION", island_margin=1 / size, correct_aspect=False)
    bpy.ops.object.mode_set(mode="OBJECT")

    image = level["lightmap_image"] = bpy.data.images.new("Cycles", size, size, float_buffer=True)
    for slot in level.material_slots:
        slot.material = slot.material or build.matte(0.8)
        tree = build.tree_of(slot.material)
        tree.nodes.active = build.node(tree, "TexImage", image=image, select=True)
    set_up_cycles(samples, 8)
    bpy.ops.object.bake(type="DIFFUSE", pass_filter={"DIRECT", "INDIRECT"}, margin=4, margin_type="EXTEND")
    image.pixels.foreach_set(_denoised(pixels(image)).ravel())
    return time.perf_counter() - start
