"""Runs the suite: `python tests/run.py [pytest arguments]`, or `blender -b --python tests/run.py [-- arguments]`."""

import os
import sys
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parent

if __name__ == "__main__":
    in_blender = "bpy" in sys.modules
    arguments = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else [] if in_blender else sys.argv[1:]
    # The checkout's root is a package, which pytest must not collect.
    status = pytest.main(
        [
            "-c",
            str(TESTS / "pytest.ini"),
            f"--confcutdir={TESTS}",
            "-o",
            f"testpaths={TESTS}",
            *(arguments or [str(TESTS)]),
        ]
    )
    sys.stdout.flush()
    os._exit(int(status))  # Blender would exit with 0 whatever happened
