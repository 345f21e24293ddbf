"""Kernels that read the usual form of an ISO 8601 time. They compile when one first comes."""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.scanner.tokens import (
    DOT,
    MINUS,
    NINE,
    PLUS,
    QUOTE,
    SPACE,
    ZERO,
    byte,
)

UPPER_T, UPPER_Z = b"TZ"
_DAYS_IN_MONTH = np.array([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31])
_DAYS_BEFORE_MONTH = np.cumsum(_DAYS_IN_MONTH) - _DAYS_IN_MONTH
_ISO_SHAPE = np.frombuffer(b"0000-00-00T00:00:00", np.uint8)
_OFFSET_SHAPE = np.frombuffer(b'00:00"', np.uint8)


@borrowing_kernel
def read_iso_times(
    text: Bytes, slots: Records, rows: Records, local_is_utc: bool, ts: Floats
) -> None:
    """Fills in each time that is NaN. One in any other form stays so."""
    for row in range(len(ts)):
        if np.isnan(ts[row]):
            ts[row] = _seconds(text, slots[rows[row].time].start, local_is_utc)


@borrowing_kernel
def _pair(text: Bytes, at: int) -> int:
    return 10 * (byte(text, at) - ZERO) + byte(text, at + 1) - ZERO


@borrowing_kernel
def _seconds(text: Bytes, start: int, local_is_utc: bool) -> float:
    """The string at `start` as `2026-03-01T08:00:00[.5][Z|+01:00]`, or NaN if it is not."""
    if not _fits(text, start, _ISO_SHAPE):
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
    if sign in (PLUS, MINUS) and _fits(text, at + 1, _OFFSET_SHAPE):
        hours, minutes = _pair(text, at + 1), _pair(text, at + 4)
        if hours < 24 and minutes < 60:
            return (60.0 * hours + minutes) * (1 if sign == PLUS else -1)
    return np.nan


@borrowing_kernel
def _fits(text: Bytes, start: int, shape: Bytes) -> bool:
    """In a shape, 0 stands for any digit, and T for a space too."""
    for index in range(len(shape)):
        code, wanted = byte(text, start + index), shape[index]
        fits = ZERO <= code <= NINE if wanted == ZERO else code == wanted
        if not (fits or (wanted == UPPER_T and code == SPACE)):
            return False
    return True
