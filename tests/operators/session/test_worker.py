"""What happens when things go wrong in mid-bake."""

import multiprocessing
import subprocess
import sys
import time

import bpy
import psutil
import pytest
from support import addon, build
from support.fingerprint import differences, fingerprint
from support.measure import light_at


@pytest.fixture
def worker():
    build.sun()
    build.plane()
    build.box(at=(1, 1, 0.5))
    with addon.module("operators.session.job").new_worker() as started:
        yield started


def start(worker, **settings):
    return addon.module("operators.session.job").Job(
        bpy.context,
        worker,
        addon.module("operators.read.scope").Wish(),
        addon.module("bake_core.settings").Settings(**{"size": 64, **settings}),
    )


def test_crashed_worker_gives_a_message_and_no_damage(worker, refused):
    before, job = fingerprint(), start(worker)
    worker.process.kill()
    with refused("stopped unexpectedly"):
        job.wait()
    assert differences(before, fingerprint()) == {}


def test_worker_that_died_earlier_gives_a_message(worker, refused):
    worker.process.kill()
    worker.process.wait()
    with refused("stopped unexpectedly"):
        start(worker).wait()


@pytest.mark.parametrize("size", [0, (1 << 20) - 18, 3 << 20])
def test_messages_of_any_length_arrive_whole(size):
    ours, theirs = map(addon.module("bake_core.process.channel").Channel, multiprocessing.Pipe())
    inbox, messages = addon.module("bake_core.process.channel").Inbox(theirs, lambda: None), []
    for extra in range(32):
        ours.send(bytes(size + extra))
    while len(messages) < 32:
        messages += inbox.wait()
    assert messages == [bytes(size + extra) for extra in range(32)]


def test_damaged_cache_is_emptied_and_an_unwritable_one_is_avoided(tmp_path):
    (tmp_path / "one.py").write_text(
        "from lumel.bake_core.numeric import code_cache, jit\n"
        "jit.use_own_cache()\n"
        "@jit.kernel\ndef twice(x): return 2 * x\n"
        "print(code_cache.with_sound_cache(twice, 4))"
    )

    def run(cache):
        environment = addon.python_environment() | {"NUMBA_CACHE_DIR": str(cache), "TMPDIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, tmp_path / "one.py"], env=environment).strip()

    assert run(tmp_path / "cache") == b"8"
    [code] = (tmp_path / "cache").rglob("*.nbc")
    code.write_bytes(b"")
    assert run(tmp_path / "cache") == b"8" and code.stat().st_size
    assert run(tmp_path / "one.py" / "under a file") == b"8"


@pytest.mark.parametrize(("setting", "value"), [("energy", 1e30), ("energy", float("nan")), ("shadow_soft_size", 1e30)])
def test_absurd_lamp_is_refused_by_name(refused, setting, value):
    build.plane()
    setattr(build.lamp().data, setting, value)
    with refused("Point has a .* Correct it"):
        addon.bake()


def test_absurd_glow_is_refused(refused):
    build.plane(material=build.glowing(1, 1e30))
    with refused("A material or the world"):
        addon.bake()


@pytest.mark.parametrize(
    ("change", "word"),
    [(lambda obj: bpy.data.objects.remove(obj), "removed"), (lambda obj: setattr(obj, "scale", (2, 2, 2)), "changed")],
)
def test_object_changed_in_mid_bake_is_left_out(worker, change, word):
    job = start(worker, bounces=0)
    change(bpy.data.objects["Box"])
    bpy.data.objects["Floor"].name = "Renamed"
    [notice] = job.finish(bpy.context, job.wait()).notices
    assert notice.object == "Box" and word in notice.message
    assert light_at((-1, -1, 0))[0, 0] == pytest.approx(1, rel=0.01)


def test_progress_rises_through_named_stages(worker):
    seen = []
    start(worker, size=512).wait(lambda job: seen.append(job.progress))
    assert {"Laying out", "Bouncing light", "Lighting texels"} & {progress.stage for progress in seen}
    assert [progress.done for progress in seen] == sorted(progress.done for progress in seen) and seen[-1].done > 0.3


def test_missing_numba_is_named(tmp_path, monkeypatch, refused):
    (tmp_path / "numba.py").write_text("raise ImportError('not here')")
    monkeypatch.syspath_prepend(tmp_path)
    build.plane()
    with refused("Numba could not be loaded.*pip install numba"):
        addon.module("operators.api").bake()


def test_worker_ends_with_its_parent(tmp_path):
    code = (
        "from lumel.operators.session.worker_handle import *; w = Worker(''); print(w.process.pid, flush=True); input()"
    )
    environment = addon.python_environment() | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen(
        [sys.executable, "-c", code], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    deadline = time.monotonic() + 30
    while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert not list(tmp_path.iterdir())
