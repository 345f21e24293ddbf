"""Which incident a series joins when it departs.

Series that depart at about the same time, near each other in the room tree, probably have one
cause. In a large fleet some always do so by chance. So each *neighbourhood* counts its
departures, and groups them only while they come faster than its usual rate explains.

A series' neighbourhoods are, nearest first: its coalition; its room; the rooms beside, directly
above and directly below it; and under each ancestor, the series of the same event type (for
missing data, of any). A workload's golden signals have only one: the workload.
"""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from collective_ai.runtime.names import SEPARATOR
from collective_ai.runtime.settings.metric_defaults import workload_of
from collective_ai.runtime.state.json_parts import dump_list
from collective_ai.runtime.state.strict import from_row
from collective_services.focus.incidents.incident import WINDOW_READINGS, Family, Incident
from collective_services.focus.rooms import lineage, parent_of

WINDOW_SECONDS_MIN = 60.0  # Even between fast series, an effect takes time to spread.
WORKLOAD_WINDOW_SECONDS = 300.0  # Its signals look back over different spans, of up to this.
SPAN_WINDOWS = 10  # After this an incident takes no new members, so that it can end.
MEMORY_WINDOWS = 500  # How far back a neighbourhood's usual rate looks.
# By how many standard deviations a count must pass the usual one, in one room and across rooms.
SURPRISE_IN_ROOM, SURPRISE_ACROSS_ROOMS = 1.0, 4.0
NEIGHBOURHOODS_MAX = 50_000
WHOLE_ROOM_COMPANY = 2.0  # About four series strayed with a member, each as far as it ever goes.
# Why a series joins, by the first word of the neighbourhood's key.
_JOIN_REASONS = {
    "with": "just after a series of its coalition",
    "of": "just after another signal of its workload",
    "in": "just after a series of its room",
    "around": "just after a series of a neighbouring room",
    "under": "just after a like series elsewhere in its tree",
}


@dataclass(slots=True)
class Neighbourhood:
    """The recent departures in one neighbourhood."""

    time: float = 0.0  # of the latest departure
    incident_id: str = ""  # the incident that it joined
    recent: float = 0.0  # a count that fades over one window
    incidents: float = 0.0  # a count of those that opened an incident, fading far more slowly

    def fade(self, time: float, window_seconds: float) -> bool:
        """Move to `time`, and say whether the latest departure is within a window of it."""
        if time == self.time:
            return True
        windows = abs(time - self.time) / window_seconds
        self.time = time
        self.recent *= math.exp(-windows)
        self.incidents *= math.exp(-windows / MEMORY_WINDOWS)
        return windows <= 1

    def share(self, surprise: float) -> float:
        """The part of the recent count that chance does not explain; 0 or less if none."""
        usual = self.incidents / MEMORY_WINDOWS
        return 1 - (usual + surprise * math.sqrt(usual)) / max(self.recent, 1)


class DepartingSeries(NamedTuple):
    room: str
    event_type: str
    family: Family
    muted_by: str | None  # what is silenced is grouped apart from what is not
    time: float
    cadence_seconds: float
    coalition_id: str | None = None


class Placement(NamedTuple):
    incident: Incident
    share: float  # see `Neighbourhood.share`
    reason: str = "which opened the incident"


class Grouper:
    """Holds every neighbourhood. Past the limit, the least recently used is dropped."""

    def __init__(self, state: bytes | None) -> None:
        stored = orjson.loads(state) if state else []
        self._neighbourhoods = OrderedDict(
            (key, from_row(Neighbourhood, fields)) for key, *fields in stored
        )

    def place(
        self,
        departure: DepartingSeries,
        find_open: Callable[[str], Incident | None],
        open_new: Callable[[], Incident],
    ) -> Placement:
        """The incident of the nearest neighbourhood that explains a departure, or a new one."""
        window_seconds = max(WINDOW_READINGS * departure.cadence_seconds, WINDOW_SECONDS_MIN)
        if workload_of(departure.room, departure.event_type):
            window_seconds = max(window_seconds, WORKLOAD_WINDOW_SECONDS)
        neighbourhoods = []
        placement = None
        for key, surprise in _neighbourhood_keys(departure):
            if neighbourhood := self._neighbourhoods.get(key):
                self._neighbourhoods.move_to_end(key)
            else:
                neighbourhood = self._add(key)
            neighbourhoods.append(neighbourhood)
            is_recent = neighbourhood.fade(departure.time, window_seconds)
            if (is_recent or key.startswith("in ")) and not placement:
                incident = find_open(neighbourhood.incident_id)
                if incident and not (is_recent or _has_paged_for_its_room(incident)):
                    continue
                share = 1.0 if surprise is None else neighbourhood.share(surprise)
                span_seconds = SPAN_WINDOWS * window_seconds
                if incident and share > 0 and departure.time - incident.opened <= span_seconds:
                    placement = Placement(incident, share, _JOIN_REASONS[key.partition(" ")[0]])
        opened = 0.0 if placement else 1.0
        placement = placement or Placement(open_new(), 1.0)
        for neighbourhood in neighbourhoods:
            neighbourhood.incident_id = placement.incident.incident_id
            neighbourhood.recent += 1.0
            neighbourhood.incidents += opened
        return placement

    def save(self) -> bytes:
        return dump_list(
            (key, each.time, each.incident_id, each.recent, each.incidents)
            for key, each in self._neighbourhoods.items()
        )

    def _add(self, key: str) -> Neighbourhood:
        if len(self._neighbourhoods) >= NEIGHBOURHOODS_MAX:
            self._neighbourhoods.popitem(last=False)
        neighbourhood = self._neighbourhoods[key] = Neighbourhood()
        return neighbourhood


def _has_paged_for_its_room(incident: Incident) -> bool:
    """While a whole room is off, its series cross their thresholds one by one."""
    is_off = incident.paged is not None and bool(incident.counts.get("departed"))
    return is_off and incident.evidence.company >= WHOLE_ROOM_COMPANY


def _neighbourhood_keys(departure: DepartingSeries) -> Iterator[tuple[str, float | None]]:
    """Each key, nearest first, with the surprise that grouping there requires."""
    room, parent = departure.room, parent_of(departure.room)
    family_key = f"{departure.family}{departure.muted_by or ''}{SEPARATOR}"
    if departure.family == "value" and (workload := workload_of(room, departure.event_type)):
        yield f"of {family_key}{workload}", None
        return
    if departure.coalition_id:
        yield f"with {family_key}{departure.coalition_id}", None  # A coalition always groups.
    yield f"in {family_key}{room}", SURPRISE_IN_ROOM
    if departure.family == "absence":
        for ancestor in lineage(room):
            yield f"under {family_key}{ancestor}", SURPRISE_ACROSS_ROOMS
        return
    yield f"around {family_key}{room}", SURPRISE_ACROSS_ROOMS
    if parent:
        yield f"around {family_key}{parent}", SURPRISE_ACROSS_ROOMS
    for ancestor in lineage(parent):
        yield (
            f"under {family_key}{ancestor}{SEPARATOR}{departure.event_type}",
            SURPRISE_ACROSS_ROOMS,
        )
