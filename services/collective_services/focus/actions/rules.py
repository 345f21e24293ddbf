"""Operators' actions, and the standing rules that some of them are."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import orjson
from pydantic import TypeAdapter

from collective_ai.runtime.names import series_name
from collective_services.focus.incidents.grouping import WINDOW_READINGS, lineage
from collective_services.focus.incidents.incident import Family, Member, family_of
from collective_services.focus.log import Verb, Window

RULES_MAX = 100_000  # Silences, retirements and expected shapes together.
PAST_ACTIONS_MAX = 10_000
PERIOD_DAYS = {"daily": 1, "weekly": 7}
EXPECTED_MARGIN = 2.0  # A repeat may be this many times as large, and as long, as what was marked.


@dataclass
class Shape:
    """How one series behaved in an incident that was marked as expected."""

    family: Family
    swing: float
    readings: float | None  # None if it was marked before it ended
    state: str | None  # the state that it read, if it is not a number

    @classmethod
    def of(cls, member: Member) -> "Shape":
        readings = member.readings if member.state == "recovered" else None
        return cls(family_of(member.kind), member.swing, readings, _state_read(member))

    def covers(self, member: Member) -> bool:
        return (
            family_of(member.kind) == self.family
            and _state_read(member) == self.state
            and member.swing * self.swing >= 0
            and abs(member.swing) <= EXPECTED_MARGIN * abs(self.swing)
            and (
                self.readings is None
                or member.readings <= EXPECTED_MARGIN * self.readings + WINDOW_READINGS
            )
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
    window: Window | None = None
    shapes: dict[str, Shape] = field(default_factory=dict)  # by series name
    refused: str | None = None  # why it had no effect
    undone: float | None = None

    @property
    def is_rule(self) -> bool:
        """Whether it bears on pages to come."""
        is_void = self.refused or self.undone is not None
        return not is_void and self.action in ("silence", "retire", "expect")

    @property
    def subjects(self) -> list[str]:
        """The series, or the room, on which it is a rule."""
        if not self.is_rule:
            return []
        return list(self.shapes) or [series_name(self.room or "", self.event_type or "")]


_STORED = TypeAdapter(list[Action])


class Rules:
    """Every action that still stands, and the latest of those that do not."""

    def __init__(self, state: bytes | None) -> None:
        self.actions: dict[str, Action] = {}
        self.count = 0
        self._standing: dict[str, list[Action]] = {}
        for action in _STORED.validate_json(state or b"[]"):
            self._index(action)
        self._encoded = state

    def add(self, action: Action) -> None:
        self._index(action)
        self._encoded = None
        if len(self.actions) > PAST_ACTIONS_MAX and len(self.actions) % 100 == 0:
            past = [key for key, each in self.actions.items() if not each.is_rule]
            for key in past[:-PAST_ACTIONS_MAX]:
                del self.actions[key]

    def undo(self, action: Action, time: float) -> None:
        for name in action.subjects:
            self.count -= 1
            self._standing[name].remove(action)
            if not self._standing[name]:
                del self._standing[name]
        action.undone, action.shapes = time, {}
        self._encoded = None

    def make_room(self, wanted: int, time: float) -> bool:
        """Say whether `wanted` more rules fit, after lifting the silences that are over."""
        if self.count + wanted > RULES_MAX:
            for action in self.actions.values():
                if action.window and action.is_rule and is_over(action.window, time):
                    self.undo(action, time)
        return self.count + wanted <= RULES_MAX

    def muting(self, room: str, event_type: str, time: float) -> Action | None:
        """The retirement, else the silence, that covers a series or a whole room at `time`."""
        silence = None
        for action in self._covering(room, event_type):
            if action.action == "retire":
                return action
            if not silence and action.window and is_within(action.window, time):
                silence = action
        return silence

    def expects(self, name: str, member: Member) -> bool:
        actions = self._standing.get(name, ())
        return any(each.shapes[name].covers(member) for each in actions if each.shapes)

    def save(self) -> bytes:
        self._encoded = self._encoded or orjson.dumps(list(self.actions.values()))
        return self._encoded

    def _index(self, action: Action) -> None:
        self.actions[action.action_id] = action
        for name in action.subjects:
            self.count += 1
            self._standing.setdefault(name, []).append(action)

    def _covering(self, room: str, event_type: str) -> Iterator[Action]:
        if self._standing:
            for name in (series_name(room, event_type), *map(series_name, lineage(room))):
                yield from self._standing.get(name, ())


def is_over(window: Window, time: float) -> bool:
    return not window["repeat"] and time >= window["starts"] + window["seconds"]


def is_within(window: Window, time: float) -> bool:
    if time < window["starts"] or not window["repeat"]:
        return 0 <= time - window["starts"] < window["seconds"]
    # Sums of local times keep the time of day across a daylight-saving change.
    zone = ZoneInfo(window["timezone"])
    first = dt.datetime.fromtimestamp(window["starts"], zone)
    period = dt.timedelta(days=PERIOD_DAYS[window["repeat"]])
    latest = first + (dt.datetime.fromtimestamp(time, zone) - first) // period * period
    return 0 <= time - latest.timestamp() < window["seconds"]


def _state_read(member: Member) -> str | None:
    is_state = isinstance(member.actual, str | bool | list)
    return orjson.dumps(member.actual).decode() if is_state else None
