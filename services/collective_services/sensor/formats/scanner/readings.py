"""Kernels that follow each item's plan, and give its readings."""

from typing import Any, NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Mask, Records, Rows
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import SEPARATOR
from collective_services.sensor.formats.scanner.shapes import SUBJECT_SLOTS
from collective_services.sensor.formats.scanner.tokens import FAILED, byte_set
from collective_services.sensor.formats.times import compiled_epoch_seconds
from collective_services.sensor.limits import NAME_CHARS_MAX, ROOM_DEPTH_MAX

_PARTS = [(field, "i4") for field in ("value", "time", "quality", "unit")]
PLAN = np.dtype([(field, "i4") for field in ("first_step", "steps", "ignored_keys")])
#: How one reading is made: its name's pieces, and slots as its item numbers them.
STEP = np.dtype([("first_piece", "i4"), ("end_piece", "i4"), *_PARTS])
#: Where one reading came from, with slots as the whole text numbers them.
ROW = np.dtype([("message", "i4"), *_PARTS])
NO_SLOT = -1
#: A piece below this is a byte, and any other is a slot.
FIRST_SLOT_PIECE = 256
#: The other half is for the escapes in a nested object's key, which the name may not show.
NAME_BYTES_MAX = NAME_CHARS_MAX // 2

# Whether a byte ends a part of a name, and where in a part it raises a doubt.
_ENDS_PART, _AT_THE_START, _ANYWHERE = 1, 2, 4
_TRAITS = (
    byte_set(b"/" + SEPARATOR.encode()) * (_ENDS_PART | _AT_THE_START)
    + byte_set(b".") * _AT_THE_START
    + byte_set(b"\\\x7f") * _ANYWHERE
)
_EVERY_BYTE = np.arange(256, dtype=np.uint8)


class Readings(NamedTuple):
    """Reading `i` has the name `names[offsets[i]:offsets[i + 1]]`. NaN stands for a word."""

    rows: Records
    ts: Floats
    value: Floats
    names: Bytes
    offsets: Ints


@borrowing_kernel
def follow_plans(
    text: Bytes,
    items: Records,
    slots: Records,
    plans: Records,
    steps: Records,
    pieces: Rows,
    arrivals: Floats,
    out: Readings,
    is_plain: Mask,
) -> None:
    """`plans` has one for each of the items' shapes. A doubtful name clears `is_plain`."""
    rows, ts, value, names, offsets = out
    size = offsets[0] = 0
    for index in range(len(items)):
        item = items[index]
        plan, base = plans[item.shape], item.first_slot - SUBJECT_SLOTS
        for at in range(plan.first_step, plan.first_step + plan.steps):
            step, row, start = steps[at], rows[size], offsets[size]
            end = _write_name(text, slots, item, step, pieces, names, start)
            if end == FAILED:
                end, is_plain[item.message] = start, False
            row.message, row.value = item.message, base + step.value
            row.time = NO_SLOT if step.time == NO_SLOT else base + step.time
            row.quality = NO_SLOT if step.quality == NO_SLOT else base + step.quality
            row.unit = NO_SLOT if step.unit == NO_SLOT else base + step.unit
            value[size], ts[size] = slots[row.value].number, arrivals[item.message]
            if row.time != NO_SLOT:
                ts[size] = compiled_epoch_seconds(slots[row.time].number)
            size += 1
            offsets[size] = end


@borrowing_kernel
def _write_name(
    text: Bytes, slots: Records, item: Any, step: Any, pieces: Rows, names: Bytes, start: int
) -> int:
    """Gives its end, or `FAILED` for a name that `naming.rooms` might refuse."""
    to, parts, forbidden, doubts = start, 1, _ANYWHERE | _AT_THE_START, 0
    for at in range(step.first_piece, step.end_piece):
        piece = pieces[np.uint64(at)]
        source, first, end = _EVERY_BYTE, piece, piece + 1
        if piece >= FIRST_SLOT_PIECE:
            number = piece - FIRST_SLOT_PIECE
            base = item.subject_slot if number < SUBJECT_SLOTS else item.first_slot - SUBJECT_SLOTS
            slot = slots[np.uint64(base + number)]
            source, first, end, doubts = text, slot.start, slot.end, doubts | (not slot.is_text)
        if to + end - first > start + NAME_BYTES_MAX:
            return FAILED
        for index in range(first, end):
            code = names[np.uint64(to)] = source[np.uint64(index)]
            traits, to = _TRAITS[code], to + 1
            doubts, parts = doubts | traits & forbidden, parts + (traits & _ENDS_PART)
            forbidden = _ANYWHERE | (traits & _ENDS_PART) * _AT_THE_START
    return FAILED if doubts or forbidden != _ANYWHERE or parts > ROOM_DEPTH_MAX else to
