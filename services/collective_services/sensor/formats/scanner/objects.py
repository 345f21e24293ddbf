"""Kernels that read a flat JSON object into a table of its members."""

from typing import Any

import numpy as np

from collective_ai.runtime.arrays import Bytes, Records
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.scanner.tokens import (
    COLON,
    FAILED,
    QUOTE,
    byte,
    int64,
    read_number,
    skip_space,
    skip_string,
    skip_word,
)
from collective_services.sensor.limits import STATE_CHARS_MAX

# A key's span leaves out its quotes, and a value's does not.
MEMBER = np.dtype(
    [(field, "i8") for field in ("role", "key_start", "key_end", "kind", "start", "end")]
    + [("number", "f8")]
)
MEMBERS_MAX = 4096

VALUE, ROOM, EVENT_TYPE, TIME, UNIT, QUALITY, OTHER = range(7)  # roles, by key
NUMBER, STRING, BOOLEAN = range(3)  # kinds

COMMA, OPEN_OBJECT, CLOSE_OBJECT, OPEN_ARRAY, CLOSE_ARRAY = b",{}[]"
_EXACT_CASE, _ANY_CASE = int64(0), int64(32)


def _words(text: bytes) -> tuple[Bytes, ...]:
    return tuple(np.frombuffer(word, np.uint8) for word in text.split())


# With its closing quote, a word matches a whole string only.
_VALUE, _ROOM, _EVENT_TYPE, _UNIT, _QUALITY = _words(b'value" room" event_type" unit" quality"')
_TS, _TIME, _TIMESTAMP = _words(b'ts" time" timestamp"')
_Q = ord("q")
_TRUE, _FALSE, _GOOD = _words(b'true false "good"')


@borrowing_kernel
def read_scalar(text: Bytes, at: int, member: Any) -> int:
    member["start"] = at
    if byte(text, at) == QUOTE:
        member["kind"], end = STRING, skip_string(text, at)
        if end - at > STATE_CHARS_MAX:
            end = FAILED
    elif byte(text, at) in (_TRUE[0], _FALSE[0]):
        end = skip_word(text, at, _TRUE if byte(text, at) == _TRUE[0] else _FALSE, _EXACT_CASE)
        member["kind"] = BOOLEAN
    else:
        end, member["number"] = read_number(text, at)
        member["kind"] = NUMBER
    member["end"] = end
    return end


@borrowing_kernel
def read_object(text: Bytes, at: int, members: Records) -> tuple[int, int]:
    """Also gives the number of members."""
    if byte(text, at) != OPEN_OBJECT:
        return FAILED, 0
    for index in range(len(members)):
        member = members[index]
        key = skip_space(text, at + 1)
        at = skip_string(text, key)
        if at == FAILED:
            break
        member["key_start"], member["key_end"] = key + 1, at - 1
        member["role"] = _role(text, key + 1)
        at = skip_space(text, at)
        if byte(text, at) != COLON:
            break
        at = read_scalar(text, skip_space(text, at + 1), member)
        if at == FAILED:
            break
        at = skip_space(text, at)
        if byte(text, at) == CLOSE_OBJECT:
            return at + 1, index + 1
        if byte(text, at) != COMMA:
            break
    return FAILED, 0


@borrowing_kernel
def _role(text: Bytes, key: int) -> int:
    if skip_word(text, key, _VALUE, _EXACT_CASE) != FAILED:
        return VALUE
    if skip_word(text, key, _ROOM, _EXACT_CASE) != FAILED:
        return ROOM
    if skip_word(text, key, _EVENT_TYPE, _EXACT_CASE) != FAILED:
        return EVENT_TYPE
    for word in (_TS, _TIME, _TIMESTAMP):
        if skip_word(text, key, word, _ANY_CASE) != FAILED:
            return TIME
    if skip_word(text, key, _UNIT, _EXACT_CASE) != FAILED:
        return UNIT
    return QUALITY if skip_word(text, key, _QUALITY, _EXACT_CASE) != FAILED else OTHER


@borrowing_kernel
def is_vqt_quality(text: Bytes, member: Any) -> bool:
    """An object with the key `q` may be one reading's value, quality and time."""
    start = member["key_start"]
    return bool(member["key_end"] == start + 1 and byte(text, start) == _Q)


@borrowing_kernel
def says_good(text: Bytes, member: Any) -> bool:
    return skip_word(text, member["start"], _GOOD, _ANY_CASE) != FAILED
