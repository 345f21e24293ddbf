"""How many other series of a room stray from their forecasts around one series' gap.

A fault of a whole machine moves many series, and most of them too little for a gap. Focus counts
them as witnesses. Strays are never reported by themselves.
"""

import heapq
import math
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field
from operator import itemgetter

import numpy as np
import orjson

from collective_ai.runtime.arrays import Ints, Records, State
from collective_ai.runtime.forecasting.status import FORESEEN, RowStatus
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import STANDSTILL_KINDS, CompanyEvent, Event
from collective_services.comparator.checks.base import Run

#: A reading strays if it is this many half-bands off. About 1 in 600 does on real servers.
STRAY_HALF_BANDS = 2.0
CONFIDENCE_MIN = 0.5  # A younger band says nothing.
WINDOW_READINGS = 8  # Strays count for this long before a gap, and after it.
MEMORY_WINDOWS = 500  # How far back a room's usual number of strays looks.
GROWTH_MIN = 1.2  # Focus hears again when the company is this many times as large.
ROOMS_MAX = 20_000
STATE_KEY = "company"
_VALUE_KINDS = frozenset({"deviation", "drift", "volatility", *STANDSTILL_KINDS})


@dataclass(slots=True)
class RoomStrays:
    """Times are event time."""

    time: float  # of its latest stray or gap
    strays: dict[str, float] = field(default_factory=dict)  # by event type, oldest first
    begun: float = 0.0  # a fading count of series that began to stray
    windows: float = 1.0  # the time over which they did, fading likewise
    gap_event_type: str = ""  # of its latest gap
    gap_time: float = 0.0
    reported: float = 0.0  # the company of that gap so far

    def advance(self, time: float, window_seconds: float) -> None:
        kept = math.exp(-max(time - self.time, 0) / window_seconds / MEMORY_WINDOWS)
        self.time, self.begun = time, kept * self.begun
        self.windows += (1 - kept) * (MEMORY_WINDOWS - self.windows)
        while self.strays:
            event_type, strayed = next(iter(self.strays.items()))
            if abs(time - strayed) < window_seconds:
                break
            del self.strays[event_type]

    def add(self, event_type: str) -> None:
        self.begun += self.strays.pop(event_type, None) is None
        self.strays[event_type] = self.time

    @property
    def company(self) -> float:
        """A large or restless room always has strays, so only those beyond the usual count."""
        others = len(self.strays) - (self.gap_event_type in self.strays)
        usual = max(self.begun - len(self.strays), 0) / self.windows
        return (others - usual) / (1 + usual)


class Company:
    """Past `ROOMS_MAX`, the room that has been calm for longest is forgotten."""

    def __init__(self, state: State | None) -> None:
        stored = orjson.loads(bytes((state or {}).get(STATE_KEY, b"[]")))
        self._rooms = OrderedDict((name, RoomStrays(**fields)) for name, fields in stored)

    def add_to(self, events: list[Event], run: Run) -> Iterator[Event]:
        """The events of a run, with news of their company in its place among them."""
        found = np.empty(len(run.rows), np.int64)
        strays = found[: _find_strays(run.forecasts, found)]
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
        room.add(event_type)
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
    if room.company > GROWTH_MIN * room.reported:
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


@borrowing_kernel
def _find_strays(forecasts: Records, found: Ints) -> int:
    count = 0
    for at in range(len(forecasts)):
        forecast = forecasts[at]
        half_band = (forecast.upper - forecast.lower) / 2
        if (
            abs(forecast.observed - forecast.predicted) > STRAY_HALF_BANDS * half_band
            and forecast.status == RowStatus.JUDGED
            and forecast.confidence >= CONFIDENCE_MIN
            and not forecast["flags"] & FORESEEN
        ):
            found[count] = at
            count += 1
    return count
