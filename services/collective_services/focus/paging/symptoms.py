"""Golden signals and `up` are symptoms: users feel their gaps, so they page if only they last.

The series that they speak for are causes at best, and do not page beside them.
"""

import re

from collective_ai.runtime.protocol.events import GapEvent
from collective_ai.runtime.settings.metric_defaults import (
    SIGNAL_WAIT_SECONDS,
    UP,
    is_mean_latency,
    tells_of_failure,
    workload_of,
)
from collective_ai.runtime.settings.rooms import RoomSettings
from collective_services.focus.incidents.incident import Incident, IncidentMember

#: A change of traffic must come to this many requests, which chance does not add or take away.
TRAFFIC_REQUESTS_MIN = 30
#: Fewer events are no fault. A rate shows each for as long as its window, which is seldom longer.
EVENTS_MIN, RATE_WINDOW_SECONDS_MAX = 3, 960.0
#: Free space pages by its projection, or by losing the first share without one, as in one step.
SPACE_LOST_MIN, SPACE_BACK_LOST_MAX = 0.75, 0.1
_FREE_SPACE = re.compile(
    r"node_(filesystem_(avail_bytes|free_bytes|files_free)|memory_MemAvailable_bytes)"
)
#: A host is often busy for some minutes. Its load pages only after this long.
HOST_LOAD_SECONDS = 300.0
_HOST_LOAD = re.compile(r"node_(cpu_|load\d|disk_|network_(receive|transmit)_|pressure_)")


def is_symptom(member: IncidentMember) -> bool:
    """Missing data and a user's own limits go by the usual rule."""
    if member.event_type == UP:
        return member.kind == "invalid" and member.actual == 0
    is_value = member.kind in ("deviation", "sibling") and not member.requested
    return is_value and workload_of(member.room, member.event_type) is not None


def show_worst(incident: Incident, name: str, delta_now: float) -> None:
    """A fault fills only a part of its first scrape, so the page quotes a later one."""
    member = incident.members[name]
    if delta_now > member.delta and member.level is not None:
        member.actual, member.delta, member.worst_time = member.level, delta_now, member.last_time
    if member.rank > incident.members[incident.lead].rank:
        incident.lead = name


def has_lasted(member: IncidentMember, room: RoomSettings) -> bool:
    seconds = member.last_time - member.latest_gap_time
    requests = abs(member.swing) * (seconds + member.cadence_seconds)
    is_chance = member.event_type == "traffic" and requests < TRAFFIC_REQUESTS_MIN
    return seconds >= room.page_after_seconds and not is_chance


def is_brief_load(member: IncidentMember) -> bool:
    """Whether it is a node's use of CPU, disk or network, or a mean latency, and only just off."""
    is_load = _HOST_LOAD.match(member.event_type) and not tells_of_failure(member.event_type)
    is_plain = not (member.requested or member.priority == "high" or member.kind == "silent")
    if not is_plain or not (is_load or is_mean_latency(member.event_type)):
        return False
    wait_seconds = HOST_LOAD_SECONDS if is_load else SIGNAL_WAIT_SECONDS
    return member.last_time - member.first_time < wait_seconds


def is_few_events(member: IncidentMember) -> bool:
    """Whether a series that had only been zero may have counted no more than one or two events.

    Its unit is unknown, so it is taken for a rate per second or, by its name, for a total.
    """
    if member.old_band != [0, 0] or member.requested:
        return False
    if member.event_type.endswith("_total") and not member.is_rate:
        return 0 < member.swing < EVENTS_MIN
    seconds = member.readings * member.cadence_seconds
    return 0 < member.swing * seconds < EVENTS_MIN and seconds < RATE_WINDOW_SECONDS_MAX


def is_free_space(member: IncidentMember) -> bool:
    return bool(_FREE_SPACE.fullmatch(member.event_type))


def has_space_left(member: IncidentMember) -> bool:
    """Whether it is a node's free space, and has not nearly all gone."""
    if member.requested or member.priority == "high" or not is_free_space(member):
        return False
    if not isinstance(member.actual, float) or not isinstance(member.predicted, float):
        return False  # It is missing or invalid.
    lost = _share_lost(
        member, member.actual if member.worst_time == member.last_time else member.level
    )
    return lost < SPACE_LOST_MIN


def has_space_back(member: IncidentMember, actual: float | None) -> bool:
    """A disk that has been cleared is well again, though not at the very level that it left."""
    is_loss = (
        is_free_space(member) and member.kind in ("deviation", "drift") and not member.requested
    )
    return is_loss and actual is not None and _share_lost(member, actual) < SPACE_BACK_LOST_MAX


def _share_lost(member: IncidentMember, actual: float | None) -> float:
    """Since the departure began: later forecasts have followed the loss."""
    before = member.old_band[0] if member.old_band else member.predicted
    return (
        1 - actual / before
        if actual is not None and isinstance(before, float) and before > 0
        else 0.0
    )


def is_explained(event: GapEvent, room: RoomSettings) -> bool:
    """Whether golden signals speak for this gap. They cannot for one that a user ranks as high."""
    gap = event["gap"]
    is_ranked = room.priority == "high" and gap["event_type"] != UP
    is_signal = workload_of(gap["room"], gap["event_type"]) is not None
    return event.get("explained", False) and not (
        is_ranked or is_signal or gap["kind"] == "invalid"
    )
