"""The checkout, enabled as the extension that users get. Import this before bpy."""

import atexit
import importlib
import os
import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
EXTENSION = "bl_ext.checkout.lumel"

# Holds the checkout under the name `lumel`, so that it serves as an extension repository and on the import path.
HOME = Path(tempfile.mkdtemp(prefix="lumel-checkout-"))
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
REPOSITORY = HOME / "repository"
REPOSITORY.mkdir()
if sys.platform == "win32":  # where making a link takes a privilege
    shutil.copytree(CHECKOUT, REPOSITORY / "lumel", ignore=shutil.ignore_patterns(".*", "tests", "build", "dist"))
else:
    (REPOSITORY / "lumel").symlink_to(CHECKOUT, target_is_directory=True)
# Blender deletes the wheels of extensions that are not enabled, so it must not see the user's own.
os.environ["BLENDER_USER_RESOURCES"] = str(HOME)

import bpy  # noqa: E402


def enable():
    bpy.context.preferences.use_preferences_save = False
    bpy.context.preferences.extensions.repos.new(name="checkout", module="checkout", custom_directory=str(REPOSITORY))
    bpy.ops.preferences.addon_enable(module=EXTENSION)


def module(name):
    return importlib.import_module(f"{EXTENSION}.{name}")


@cache
def shared_worker():
    return module("operators.session.job").new_worker()


def bake(objects=None, **settings):
    """Through the Python API, with one worker for all calls, and a small atlas unless told otherwise."""
    return module("operators.api").bake(objects, worker=shared_worker(), **{"size": 128, **settings})


def python_environment():
    """For a child Python that imports the checkout as `lumel`."""
    return os.environ | {"PYTHONPATH": str(REPOSITORY)}


def command_line(*arguments):
    return [sys.executable, "-P", "-m", "lumel.operators.cli", *map(str, arguments)]


def update(**settings):
    return module("operators.api").update(worker=shared_worker(), **{"size": 128, **settings})


def press(*selected, **settings):
    """As the button does, but with the shared worker."""
    chosen = module("bake_core.settings").Settings.of(bpy.context.scene.lumel, **{"size": 128, **settings})
    wish = module("operators.read.scope").Wish(list(selected) or None, updates=True)
    job = module("operators.session.job").Job(bpy.context, shared_worker(), wish, chosen)
    return job.finish(bpy.context, job.wait())


def overview():
    bpy.context.view_layer.update()
    return module("operators.session.overview").overview_of(bpy.context)


def stale():
    """The names of what has changed since the bake. The world's is empty."""
    return sorted(notice.object for notice in overview().causes)
