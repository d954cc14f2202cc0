"""The panel, the preview and cancelling, in a real window. BLENDER names the program."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.window

GREY, HALF_AS_BRIGHT = 188, 137  # an albedo of 0.5 under a light of 1, in sRGB


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    report = tmp_path_factory.mktemp("window") / "seen.json"
    blender = [os.environ.get("BLENDER", "blender"), "--factory-startup", "--enable-event-simulate"]
    script = ["--python", Path(__file__).with_name("drive.py"), "--", report, sysconfig.get_path("platlib")]
    command = ["xvfb-run", "--auto-servernum", "--server-args=-screen 0 1280x800x24", *blender, *script]
    environment = {name: value for name, value in os.environ.items() if name != "OCIO"}  # which the bpy module sets
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert report.exists() and "Traceback" not in run.stdout + run.stderr, run.stdout + run.stderr
    noted = json.loads(report.read_text())
    assert "error" not in noted, noted["error"]
    return noted


def test_panel_estimates_then_describes_then_names_what_is_stale(seen):
    assert all(text in seen["before"] for text in ("Bake All", "Estimate", "1 × 512²", "GB", "Door", "Mark as Dynamic"))
    assert "Fill" in seen["after"] and not any(text in seen["after"] for text in ("Estimate", "stale", "Door"))
    assert all(text in seen["moved"] for text in ("Update 1 Object", "Crate", "stale"))
    assert "Bake All" in seen["updated"] and "stale" not in seen["updated"]
    assert "Crate was removed" in " ".join(seen["removed"].split())


def test_preview_draws_meshes_instances_backs_and_dynamic_objects(seen):
    pixels = seen["pixels"]
    for name in ("floor", "instance", "fence"):
        assert pixels[name] == pytest.approx([GREY, 255], abs=22 if name == "fence" else 6), name
    assert pixels["shadow"][0] < 110 and pixels["door"] == pytest.approx([GREY, 255], abs=10)
    assert seen["shadows"][0][0] == pytest.approx(GREY, abs=6) and seen["shadows"][1][0] < 110


def test_preview_follows_the_exposure_and_the_view_transform(seen):
    assert seen["Standard"][0] == pytest.approx(HALF_AS_BRIGHT, abs=6)
    assert 160 < seen["AgX"][0] < GREY - 8


def test_checker_is_clear_nearby_and_fades_where_it_would_alias(seen):
    near, far = seen["checker"]
    assert near > 40 and far < 8


def test_playing_and_moving_upload_nothing(seen):
    assert seen["uploads"] == 0 and seen["moved pixel"] == pytest.approx([GREY, 255], abs=6)


def test_escape_cancels_and_keeps_the_last_bake(seen):
    assert seen["cancelled"]


def test_light_arrives_during_a_bake(seen):
    assert seen["arrived during the bake"] and "Cancel" in seen["during"]


def test_distant_ground_does_not_flicker(seen):
    assert seen["distant"] == 1
