"""Kernels that split JSON into shapes and slots. They know JSON, and nothing of readings.

An item is a whole payload, or one object of a batch. Its *shape* is its JSON with a mark in place
of each value, and of each key that is only a name. What the marks stand for are its *slots*. So
`{"ts": 5, "pump": {"flow": 2}}` has the shape `{"ts":_,_:{_:_}}`, and four slots.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Bytes, Ints, Mask, Records
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.sensor.formats.scanner.tokens import (
    CASE_BIT,
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    COLON,
    COMMA,
    FAILED,
    OPEN_ARRAY,
    OPEN_OBJECT,
    QUOTE,
    SLASH,
    STOPS_STRING,
    byte,
    byte_set,
    read_value,
    skip_space,
)

#: The marks. The second is for a value that is spelled like the subject's last token.
MARK, LAST_TOKEN_MARK = 1, 2
#: Before a message's own slots come three of its subject: see `SubjectPath`.
ROOM_SLOT, PARENT_SLOT, LAST_SLOT = range(SUBJECT_SLOTS := 3)

ITEM = np.dtype([(field, "i4") for field in ("message", "subject_slot", "first_slot", "shape")])

_HASH_MASK, _HASH_FACTOR = 0xFFFF, 31
_IS_ESCAPED_IN_A_ROOM, _BEGINS_BATCH = byte_set(b"/%"), byte_set(b"{]")


class Split(NamedTuple):
    """Shape `i` is `shapes[offsets[i]:offsets[i + 1]]`. A run of like items shares one."""

    items: Records
    slots: Records
    shapes: Bytes
    offsets: Ints


def key_filter(keys: Iterable[str]) -> Mask:
    """By hash, the keys that stay in shapes, in any case. One that stays needlessly is harmless."""
    stays = np.zeros(_HASH_MASK + 1, np.bool_)
    for key in keys:
        hashed = 0
        for code in key.encode():
            hashed = _HASH_FACTOR * hashed + (code | CASE_BIT)
        stays[hashed & _HASH_MASK] = True
    return stays


@borrowing_kernel
def split(
    text: Bytes, ends: Ints, room: int, stays: Mask, out: Split, is_split: Mask
) -> tuple[int, int]:
    """Gives the numbers of items and of shapes. A message that fails may leave some items.

    The first three arguments are a `Text`.
    """
    items, slots, shapes, offsets = out
    item = slot = shape = offsets[0] = 0
    for message in range(len(ends)):
        subject = slot
        room, slot = _read_room(text, room, slots, slot), slot + SUBJECT_SLOTS
        at = skip_space(text, ends[message - 1] + 1 if message else 0)
        inside = skip_space(text, at + (byte(text, at) == OPEN_ARRAY))
        is_batch = inside > at and _BEGINS_BATCH[byte(text, inside)]
        at = inside if is_batch else at
        while at != FAILED:
            each = items[item]
            each.message, each.subject_slot, each.first_slot = message, subject, slot
            start = offsets[shape]
            at, slot, end = _read_item(text, at, stays, slots, subject, slot, shapes, start)
            if at == FAILED:
                break
            before = offsets[shape - 1] if shape else start
            if not _is_same(shapes, before, start, start, end):
                offsets[shape + 1], shape = end, shape + 1
            each.shape, item = shape - 1, item + 1
            if not is_batch:
                break
            code, at = byte(text, at), skip_space(text, at + 1)
            if code != COMMA or byte(text, at) != OPEN_OBJECT:
                at = at if code == CLOSE_ARRAY else FAILED
                break
        is_split[message] = at == ends[message]
    return item, shape


@borrowing_kernel
def _read_room(text: Bytes, start: int, slots: Records, slot: int) -> int:
    end = last = start
    while byte(text, end):
        end += 1
        last = end if byte(text, end - 1) == SLASH else last
    for part in range(SUBJECT_SLOTS):
        each = slots[slot + part]
        each.start, each.is_text = last if part == LAST_SLOT else start, True
        each.end = max(last - 1, start) if part == PARENT_SLOT else end
    return end + 1


@borrowing_kernel
def _read_item(
    text: Bytes,
    at: int,
    stays: Mask,
    slots: Records,
    subject_slot: int,
    slot: int,
    shapes: Bytes,
    to: int,
) -> tuple[int, int, int]:
    """Gives `at`, `slot` and `to` after the item. An empty object, or one in a list, fails."""
    last, depth = slots[subject_slot + LAST_SLOT], 0
    while True:
        if byte(text, at) == OPEN_OBJECT:
            depth += 1
        else:
            value = slots[np.uint64(slot)]
            at = read_value(text, at, value)
            if at == FAILED:
                break
            is_last = value.is_text and _is_same(text, value.start, value.end, last.start, last.end)
            shapes[np.uint64(to)] = LAST_TOKEN_MARK if is_last else MARK
            at, slot, to = skip_space(text, at), slot + 1, to + 1
            while depth and byte(text, at) == CLOSE_OBJECT:
                shapes[np.uint64(to)] = CLOSE_OBJECT
                at, to, depth = skip_space(text, at + 1), to + 1, depth - 1
            if not depth:
                return at, slot, to
            if byte(text, at) != COMMA:
                break
        shapes[np.uint64(to)] = byte(text, at)
        at, slot, to = _read_key(text, skip_space(text, at + 1), stays, slots, slot, shapes, to + 1)
        if at == FAILED:
            break
    return FAILED, slot, to


@borrowing_kernel
def _read_key(
    text: Bytes, start: int, stays: Mask, slots: Records, slot: int, shapes: Bytes, to: int
) -> tuple[int, int, int]:
    """With its colon. An escape fails."""
    if byte(text, start) != QUOTE:
        return FAILED, slot, to
    end, hashed, is_escaped = start + 1, 0, False
    while not STOPS_STRING[byte(text, end)]:
        code = shapes[np.uint64(to + end - start)] = byte(text, end)
        hashed, end = _HASH_FACTOR * hashed + (code | CASE_BIT), end + 1
        is_escaped |= _IS_ESCAPED_IN_A_ROOM[code]
    colon = skip_space(text, end + 1) if byte(text, end) == QUOTE else end
    if byte(text, colon) != COLON:
        return FAILED, slot, to
    at = skip_space(text, colon + 1)
    if stays[hashed & _HASH_MASK] or (is_escaped and byte(text, at) == OPEN_OBJECT):
        shapes[np.uint64(to)] = shapes[np.uint64(to + end - start)] = QUOTE
        to += end - start
    else:
        key = slots[np.uint64(slot)]
        key.start, key.end, key.is_text = start + 1, end, True
        shapes[np.uint64(to)], slot = MARK, slot + 1
    shapes[np.uint64(to + 1)] = COLON
    return at, slot, to + 2


@borrowing_kernel
def _is_same(text: Bytes, start: int, end: int, other_start: int, other_end: int) -> bool:
    if end - start != other_end - other_start:
        return False
    differing = 0
    for index in range(end - start):
        differing |= byte(text, start + index) ^ byte(text, other_start + index)
    return not differing
