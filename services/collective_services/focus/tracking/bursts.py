"""Finds incidents that began together in the same way, wherever they are in the room tree.

Each incident records the *patterns* of its departures, such as "cpu rose" or "stopped reporting".
A *burst* is incidents that share a pattern and began within two readings of one another. One that
is too large for chance is a storm.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from collective_ai.runtime.names import SEPARATOR
from collective_ai.runtime.protocol.events import GapEvent
from collective_services.focus.incidents.incident import WINDOW_READINGS, Incident, Onset
from collective_services.focus.incidents.storm import Storm
from collective_services.focus.incidents.wording import shortened
from collective_services.focus.tracking.grouping import SPAN_WINDOWS

STORM_SERIES_MIN = 5
# Breaches of users' limits alert separately, until there are too many to list in one alert.
BREACH_STORM_SERIES_MIN = 21
PATTERNS_MAX = 8  # of one incident.
WINDOW_SECONDS_MIN = 10.0  # Even fast senders' clocks and queues differ by seconds.
# A `silent` gap comes about this many readings after the last one. Counting back from it lets
# slow and fast series behind one collector share an onset.
ABSENCE_READINGS = 5
_BREACH = "breach"
_VERBS = {
    "invalid": "became invalid",
    "stuck": "froze",
    "dwell": "stopped moving",
    "volatility": "became erratic",
}


@dataclass
class Burst:
    pattern: str
    incidents: list[Incident]  # by onset

    @cached_property
    def onsets(self) -> list[Onset]:
        return [each.onsets[self.pattern] for each in self.incidents]

    @cached_property
    def series(self) -> int:
        return sum(each.series for each in self.onsets)

    def is_storm(self, deployment_series: int) -> bool:
        """Enough similar pages are a storm. Unpaged incidents also need the root of all series."""
        if len(self.incidents) == 1:
            return False
        paged = Burst(self.pattern, [each for each in self.incidents if each.paged is not None])
        return paged._is_wide() or (self._is_wide() and self.series >= math.sqrt(deployment_series))

    def _is_wide(self) -> bool:
        """The largest incident counts as one series, so that it does not absorb a lone fault."""
        needed = BREACH_STORM_SERIES_MIN if is_breach(self.pattern) else STORM_SERIES_MIN
        largest = max((each.series for each in self.onsets), default=0)
        return self.series - largest + 1 >= needed


def pattern_of(event: GapEvent, *, is_muted: bool) -> str:
    """A key that like departures share. Its last part says in words what they did."""
    gap = event["gap"]
    actual, predicted, name = gap["actual"], gap["predicted"], shortened(gap["event_type"])
    origin = _BREACH if is_breach_gap(event) else "learned"
    if gap["kind"] == "silent":
        what = "stopped reporting"
    elif gap["kind"] == "projected":
        what = f"neared a limit ({name})"
    elif origin == _BREACH:
        what = f"departed ({name} failed a limit or prediction)"
    elif gap["kind"] in _VERBS:
        what = f"departed ({name} {_VERBS[gap['kind']]})"
    elif isinstance(actual, float) and isinstance(predicted, float):
        what = f"departed ({name} {'rose' if actual > predicted else 'fell'})"
    else:
        what = f"departed ({name} changed)"
    return SEPARATOR.join((origin, "muted" if is_muted else "", what))


def describe(pattern: str) -> str:
    return pattern.split(SEPARATOR, 2)[-1]


def is_breach(pattern: str) -> bool:
    return pattern.startswith(_BREACH)


def is_breach_gap(event: GapEvent) -> bool:
    return event["requested"] and event["gap"]["kind"] != "silent"


def note_onset(incident: Incident, pattern: str, event: GapEvent, cadence_seconds: float) -> None:
    """Count one more series of an incident that departed in this way.

    Once it has a breach, that is its only kind of pattern, so no storm of another kind hides it.
    """
    if pattern not in incident.onsets:
        has_breach = any(map(is_breach, incident.onsets))
        if is_breach(pattern) and not has_breach:
            incident.onsets = {}
        if (has_breach and not is_breach(pattern)) or len(incident.onsets) >= PATTERNS_MAX:
            return
        was_awaited = event["gap"]["kind"] == "silent" and not event["requested"]
        time = event["time"] - was_awaited * ABSENCE_READINGS * cadence_seconds
        incident.onsets[pattern] = Onset(time, cadence_seconds, event["arrival"], event["arrival"])
    onset = incident.onsets[pattern]
    onset.series += 1
    onset.last_arrival = max(onset.last_arrival, event["arrival"])


def find_bursts(incidents: Iterable[Incident]) -> list[Burst]:
    """The widest first. An incident is in one burst for each of its patterns."""
    by_pattern: defaultdict[str, list[tuple[float, int, Incident]]] = defaultdict(list)
    for incident in incidents:
        for pattern, onset in incident.onsets.items():
            by_pattern[pattern].append((onset.time, incident.serial, incident))
    bursts = [
        burst
        for pattern, entries in sorted(by_pattern.items())
        for burst in _split(pattern, (each[2] for each in sorted(entries)))
    ]
    return sorted(bursts, key=lambda burst: -len(burst.incidents))


def belongs_to(storm: Storm, incident: Incident) -> bool:
    """Whether an incident that turned up after a storm's alert began with that storm."""
    onset = incident.onsets.get(storm.pattern)
    if not onset or is_breach(storm.pattern):  # Nobody has been told of this breach yet.
        return False
    return _continues(storm.first_onset, storm.last_onset, onset)


def window_seconds(onset: Onset) -> float:
    return max(WINDOW_READINGS * onset.cadence_seconds, WINDOW_SECONDS_MIN)


def _split(pattern: str, by_onset: Iterable[Incident]) -> Iterator[Burst]:
    together: list[Incident] = []
    first = last = 0.0
    for incident in by_onset:
        onset = incident.onsets[pattern]
        if together and not _continues(first, last, onset):
            yield Burst(pattern, together)
            together = []
        first, last = first if together else onset.time, onset.time
        together.append(incident)
    yield Burst(pattern, together)


def _continues(first: float, last: float, onset: Onset) -> bool:
    window = window_seconds(onset)
    return first - window <= onset.time <= min(last + window, first + SPAN_WINDOWS * window)
