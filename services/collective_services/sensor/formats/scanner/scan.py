"""The kernels that turn plain messages into rows.

Those that add rows take the number of rows so far and give the new number, or `FAILED`.
"""

from typing import Any, NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Mask, Records
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import SEPARATOR
from collective_services.sensor import limits
from collective_services.sensor.formats.scanner import objects
from collective_services.sensor.formats.scanner.objects import (
    is_vqt_quality,
    read_object,
    read_scalar,
    says_good,
)
from collective_services.sensor.formats.scanner.paths import (
    SLASH,
    Subject,
    copy,
    is_last_token,
    read_subject,
    room_depth,
)
from collective_services.sensor.formats.scanner.tokens import (
    DOT,
    FAILED,
    byte,
    int64,
    iso_seconds,
    skip_space,
)
from collective_services.sensor.formats.times import compiled_epoch_seconds

# `start` and `end` are where the value is written in the text.
ROW = np.dtype(
    [(field, "f8") for field in ("ts", "value", "arrival")]
    + [(field, "i8") for field in ("position", "start", "end", "unit_start", "unit_end")]
    + [("ignored_keys", "i4"), ("row_kind", "u1")],
    align=True,
)
# A message is not plain if its names take more bytes than this for each byte of payload.
NAME_BYTES_PER_BYTE = 16

Span = tuple[int, int]
_ABSENT = (int64(0), int64(0))
_SEPARATOR = ord(SEPARATOR)
_NUMBER_KIND, _STATE_KIND = RowKind.NUMBER.value, RowKind.STATE.value


class Output(NamedTuple):
    """Row `i` has the name `names[offsets[i]:offsets[i + 1]]`."""

    rows: Records
    names: Bytes
    offsets: Ints


class _Message(NamedTuple):
    subject: Subject
    arrival: float
    local_is_utc: bool
    names_end: int  # how far its names may reach in the output


class _Head(NamedTuple):
    """What an object says of its value or values."""

    ts: float  # NaN if the object is not plain
    has_value: bool  # otherwise each field is a reading
    room: Span
    event_type: Span
    unit: Span
    other_keys: int


@borrowing_kernel
def scan(
    text: Bytes,
    lengths: Ints,
    subjects: Bytes,
    root: Bytes,
    sequences: Ints,
    arrivals: Floats,
    local_is_utc: bool,
    members: Records,
    output: Output,
    plain: Mask,
) -> int:
    """A NUL follows each payload in `text`, and a newline each subject."""
    size = start = subject_start = output.offsets[0] = int64(0)
    for index in range(len(lengths)):
        length, subject = lengths[index], read_subject(subjects, subject_start, root)
        grown = FAILED
        if plain[index] and subject.depth and length <= limits.MESSAGE_BYTES_MAX:
            name_bytes = NAME_BYTES_PER_BYTE * length + subject.end - subject.start
            names_end = output.offsets[size] + name_bytes
            message = _Message(subject, arrivals[index], local_is_utc, names_end)
            at, grown = _payload(text, start, subjects, message, members, output, size)
            if at == FAILED or skip_space(text, at) != start + length:
                grown = FAILED
        plain[index] = grown != FAILED and grown - size <= limits.ROWS_MAX
        if plain[index]:
            for row in range(size, grown):
                output.rows[row]["position"] = (sequences[index] << ROW_BITS) + row - size
            size = grown
        start, subject_start = start + length + 1, subject.end + 1
    return size


@borrowing_kernel
def _payload(
    text: Bytes,
    at: int,
    subjects: Bytes,
    message: _Message,
    members: Records,
    output: Output,
    size: int,
) -> tuple[int, int]:
    at = skip_space(text, at)
    batch = byte(text, at) == objects.OPEN_ARRAY
    while True:
        if batch:
            at = skip_space(text, at + 1)
        if batch or byte(text, at) == objects.OPEN_OBJECT:
            at, count = read_object(text, at, members)
        else:
            members[0]["role"] = objects.VALUE
            at, count = read_scalar(text, at, members[0]), 1
        if at != FAILED:
            size = _object(text, subjects, message, members, count, output, size)
        if at == FAILED or size == FAILED or not batch:
            return at, size
        at = skip_space(text, at)
        if byte(text, at) != objects.COMMA:
            return at + 1 if byte(text, at) == objects.CLOSE_ARRAY else FAILED, size


