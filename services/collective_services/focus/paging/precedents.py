"""The latest departures of each series. What a series has done before is less likely a fault."""

import math
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import orjson

from collective_ai.runtime.forecasting.forecast import TINY
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.focus.incidents.incident import IncidentMember, family_of

DEPARTURES_PER_SERIES = 8
SERIES_MAX = 50_000
#: A departure is a routine for one that is up to this many times as large, and as long.
SWING_MARGIN, READINGS_MARGIN = 1.5, 2.0
MEMORY_SECONDS = 35 * DAY_SECONDS
PAGED_WEIGHT = 0.25  # What paged was probably a fault, and says little about the healthy series.
ROUTINE_SECONDS = 300.0  # How far a scheduled departure may be from its time of day.
#: One precedent at the same time of day can be chance, unless the series has had no time for two.
ROUTINE_REPEATS, ROUTINE_YOUTH_SECONDS = 2, 2.5 * DAY_SECONDS
ECHO_SECONDS = 900.0  # People, and jobs that wait for others, are less punctual.


@dataclass(slots=True)
class Precedent:
    time: float
    family: str
    swing: float = 0.0
    readings: float = 0.0
    paged: bool = False

    def weight(self, member: IncidentMember) -> float:
        """From 0 to 1. It says less of a departure that goes further or lasts longer."""
        if member.has_stopped and self.swing > 0:  # Bursts say nothing of an outage.
            return 0.0
        reach = min((abs(self.swing) + TINY) / (abs(member.swing) + TINY), 1)
        span = min(self.readings / member.readings, 1)
        return math.sqrt(reach * math.sqrt(span)) * (PAGED_WEIGHT if self.paged else 1)

    def covers(self, member: IncidentMember) -> bool:
        return (
            self.swing * member.swing >= 0
            and abs(member.swing) <= SWING_MARGIN * abs(self.swing)
            and member.readings <= READINGS_MARGIN * self.readings
        )


class Precedents:
    """Past `SERIES_MAX`, the series that has been calm for longest is forgotten."""

    def __init__(self, state: bytes | None) -> None:
        self._by_series: OrderedDict[str, list[Precedent]] = OrderedDict(
            (name, [Precedent(**each) for each in stored])
            for name, stored in orjson.loads(state or b"[]")
        )
        self._encoded = state

    def __len__(self) -> int:
        """How many series have departed."""
        return len(self._by_series)

    @property
    def by_series(self) -> Mapping[str, list[Precedent]]:
        return self._by_series

    def add(self, name: str, member: IncidentMember) -> None:
        latest = Precedent(member.first_time, family_of(member.kind))
        self.put(name, [*self._by_series.get(name, ()), latest])

    def put(self, name: str, precedents: list[Precedent]) -> None:
        self._by_series.pop(name, None)
        self._by_series[name] = precedents[-DEPARTURES_PER_SERIES:]
        if len(self._by_series) > SERIES_MAX:
            self._by_series.popitem(last=False)
        self._encoded = None

    def update(self, name: str, member: IncidentMember) -> None:
        """Record how far and how long a member has been off so far."""
        for each in self._own(name, member):
            each.swing, each.readings = member.swing, member.readings

    def mark_paged(self, name: str, member: IncidentMember) -> None:
        for each in self._own(name, member):
            each.paged = True

    def count(self, name: str, member: IncidentMember) -> float:
        """How often a member's series has lately departed in a like way."""
        return sum(each.weight(member) for each in self._earlier(name, member))

    def is_routine(self, name: str, member: IncidentMember) -> bool:
        """Whether it has also been so at this time of day, as with a shift or a job."""
        covering = (each for each in self._earlier(name, member) if each.covers(member))
        ago = (member.first_time - each.time for each in covering)
        is_young = member.age_seconds < ROUTINE_YOUTH_SECONDS
        return _days_among(ago, ROUTINE_SECONDS) >= (1 if is_young else ROUTINE_REPEATS)

    def echoes(self, name: str, time: float) -> tuple[int, int]:
        """On how many earlier days a series departed at about this time, and how often in all."""
        earlier = self._by_series.get(name, ())
        return _days_among((time - each.time for each in earlier), ECHO_SECONDS), len(earlier)

    def save(self) -> bytes:
        self._encoded = self._encoded or orjson.dumps(list(self._by_series.items()))
        return self._encoded

    def _own(self, name: str, member: IncidentMember) -> Iterator[Precedent]:
        """The record of this very departure, to be changed, unless it has been forgotten."""
        self._encoded = None
        for each in self._by_series.get(name, ()):
            if each.time == member.first_time and each.family == family_of(member.kind):
                yield each

    def _earlier(self, name: str, member: IncidentMember) -> Iterator[Precedent]:
        for each in self._by_series.get(name, ()):
            is_recent = 0 < member.first_time - each.time <= MEMORY_SECONDS
            if is_recent and each.family == family_of(member.kind):
                yield each


def _days_among(spans_seconds: Iterator[float], slack_seconds: float) -> int:
    """How many different whole numbers of days, from 1, these spans come near to."""
    near = (s for s in spans_seconds if abs(math.remainder(s, DAY_SECONDS)) <= slack_seconds)
    return sum(days > 0 for days in {round(each / DAY_SECONDS) for each in near})
