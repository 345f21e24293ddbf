"""How far the other series of a room stray from their forecasts around one series' gap.

A fault of a whole machine moves many series, and most of them too little for a gap. Focus counts
them as witnesses, each by its reach: see `detector.features.span`. Strays are never reported by
themselves.
"""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

import orjson

from collective_ai.runtime.arrays import State
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import STANDSTILL_KINDS, CompanyEvent, Event
from collective_services.comparator.checks.base import Run

WINDOW_READINGS = 8  # Strays count for this long before a gap, and after it.
MEMORY_WINDOWS = 500  # How far back a room's usual number of strays looks.
GROWTH_MIN = 1.2  # Focus hears again when the company is this many times as large.
ROOMS_MAX = 20_000
COMPANY_MIN = 0.01
STATE_KEY = "company"
_NO_STRAY = 0.0, 0.0
_VALUE_KINDS = frozenset({"deviation", "drift", "volatility", *STANDSTILL_KINDS})


@dataclass(slots=True)
class RoomStrays:
    """Times are event time."""

    time: float  # of its latest stray or gap
    # By event type, oldest first: when it last strayed, and its greatest reach.
    strays: dict[str, tuple[float, float]] = field(default_factory=dict)
    reach: float = 0.0  # the sum of those
    begun: float = 0.0  # a fading sum of the reaches of all strays
    windows: float = 1.0  # the time over which they came, fading likewise
    gap_event_type: str = ""  # of its latest gap
    gap_time: float = 0.0
    reported: float = 0.0  # the company of that gap so far

    def advance(self, time: float, window_seconds: float) -> None:
        kept = math.exp(-max(time - self.time, 0) / window_seconds / MEMORY_WINDOWS)
        self.time, self.begun = time, kept * self.begun
        self.windows += (1 - kept) * (MEMORY_WINDOWS - self.windows)
        while self.strays:
            event_type, (strayed, reach) = next(iter(self.strays.items()))
            if abs(time - strayed) < window_seconds:
                break
            del self.strays[event_type]
            self.reach = self.reach - reach if self.strays else 0.0

    def add(self, event_type: str, reach: float) -> None:
        _, before = self.strays.pop(event_type, _NO_STRAY)
        self.strays[event_type] = self.time, max(reach, before)
        self.reach += max(reach - before, 0)
        self.begun += max(reach - before, 0)

    @property
    def company(self) -> float:
        """A large or restless room always has strays, so only those beyond the usual count."""
        others = self.reach - self.strays.get(self.gap_event_type, _NO_STRAY)[1]
        usual = max(self.begun - self.reach, 0) / self.windows
        return (others - usual) / (1 + usual)


class Company:
    """Past `ROOMS_MAX`, the room that has been calm for longest is forgotten."""

    def __init__(self, state: State | None) -> None:
        stored = orjson.loads(bytes((state or {}).get(STATE_KEY, b"[]")))
        self._rooms = OrderedDict((name, RoomStrays(**fields)) for name, fields in stored)

    def add_to(self, events: list[Event], run: Run) -> Iterator[Event]:
        """The events of a run, with news of their company in its place among them."""
        strays = (run.reaches > 0).nonzero()[0]
        by_position = zip(run.frame.position[strays].tolist(), strays.tolist(), strict=True)
        placed = ((event["position"], event) for event in events)
        for _, each in heapq.merge(by_position, placed, key=itemgetter(0)):
            if isinstance(each, int):
                yield from self._after_stray(run, each)
            else:
                yield each
                yield from self._after_event(each)

    def save(self) -> State:
        return {STATE_KEY: orjson.dumps(list(self._rooms.items()))} if self._rooms else {}

    def _after_stray(self, run: Run, at: int) -> Iterator[CompanyEvent]:
        name, event_type = split_name(run.frame.name(at))
        window_seconds = _window_seconds(float(run.forecasts["cadence"][at]))
        room = self._room_at(name, float(run.frame.ts[at]), window_seconds)
        room.add(event_type, float(run.reaches[at]))
        if room.gap_event_type and 0 <= room.time - room.gap_time <= window_seconds:
            yield from _news(name, room, int(run.frame.position[at]), float(run.frame.arrival[at]))

    def _after_event(self, event: Event) -> Iterator[CompanyEvent]:
        if event["type"] != "gap" or event["gap"]["kind"] not in _VALUE_KINDS or event.get("late"):
            return
        name, time = event["gap"]["room"], event["time"]
        room = self._room_at(name, time, _window_seconds(event["cadence_seconds"]))
        room.gap_event_type, room.gap_time, room.reported = event["gap"]["event_type"], time, 0.0
        yield from _news(name, room, event["position"], event["arrival"])

    def _room_at(self, name: str, time: float, window_seconds: float) -> RoomStrays:
        room = self._rooms[name] = self._rooms.get(name) or RoomStrays(time)
        self._rooms.move_to_end(name)
        if len(self._rooms) > ROOMS_MAX:
            self._rooms.popitem(last=False)
        room.advance(time, window_seconds)
        return room


def _window_seconds(cadence_seconds: float | None) -> float:
    return WINDOW_READINGS * (cadence_seconds or 1.0)


def _news(name: str, room: RoomStrays, position: int, arrival: float) -> Iterator[CompanyEvent]:
    if room.company > max(GROWTH_MIN * room.reported, COMPANY_MIN):
        room.reported = room.company
        yield {
            "type": "company",
            "position": position,
            "room": name,
            "event_type": room.gap_event_type,
            "time": room.time,
            "arrival": arrival,
            "series": room.company,
        }
