import os
import shutil
import sys

from support import addon  # isort: skip

import bpy
import pytest
from support import build

# The engine's own tests import it under the worker's name, and so share its compiled kernels.
sys.path.insert(0, str(addon.REPOSITORY))
os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(addon.HOME / "hypothesis"))


def pytest_configure():
    addon.enable()
    from lumel.bake_core.numeric.jit import use_own_cache

    use_own_cache()


def pytest_unconfigure():
    if addon.shared_worker.cache_info().currsize:
        addon.shared_worker().stop()
    shutil.rmtree(addon.HOME, ignore_errors=True)  # Windows keeps what is still open


def pytest_runtest_setup(item):
    if item.get_closest_marker("module") and bpy.app.binary_path:
        pytest.skip("needs the bpy module")


@pytest.fixture(autouse=True)
def scene():
    return build.empty_scene()


@pytest.fixture
def refused():
    """A context in which Lumel must raise an error that matches the pattern."""
    return lambda pattern: pytest.raises(addon.module("bake_core.errors").BakeError, match=pattern)
