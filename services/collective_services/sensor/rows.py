"""What the readers of formats write to: a message's rows, and what was refused of it."""

from collections import Counter
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.frames.frame import UNIT_CHARS_MAX, Frame, Origin, RowKind, literal_code
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.names import split_name
from collective_ai.runtime.settings import Settings
from collective_services.sensor.limits import (
    AHEAD_SECONDS_MAX,
    EARLIEST_TS,
    ROWS_MAX,
)
from collective_services.sensor.naming.labels import RoomNamer
from collective_services.sensor.refusals import PAYLOAD_START_BYTES, Reason, Refusal, Reject

# name, ts, value, kind, unit, labels, origin
_Row = tuple[str, float, float, RowKind, str | None, str, Origin]
_ENDED = np.dtype([("sequence", "i8"), ("rows", "i8"), ("arrival", "f8")])
_ORDINARY = Origin.ORDINARY  # Looking up an enum's member is slow.


class RebirthRequest(NamedTuple):
    """A message for a Sparkplug node."""

    subject: str
    payload: bytes
    arrival: float  # of the message that showed the need


class Decoded(NamedTuple):
    frame: Frame
    rejects: list[Reject]
    skipped: Counter[str]  # what was understood and not used, by reason


class RowCollector:
    """Collects messages one at a time, each between `begin` and `end`."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.arrival = 0.0  # the time of a reading that gives none
        self.item: int | None = None  # the index in a batch, for refusals to name
        self.namer: RoomNamer | None = (
            None  # of the message's source, if that filters or types series
        )
        self.label_text, self.origin = "", Origin.ORDINARY  # of the rows that are added from now on
        self.rebirth_requests: list[RebirthRequest] = []
        self.skipped: Counter[str] = Counter()
        self.rejects: list[Reject] = []
        self._rows: list[_Row] = []
        self._ended: list[tuple[int, int, float]] = []  # an `_ENDED` for each message
        self._literals: dict[float, Any] = {}
        self._has_control_fields = any(room.control_fields for room in settings.rooms.values())
        self._message = ("", 0, b"")
        self._stored_at = 0.0
        self._pending: list[_Row] = []
        self._refused: dict[Reason, Reject] = {}

    def begin(self, subject: str, sequence: int, payload: bytes, arrival: float) -> None:
        self._message = subject, sequence, payload
        self.arrival = self._stored_at = arrival
        self.item = self.namer = None
        self.label_text, self.origin = "", _ORDINARY

    def add(self, name: str, ts: float, value: Any, row_kind: RowKind, unit: object = None) -> None:
        """`name` has been checked. `value` is a float, or the literal of a kind that has one."""
        if (namer := self.namer) and row_kind < RowKind.SAMPLE:
            if not namer.wants(name):
                self.skipped["excluded"] += 1
                return
            if row_kind is RowKind.NUMBER and namer.is_counter(name):
                row_kind = RowKind.COUNTER
        if not is_timely(ts, self.arrival):
            raise _untimely(ts, self.arrival)
        if len(self._pending) == ROWS_MAX:
            raise Refusal("too_large", f"a message holds at most {ROWS_MAX} readings")
        if type(value) is not float:
            literal, value = value, literal_code(value)
            self._literals[value] = literal
        unit = unit[:UNIT_CHARS_MAX] if isinstance(unit, str) else None
        self._pending.append((name, ts, value, row_kind, unit, self.label_text, self.origin))

    def refuse(self, refusal: Refusal, where: str = "") -> None:
        if reject := self._refused.get(refusal.reason):
            reject.count += 1
            return
        subject, sequence, payload = self._message
        item = "" if self.item is None else f"item {self.item}"
        detail = ": ".join(filter(None, [item, where, str(refusal)]))
        reject = Reject(refusal.reason, detail, subject, sequence, payload[:PAYLOAD_START_BYTES])
        self._refused[refusal.reason] = reject
        self.rejects.append(reject)

    def end(self) -> None:
        self._rows += self._controls_first() if self._has_control_fields else self._pending
        self._ended.append((self._message[1], len(self._pending), self._stored_at))
        self._pending.clear()
        self._refused.clear()

    def decoded(self) -> Decoded:
        cells: list[Any] = [*chain.from_iterable(self._rows)]
        named, ts, value, row_kind, units, label_texts, origins = (cells[at::7] for at in range(7))
        ended = np.array(self._ended, _ENDED)
        frame = Frame.of(
            *Names.of(named).distinct(),
            np.fromiter(ts, np.float64, len(ts)),
            np.fromiter(value, np.float64, len(ts)),
            row_kind=np.frombuffer(bytes(row_kind), np.uint8),
            arrival=ended["arrival"].repeat(ended["rows"]),
            position=positions_of(ended["sequence"], ended["rows"]),
        )
        frame.literals = self._literals
        if any(units):
            frame.set_units(units)
        if any(label_texts):
            frame.set_labels(label_texts)
        if any(origins):
            frame.origin = np.frombuffer(bytearray(origins), np.uint8)
        return Decoded(frame, self.rejects, +self.skipped)

    def _controls_first(self) -> list[_Row]:
        """A machine's mode must be known before the readings that were taken with it.

        Where several readings have one time, the second of each series goes with the second mode.
        """
        seen: Counter[tuple[str, float]] = Counter()

        def order(row: _Row) -> tuple[float, int, bool]:
            (name, ts), (room, event_type) = row[:2], split_name(row[0])
            seen[name, ts] += 1
            is_ordinary = event_type not in self.settings.rooms_for(room).control_fields
            return ts, seen[name, ts], is_ordinary

        return sorted(self._pending, key=order)


def positions_of(sequences: Ints, counts: Ints) -> Ints:
    """Of the rows of these messages, which have so many each."""
    firsts = (sequences << ROW_BITS) - (counts.cumsum() - counts)
    positions: Ints = firsts.repeat(counts) + np.arange(counts.sum())
    return positions


def is_timely(ts: Any, arrival: Any) -> Any:
    """Of one reading, or of arrays."""
    return (ts >= EARLIEST_TS) & (ts <= arrival + AHEAD_SECONDS_MAX)


def _untimely(ts: float, arrival: float) -> Refusal:
    if ts > arrival:
        return Refusal(
            "future",
            f"the time {ts:.6g} is over a year in the future: check the clock, and the unit",
        )
    if ts < EARLIEST_TS:
        return Refusal("too_old", f"the time {ts:.6g} is before 1971: is the sender's clock set?")
    return Refusal("bad_time", "the time is not a number")
