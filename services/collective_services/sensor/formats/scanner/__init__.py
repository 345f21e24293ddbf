"""The fast path for plain readings: from bytes to columns, with no Python objects between.

A plain message is a bare value, a flat object, or an array of flat objects, in unescaped ASCII,
with nothing to refuse. The scanner takes a message whole or leaves it whole to
`native.readings`, which defines what every message means. A property test checks that they agree.
"""

from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np
import orjson

from collective_ai.runtime.arrays import Mask, Records
from collective_ai.runtime.frames.frame import COLUMNS, UNIT_CHARS_MAX, Frame, RowKind, literal_code
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.protocol.messages import Messages
from collective_services.sensor.formats.scanner.objects import MEMBER, MEMBERS_MAX
from collective_services.sensor.formats.scanner.scan import NAME_BYTES_PER_BYTE, ROW, Output, scan
from collective_services.sensor.formats.values import typed_value
from collective_services.sensor.rows import Decoded

_ROW_BYTES_MIN = len('"a":1,')


class Scratch:
    """Buffers sized for the worst case, reused because new memory costs a page fault per page."""

    def __init__(self) -> None:
        self._output = Output(np.zeros(0, ROW), np.zeros(0, np.uint8), np.zeros(1, np.int64))

    def output(self, rows_max: int, name_bytes_max: int) -> Output:
        rows, names, offsets = self._output
        if len(rows) < rows_max:
            rows, offsets = np.empty(2 * rows_max, ROW), np.empty(2 * rows_max + 1, np.int64)
        if len(names) < name_bytes_max:
            names = np.empty(2 * name_bytes_max, np.uint8)
        self._output = Output(rows, names, offsets)
        return self._output


def scan_plain(
    messages: Messages, root: str, wanted: Mask, local_is_utc: bool, scratch: Scratch
) -> Decoded:
    """The rows of the plain messages under `root`. Narrows `wanted` to those messages."""
    count = len(messages)
    text = bytearray(b"\0").join([*messages.payloads, b""])
    subjects = bytearray("\n".join([*messages.subjects, ""]), "utf-8", "replace")
    rows_max = count + len(text) // _ROW_BYTES_MIN
    output = scratch.output(rows_max, NAME_BYTES_PER_BYTE * len(text) + len(subjects))
    size = scan(
        np.frombuffer(text, np.uint8),
        np.fromiter(map(len, messages.payloads), np.int64, count),
        np.frombuffer(subjects, np.uint8),
        np.frombuffer(root.encode(), np.uint8),
        np.ascontiguousarray(messages.sequences),
        np.ascontiguousarray(messages.arrivals),
        local_is_utc,
        np.empty(MEMBERS_MAX, MEMBER),
        output,
        wanted,
    )
    rows, offsets = output.rows[:size], output.offsets[: size + 1]
    names, series = Names.hashed(output.names[: offsets[-1]], offsets).distinct()
    columns: dict[str, Any] = {name: rows[name].copy() for name in COLUMNS if name != "series"}
    frame = Frame(names, series=series, **columns)
    if frame.row_kind.any():
        _type_words(frame, rows, bytes(text))
    if rows["unit_end"].any():
        _note_units(frame, rows, text)
    ignored = int(rows["ignored_keys"].sum())
    return Decoded(frame, [], Counter({"ignored_key": ignored} if ignored else {}))


def _note_units(frame: Frame, rows: Records, text: bytearray) -> None:
    characters, starts = text.decode("latin-1"), rows["unit_start"]
    ends = np.minimum(rows["unit_end"], starts + UNIT_CHARS_MAX) * (rows["unit_end"] > 0)
    spans = zip(starts.tolist(), ends.clip(min=0).tolist(), strict=True)
    frame.set_units([characters[start:end] for start, end in spans])


def _type_words(frame: Frame, rows: Records, text: bytes) -> None:
    """The kernel only finds booleans and strings, and calls them all states."""
    words = frame.row_kind.nonzero()[0]
    spans = zip(rows["start"][words].tolist(), rows["end"][words].tolist(), strict=True)
    typed = [_typed_word(text[start:end]) for start, end in spans]
    frame.value[words], frame.row_kind[words], _ = zip(*typed, strict=True)
    frame.literals = {code: literal for code, _, literal in typed if literal is not None}


@lru_cache(maxsize=4096)
def _typed_word(word: bytes) -> tuple[float, int, Any]:
    value, row_kind = typed_value(orjson.loads(word))
    if row_kind is RowKind.NUMBER:
        return value, row_kind.value, None
    return literal_code(value), row_kind.value, value
