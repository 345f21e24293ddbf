"""Turns what the checks find into events, and records which conditions each series is in.

Checks are independent. Each raises and clears its own `Condition`, and a series has recovered when
none is left but `PROJECTED`, which is about the future.
"""

from dataclasses import dataclass, field

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import Timeliness
from collective_ai.runtime.labels import labels_of
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import (
    DepartureEvent,
    DepartureStatus,
    Event,
    EventTimeliness,
    Gap,
    GapEvent,
    Retirer,
    finite,
)
from collective_ai.runtime.settings.metric_defaults import follows_load
from collective_services.comparator.conditions import WITH_OWN_INCIDENTS, Condition
from collective_services.comparator.gaps import GapDetails, public_gap

#: Before this many readings, a series' gaps are marked `warming_up`.
WARM_UP_READINGS = 50
#: For this many readings after a projection has ended, a move away from its limit is the remedy.
RELIEF_READINGS = 256

_EVENT_TIMELINESS: dict[int, EventTimeliness] = {
    Timeliness.LIVE: "live",
    Timeliness.BUFFERED: "buffered",
    Timeliness.BACKFILL: "backfill",
}


@dataclass(slots=True)
class SeriesReport:
    """Collects the events that one row of the log causes for one series."""

    name: str
    row: int
    conditions: Record
    position: int
    time: float
    arrival: float
    readings_seen: int
    cadence_seconds: float
    unit: str | None = None
    actual: float | None = None
    angle_as_sent: float | None = None  # the checks see an angle unwrapped
    coalition_id: str | None = None
    label_text: str = ""
    timeliness: EventTimeliness | None = None
    back_time: float | None = None  # of the first good reading, if a recovery took many to confirm
    _events: list[Event] = field(default_factory=list)
    _ended: bool = False

    def has(self, condition: Condition) -> bool:
        return bool(int(self.conditions["active"]) & condition)

    def gap(self, condition: Condition, details: GapDetails) -> Gap | None:
        if self.conditions["retired"]:
            return None
        active = int(self.conditions["active"]) | condition
        has_other = active & ~(Condition.UNLIKE | WITH_OWN_INCIDENTS)
        self.conditions["active"] = active & ~Condition.UNLIKE if has_other else active
        time = self.time if details.time is None else details.time
        readings_seen = details.readings_seen or self.readings_seen
        event: GapEvent = {
            "type": "gap",
            "position": self.position,
            "gap": self._public(details, time),
            "time": time,
            "arrival": self.arrival,
            "unit": self.unit,
            "is_rate": details.is_rate,
            "readings_seen": readings_seen,
            "cadence_seconds": self.cadence_seconds or None,
            "warming_up": readings_seen < WARM_UP_READINGS,
            "requested": details.requested,
            "returning": details.returning or self._is_relief(details),
        }
        is_by_load = self.conditions["in_workload"] and follows_load(
            event["gap"]["event_type"],
            labels_of(event["gap"]["room"], self.label_text),
            details.is_rate,
        )
        if details.is_explained or is_by_load or time < self.conditions["explained_until"]:
            event["explained"] = True
        if span := finite(details.span):
            event["span"] = span
        if self.coalition_id:
            event["coalition_id"] = self.coalition_id
        if self.label_text:
            event["label_text"] = self.label_text
        if self.timeliness:
            event["timeliness"] = self.timeliness
        if condition == Condition.LATE_FAULT:
            event["late"] = True
        self._events.append(event)
        return event["gap"]

    def gap_without_condition(self, details: GapDetails) -> Gap | None:
        """A gap for the caller to pass on. It leaves the series as it was."""
        time = self.time if details.time is None else details.time
        return None if self.conditions["retired"] else self._public(details, time)

    def add(self, event: Event) -> None:
        self._events.append(event)

    def ongoing(self, condition: Condition, details: GapDetails) -> None:
        """The condition lasts. If it is not active, as after a retirement, this is a new gap."""
        if self.has(condition):
            status: DepartureStatus = "nearing" if condition == Condition.PROJECTED else "ongoing"
            self._status(status, details.delta, details.time, condition == Condition.LATE_FAULT)
        else:
            self.gap(condition, details)

    def end(self, condition: Condition) -> None:
        if self.has(condition):
            self.conditions["active"] = int(self.conditions["active"]) & ~condition
            self._ended = True

    def settle(self, condition: Condition) -> None:
        """End the condition because the series' new behaviour is now the expected one."""
        if self.has(condition):
            self.conditions["settled"] = self.conditions["settling"] = True
            self.end(condition)

    def expect_relief(self, sign: int) -> None:
        """While a limit is projected, a departure away from it is the remedy, and no new fault."""
        self.conditions["relief_sign"], self.conditions["relief_until"] = sign, np.inf

    def avert(self, relief_seconds_min: float) -> None:
        """The series is no longer heading for its limit."""
        relief_seconds = max(RELIEF_READINGS * self.cadence_seconds, relief_seconds_min)
        self.conditions["relief_until"] = self.time + relief_seconds
        if self.has(Condition.PROJECTED):
            self.conditions["active"] = int(self.conditions["active"]) & ~Condition.PROJECTED
            self._status("averted")

    def end_late_fault(self, time: float) -> None:
        if self.has(Condition.LATE_FAULT):
            self.conditions["active"] = int(self.conditions["active"]) & ~Condition.LATE_FAULT
            self._status("recovered", time=time, is_late=True)

    def returned(self) -> None:
        """The series is back where it was before it settled."""
        # Its latest shift may be unreported, but not an earlier one.
        if self.conditions["settled"]:
            self._status("returned")
        self.conditions["settled"] = self.conditions["settling"] = False

    def retire(self, by: Retirer) -> None:
        self.conditions["active"] = 0
        self.conditions["settled"] = self.conditions["settling"] = False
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
        """The events. Call this after the last update, which may have ended the last condition."""
        if self._ended and not int(self.conditions["active"]) & ~WITH_OWN_INCIDENTS:
            self._status("settled" if self.conditions["settling"] else "recovered")
            self.conditions["settling"] = False
        return self._events

    def _is_relief(self, details: GapDetails) -> bool:
        if self.time >= self.conditions["relief_until"] or details.requested:
            return False
        actual, predicted = details.actual, details.predicted
        if not (isinstance(actual, float) and isinstance(predicted, float)):
            return False
        return bool((actual - predicted) * self.conditions["relief_sign"] > 0)

    def _status(
        self,
        status: DepartureStatus,
        delta: float = 0,
        time: float | None = None,
        is_late: bool = False,
    ) -> None:
        room, event_type = split_name(self.name)
        event: DepartureEvent = {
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
        if self.timeliness:
            event["timeliness"] = self.timeliness
        if is_late:
            event["late"] = True
        elif self.back_time is not None and status in ("recovered", "returned"):
            event["back_time"] = self.back_time
        self._events.append(event)

    def _public(self, details: GapDetails, time: float) -> Gap:
        return public_gap(self.name, details, time, self._serial(details), self.angle_as_sent)

    def _serial(self, details: GapDetails) -> str:
        """What tells gaps of one kind and time apart. A prediction changes no other gap's id."""
        if prediction := details.prediction:
            reading = 0 if details.kind == "silent" else self.readings_seen
            return f"{prediction['predictor']}\n{prediction['prediction_id']}\n{reading}"
        counter = "silent_gaps" if details.kind == "silent" else "gaps"
        self.conditions[counter] += 1
        return str(self.conditions[counter])


def timeliness_at(forecasts: Records, at: int) -> EventTimeliness | None:
    return _EVENT_TIMELINESS.get(int(forecasts["timeliness"][at]))
