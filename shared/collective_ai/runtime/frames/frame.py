"""Frames: a run of a partition's log, as columns.

Everything that changes a partition is a row, and every row has a position. A value that is not a
number, such as a string or a command, is a literal: JSON kept beside the columns. A frame carries
the names and literals that its rows use, so a reader can start anywhere and rows can be cut into
frames in any way.
"""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Mask, Records, Rows, opaque
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.labels import label_code_of
from collective_ai.runtime.names import series_name

COLUMNS = {
    "ts": "f8",
    "value": "f8",
    "arrival": "f8",
    "position": "i8",
    "series": "i4",
    "row_kind": "u1",
}
# Most frames have none of these, which then stand for a column of zeros.
OPTIONAL_COLUMNS = {"unit_code": "u4", "origin": "u1", "label_code": "u8"}
UNIT_CHARS_MAX = 32


class RowKind(IntEnum):
    """What a row is. Stored logs hold these numbers."""

    NUMBER = 0  # its source did not say whether it is a gauge or a counter
    GAUGE = 1
    COUNTER = 2
    INVALID = 3  # its source flagged it as bad
    STATE = 4  # a boolean, string or list: see `Frame.literal`
    STALE = 5  # its source retires the series; from here on, rows are not readings
    PREDICTION = 6
    COMMAND = 7  # to a series or, with no event type, to a room's subtree in every partition
    NOTICE = 8  # from the predictor to focus
    TICK = 9  # `arrival` is the sensor's progress; `value` is 1 after an outage
    SAMPLE = 10  # only in the input stream: the sensor derives readings from it
    STALE_SAMPLE = 11


class Origin(IntEnum):
    """What the sensor knows of how a reading came. Stored logs hold these numbers."""

    ORDINARY = 0
    BACKFILL = 1  # its sender says that it is history, though it may be recent
    STREAM_HISTORY = 2  # it was old when its stream was first read, whatever its `arrival` says
    RETAINED = 3  # it may be a broker's copy of the series' last value
    CURRENT = 4  # its source reports by exception: it holds until the next, however old its time


LAST_READING_KIND = RowKind.STATE.value
FIRST_LITERAL_KIND = RowKind.STATE.value
_LITERAL_KINDS = frozenset({RowKind.STATE, RowKind.PREDICTION, RowKind.COMMAND, RowKind.NOTICE})


def literal_code(literal: Any) -> float:
    """A hash of a JSON value, which stands for it in the `value` column."""
    digest = blake2b(orjson.dumps(literal, option=orjson.OPT_SORT_KEYS), digest_size=8).digest()
    return float(int.from_bytes(digest) >> 11)


def unit_code_of(unit: str | None) -> int:
    """A hash of a unit, which stands for it in the `unit_code` column. 0 is for none."""
    return zlib.crc32(unit.encode()) or 1 if unit else 0


