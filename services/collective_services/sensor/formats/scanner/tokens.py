"""Kernels that read one JSON token, or one ISO 8601 time, from bytes.

Each takes the offset at which to start, and gives the offset after what it read, or `FAILED`.
None checks a length: the text ends in a NUL, which no token holds.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
from numba import types

from collective_ai.runtime.arrays import Bytes
from collective_ai.runtime.kernels import borrowing_kernel

FAILED = -1
# Numba compiles a kernel anew for each constant that is passed to it, unless it goes through this.
int64 = cast(Callable[[int], int], np.int64)

SPACE, TAB, NEWLINE, RETURN, QUOTE, BACKSLASH, TILDE = b' \t\n\r"\\~'
PLUS, MINUS, DOT, COLON, ZERO, NINE, LOWER_E, UPPER_E, UPPER_T, UPPER_Z = b"+-.:09eETZ"

# Up to these, a whole number and a power of ten are exact as floats, so that their quotient is
# rounded correctly (Clinger, 1990). The C library takes the rest.
_EXACT_WHOLE_MAX = 2**53
_DIGITS_MAX = 18
_POWERS_OF_TEN = np.array([float(10**power) for power in range(_DIGITS_MAX + 1)])
_strtod = types.ExternalFunction("strtod", types.float64(types.uintp, types.uintp))

_DAYS_IN_MONTH = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_BEFORE_MONTH = np.cumsum(_DAYS_IN_MONTH) - _DAYS_IN_MONTH
_ISO_SHAPE = np.frombuffer(b"0000-00-00T00:00:00", np.uint8)


@borrowing_kernel
def byte(text: Bytes, at: int) -> int:
    """An unsigned index spares Numba its test for a negative one."""
    return text[np.uint64(at)]  # type: ignore[no-any-return]


@borrowing_kernel
def skip_space(text: Bytes, at: int) -> int:
    while True:
        code = byte(text, at)
        if code > SPACE or code not in (SPACE, NEWLINE, TAB, RETURN):
            return at
        at += 1


@borrowing_kernel
def skip_string(text: Bytes, at: int) -> int:
    """Only printable ASCII with no escape, so that the bytes are the string."""
    code = byte(text, at)
    if code != QUOTE:
        return FAILED
    while True:
        at += 1
        code = byte(text, at)
        if code == QUOTE:
            return at + 1
        if code < SPACE or code > TILDE or code == BACKSLASH:
            return FAILED


@borrowing_kernel
def skip_word(text: Bytes, at: int, word: Bytes, case_bit: int) -> int:
    """With a `case_bit` of 32, capitals match too."""
    for index in range(len(word)):
        if byte(text, at + index) | case_bit != word[index]:
            return FAILED
    return at + len(word)


@borrowing_kernel
def _digits(text: Bytes, at: int, whole: int) -> tuple[int, int]:
    while ZERO <= byte(text, at) <= NINE:
        whole = 10 * whole + (byte(text, at) - ZERO)
        at += 1
    return at, whole


@borrowing_kernel
def read_number(text: Bytes, start: int) -> tuple[int, float]:
    negative = byte(text, start) == MINUS
    first = start + negative
    at, whole = _digits(text, first, int64(0))
    digits, decimals = at - first, 0
    valid = digits == 1 or (digits > 1 and byte(text, first) != ZERO)
    if byte(text, at) == DOT:
        point = at + 1
        at, whole = _digits(text, point, whole)
        decimals = at - point
        valid &= decimals > 0
    exact = digits + decimals <= _DIGITS_MAX and whole <= _EXACT_WHOLE_MAX
    if byte(text, at) in (LOWER_E, UPPER_E):
        first = at + 1 + (byte(text, at + 1) in (PLUS, MINUS))
        at, _ = _digits(text, first, whole)
        valid &= at > first
        exact = False
    if exact:
        number = (-whole if negative else whole) / _POWERS_OF_TEN[decimals]
    else:
        number = _strtod(text.ctypes.data + np.uint64(start), np.uint64(0))
    return at if valid and np.isfinite(number) else FAILED, number


@borrowing_kernel
def _pair(text: Bytes, at: int) -> int:
    return 10 * (byte(text, at) - ZERO) + byte(text, at + 1) - ZERO


@borrowing_kernel
def iso_seconds(text: Bytes, start: int, local_is_utc: bool) -> float:
    """The string at `start` as `2026-03-01T08:00:00[.5][Z|+01:00]`, or NaN if it is not."""
    for index in range(len(_ISO_SHAPE)):
        code, wanted = byte(text, start + index), _ISO_SHAPE[index]
        fits = ZERO <= code <= NINE if wanted == ZERO else code == wanted
        if not (fits or (wanted == UPPER_T and code == SPACE)):
            return np.nan
    year = 100 * _pair(text, start) + _pair(text, start + 2)
    month, day = _pair(text, start + 5), _pair(text, start + 8)
    hour, minute = _pair(text, start + 11), _pair(text, start + 14)
    second = _pair(text, start + 17)
    leap = year % 4 == 0  # true of every year let through here
    if not (1970 <= year < 2100 and 1 <= month <= 12 and hour < 24 and max(minute, second) < 60):
        return np.nan
    if not 1 <= day <= _DAYS_IN_MONTH[month] + (leap and month == 2):
        return np.nan
    days = 365 * (year - 1970) + (year - 1969) // 4 + _DAYS_BEFORE_MONTH[month] + day - 1
    days += leap and month > 2
    at, microseconds = _fraction(text, start + len(_ISO_SHAPE))
    minutes = (24 * days + hour) * 60 + minute - _offset_minutes(text, at, local_is_utc)
    return float((60 * minutes + second) * 1e6 + microseconds) / 1e6


@borrowing_kernel
def _fraction(text: Bytes, at: int) -> tuple[int, int]:
    microseconds, place = 0, 100_000
    if byte(text, at) == DOT and ZERO <= byte(text, at + 1) <= NINE:
        at += 1
        while ZERO <= byte(text, at) <= NINE:
            microseconds += place * (byte(text, at) - ZERO)
            at, place = at + 1, place // 10
    return at, microseconds


@borrowing_kernel
def _offset_minutes(text: Bytes, at: int, local_is_utc: bool) -> float:
    sign = byte(text, at)
    if (sign == QUOTE and local_is_utc) or (sign == UPPER_Z and byte(text, at + 1) == QUOTE):
        return 0.0
    if sign in (PLUS, MINUS):
        colon, hours = _digits(text, at + 1, int64(0))
        if colon == at + 3 and byte(text, colon) == COLON:
            end, minutes = _digits(text, colon + 1, int64(0))
            if end == colon + 3 and byte(text, end) == QUOTE and hours < 24 and minutes < 60:
                return (60.0 * hours + minutes) * (1 if sign == PLUS else -1)
    return np.nan
