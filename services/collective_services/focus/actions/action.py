"""An operator's action, as it is stored."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import orjson

from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings.rooms import Priority
from collective_services.focus.actions.window import SilenceWindow, is_over, is_within
from collective_services.focus.incidents.incident import (
    WINDOW_READINGS,
    Family,
    IncidentMember,
    Verdict,
    family_of,
)

Verb: TypeAlias = Literal[
    "acknowledge", "expect", "accept", "dismiss", "verdict", "silence", "retire", "note", "tune"
]


RETRY_SECONDS = 60.0
EXPECTED_MARGIN = 2.0  # A repeat may be this many times as large, and as long, as what was marked.


@dataclass
class ExpectedShape:
    """How one series behaved in an incident that was marked as expected."""

    family: Family
    swing: float
    readings: float | None  # None if it settled at a new level and has not come back
    state: str | None  # the state that it read, if it is not a number
    is_stuck: bool

    @classmethod
    def of(cls, member: IncidentMember, time: float) -> "ExpectedShape":
        """One that is still off at `time` has the length that it has reached by then."""
        readings = member.readings
        if member.state == "departed":
            readings += max(time - member.last_time, 0) / member.cadence_seconds
        length = None if member.state == "shifted" else readings
        is_stuck = member.stands_still
        return cls(family_of(member.kind), member.swing, length, _state_read(member), is_stuck)

    @property
    def readings_max(self) -> float:
        if self.readings is None:
            return math.inf
        return EXPECTED_MARGIN * self.readings + WINDOW_READINGS

    def covers(self, member: IncidentMember) -> bool:
        """A user's own limit or prediction is never covered."""
        is_stuck = member.stands_still
        is_same_way = _sign(member.swing) == _sign(self.swing) or (is_stuck and not member.swing)
        return (
            not member.requested
            and family_of(member.kind) == self.family
            and _state_read(member) == self.state
            and (self.is_stuck or not is_stuck)
            and is_same_way
            and abs(member.swing) <= EXPECTED_MARGIN * abs(self.swing)
            and member.readings <= self.readings_max
        )


@dataclass
class Action:
    action_id: str
    action: Verb
    time: float
    by: str | None = None
    comment: str | None = None
    incident_id: str | None = None
    room: str | None = None
    event_type: str | None = None
    match: str | None = None  # a silence holds only for the series that this selector finds
    window: SilenceWindow | None = None
    shapes: dict[str, ExpectedShape] = field(default_factory=dict)  # by series name
    verdict: Verdict | None = None
    priority: Priority | None = None  # this and the next, of a tuning
    sensitivity: float | None = None
    warning: str | None = None  # why it may not cover what was meant
    refused: str | None = None  # why it had no effect
    undone: float | None = None
    undone_by: str | None = None

    @property
    def is_void(self) -> bool:
        """Whether it was refused, or has been undone."""
        return bool(self.refused) or self.undone is not None

    @property
    def is_rule(self) -> bool:
        """Whether it affects future pages."""
        return not self.is_void and self.action in ("silence", "retire", "expect", "tune")

    @property
    def subjects(self) -> list[str]:
        """The series, or the room, on which it is a rule."""
        if not self.is_rule:
            return []
        return list(self.shapes) or [series_name(self.room or "", self.event_type or "")]

    def is_silencing(self, arrival: float) -> bool:
        """Whether it is a silence that holds for what arrived then."""
        return bool(
            self.window and not self.is_void and is_within(self.window, max(arrival, self.time))
        )

    def repeats(self, earlier: "Action") -> bool:
        """Whether it asks for what an earlier action did, as a retry after a lost answer does."""
        asked = ("action", "incident_id", "event_type", "match")
        if any(getattr(self, name) != getattr(earlier, name) for name in asked):
            return False
        if earlier.is_void or self.action in ("note", "verdict"):
            return False
        if self.action in ("acknowledge", "silence") and self._signature != earlier._signature:
            return False  # Each person's own is kept, so that one's undo leaves the other's.
        if not (self.window and earlier.window):
            return True
        # A silence from now has a later start each time that it is sent.
        is_from_now = self.window["starts"] <= self.time
        shift_seconds = self.window["starts"] - earlier.window["starts"]
        is_alike = {**self.window, "starts": 0} == {**earlier.window, "starts": 0}
        is_as_early = 0 <= shift_seconds <= RETRY_SECONDS * is_from_now
        return is_alike and is_as_early and not is_over(earlier.window, self.time)

    @property
    def _signature(self) -> tuple[str | None, str | None]:
        return self.by, self.comment


def _sign(number: float) -> int:
    return (number > 0) - (number < 0)


def _state_read(member: IncidentMember) -> str | None:
    is_state = isinstance(member.actual, str | bool | list)
    return orjson.dumps(member.actual).decode() if is_state else None
