"""How kernels are compiled.

Kernels never allocate: their callers pass every array in. That lets them run without Numba's reference
counting, whose atomic operations would otherwise dominate small helpers.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# One element of a structured array.
Record = Any

# Infinities and NaNs keep their meaning, since input may hold them.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz", "afn"}}


def kernel(function: Function) -> Function:
    """A loop that Python calls. It releases the GIL, and its machine code is cached on disk."""
    return cast(Function, njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def helper(function: Function) -> Function:
    """A function that kernels call."""
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