@dataclass(slots=True)
class Frame:
    names: Names
    ts: Floats
    value: Floats
    arrival: Floats
    position: Ints
    series: Rows  # indexes `names`, which are distinct
    row_kind: Bytes
    literals: dict[float, Any] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)  # by `unit_code`
    traces: dict[int, str] = field(default_factory=dict)  # W3C traceparents, by position
    forecasts: Records | None = None  # one per row, once the predictor has seen the frame
    unit_code: NDArray[np.uint32] | None = None
    origin: Bytes | None = None
    label_code: NDArray[np.uint64] | None = None
    label_texts: dict[int, str] = field(default_factory=dict)  # by `label_code`

    @classmethod
    def of(
        cls,
        names: Names | Sequence[str],
        series: ArrayLike,
        ts: ArrayLike,
        value: ArrayLike,
        *,
        row_kind: ArrayLike = RowKind.NUMBER,
        arrival: ArrayLike | None = None,
        position: ArrayLike | None = None,
    ) -> Self:
        """A frame from arrays. A scalar stands for a whole column; arrival defaults to `ts`."""
        count = np.size(value)
        given = {
            "ts": ts,
            "value": value,
            "arrival": ts if arrival is None else arrival,
            "position": np.arange(count) if position is None else position,
            "series": series,
            "row_kind": row_kind,
        }
        columns: dict[str, Any] = {
            name: np.full(count, given[name], COLUMNS[name]) for name in given
        }
        return cls(names if isinstance(names, Names) else Names.of(names), **columns)

    @classmethod
    def tick(cls, progress: float, position: int = 0, after_outage: bool = False) -> Self:
        return cls.of(
            [series_name("")], 0, progress, after_outage, row_kind=RowKind.TICK, position=position
        )

    @classmethod
    def concat(cls, frames: Sequence[Self]) -> Self:
        if len(frames) == 1:
            return frames[0]
        columns: dict[str, Any] = {
            name: np.concatenate([getattr(frame, name) for frame in frames]) for name in COLUMNS
        }
        first_names = np.cumsum([0, *(len(frame.names) for frame in frames[:-1])], dtype=np.int32)
        wanted = columns["series"] + np.repeat(first_names, [len(frame) for frame in frames])
        names, columns["series"] = Names.concat([frame.names for frame in frames]).distinct(wanted)
        for name, dtype in OPTIONAL_COLUMNS.items():
            if any(getattr(frame, name) is not None for frame in frames):
                columns[name] = np.concatenate([_filled(frame, name, dtype) for frame in frames])
        joined = cls(names, **columns)
        for frame in frames:
            joined.literals |= frame.literals
            joined.units |= frame.units
            joined.label_texts |= frame.label_texts
            joined.traces |= frame.traces
        if forecasts := [frame.forecasts for frame in frames if frame.forecasts is not None]:
            joined.forecasts = np.concatenate([opaque(part) for part in forecasts]).view(
                forecasts[0].dtype
            )
        return joined

    def __len__(self) -> int:
        return len(self.row_kind)

    def name(self, row: int | np.integer) -> str:
        return self.names[self.series[row]]

    def literal(self, row: int | np.integer) -> Any:
        """The JSON value behind a STATE, PREDICTION, COMMAND or NOTICE row."""
        return self.literals[float(self.value[row])]

    def unit(self, row: int | np.integer) -> str | None:
        """The unit that came with this very reading."""
        return None if self.unit_code is None else self.units.get(int(self.unit_code[row]))

    def set_units(self, units: Sequence[str | None], indexes: Rows | Ints | None = None) -> None:
        """Give each row its unit or, with `indexes`, the one that its index picks."""
        if codes := {unit: unit_code_of(unit) for unit in set(units) if unit}:
            column = np.array([codes[unit] if unit else 0 for unit in units], np.uint32)
            self.unit_code = column if indexes is None else column[indexes]
            self.units = {code: unit for unit, code in codes.items()}

    def set_series_units(self, units: Mapping[str, str]) -> None:
        """Give every row the unit of its series, by name."""
        if units:
            self.set_units([units.get(name) for name in self.names], self.series)

    def series_units(self) -> dict[str, str]:
        """By name, the last unit that each series gave."""
        if self.unit_code is None:
            return {}
        rows = self.unit_code.nonzero()[0][::-1]
        last = rows[np.unique(self.series[rows], return_index=True)[1]]
        return {self.name(row): self.units[int(self.unit_code[row])] for row in last}

    def label_text(self, row: int | np.integer) -> str:
        """What `runtime.labels.labels_of` needs, beside the room, for the row's series."""
        codes = self.label_code
        return "" if codes is None else self.label_texts.get(int(codes[row]), "")

    def set_labels(self, texts: Sequence[str], indexes: Rows | Ints | None = None) -> None:
        """Give each row its label text or, with `indexes`, the one that its index picks."""
        codes = {text: label_code_of(text) for text in set(texts)}
        if any(codes):
            column = np.fromiter(map(codes.__getitem__, texts), np.uint64, len(texts))
            self.label_code = column if indexes is None else column[indexes]
            self.label_texts = {code: text for text, code in codes.items() if code}

    def rewrite(self, row: int, row_kind: RowKind, literal: Any) -> None:
        """Change a row in place; frames selected by a slice see the change too."""
        code = literal_code(literal)
        self.row_kind[row], self.value[row], self.literals[code] = row_kind, code, literal

    def select(self, rows: slice | Mask | Ints) -> "Frame":
        """Those rows. Names and literals are shared with this frame, and so is a slice's data."""
        forecasts = self.forecasts
        return Frame(
            self.names,
            self.ts[rows],
            self.value[rows],
            self.arrival[rows],
            self.position[rows],
            self.series[rows],
            self.row_kind[rows],
            self.literals,
            self.units,
            self.traces,
            None if forecasts is None else opaque(forecasts)[rows].view(forecasts.dtype),
            None if self.unit_code is None else self.unit_code[rows],
            None if self.origin is None else self.origin[rows],
            None if self.label_code is None else self.label_code[rows],
            self.label_texts,
        )

    def runs(self) -> Iterator["Frame"]:
        """The frame in order, as runs of readings and as single rows of any other kind."""
        others = (self.row_kind > LAST_READING_KIND).nonzero()[0].tolist()
        start = 0
        for row in others:
            if row > start:
                yield self.select(slice(start, row))
            yield self.select(slice(row, row + 1))
            start = row + 1
        if start < len(self):
            yield self.select(slice(start, None)) if start else self


def _filled(frame: Frame, name: str, dtype: str) -> NDArray[Any]:
    column: NDArray[Any] | None = getattr(frame, name)
    return np.zeros(len(frame), dtype) if column is None else column


class FrameBuilder:
    """Builds a frame a row at a time, where volume is low."""

    def __init__(self) -> None:
        self._series: dict[str, int] = {}
        self._rows: list[tuple[float, float, float, int, int, int]] = []
        self._literals: dict[float, Any] = {}
        self._units: list[str | None] = []
        self._label_texts: list[str] = []

    def __len__(self) -> int:
        return len(self._rows)

    def add(
        self,
        name: str,
        ts: float,
        value: Any,
        row_kind: RowKind = RowKind.NUMBER,
        arrival: float | None = None,
        position: int | None = None,
        unit: str | None = None,
        label_text: str = "",
    ) -> None:
        """For a row kind that has a literal, `value` is that literal."""
        if row_kind in _LITERAL_KINDS:
            literal, value = value, literal_code(value)
            self._literals[value] = literal
        series = self._series.setdefault(name, len(self._series))
        arrival = ts if arrival is None else arrival
        position = len(self._rows) if position is None else position
        self._rows.append((ts, value, arrival, position, series, row_kind))
        self._units.append(unit)
        self._label_texts.append(label_text)

    def build(self) -> Frame:
        rows = np.array(self._rows, list(COLUMNS.items()))
        columns: dict[str, Any] = {name: rows[name].copy() for name in COLUMNS}
        frame = Frame(Names.of(self._series), **columns, literals=self._literals)
        frame.set_units(self._units)
        frame.set_labels(self._label_texts)
        return frame
