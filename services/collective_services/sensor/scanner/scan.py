"""The kernels that turn plain messages into rows.

Those that add rows take the number of rows so far and give the new number, or `FAILED`.
"""

from typing import NamedTuple

import numpy as np

from collective_ai.arrays import Bytes, Floats, Ints, Mask, Records
from collective_ai.frames import ROW_BITS, Form
from collective_ai.kernels import kernel
from collective_ai.names import SEPARATOR
from collective_services.sensor import limits
from collective_services.sensor.scanner import objects
from collective_services.sensor.scanner.objects import read_object, read_scalar
from collective_services.sensor.scanner.paths import (
    SLASH,
    Subject,
    copy,
    is_last_token,
    read_subject,
    room_depth,
)
from collective_services.sensor.scanner.tokens import DOT, FAILED, byte, iso_seconds, skip_space
from collective_services.sensor.times import compiled_epoch_seconds

# `start` and `end` are where the value is written in the text.
ROW = np.dtype(
    [(field, "f8") for field in ("ts", "value", "arrival")]
    + [(field, "i8") for field in ("position", "start", "end")]
    + [("form", "u1")],
    align=True,
)
# A message whose names would take more room than this is not plain.
NAME_BYTES_PER_BYTE = 16

_SEPARATOR = ord(SEPARATOR)
_NUMBER_FORM, _STATE_FORM = Form.NUMBER.value, Form.STATE.value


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


@kernel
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
    size = start = subject_start = output.offsets[0] = np.int64(0)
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


@kernel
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


@kernel
def _object(
    text: Bytes,
    subjects: Bytes,
    message: _Message,
    members: Records,
    count: int,
    output: Output,
    size: int,
) -> int:
    ts, roles = message.arrival, 0
    room = event_type = (np.int64(0), np.int64(0))
    for index in range(count):
        member = members[index]
        role, inside = member["role"], (member["start"] + 1, member["end"] - 1)
        if role != objects.FIELD and roles & (1 << role):
            return FAILED
        roles |= 1 << role
        if role == objects.TIME:
            ts = _time(text, member, message.local_is_utc)
        elif role in (objects.ROOM, objects.EVENT_TYPE):
            if member["kind"] != objects.STRING or inside[0] == inside[1]:
                return FAILED
            room, event_type = (inside, event_type) if role == objects.ROOM else (room, inside)
    wanted = objects.VALUE if roles & (1 << objects.VALUE) else objects.FIELD
    unexpected = objects.FIELD if wanted == objects.VALUE else objects.EVENT_TYPE
    timely = limits.EARLIEST_TS <= ts <= message.arrival + limits.AHEAD_SECONDS_MAX
    if not timely or roles & (1 << unexpected) or not roles & (1 << wanted):
        return FAILED
    for index in range(count):
        member = members[index]
        if member["role"] == wanted:
            if wanted == objects.FIELD:
                event_type = member["key_start"], member["key_end"]
            if not _name(text, subjects, message, room, event_type, wanted, output, size):
                return FAILED
            row = output.rows[size]
            row["ts"], row["arrival"], row["value"] = ts, message.arrival, member["number"]
            row["start"], row["end"] = member["start"], member["end"]
            row["form"] = _NUMBER_FORM if member["kind"] == objects.NUMBER else _STATE_FORM
            size += 1
    return size


@kernel
def _time(text: Bytes, member: Records, local_is_utc: bool) -> float:
    if member["kind"] == objects.NUMBER:
        return compiled_epoch_seconds(member["number"])
    if member["kind"] == objects.STRING:
        return iso_seconds(text, member["start"] + 1, local_is_utc)
    return np.nan


@kernel
def _name(
    text: Bytes,
    subjects: Bytes,
    message: _Message,
    room: tuple[int, int],
    event_type: tuple[int, int],
    role: int,
    output: Output,
    size: int,
) -> bool:
    """Writes the name of row `size`, as `rooms.Place` would give it. A span of (0, 0) is absent."""
    subject, names = message.subject, output.names
    has_room, has_type = room[1] > 0, event_type[1] > 0
    subject_end, depth = subject.end, subject.depth
    if has_room:
        below = room_depth(text, room[0], room[1])
        depth = depth + below if below else 0
    elif role == objects.VALUE and (
        not has_type or is_last_token(subjects, subject, text, event_type[0], event_type[1])
    ):
        subject_end, depth = subject.last - 1, depth - 1
    source, start, end = (text, *event_type) if has_type else (subjects, subject.last, subject.end)
    to = output.offsets[size]
    length = subject_end - subject.start + has_room + room[1] - room[0] + 1 + end - start
    fits = length <= limits.NAME_CHARS_MAX and to + length <= message.names_end
    if not (fits and end > start and 0 < depth <= limits.ROOM_DEPTH_MAX):
        return False
    to = copy(subjects, subject.start, subject_end, names, to, np.int64(SLASH))
    if has_room:
        names[to] = SLASH
        to = copy(text, room[0], room[1], names, to + 1, np.int64(DOT))
    names[to] = _SEPARATOR
    output.offsets[size + 1] = copy(source, start, end, names, to + 1, np.int64(DOT))
    return True
