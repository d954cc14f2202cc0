import os
import subprocess

import bpy
import pytest
from support import addon, build
from support.measure import light_at

ENABLE = f"""
import bpy
repos = bpy.context.preferences.extensions.repos
repos.new(name="checkout", module="checkout", custom_directory={str(addon.REPOSITORY)!r})
bpy.ops.preferences.addon_enable(module={addon.EXTENSION!r})
"""


@pytest.mark.skipif(not bpy.app.binary_path, reason="needs the blender program")
def test_command_under_blender(tmp_path):
    def blender(*arguments):
        command = [bpy.app.binary_path, "-b", "--python-expr", ENABLE, *arguments]
        return subprocess.run(command, env=os.environ, check=False, timeout=200).returncode

    build.plane()
    build.sun()
    source = build.save(tmp_path / "level.blend")
    assert blender("-c", "lumel", "bake", tmp_path / "missing.blend", "-o", tmp_path / "none.blend") == 1
    assert blender("-c", "lumel", "bake", source, "-o", tmp_path / "named.blend", "--size", "64") == 0
    assert blender(source, "-c", "lumel", "bake", "-o", tmp_path / "open.blend", "--size", "64") == 0
    for name in ("named.blend", "open.blend"):
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / name))
        assert light_at((0, 0, 0)) == pytest.approx(1, rel=0.01)
