"""Frames as bytes: a header, each column whole or as runs, then JSON for the rest."""

from dataclasses import replace
from typing import Any

import cramjam
import numpy as np
from numpy.typing import NDArray

from collective_ai.runtime.arrays import Bytes, Ints
from collective_ai.runtime.frames.frame import (
    COLUMNS,
    FIRST_LITERAL_KIND,
    LAST_READING_KIND,
    Frame,
    RowKind,
)
from collective_ai.runtime.frames.header import HEADER, MAGIC, is_frame
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.protocol.frame_extras import decode_extras, encode_extras
from collective_ai.runtime.protocol.packed_forecasts import pack_forecasts, unpack_forecasts
from collective_ai.runtime.state.migrations import (
    OLD_FORECAST_DTYPES,
    STATE_FORMAT,
    check_format,
    migrate,
)
from collective_ai.runtime.state.strict import as_dtype

# A frame of plain readings is the same in every format so far. Marking it as format 1 lets an
# older replica go on reading it during a rolling upgrade.
_READINGS_FORMAT = 1
_PACKED_FORMAT = 2  # Before it, forecasts were stored whole.
# nats-server's default `max_payload` is 1 MiB, headers included.
FRAME_BYTES_MAX = 1000 * 1024

# Every reader pays for each message and each name in it, so messages are filled. The first one's
# rows are a guess at what fits, and later ones go by the size of the one before.
_FIRST_ROWS, _FIRST_FORECAST_ROWS, _FILLED_SHARE = 30_000, 15_000, 0.9

_TEXT_BYTES_MAX = 64 * 2**20  # once decompressed
# Within a batch these columns mostly rise by a fixed step, so run-length encoding shrinks them.
_STEPS = {"ts": 0, "arrival": 0, "position": 1, "series": 1, "row_kind": 0}
_ROWS_FOR_RUNS_MIN, _RUN_BYTES = 256, 16
_UNITS_UNTRIMMED_MAX = 16  # So few cost less to send than to look for.
_NO_RUNS = np.zeros(0, np.int64)
_DTYPES = {name: np.dtype(code) for name, code in COLUMNS.items()}


def pack(frame: Frame, trailer: bytes = b"") -> list[bytes]:
    """The frame's rows in order, in as many messages as they need; each ends with `trailer`."""
    messages: list[bytes] = []
    start, step = 0, _FIRST_ROWS if frame.forecasts is None else _FIRST_FORECAST_ROWS
    while start < len(frame):
        piece = frame.select(slice(start, start + step))
        encoded = _encode(_trimmed(piece), trailer)
        if (size := len(encoded)) <= FRAME_BYTES_MAX:
            messages.append(encoded)
            start += len(piece)
        elif len(piece) == 1:
            raise ValueError(f"one row of {size} bytes is over the limit of {FRAME_BYTES_MAX}")
        step = max(1, int(_FILLED_SHARE * len(piece) * FRAME_BYTES_MAX / size))
    return messages


def unpack(message: bytes, forecast: np.dtype[Any] | None = None) -> Frame:
    """The inverse of `pack`, given the type of the frame's forecasts if it has them.

    A frame of an older format is converted, and one of a newer format raises `Incompatible`.
    """
    if not is_frame(message):
        raise ValueError("not a frame")
    stored_format = HEADER.unpack_from(message)[1]
    check_format(stored_format, "a frame")
    if stored_format == STATE_FORMAT:
        return _decode(message, forecast)
    frame = _decode(message, OLD_FORECAST_DTYPES[stored_format] if forecast else None)
    if forecast and frame.forecasts is not None:
        converted = migrate("forecasts", frame.forecasts, stored_format)
        frame.forecasts = as_dtype(converted, forecast, "forecasts")
    for code in _command_codes(frame):
        frame.literals[code] = migrate("commands", frame.literals[code], stored_format)
    return frame


def _command_codes(frame: Frame) -> set[float]:
    """The keys of the literals that are commands or notices."""
    if not frame.literals:
        return set()
    is_command = (frame.row_kind == RowKind.COMMAND) | (frame.row_kind == RowKind.NOTICE)
    return set(frame.value[is_command].tolist()) & frame.literals.keys()


def _decode(message: bytes, forecast: np.dtype[Any] | None) -> Frame:
    _, stored_format, rows, names, text_bytes, forecast_bytes, json_bytes, *runs, _ = (
        HEADER.unpack_from(message)
    )
    if forecast_bytes != (expected := forecast.itemsize if forecast else 0):
        raise ValueError(f"a frame's forecasts are {forecast_bytes} bytes each, not {expected}")
    buffer, at = bytearray(message), HEADER.size  # kernels are compiled for writable arrays

    def take(dtype: Any, count: int) -> Any:
        nonlocal at
        array = np.frombuffer(buffer, dtype, count, at)
        at += array.nbytes
        return array

    forecasts = packed = None
    if forecast and stored_format >= _PACKED_FORMAT:
        packed = take("u1", int(take("u4", 1)[0]))
    elif forecast:
        forecasts = take(forecast, rows)
    at += -at % 8
    if rows > len(message):
        raise ValueError("a frame is shorter than its rows")
    columns: dict[str, Any] = {
        name: _from_runs(take("i8", count), take("i8", count), step, rows, _DTYPES[name])
        for (name, step), count in zip(_STEPS.items(), runs, strict=True)
        if count
    }
    columns |= {name: take(dtype, rows) for name, dtype in _DTYPES.items() if name not in columns}
    frame = Frame(_names(take("u4", names), take("u1", text_bytes)), **columns)
    if forecast and packed is not None:
        forecasts = unpack_forecasts(packed, frame.value, forecast)
    frame.forecasts = forecasts
    if json_bytes:
        decode_extras(message[at : at + json_bytes], frame)
    return frame


