import time

import bpy
import numpy as np
import pytest
from support import addon, build
from support.fingerprint import differences, fingerprint
from support.measure import bilinear

EVERYWHERE = np.diag([0.0, 0, 0, 1])


@pytest.fixture
def start():
    started = []

    def begin(view):
        started.append(addon.module("operators.session.live").Live(bpy.context, view))
        bpy.app.handlers.depsgraph_update_post.append(notice)
        return started[0]

    def notice(scene, depsgraph):
        started[0].notice(depsgraph)

    yield begin
    bpy.app.handlers.depsgraph_update_post.remove(notice)
    started[0].stop()


def stages_until_done(live, view):
    bpy.context.view_layer.update()
    stages, deadline = [], time.monotonic() + 200  # it may have to compile
    while "Up to date" not in stages:
        assert time.monotonic() < deadline
        if live.exchange(view):
            stages.append(live.stage)
        time.sleep(0.002)
    return stages


def centre_light(live, name):
    number = next(number for number, instance in enumerate(live.reading.scene.instances) if instance.name == name)
    [(uvs, light)] = live.arriving.pages
    return bilinear(light, [uvs[number][0].mean(0)])[0, 0]


def test_live_follows_lamps_and_objects_and_writes_nothing(start):
    build.plane()
    roof, lamp = build.plane("Roof", 0.5, build.matte(0.0), at=(3, 0, 0.5)), build.lamp()
    bpy.context.scene.lumel.size = 256
    before, live = fingerprint(), start(EVERYWHERE)
    stages_until_done(live, EVERYWHERE)
    assert centre_light(live, "Floor") == pytest.approx(0.6333, rel=0.01)
    assert differences(before, fingerprint()) == {}
    lamp.location.z = 1
    assert stages_until_done(live, EVERYWHERE)[0] in ("Direct light", "Bounce light")
    assert centre_light(live, "Floor") == pytest.approx(4 * 0.6333, rel=0.01)
    roof.location.x = 0
    stages_until_done(live, EVERYWHERE)
    assert centre_light(live, "Floor") == pytest.approx(0, abs=0.01)
    assert live.is_current
    roof.modifiers.new("Solidify", "SOLIDIFY")
    bpy.context.view_layer.update()
    assert not live.is_current


def test_live_lights_only_what_is_in_view(start):
    build.plane("Near")
    build.plane("Far", at=(100, 0, 0))
    build.sun()
    view = np.diag([0.2, 0.2, 0, 1])
    live = start(view)
    stages_until_done(live, view)
    assert (centre_light(live, "Near"), centre_light(live, "Far")) == pytest.approx((1, 0), abs=0.01)
    stages_until_done(live, EVERYWHERE)
    assert centre_light(live, "Far") == pytest.approx(1, abs=0.01)


def test_new_light_linking_starts_live_again(start):
    floor, lamp = build.plane(), build.lamp()
    live = start(EVERYWHERE)
    lamp.light_linking.receiver_collection = build.collection("Lit", linked=False)
    lamp.light_linking.receiver_collection.objects.link(floor)
    bpy.context.view_layer.update()
    assert not live.is_current
