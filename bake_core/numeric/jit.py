"""How kernels are compiled.

Kernels never allocate: their callers pass every array in. That lets them run without Numba's reference
counting, whose atomic operations would otherwise dominate small helpers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numpy as np
from numba import cfunc, config, njit, types
from numba.extending import register_jitable
from numba.misc.appdirs import AppDirs

from .code_cache import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])

# One element of a structured array.
Record = Any

# Widens an integer in a kernel, so that what it is passed to is compiled for one type only.
wide_int = cast(Callable[[Any], int], np.int64)

# Infinities and NaNs keep their meaning, since input may hold them.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz", "afn"}}


def kernel(function: Function) -> Function:
    """A loop that Python calls. It releases the GIL, and its machine code is cached on disk."""
    return cast(Function, njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """A function that kernels call."""
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def callback(function: Callable[[int], None]) -> Any:
    """A C function of one pointer, for a library to call. Its `address` is the function pointer."""
    return cfunc(types.void(types.intp), cache=True, **_OPTIONS)(function)


@cache
def use_own_cache() -> None:
    """Call before any kernel is defined."""
    config.CACHE_DIR = str(cache_folder(AppDirs("lumel", appauthor=False).user_cache_dir))
