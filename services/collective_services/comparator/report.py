"""Turns what the checks find into events, and remembers what is wrong with each series.

Checks know nothing of one another. Each opens and ends its own `Trouble`, and a series has
recovered when none is left.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from hashlib import blake2b
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from collective_ai.core.compare import severity_of
from collective_ai.runtime.arrays import Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import (
    DepartureStatus,
    Event,
    Gap,
    GapEvent,
    GapKind,
    Retirer,
    Value,
    finite,
)
from collective_ai.runtime.times import iso

#: Until then a series' gaps are published, but say that they rest on little.
WARM_UP_READINGS = 50

STANDING = np.dtype(
    [
        ("retirement_issued_at", "f8"),
        ("gaps", "u4"),
        ("silences", "u4"),  # Counted apart: they depend on timing, and must change no other id.
        ("troubles", "u2"),
        ("settled", "?"),  # at a new level, and not back since
        ("settling", "?"),  # the same, but not yet said, because something else is still wrong
        ("retired", "?"),
    ],
    align=True,
)


class Trouble(IntEnum):
    """One bit for each check. Stored state holds these numbers."""

    DEPARTED = 1
    UNUSUAL_STATE = 2
    INVALID = 4
    PAST_LIMIT = 8
    SILENT = 16
    MISPREDICTED = 32
    OUT_OF_RELATION = 64


class Evidence(NamedTuple):
    """What a check says about one gap."""

    kind: GapKind
    delta: float
    confidence: float
    actual: Value = None
    predicted: Value = None
    lower: float | None = None
    upper: float | None = None
    time: float | None = None  # if not the row's own
    is_rate: bool = False
    requested: bool = False
    returning: bool = False
    readings_seen: int | None = None  # if not the series' own


@dataclass(slots=True)
class Report:
    """All that one row has to say about one series."""

    name: str
    row: int
    standing: Record
    position: int
    time: float
    arrival: float
    readings_seen: int
    cadence_seconds: float
    unit: str | None = None
    actual: float | None = None
    coalition_id: str | None = None
    _events: list[Event] = field(default_factory=list)
    _ended: bool = False

    def has(self, trouble: Trouble) -> bool:
        return bool(int(self.standing["troubles"]) & trouble)

    def gap(self, trouble: Trouble, evidence: Evidence) -> None:
        if self.standing["retired"]:
            return
        self.standing["troubles"] = int(self.standing["troubles"]) | trouble
        time = self.time if evidence.time is None else evidence.time
        readings_seen = evidence.readings_seen or self.readings_seen
        event: GapEvent = {
            "type": "gap",
            "position": self.position,
            "gap": self._public(evidence, time),
            "time": time,
            "arrival": self.arrival,
            "unit": self.unit,
            "is_rate": evidence.is_rate,
            "readings_seen": readings_seen,
            "cadence_seconds": self.cadence_seconds or None,
            "warming_up": readings_seen < WARM_UP_READINGS,
            "requested": evidence.requested,
            "returning": evidence.returning,
        }
        if self.coalition_id:
            event["coalition_id"] = self.coalition_id
        self._events.append(event)

    def lasts(self, trouble: Trouble, evidence: Evidence) -> None:
        """The trouble goes on. That is a gap if focus has not heard of it, or has dropped it."""
        if self.has(trouble):
            self._status("ongoing", evidence.delta, evidence.time)
        else:
            self.gap(trouble, evidence)

    def end(self, trouble: Trouble) -> None:
        if self.has(trouble):
            self.standing["troubles"] = int(self.standing["troubles"]) & ~trouble
            self._ended = True

    def settle(self, trouble: Trouble) -> None:
        """The trouble ends because what was new is now expected."""
        if self.has(trouble):
            self.standing["settled"] = self.standing["settling"] = True
            self.end(trouble)

    def returned(self) -> None:
        """The series is back where it was before it settled."""
        if self.standing["settled"] and not self.standing["settling"]:
            self._status("returned")
        self.standing["settled"] = self.standing["settling"] = False

    def retire(self, by: Retirer) -> None:
        self.standing["troubles"] = 0
        self.standing["settled"] = self.standing["settling"] = False
        room, event_type = split_name(self.name)
        self._events.append(
            {
                "type": "retired",
                "position": self.position,
                "room": room,
                "event_type": event_type,
                "by": by,
                "arrival": self.arrival,
            }
        )

    def close(self) -> list[Event]:
        """The events, once every check has spoken."""
        if self._ended and not self.standing["troubles"]:
            self._status("settled" if self.standing["settling"] else "recovered")
            self.standing["settling"] = False
        return self._events

    def _status(self, status: DepartureStatus, delta: float = 0, time: float | None = None) -> None:
        room, event_type = split_name(self.name)
        self._events.append(
            {
                "type": "departure",
                "position": self.position,
                "room": room,
                "event_type": event_type,
                "status": status,
                "time": self.time if time is None else time,
                "arrival": self.arrival,
                "actual": self.actual,
                "delta": float(delta),
            }
        )

    def _public(self, evidence: Evidence, time: float) -> Gap:
        tally = "silences" if evidence.kind == "silent" else "gaps"
        self.standing[tally] += 1
        identity = f"{self.name}\n{evidence.kind}\n{time!r}\n{self.standing[tally]}"
        room, event_type = split_name(self.name)
        return {
            "gap_id": blake2b(identity.encode(), digest_size=8).hexdigest(),
            "room": room,
            "event_type": event_type,
            "ts": iso(time),
            "kind": evidence.kind,
            "predicted": _plain(evidence.predicted),
            "lower": finite(evidence.lower),
            "upper": finite(evidence.upper),
            "actual": _plain(evidence.actual),
            "delta": float(evidence.delta),
            "confidence": float(evidence.confidence),
            "severity": severity_of(evidence.delta).value,
            "focus_score": float(evidence.confidence * evidence.delta),
        }


def _plain(value: Value) -> Value:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return finite(value) if isinstance(value, float) else value


class Run(NamedTuple):
    """Consecutive readings, with each one's table row and forecast."""

    frame: Frame
    rows: Rows
    forecasts: Records
    tally: list[int]  # how many have each verdict

    def value(self, at: int) -> Value:
        """A reading as it was sent."""
        frame = self.frame
        return frame.literal(at) if frame.row_kind[at] == RowKind.STATE else float(frame.value[at])


#: A reading's index in its run (or, at a tick, a table row), and what to report there.
Finding: TypeAlias = tuple[int, Callable[[Report], None]]


class Check(Protocol):
    """One way for readings to be wrong."""

    def examine(self, run: Run) -> Iterable[Finding]:
        """Take in a whole run. The callbacks run afterwards, in the order of the rows."""
