"""The one way to compile a numeric kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Division follows IEEE 754, as in NumPy."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def borrowing_kernel(function: Function) -> Function:
    """A `kernel` that creates and returns no array.

    Numba then counts no references, which otherwise costs an atomic operation for every array
    passed to every helper.
    """
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", _nrt=False, forceinline=True)
    return cast(Function, compiler(function))
