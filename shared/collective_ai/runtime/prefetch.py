"""Fetching a series' record into the processor's cache a few readings before it is needed.

With thousands of series, a kernel otherwise spends most of its time waiting for memory.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from collective_ai.runtime.arrays import Ints, Records, Rows
from collective_ai.runtime.kernels import borrowing_kernel

READINGS_AHEAD = 6
CACHE_LINE_BYTES = 64


def offset_of(dtype: np.dtype[Any], *path: str) -> int:
    """The bytes of a record before one of its fields, or a field of that."""
    assert dtype.fields is not None
    field, offset = dtype.fields[path[0]][:2]
    return int(offset) + (offset_of(field, *path[1:]) if path[1:] else 0)


@borrowing_kernel
def prefetch_ahead(states: Records, rows: Ints | Rows, at: int, size_bytes: int) -> None:
    """Ask for the first bytes of the record of a reading soon after `at`. It changes no result."""
    row = rows[min(at + READINGS_AHEAD, len(rows) - 1)]
    first = np.int64(states.ctypes.data) + max(row, 0) * states.itemsize
    for offset in range(0, size_bytes + CACHE_LINE_BYTES - 1, CACHE_LINE_BYTES):
        _prefetch(first + offset)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_: Any, address: Any) -> Any:
    """LLVM's `prefetch`, which ignores an address that is not valid."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], signature)
        to_write, into_nearest_cache, as_data = number(1), number(3), number(1)
        target = builder.inttoptr(arguments[0], pointer)
        builder.call(function, [target, to_write, into_nearest_cache, as_data])
        return context.get_dummy_value()

    return types.void(address), generate
