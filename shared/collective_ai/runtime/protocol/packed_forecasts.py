"""A frame's forecasts as bytes, without the words that a row shares with the one before it.

Forecasts are most of what the server stores, and much of each is the same from row to row: the
cadence, the flags, and fields that are usually zero. The layout is a count of words, a mask for
each row that says which of its 32-bit words follow, and those words. Nothing is rounded.

A record's first eight bytes are its `observed`. That is usually the row's value, so it is XORed
with the value, which leaves zeros.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from collective_ai.runtime.arrays import Floats, Records
from collective_ai.runtime.kernels import borrowing_kernel

Words: TypeAlias = NDArray[np.uint32]
_MASK_BITS = 32


def pack_forecasts(forecasts: Records, values: Floats) -> Words:
    rows = len(forecasts)
    packed = np.empty(1 + rows + forecasts.nbytes // 4, np.uint32)
    state = np.zeros(forecasts.itemsize // 4, np.uint32)
    count = _pack(
        _words(forecasts), _words(values), state, packed[1 : 1 + rows], packed[1 + rows :]
    )
    packed[0] = rows + count
    return packed[: 1 + rows + count]


def unpack_forecasts(packed: Words, values: Floats, dtype: np.dtype[Any]) -> Records:
    """`packed` is without its count."""
    rows, forecasts = len(values), np.empty(len(values), dtype)
    masks, words = packed[:rows], packed[rows:]
    if len(masks) < rows or np.bitwise_count(masks).sum() != len(words):
        raise ValueError("a frame's forecasts do not add up to its rows")
    state = np.zeros(dtype.itemsize // 4, np.uint32)
    _unpack(masks, words if len(words) else state, _words(values), state, _words(forecasts))
    return forecasts


def _words(array: NDArray[Any]) -> Words:
    """A row of words for each item."""
    if array.itemsize % 4 or not 8 <= array.itemsize <= 4 * _MASK_BITS:
        raise ValueError(f"a record of {array.itemsize} bytes cannot be packed")
    return np.ascontiguousarray(array).view(np.uint32).reshape(len(array), -1)


@borrowing_kernel
def _pack(records: Words, values: Words, previous: Words, masks: Words, words: Words) -> int:
    count = np.uint64(0)
    for row in range(len(records)):
        mask = 0
        for at in range(len(previous)):
            word = records[row, at] ^ values[row, at] if at < 2 else records[row, at]
            differs = word != previous[at]
            words[count] = previous[at] = word  # Written either way, since a branch costs more.
            count += np.uint64(differs)
            mask |= differs << at
        masks[row] = mask
    return int(count)


@borrowing_kernel
def _unpack(masks: Words, words: Words, values: Words, previous: Words, records: Words) -> None:
    count, last = np.uint64(0), np.uint64(len(words) - 1)
    for row in range(len(records)):
        for at in range(len(previous)):
            differs = masks[row] >> at & 1
            word = words[min(count, last)]
            records[row, at] = previous[at] = word if differs else previous[at]
            count += np.uint64(differs)
        records[row, 0] ^= values[row, 0]
        records[row, 1] ^= values[row, 1]
