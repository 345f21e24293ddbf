"""A frame's forecasts as bytes, without what can be guessed. Nothing is rounded.

Forecasts are most of what the server stores. A record begins with five float64 levels: `observed`,
`predicted`, `lower`, `upper` and `usual`. Each is near an earlier number of its row, so it is XORed
with that, and only the bytes below the leading zeros are kept. The rest of a record is 32-bit
words, such as the cadence and the flags, which are kept where they differ from the row before.

The layout is a 32-bit mask for each row, and then those bytes. A mask has four bits for each
level's length, and one for each word.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Records
from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.kernels import borrowing_kernel

Words: TypeAlias = NDArray[np.uint32]

_LEVELS, _PREDICTED, _LOWER, _UPPER = 5, 1, 2, 3
_LENGTH_BITS, _MASK_BYTES = 4, 4
_FIRST_WORD, _WORDS = 2 * _LEVELS, FORECAST.itemsize // 4
_WORD_BIT = _LEVELS * _LENGTH_BITS - _FIRST_WORD  # plus a word's index, its bit in the mask
# Eight bytes are always read or written, whatever the length. These have no alignment.
_EIGHT_BYTES = np.dtype([("bits", "<i8")])
_KEPT_BY_LENGTH = np.array([(1 << 8 * min(n, 8)) - 1 for n in range(16)], np.uint64).view(np.int64)
# The most that a row's mask can claim.
_ROW_BYTES_MAX = _LEVELS * len(_KEPT_BY_LENGTH) + 4 * (_WORDS - _FIRST_WORD)


def pack_forecasts(forecasts: Records, values: Floats) -> Bytes:
    levels, words = _views(np.ascontiguousarray(forecasts))
    start, previous = _MASK_BYTES * len(forecasts), np.zeros(_WORDS, np.uint32)
    packed = np.empty(start + forecasts.nbytes + _ROW_BYTES_MAX, np.uint8)
    masks, out = packed[:start].view(np.uint32), _at_each_byte(packed[start:])
    return packed[: start + _pack(levels, words, _bits(values), previous, masks, out)]


def unpack_forecasts(packed: Bytes, values: Floats, dtype: np.dtype[Any]) -> Records:
    forecasts = np.empty(len(values), dtype)
    levels, words = _views(forecasts)
    start, previous = _MASK_BYTES * len(forecasts), np.zeros(_WORDS, np.uint32)
    masks, padding = np.frombuffer(packed, np.uint32, len(values)), 2 * _ROW_BYTES_MAX
    rest = _at_each_byte(np.concatenate([packed[start:], np.zeros(padding, np.uint8)]))
    if start + _unpack(masks, rest, _bits(values), previous, levels, words) != len(packed):
        raise ValueError("a frame's forecasts do not add up to its rows")
    return forecasts


def _views(records: Records) -> tuple[Ints, Words]:
    """Each record as a row of 64-bit numbers, and as a row of words."""
    if records.itemsize != FORECAST.itemsize or _WORDS + _WORD_BIT > 8 * _MASK_BYTES:
        raise ValueError(f"a record of {records.itemsize} bytes cannot be packed")
    words = records.view(np.uint32).reshape(len(records), _WORDS)
    return words.view(np.int64), words


def _bits(values: Floats) -> Ints:
    return np.ascontiguousarray(values).view(np.int64)


def _at_each_byte(buffer: Bytes) -> Records:
    return np.ndarray(len(buffer) - 7, _EIGHT_BYTES, buffer.data, strides=1)


@borrowing_kernel
def _guess(level: int, levels: Ints, row: int, value: int) -> int:
    """From the row's value and its earlier levels. A band is mostly symmetric."""
    if level <= _PREDICTED:
        return value
    if level == _UPPER:  # In whole numbers, so that every processor gives the same bits.
        return int(2 * levels[row, _PREDICTED] - levels[row, _LOWER])
    return int(levels[row, _PREDICTED])


@borrowing_kernel
def _byte_length(bits: int) -> int:
    """Read from a float's exponent. Rounding can only make it longer."""
    exponent = int(np.float64(bits).view(np.int64) >> 52) - 1023
    return 8 if bits < 0 else max(exponent + 8, 0) >> 3


@borrowing_kernel
def _pack(
    levels: Ints, words: Words, values: Ints, previous: Words, masks: Words, out: Records
) -> int:
    at = np.uint64(0)
    for row in range(len(levels)):
        mask = 0
        for level in range(_LEVELS):
            out[at].bits = rest = levels[row, level] ^ _guess(level, levels, row, values[row])
            length = _byte_length(rest)
            at += np.uint64(length)
            mask |= length << _LENGTH_BITS * level
        for word in range(_FIRST_WORD, _WORDS):
            if words[row, word] != previous[word]:
                out[at].bits = previous[word] = words[row, word]
                at += np.uint64(4)
                mask |= 1 << word + _WORD_BIT
        masks[row] = mask
    return int(at)


@borrowing_kernel
def _unpack(
    masks: Words, packed: Records, values: Ints, previous: Words, levels: Ints, words: Words
) -> int:
    """Returns the bytes that the rows took, or -1 if they need more than there are."""
    at = np.uint64(0)
    for row in range(len(levels)):
        if int(at) + _ROW_BYTES_MAX >= len(packed):
            return -1
        mask = np.int64(masks[row])
        for level in range(_LEVELS):
            length = mask >> _LENGTH_BITS * level & (1 << _LENGTH_BITS) - 1
            rest = packed[at].bits & _KEPT_BY_LENGTH[length]
            levels[row, level] = rest ^ _guess(level, levels, row, values[row])
            at += np.uint64(length)
        for word in range(_FIRST_WORD, _WORDS):
            if mask >> word + _WORD_BIT & 1:
                previous[word] = packed[at].bits
                at += np.uint64(4)
            words[row, word] = previous[word]
    return int(at)
