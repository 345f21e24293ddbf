"""Packed frames, which HTTP ingest and `collective publish` append to the input stream."""

import numpy as np

from collective_ai.runtime.frames.frame import UNIT_CHARS_MAX, Frame, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.labels import LABEL_TEXT_BYTES_MAX
from collective_ai.runtime.names import SEPARATOR
from collective_ai.runtime.protocol.frame_codec import unpack
from collective_ai.runtime.state.migrations import Incompatible
from collective_services.sensor.formats.values import typed_value
from collective_services.sensor.limits import NAME_CHARS_MAX, SAMPLE_NAME_BYTES_MAX
from collective_services.sensor.refusals import Refusal

_NAME_BYTES_MAX = 4 * NAME_CHARS_MAX + len(SEPARATOR)  # UTF-8 takes up to four a character


def read_packed(payload: bytes, sequence: int, arrival: float) -> Frame:
    """Its rows take their arrival and positions from the message that carried it."""
    try:
        frame = unpack(payload)
        _check_frame(frame)
    except (Incompatible, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Refusal("malformed", f"not a sound packed frame: {error}") from None
    frame.traces = {}
    frame.arrival[:] = arrival
    frame.position = (sequence << ROW_BITS) + np.arange(len(frame))
    return frame


def _check_frame(frame: Frame) -> None:
    """Kernels do not check bounds, and the later services trust every frame."""
    text, offsets = frame.names.text, frame.names.offsets
    lengths = np.diff(offsets)
    if (lengths <= 0).any():
        raise ValueError("its names are out of place")
    text.tobytes().decode()
    if (text[offsets[:-1]] >> 6 == 0b10).any():
        raise ValueError("a name begins inside a character")
    if ((frame.series < 0) | (frame.series >= len(frame.names))).any():
        raise ValueError("a row has no name")
    is_sample = (frame.row_kind == RowKind.SAMPLE) | (frame.row_kind == RowKind.STALE_SAMPLE)
    if (lengths > SAMPLE_NAME_BYTES_MAX).any() or (
        lengths[frame.series[~is_sample]] > _NAME_BYTES_MAX
    ).any():
        raise ValueError("a name is too long")
    if (frame.row_kind[~is_sample] > RowKind.STALE).any() or not np.isfinite(frame.ts).all():
        raise ValueError("a row is not a reading")
    if not frame.literals.keys() >= set(frame.value[frame.row_kind == RowKind.STATE].tolist()):
        raise ValueError("a state is missing")
    for literal in frame.literals.values():
        typed_value(literal)
    if any(type(unit) is not str or len(unit) > UNIT_CHARS_MAX for unit in frame.units.values()):
        raise ValueError("a unit is not a short string")
    if frame.unit_code is not None and not {0, *frame.units} >= set(frame.unit_code.tolist()):
        raise ValueError("a unit is missing")
    texts = frame.label_texts
    if any(type(text) is not str or len(text) > LABEL_TEXT_BYTES_MAX for text in texts.values()):
        raise ValueError("a label text is not a short string")
    if frame.label_code is not None and not {0, *texts} >= set(frame.label_code.tolist()):
        raise ValueError("a label text is missing")
