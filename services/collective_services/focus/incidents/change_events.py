"""Change events: notes of deploys and maintenance, for charts and for incidents' stories.

They never change what is detected, or what pages.
"""

from bisect import bisect_left, bisect_right, insort
from operator import itemgetter
from typing import Literal

import orjson
from pydantic import TypeAdapter
from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.state.strict import load_json
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.focus.incidents.incident import Incident, IncidentMember, StoryNote
from collective_services.focus.incidents.wording import span

CHANGE_EVENTS_MAX = 5_000
# An incident follows a change if it begins within an hour or, for a slow series, so many readings.
FOLLOW_SECONDS, FOLLOW_READINGS = 3600.0, 12
# Each new member of an incident is compared with at most this many, the latest.
CANDIDATES_MAX = 500
IN_A_STORY_MAX = 3
_SOURCE = "change:"
_TIME = itemgetter("time")


class ChangeEvent(TypedDict):
    type: Literal["change"]
    event_id: str
    room: str  # with all below it; empty for every room
    kind: str
    text: str
    time: float


_STORED = TypeAdapter(list[ChangeEvent])


class ChangeEvents:
    """The latest to arrive, in order of time."""

    def __init__(self, state: bytes | None) -> None:
        stored = load_json(_STORED, state or b"[]", "change event")
        self._by_id = {each["event_id"]: each for each in stored}  # as they arrived
        self._in_order = sorted(stored, key=_TIME)

    def add(self, change: ChangeEvent) -> bool:
        """False for a repeat."""
        if change["event_id"] in self._by_id:
            return False
        self._by_id[change["event_id"]] = change
        insort(self._in_order, change, key=_TIME)
        if len(self._by_id) > CHANGE_EVENTS_MAX:
            self._in_order.remove(self._by_id.pop(next(iter(self._by_id))))
        return True

    def between(self, since: float, until: float) -> list[ChangeEvent]:
        """The newest first."""
        start = bisect_left(self._in_order, since, key=_TIME)
        return self._in_order[start : bisect_right(self._in_order, until, key=_TIME)][::-1]

    def before(self, incident: Incident, member: IncidentMember) -> list[ChangeEvent]:
        """Those in a member's room or above, which the incident follows."""
        if not self._in_order:
            return []
        recent = self.between(incident.opened - _follow_seconds(member), incident.opened)
        return [each for each in recent[:CANDIDATES_MAX] if in_subtree(member.room, each["room"])]

    def save(self) -> bytes:
        return orjson.dumps(list(self._by_id.values()))


def follows(incident: Incident, change: ChangeEvent) -> bool:
    lag = incident.opened - change["time"]
    return 0 <= lag <= DAY_SECONDS and any(
        in_subtree(each.room, change["room"]) and lag <= _follow_seconds(each)
        for each in incident.members.values()
    )


def note_on(incident: Incident, change: ChangeEvent) -> StoryNote | None:
    """None if the story has this change already, or enough of them."""
    source = _SOURCE + change["event_id"]
    told = [note.source for note in incident.notes if is_change(note)]
    if source in told or len(told) >= IN_A_STORY_MAX:
        return None
    what = f"{change['kind']} in {change['room']}" if change["room"] else change["kind"]
    lag = span(incident.opened - change["time"])
    return StoryNote(source, f'It began {lag} after a change ({what}): "{change["text"]}".')


def is_change(note: StoryNote) -> bool:
    return note.source.startswith(_SOURCE)


def _follow_seconds(member: IncidentMember) -> float:
    return min(max(FOLLOW_SECONDS, FOLLOW_READINGS * member.cadence_seconds), DAY_SECONDS)
