"""What Collective's own services append to the input stream."""

import numpy as np

from collective_ai.frame_codec import unpack
from collective_ai.frames import ROW_BITS, Form, Frame
from collective_ai.names import SEPARATOR, series_name
from collective_services.sensor.limits import COMMAND_BYTES_MAX
from collective_services.sensor.refusals import Refusal
from collective_services.sensor.rows import Rows
from collective_services.sensor.values import check_nesting, load_json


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
    except (ValueError, TypeError) as error:
        raise Refusal("malformed", f"not a packed frame: {error}") from None
    if not _is_sound(frame):
        raise Refusal("malformed", "the packed frame is damaged")
    frame.arrival[:] = arrival
    frame.position = (sequence << ROW_BITS) + np.arange(len(frame))
    return frame


def _is_sound(frame: Frame) -> bool:
    """Kernels do not check their indexes, so these are checked here."""
    offsets = frame.names.offsets
    return bool(
        offsets[0] == 0
        and offsets[-1] == len(frame.names.text)
        and (offsets[:-1] < offsets[1:]).all()
        and ((frame.series >= 0) & (frame.series < len(frame.names))).all()
        and (frame.form <= Form.STALE).all()
        and frame.literals.keys() >= set(frame.value[frame.form == Form.STATE].tolist())
    )
