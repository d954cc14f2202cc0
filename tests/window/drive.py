"""Runs inside a Blender with a window: works through a level as an artist would, and notes what it shows."""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import bpy
import gpu
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d
from mathutils import Euler

report, libraries = sys.argv[-2:]
sys.path += [str(Path(__file__).parents[1]), libraries]

from support import addon, build  # noqa: E402

seen, drawn = {}, {}
window = bpy.context.window_manager.windows[0]
area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
view, sidebar = (next(region for region in area.regions if region.type == kind) for kind in ("WINDOW", "UI"))
space = area.spaces.active


def note_panel(panel, context):
    def texts(items):
        for item in items:
            yield from texts(item["items"]) if "items" in item else [item.get("draw_string", "")]

    drawn["panel"] = " ".join(texts(panel.layout.introspect()))


def note_overlay():
    buffer = gpu.state.active_framebuffer_get().read_color(0, 0, view.width, view.height, 4, 0, "UBYTE")
    buffer.dimensions = view.width * view.height * 4
    drawn["overlay"] = np.array(buffer).reshape(view.height, view.width, 4)


def pixel(*place):
    """What the preview draws at a point of the world, as green and alpha."""
    x, y = location_3d_to_region_2d(view, space.region_3d, place)
    return drawn["overlay"][int(y), int(x), 1::2].tolist()


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"the panel says: {drawn.get('panel')}"
        yield


def settled():
    """A few redraws, with time for the timers between them."""
    for _ in range(4):
        drawn.pop("overlay", None)
        area.tag_redraw()
        end = time.monotonic() + 0.15
        yield from until(lambda end=end: "overlay" in drawn and time.monotonic() > end)


def start_bake():
    with bpy.context.temp_override(window=window, area=area, region=view):
        assert bpy.ops.lumel.bake("INVOKE_DEFAULT") == {"RUNNING_MODAL"}


def look(distance, tilt):
    space.region_3d.view_location, space.region_3d.view_distance = (1.5, 0, 0), distance
    space.region_3d.view_rotation = Euler((tilt, 0, 0)).to_quaternion()


def steps():
    scene, activity = bpy.context.scene, addon.module("operators.session.activity").activity
    bpy.data.batch_remove(scene.objects)
    scene.world, scene.lumel.size, scene.view_settings.view_transform = None, 512, "Standard"
    build.sun(turn=(45, 0, 0), energy=np.pi * 2**0.5)
    floor, crate, kit = build.plane(size=10), build.box("Crate", at=(2, 0, 0.5)), build.collection("Kit", linked=False)
    build.box("Piece", collection=kit, at=(0, 0, 0.5))
    build.instance_of(kit, at=(-2, 0, 0))
    build.plane("Fence", 2, at=(0, -3, 1), turn=(-90, 0, 0), scale=(-1, 1, 1)).lumel.sides = "both"
    door = build.box("Door", at=(-2, 3, 0.5))
    for frame in (1, 40):
        door.location.x = frame / 20 - 2
        door.keyframe_insert("location", frame=frame)
    scene.frame_set(1)
    space.show_region_ui, space.overlay.show_overlays = True, False
    look(16, 0.5)
    yield from settled()
    sidebar.active_panel_category = "Lumel"
    yield from settled()
    seen["before"] = drawn["panel"]

    with bpy.context.temp_override(window=window):
        bpy.ops.lumel.mark_dynamic()
    start_bake()
    yield from until(lambda: activity.job is None)
    yield from settled()
    seen["after"] = drawn["panel"]
    places = {
        "floor": (0, 3.5, 0),
        "shadow": (2, 1.3, 0),
        "instance": (-2, 0, 1),
        "fence": (0, -3, 1),
        "door": (-2, 3, 1),
    }
    seen["pixels"] = {name: pixel(*place) for name, place in places.items()}
    for scene.view_settings.exposure, scene.view_settings.view_transform in ((-1, "Standard"), (0, "AgX")):
        yield from settled()
        seen[scene.view_settings.view_transform] = pixel(*places["floor"])
    scene.view_settings.view_transform = "Standard"

    items, uploads = addon.module("ui.preview_items"), []
    batches_of = items.batches_of
    items.batches_of = lambda *arguments: uploads.append(1) or batches_of(*arguments)
    for frame in (10, 20):
        scene.frame_set(frame)
        yield from settled()
    crate.location.x = 3.5
    yield from settled()
    seen["uploads"], seen["moved"], seen["moved pixel"] = len(uploads), drawn["panel"], pixel(3.5, 0, 1)

    image = floor["lightmap_image"].session_uid
    start_bake()
    window.event_simulate("ESC", "PRESS", x=view.x + 50, y=view.y + 50)
    yield from until(lambda: activity.job is None, 20)
    seen["cancelled"] = floor["lightmap_image"].session_uid == image and activity.worker is None

    start_bake()
    yield from until(lambda: activity.job is None)
    yield from settled()
    seen["updated"], seen["shadows"] = drawn["panel"], [pixel(x, 1.3, 0) for x in (2, 3.5)]

    bpy.context.window_manager.lumel_preview, seen["checker"] = "CHECKER", []
    for distance in (3, 80):
        look(distance, 0)
        yield from settled()
        seen["checker"].append(int(np.ptp([pixel(x, 0.3 * (x - 1.5), 0)[0] for x in np.linspace(1, 2, 50)])))
    bpy.context.window_manager.lumel_preview = "TEXTURED"
    look(16, 0.5)

    bpy.data.lights["Sun"].energy, scene.lumel.size, scene.lumel.quality = 1, 3072, "high"
    start_bake()
    yield from until(lambda: area.tag_redraw() or activity.job is None or pixel(-4, -4, 0)[0] < 150)
    seen["arrived during the bake"], seen["during"] = activity.job is not None, drawn["panel"]
    with bpy.context.temp_override(window=window):
        bpy.ops.lumel.cancel()
    yield from until(lambda: activity.job is None, 20)

    bpy.data.objects.remove(crate)
    yield from until(lambda: area.tag_redraw() or "Crate" in drawn["panel"], 20)
    seen["removed"] = drawn["panel"]

    floor.scale, floor.rotation_euler, space.clip_end = (970, 1130, 1), (0.002, 0.003, 0.3), 10_000
    look(700, 1.0)
    yield from settled()
    seen["distant"] = float((drawn["overlay"][:, : sidebar.x - view.x, 3] == 255).mean())


def tick(running=steps()):  # noqa: B008
    try:
        next(running)
        return 0.02
    except StopIteration:
        pass
    except Exception:
        seen["error"] = traceback.format_exc()
    Path(report).write_text(json.dumps(seen))
    os._exit(0)


addon.enable()
bpy.context.preferences.view.show_splash = False
bpy.types.LUMEL_PT_main.append(note_panel)
bpy.types.SpaceView3D.draw_handler_add(note_overlay, (), "WINDOW", "POST_VIEW")
bpy.app.timers.register(tick, first_interval=0.5)
