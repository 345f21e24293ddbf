"""Which incident a series joins when it departs.

Series that depart at about the same time, near each other in the room tree, probably have one
cause. In a large fleet some always do so by chance. So each *neighbourhood* keeps a trail of its
departures, and groups them only while they come faster than its usual rate explains.

A series' neighbourhoods are, nearest first: its coalition; its room; the rooms beside, directly
above and directly below it; and under each ancestor, the series of the same event type (for
silence, of any).
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from collective_ai.runtime.names import SEPARATOR
from collective_services.focus.incidents.incident import Family, Incident

WINDOW_READINGS = 2  # One cause shows in different series within a few readings.
WINDOW_SECONDS_MIN = 60.0  # Fast series still lag one another by the time that things take.
SPAN_WINDOWS = 10  # Then an incident takes no new members, or steady trouble would never end it.
MEMORY_WINDOWS = 500  # How far back a trail's usual rate looks.
# By how many standard deviations a count must pass the usual one, in one room and across rooms.
SURPRISE_IN_ROOM, SURPRISE_ACROSS_ROOMS = 1.0, 4.0
TRAILS_MAX = 50_000
# Why a series joins, by the first word of the neighbourhood's key.
_TIES = {
    "with": "just after a series of its coalition",
    "in": "just after a series of its room",
    "around": "just after a series of a neighbouring room",
    "under": "just after a like series elsewhere in its tree",
}


@dataclass(slots=True)
class Trail:
    """The recent departures in one neighbourhood."""

    time: float = 0.0  # of the latest
    incident_id: str = ""  # which it went to
    recent: float = 0.0  # a count that fades over one window
    incidents: float = 0.0  # a count of those that opened an incident, fading far more slowly

    def fade(self, time: float, window_seconds: float) -> bool:
        """Move to `time`, and say whether the latest departure is within a window of it."""
        windows = abs(time - self.time) / window_seconds
        self.time = time
        self.recent *= math.exp(-windows)
        self.incidents *= math.exp(-windows / MEMORY_WINDOWS)
        return windows <= 1

    def share(self, surprise: float) -> float:
        """How little of the recent count is chance, from 1 down; 0 or less if all may be."""
        usual = self.incidents / MEMORY_WINDOWS
        return 1 - (usual + surprise * math.sqrt(usual)) / max(self.recent, 1)


class Departure(NamedTuple):
    room: str
    event_type: str
    family: Family
    muted_by: str | None  # what is silenced is grouped apart from what is not
    time: float
    cadence_seconds: float
    coalition_id: str | None = None


class Placement(NamedTuple):
    incident: Incident
    share: float
    tie: str = "which opened the incident"


class Trails:
    """Every neighbourhood's trail. Past the limit, the longest unused is forgotten."""

    def __init__(self, state: bytes | None) -> None:
        stored = orjson.loads(state) if state else []
        self._trails = OrderedDict((key, Trail(*fields)) for key, *fields in stored)

    def place(
        self,
        departure: Departure,
        find_open: Callable[[str], Incident | None],
        open_new: Callable[[], Incident],
    ) -> Placement:
        """The incident of the nearest neighbourhood that explains a departure, or a new one."""
        window_seconds = max(WINDOW_READINGS * departure.cadence_seconds, WINDOW_SECONDS_MIN)
        trails = []
        placement = None
        for key, surprise in _neighbourhoods(departure):
            trail = self._use(key)
            trails.append(trail)
            if trail.fade(departure.time, window_seconds) and not placement:
                incident = find_open(trail.incident_id)
                share = 1.0 if surprise is None else trail.share(surprise)
                span_seconds = SPAN_WINDOWS * window_seconds
                if incident and share > 0 and departure.time - incident.opened <= span_seconds:
                    placement = Placement(incident, share, _TIES[key.partition(" ")[0]])
        opens = placement is None
        placement = placement or Placement(open_new(), 1.0)
        for trail in trails:
            trail.incident_id = placement.incident.incident_id
            trail.recent += 1
            trail.incidents += opens
        return placement

    def save(self) -> bytes:
        trails = self._trails.items()
        return orjson.dumps([(k, t.time, t.incident_id, t.recent, t.incidents) for k, t in trails])

    def _use(self, key: str) -> Trail:
        trail = self._trails.get(key)
        if trail:
            self._trails.move_to_end(key)
            return trail
        if len(self._trails) >= TRAILS_MAX:
            self._trails.popitem(last=False)
        trail = self._trails[key] = Trail()
        return trail


def common_room(first: str, second: str) -> str:
    """The deepest room that holds both."""
    while first and not (second == first or second.startswith(first + "/")):
        first = parent_of(first)
    return first


def parent_of(room: str) -> str:
    return room.rpartition("/")[0]


def lineage(room: str) -> Iterator[str]:
    """A room, then each of its ancestors."""
    while room:
        yield room
        room = parent_of(room)


def _neighbourhoods(departure: Departure) -> Iterator[tuple[str, float | None]]:
    room, parent = departure.room, parent_of(departure.room)
    kin = f"{departure.family}{departure.muted_by or ''}{SEPARATOR}"
    if departure.coalition_id:
        yield f"with {kin}{departure.coalition_id}", None  # Here it is never chance.
    yield f"in {kin}{room}", SURPRISE_IN_ROOM
    if departure.family == "absence":
        for ancestor in lineage(room):
            yield f"under {kin}{ancestor}", SURPRISE_ACROSS_ROOMS
        return
    yield f"around {kin}{room}", SURPRISE_ACROSS_ROOMS
    if parent:
        yield f"around {kin}{parent}", SURPRISE_ACROSS_ROOMS
    for ancestor in lineage(parent):
        yield f"under {kin}{ancestor}{SEPARATOR}{departure.event_type}", SURPRISE_ACROSS_ROOMS