@borrowing_kernel
def _object(
    text: Bytes,
    subjects: Bytes,
    message: _Message,
    members: Records,
    count: int,
    output: Output,
    size: int,
) -> int:
    head = _head(text, members, count, message)
    if not limits.EARLIEST_TS <= head.ts <= message.arrival + limits.AHEAD_SECONDS_MAX:
        return FAILED
    for index in range(count):
        member = members[index]
        role = member["role"]
        if role == objects.VALUE or not (head.has_value or role in (objects.ROOM, objects.TIME)):
            key = member["key_start"], member["key_end"]
            event_type = head.event_type if head.has_value else key
            if not _name(text, subjects, message, head, event_type, output, size):
                return FAILED
            row = output.rows[size]
            row["ts"], row["arrival"], row["value"] = head.ts, message.arrival, member["number"]
            row["start"], row["end"] = member["start"], member["end"]
            row["row_kind"] = _NUMBER_KIND if member["kind"] == objects.NUMBER else _STATE_KIND
            row["unit_start"], row["unit_end"] = head.unit if head.has_value else _ABSENT
            row["ignored_keys"] = head.other_keys if head.has_value else 0
            size += 1
    return size


@borrowing_kernel
def _head(text: Bytes, members: Records, count: int, message: _Message) -> _Head:
    ts, plain, roles, other_keys = message.arrival, True, 0, 0
    room = event_type = unit = _ABSENT
    for index in range(count):
        member = members[index]
        role, inside = member["role"], (member["start"] + 1, member["end"] - 1)
        if role == objects.OTHER:
            other_keys += 1
            plain &= not is_vqt_quality(text, member)
            continue
        plain &= not roles & (1 << role)
        roles |= 1 << role
        if role == objects.TIME:
            ts = _time(text, member, message.local_is_utc)
        elif role == objects.QUALITY:
            plain &= says_good(text, member)
        elif role != objects.VALUE:
            plain &= member["kind"] == objects.STRING and inside[0] < inside[1]
            room = inside if role == objects.ROOM else room
            event_type = inside if role == objects.EVENT_TYPE else event_type
            unit = inside if role == objects.UNIT else unit
    has_value = bool(roles & (1 << objects.VALUE))
    plain &= has_value or other_keys > 0
    return _Head(ts if plain else np.nan, has_value, room, event_type, unit, other_keys)


@borrowing_kernel
def _time(text: Bytes, member: Any, local_is_utc: bool) -> float:
    if member["kind"] == objects.NUMBER:
        return compiled_epoch_seconds(member["number"])
    if member["kind"] == objects.STRING:
        return iso_seconds(text, member["start"] + 1, local_is_utc)
    return np.nan


@borrowing_kernel
def _name(
    text: Bytes,
    subjects: Bytes,
    message: _Message,
    head: _Head,
    event_type: Span,
    output: Output,
    size: int,
) -> bool:
    """Writes the name of row `size`, as `rooms.SubjectPath` would give it."""
    subject, room, names = message.subject, head.room, output.names
    has_room, has_type = room[1] > 0, event_type[1] > 0
    subject_end, depth = subject.end, subject.depth
    if has_room:
        below = room_depth(text, room[0], room[1])
        depth = depth + below if below else 0
    elif head.has_value and (
        not has_type or is_last_token(subjects, subject, text, event_type[0], event_type[1])
    ):
        subject_end, depth = subject.last - 1, depth - 1
    source, start, end = (text, *event_type) if has_type else (subjects, subject.last, subject.end)
    to = output.offsets[size]
    length = subject_end - subject.start + has_room + room[1] - room[0] + 1 + end - start
    fits = length <= limits.NAME_CHARS_MAX and to + length <= message.names_end
    if not (fits and end > start and 0 < depth <= limits.ROOM_DEPTH_MAX):
        return False
    to = copy(subjects, subject.start, subject_end, names, to, int64(SLASH))
    if has_room:
        names[to] = SLASH
        to = copy(text, room[0], room[1], names, to + 1, int64(DOT))
    names[to] = _SEPARATOR
    output.offsets[size + 1] = copy(source, start, end, names, to + 1, int64(DOT))
    return True
