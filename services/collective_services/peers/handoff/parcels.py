"""Parcels: compressed pieces of series state, or of lists such as readings, that fit a message.

A parcel may wait in a checkpoint across an upgrade, or come from an older peer, so it begins with
its format, as in `2:`, and is converted when it is unpacked. With no such prefix it has format 1,
which is still that of readings.
"""

import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple, cast

import numpy as np
import orjson
from pydantic import Field, FiniteFloat, TypeAdapter

from collective_ai.core.statement import statement_of
from collective_ai.runtime.arrays import Mask, State
from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import in_subtree, split_name
from collective_ai.runtime.state.codec import decode_part, encode_part
from collective_ai.runtime.state.migrations import STATE_FORMAT, Incompatible, migrate
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator import columns as comparator
from collective_services.peers.handoff.large_notes import pieces_of
from collective_services.peers.protocol.messages import Parcel
from collective_services.predictor import core as predictor

PARCEL_BYTES = 128 * 1024
UNPACKED_BYTES_MAX = 16 * 2**20
SERIES_PER_PARCEL_MAX = 256
WITH_LITERAL = (RowKind.STATE, RowKind.PREDICTION, RowKind.COMMAND)
_PREFIX = f"{STATE_FORMAT}:"
_COLUMNS = {
    "predictor": (predictor.COLUMNS, predictor.SPARSE_COLUMNS),
    "comparator": (comparator.COLUMNS, comparator.SPARSE_COLUMNS),
}


class ReadingRow(NamedTuple):
    """A row of a frame as JSON. A number is in hexadecimal, so that NaN and infinity survive."""

    name: str
    row_kind: Annotated[int, Field(ge=0, le=RowKind.PREDICTION)]  # a command never crosses the link
    ts: FiniteFloat
    value: Any
    unit: str | None


_ROWS = TypeAdapter(list[ReadingRow])


def row_of(frame: Frame, at: int) -> list[Any]:
    name, row_kind = frame.name(at), int(frame.row_kind[at])
    value = frame.literal(at) if row_kind in WITH_LITERAL else float(frame.value[at]).hex()
    return [name, row_kind, float(frame.ts[at]), value, frame.unit(at)]


def frame_of(rows: Sequence[Sequence[Any]], arrival: float, position: int) -> Frame:
    builder = FrameBuilder()
    for name, row_kind, ts, value, unit in rows:
        given = value if row_kind in WITH_LITERAL else float.fromhex(value)
        builder.add(name, ts, given, RowKind(row_kind), arrival, position, unit)
    return builder.build()


