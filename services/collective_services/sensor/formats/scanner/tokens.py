"""Kernels that read one JSON value that is no object.

Each takes the offset at which to start, and gives the offset after what it read, or `FAILED`.
None checks a length: the text ends in a NUL, which no token holds.
"""

from typing import Any

import numpy as np
from numba import types

from collective_ai.runtime.arrays import Bytes
from collective_ai.runtime.kernels import borrowing_kernel

#: Where a key or a value is written, without its quotes. `number` is NaN unless it spells one.
SLOT = np.dtype([("start", "i4"), ("end", "i4"), ("number", "f8"), ("is_text", "?")], align=True)

FAILED = -1

SPACE, QUOTE, BACKSLASH, SLASH, COMMA, COLON = b' "\\/,:'
OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b"{}[]"
PLUS, MINUS, DOT, ZERO, NINE, LOWER_E = b"+-.09e"
CASE_BIT = 32  # set in an ASCII letter of lower case


def byte_set(members: bytes) -> Any:
    return np.isin(np.arange(256), list(members))


_IS_SPACE, _IS_SHORT_ESCAPE = byte_set(b" \t\n\r"), byte_set(b'"\\bfnrt')
STOPS_STRING = byte_set(b'"\\' + bytes(range(SPACE)))
_LETTER_MIN, _LETTER_MAX = b"az"
_TRUE, _FALSE, _NULL = (int.from_bytes(word) for word in (b"true", b"false", b"null"))

# Up to these, a whole number and a power of ten are exact as floats, so that their quotient is
# rounded correctly (Clinger, 1990). The C library takes the rest.
_EXACT_WHOLE_MAX = 2**53
_DIGITS_MAX = 18
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_DIGITS_MAX + 1)])
_strtod = types.ExternalFunction("strtod", types.float64(types.uintp, types.uintp))


@borrowing_kernel
def byte(text: Bytes, at: int) -> int:
    """An unsigned index spares Numba its test for a negative one."""
    return text[np.uint64(at)]  # type: ignore[no-any-return]


@borrowing_kernel
def skip_space(text: Bytes, at: int) -> int:
    while _IS_SPACE[byte(text, at)]:
        at += 1
    return at


@borrowing_kernel
def read_value(text: Bytes, start: int, slot: Any) -> int:
    """A scalar, or a list of scalars."""
    is_text, is_list = byte(text, start) == QUOTE, byte(text, start) == OPEN_ARRAY
    at, number = skip_space(text, start + 1) if is_list else start, np.nan
    while not (is_list and byte(text, at) == CLOSE_ARRAY):
        at, number = _read_scalar(text, at)
        if at == FAILED or not is_list:
            break
        at = skip_space(text, at)
        if byte(text, at) != CLOSE_ARRAY:
            has_comma, at = byte(text, at) == COMMA, skip_space(text, at + 1)
            if not has_comma or byte(text, at) == CLOSE_ARRAY:
                return FAILED
    if is_list and at != FAILED:
        at, number = at + 1, np.nan
    slot.start, slot.end, slot.number, slot.is_text = start + is_text, at - is_text, number, is_text
    return at


@borrowing_kernel
def _read_scalar(text: Bytes, at: int) -> tuple[int, float]:
    """Also gives the number that it spells, with quotes or without. A `\\u` escape fails."""
    is_text = byte(text, at) == QUOTE
    code, end, number = byte(text, at + is_text), FAILED, np.nan
    if code == MINUS or ZERO <= code <= NINE:
        end, number = _read_number(text, at + is_text)
    if is_text:
        at += 1
        while True:
            while not STOPS_STRING[byte(text, at)]:
                at += 1
            if byte(text, at) == QUOTE:
                return at + 1, number if at == end else np.nan
            if byte(text, at) != BACKSLASH or not _IS_SHORT_ESCAPE[byte(text, at + 1)]:
                return FAILED, np.nan
            at += 2
    word = 0
    while _LETTER_MIN <= byte(text, at) <= _LETTER_MAX and word < _FALSE:
        word, at = word << 8 | byte(text, at), at + 1
    return at if (word == _TRUE) | (word == _FALSE) | (word == _NULL) else end, number


@borrowing_kernel
def _read_number(text: Bytes, start: int) -> tuple[int, float]:
    negative = byte(text, start) == MINUS
    first = start + negative
    at, whole = _digits(text, first, 0)
    digits, decimals = at - first, 0
    valid = digits == 1 or (digits > 1 and byte(text, first) != ZERO)
    if byte(text, at) == DOT:
        point = at + 1
        at, whole = _digits(text, point, whole)
        decimals = at - point
        valid &= decimals > 0
    exact = digits + decimals <= _DIGITS_MAX and whole <= _EXACT_WHOLE_MAX
    if byte(text, at) | CASE_BIT == LOWER_E:
        first = at + 1 + (byte(text, at + 1) == PLUS or byte(text, at + 1) == MINUS)
        at, _ = _digits(text, first, whole)
        valid &= at > first
        exact = False
    if exact:
        number = (-whole if negative else whole) / _POWERS_OF_TEN[decimals]
    else:
        number = _strtod(text.ctypes.data + np.uint64(start), np.uint64(0))
    return at if valid and abs(number) < np.inf else FAILED, number


@borrowing_kernel
def _digits(text: Bytes, at: int, whole: int) -> tuple[int, int]:
    while ZERO <= byte(text, at) <= NINE:
        whole = 10 * whole + (byte(text, at) - ZERO)
        at += 1
    return at, whole
