"""What Collective's own services append to the input stream."""

import numpy as np

from collective_ai.frame_codec import unpack
from collective_ai.frames import ROW_BITS, Form, Frame
from collective_ai.name_table import Names
from collective_ai.names import SEPARATOR, series_name
from collective_services.sensor.limits import COMMAND_BYTES_MAX
from collective_services.sensor.refusals import Refusal
from collective_services.sensor.rows import Rows
from collective_services.sensor.values import check_nesting, load_json, typed_value


def read_command(rows: Rows, payload: bytes) -> None:
    if len(payload) > COMMAND_BYTES_MAX:
        raise Refusal("too_large", f"a command is at most {COMMAND_BYTES_MAX} bytes")
    match load_json(payload):
        case {
            "room": str(room),
            "event_type": str(event_type),
            "literal": {"command": str()} as literal,
        } if SEPARATOR not in room + event_type:
            check_nesting(literal)
            rows.add(series_name(room, event_type), rows.arrival, literal, Form.COMMAND)
        case _:
            raise Refusal("malformed", "a command has a room, an event_type and a literal")


def read_packed(payload: bytes, sequence: int, arrival: float) -> Frame:
    """A frame that HTTP ingest has already checked and stored."""
    try:
        frame = unpack(payload)
        _check(frame)
    except (ValueError, TypeError) as error:
        raise Refusal("malformed", f"not a sound packed frame: {error}") from None
    frame.names, frame.traces = Names.hashed(frame.names.text, frame.names.offsets), {}
    frame.arrival[:] = arrival
    frame.position = (sequence << ROW_BITS) + np.arange(len(frame))
    return frame


def _check(frame: Frame) -> None:
    """Kernels do not check their indexes, and no later service checks anything."""
    text, offsets = frame.names.text, frame.names.offsets
    if offsets[0] or offsets[-1] != len(text) or (offsets[:-1] >= offsets[1:]).any():
        raise ValueError("its names are out of place")
    text.tobytes().decode()
    if (text[offsets[:-1]] >> 6 == 0b10).any():
        raise ValueError("a name begins inside a character")
    if ((frame.series < 0) | (frame.series >= len(frame.names))).any():
        raise ValueError("a row has no name")
    if (frame.form > Form.STALE).any() or not np.isfinite(frame.ts).all():
        raise ValueError("a row is not a reading")
    if not frame.literals.keys() >= set(frame.value[frame.form == Form.STATE].tolist()):
        raise ValueError("a state is missing")
    for literal in frame.literals.values():
        typed_value(literal)
    if not isinstance(frame.units, dict) or {*map(type, frame.units.values())} - {str}:
        raise ValueError("a unit is not a string")