def packed_items(items: list[Any], holds: str = "readings") -> Iterator[str]:
    """A list as parcels, in order."""
    if not items:
        return
    plain = orjson.dumps(items)
    parcel = ("" if holds == "readings" else _PREFIX) + _packed(plain)
    if len(items) == 1 or (len(parcel) <= PARCEL_BYTES and len(plain) <= 2 * PARCEL_BYTES):
        yield parcel
    else:
        yield from packed_items(items[: len(items) // 2], holds)
        yield from packed_items(items[len(items) // 2 :], holds)


def unpacked_items(parcel: str, holds: str = "readings") -> list[Any]:
    stored_format, data = _unpacked(parcel)
    items = orjson.loads(data)
    if not isinstance(items, list):
        raise ValueError("a parcel holds no list")
    with _as_value_error():
        if holds == "learner":
            return list(migrate("notes", dict(items), stored_format).items())
        return migrate("incidents", items, stored_format) if holds == "focus" else items


def packed_series(table: SeriesTable, chosen: Mask) -> Iterator[str]:
    """Those series as parcels. The partition's own marks stay behind."""
    part = table_of(table.export(chosen) | {"marks": b"{}"})
    for first in range(0, part.size, SERIES_PER_PARCEL_MAX):
        yield from _packed_rows(part, first, min(first + SERIES_PER_PARCEL_MAX, part.size))


def unpacked_series(parcel: str, stage: str) -> SeriesTable:
    """Raises `Incompatible` unless its columns are those of the predictor or the comparator."""
    stored_format, plain = _unpacked(parcel)
    header, _, body = plain.partition(b"\n")
    state: State = {}
    data, at = np.frombuffer(body, np.uint8), 0
    for key, layout in orjson.loads(header).items():
        state[key] = decode_part(layout, data[at : at + layout["bytes"]].copy())
        at += layout["bytes"]
    text, offsets = (cast(Any, state[f"names/{part}"]) for part in ("text", "offsets"))
    is_whole = offsets.dtype == np.int64 and text.dtype == np.uint8 and offsets[0] == 0
    if not is_whole or offsets[-1] != len(text) or (np.diff(offsets) <= 0).any():
        raise ValueError("a parcel's names are damaged")
    state = migrate(stage, state, stored_format) | {"marks": b"{}", "totals": b"{}"}
    if stage == "predictor":  # Its notes are outside forecasters, who must earn their place here.
        state["notes"] = b"{}"
    return SeriesTable(*_COLUMNS[stage], state=state)


def table_of(state: State) -> SeriesTable:
    table = SeriesTable.like(state)
    table.absorb(state)
    return table


def check_series(parcel: str, stage: str, room: str) -> None:
    """Raises ValueError unless the parcel is whole and keeps within the room."""
    with _as_value_error():
        table = unpacked_series(parcel, stage)
    _require_within([*table.names, *table.notes], room)


def check_readings(parcel: str, room: str) -> None:
    """Raises ValueError unless the parcel holds only readings of the room."""
    rows = _ROWS.validate_python(unpacked_items(parcel))
    _require_within([row.name for row in rows], room)
    for row in rows:
        if row.row_kind == RowKind.PREDICTION and not _is_statement(row.value):
            raise ValueError("a parcel holds a prediction that no sensor would have taken")
    try:
        frame_of(rows, 0, 0)
    except (TypeError, OverflowError) as error:
        raise ValueError("a parcel of readings is damaged") from error


def _is_statement(value: Any) -> bool:
    """Whether it passes the sensor's checks, and lacks nothing that the sensor fills in."""
    return isinstance(value, dict) and statement_of(value) == value


def _require_within(names: list[str], room: str) -> None:
    if not all(in_subtree(split_name(name)[0], room) for name in names):
        raise ValueError(f"a parcel holds series from outside {room}")


def _packed_rows(table: SeriesTable, start: int, end: int) -> Iterator[str]:
    chosen = np.zeros(table.size, np.bool_)
    chosen[start:end] = True
    state = table.export(chosen)
    if len(parcel := _packed_state(state)) <= PARCEL_BYTES:
        yield parcel
    elif end - start == 1:
        for notes in pieces_of(orjson.loads(cast(bytes, state["notes"]))):
            yield _packed_state(state | {"notes": orjson.dumps(notes)})
    else:
        yield from _packed_rows(table, start, (start + end) // 2)
        yield from _packed_rows(table, (start + end) // 2, end)


def _packed_state(state: State) -> str:
    parts = {key: encode_part(part) for key, part in state.items()}
    header = orjson.dumps({key: layout for key, (layout, _) in parts.items()})
    body = (data.tobytes() for _, data in parts.values())
    return _PREFIX + _packed(b"".join([header, b"\n", *body]))


def _packed(data: bytes) -> str:
    return b64encode(zlib.compress(data, 1)).decode()


def _unpacked(parcel: str) -> tuple[int, bytes]:
    """The parcel's format, and its bytes."""
    prefix, _, text = parcel.rpartition(":")
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(b64decode(text, validate=True), UNPACKED_BYTES_MAX)
    except zlib.error as error:
        raise ValueError("a parcel is damaged") from error
    if not inflater.eof:
        raise ValueError("a parcel is cut short, or too large")
    return int(prefix or 1), data


@contextmanager
def _as_value_error() -> Iterator[None]:
    """A peer's parcel can have any shape, and must not stop the service that unpacks it."""
    try:
        yield
    except (Incompatible, LookupError, TypeError, AttributeError) as error:
        raise ValueError(f"a parcel is damaged: {error}") from error


BATCH_BYTES_MAX = 160 * 1024  # signed, this still fits an envelope
PARCELS_BYTES_MAX = 64 * 2**20


def batch_of(parcels: list[Parcel]) -> list[Parcel]:
    """As many from the front as fit one message, and at least one."""
    size = 0
    for count, parcel in enumerate(parcels):
        size += len(parcel.data) + 64
        if size > BATCH_BYTES_MAX:
            return parcels[: max(count, 1)]
    return parcels[:]