def _encode(frame: Frame, trailer: bytes) -> bytes:
    names, extras = frame.names, encode_extras(frame)
    forecasts: list[bytes | memoryview] = []
    forecast_bytes = 0
    if frame.forecasts is not None:
        packed = pack_forecasts(frame.forecasts, frame.value)
        forecasts = [len(packed).to_bytes(4, "little"), packed.data, bytes((4 - len(packed)) % 8)]
        forecast_bytes = frame.forecasts.itemsize
    # Where each series has one row, names are most of a frame, and they compress well.
    text = cramjam.snappy.compress_raw(names.text.data)
    sizes = (len(frame), len(names), len(text), forecast_bytes, len(extras))
    runs = {name: _as_runs(getattr(frame, name), step) for name, step in _STEPS.items()}
    run_counts = (len(each) // 2 for each in runs.values())
    is_plain = frame.forecasts is None and not _command_codes(frame)
    stored_format = _READINGS_FORMAT if is_plain else STATE_FORMAT
    readings = np.count_nonzero(frame.row_kind <= LAST_READING_KIND)
    return b"".join(
        [
            HEADER.pack(MAGIC, stored_format, *sizes, *run_counts, readings),
            *forecasts,
            *(each.data for each in runs.values()),
            *(getattr(frame, name).data for name in COLUMNS if not len(runs.get(name, ()))),
            (names.offsets[1:] - names.offsets[:-1]).astype("u4").data,
            memoryview(text),
            extras,
            trailer,
        ]
    )


def _names(lengths: NDArray[np.uint32], packed: Bytes) -> Names:
    """Hashing them again costs less than storing their keys would."""
    try:
        if (size := cramjam.snappy.decompress_raw_len(packed.data)) > _TEXT_BYTES_MAX:
            raise ValueError(f"a frame's names are over {_TEXT_BYTES_MAX} bytes")
        text = np.empty(size, np.uint8)
        cramjam.snappy.decompress_raw_into(packed.data, text.data)
    except cramjam.DecompressionError as error:
        raise ValueError("a frame's names do not decompress") from error
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(dtype=np.int64, out=offsets[1:])
    if offsets[-1] != size:
        raise ValueError("a frame's names do not add up to its text")
    return Names.hashed(text, offsets)


def _as_runs(column: NDArray[Any], step: int) -> Ints:
    """Each run's level and then each run's length; nothing if that would save little."""
    if len(column) < _ROWS_FOR_RUNS_MIN:
        return _NO_RUNS
    levels = column.view(np.int64) if column.dtype.kind == "f" else column
    if step:
        levels = levels - np.arange(len(column), dtype=levels.dtype)
    is_end = np.ones(len(column), np.bool_)
    np.not_equal(levels[1:], levels[:-1], out=is_end[:-1])
    if _RUN_BYTES * np.count_nonzero(is_end) > column.nbytes * 2 // 3:
        return _NO_RUNS
    ends = is_end.nonzero()[0]
    runs: Ints = np.concatenate([levels[ends], ends + 1])
    runs[len(ends) + 1 :] -= ends[:-1] + 1
    return runs


def _from_runs(
    levels: Ints, lengths: Ints, step: int, rows: int, dtype: np.dtype[Any]
) -> NDArray[Any]:
    if lengths.min() < 1 or lengths.max() > rows or lengths.sum() != rows:
        raise ValueError("a frame's runs do not add up to its rows")
    column = (levels.view(dtype) if dtype.kind == "f" else levels.astype(dtype)).repeat(lengths)
    if step:
        column += np.arange(rows, dtype=dtype)
    return column


def _trimmed(frame: Frame) -> Frame:
    """The frame with only the names, literals, units, labels and traces that its rows use."""
    names, series = frame.names.picked(frame.series)
    frame = replace(frame, names=names, series=series)
    if literals := frame.literals:
        codes = set(frame.value[frame.row_kind >= FIRST_LITERAL_KIND].tolist())
        frame.literals = {code: literals[code] for code in codes & literals.keys()}
    if len(units := frame.units) > _UNITS_UNTRIMMED_MAX and frame.unit_code is not None:
        frame.units = {code: units[code] for code in set(frame.unit_code.tolist()) if code}
    if len(texts := frame.label_texts) > 1 and frame.label_code is not None:
        frame.label_texts = {code: texts[code] for code in set(frame.label_code.tolist()) if code}
    if traces := frame.traces:
        traced = np.intersect1d(frame.position, list(traces)).tolist()
        frame.traces = {position: traces[position] for position in traced}
    return frame
