"""The queue, and incidents open and closed."""

import datetime as dt
import heapq
import time
from collections.abc import Iterable
from itertools import chain, islice
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree, series_name
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.times import iso
from collective_services.focus.core import Focus
from collective_services.focus.council.diagnosis import Diagnosis
from collective_services.focus.incidents.excerpt import excerpt_of
from collective_services.focus.incidents.incident import Incident, Outcome
from collective_services.focus.views import (
    IncidentSummary,
    NoteView,
    note_view,
    summary_of,
    view_of,
)
from collective_services.focus.web.context import CoreDep, Limit, Offset, period_of
from collective_services.focus.web.rights import ApiCaller, Caller, Subtree
from collective_services.focus.web.views import ActionRow, MemberAccount, action_row, member_account

router = APIRouter(tags=["incidents"])

Paged = Annotated[bool | None, Query(description="Only those that paged, or only the others.")]


class IncidentRow(IncidentSummary):
    is_muted: bool  # all that is off in it is silenced now, even if it paged before
    room_name: str


class IncidentList(TypedDict):
    total: int
    incidents: list[IncidentRow]


class IncidentPage(IncidentRow):
    members: list[MemberAccount]
    listed_members: int  # `member_count`, less those that joined when it was full
    lead: MemberAccount  # the one that the headline names
    ended: str | None  # when the fault did, which is known only later
    timezone: str
    has_level: bool  # which could be accepted
    facts: dict[str, dict[str, Any]]
    diagnosis: Diagnosis | None
    actions: list[ActionRow]
    silences: list[ActionRow]  # that hold now for the lead, or for this page of members
    notes: list[NoteView]


@router.get("/queue")
async def queue(
    core: CoreDep,
    caller: Caller,
    room: Subtree = "",
    paged: Paged = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> IncidentList:
    """The open incidents, most deserving first."""
    found = _matching(_visible(core.store.open.values(), caller), room, "", paged)
    page = core.store.queue(offset + limit, found)[offset:]
    return {"total": len(found), "incidents": [_row(core, each) for each in page]}


@router.get("/incidents")
async def incidents(
    core: CoreDep,
    caller: Caller,
    room: Subtree = "",
    event_type: Annotated[str, Query(description="Only those with this series of `room`.")] = "",
    state: Literal["open", "closed"] | None = None,
    outcome: Outcome | None = None,
    paged: Paged = None,
    storm_id: Annotated[str, Query(description="Only those that share this storm's alert.")] = "",
    since: Annotated[dt.datetime | None, Query(description="Opened then or later.")] = None,
    until: Annotated[dt.datetime | None, Query(description="Opened then or earlier.")] = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> IncidentList:
    """Incidents, the last to open first."""
    by_state = {"open": core.store.open, "closed": core.store.closed}
    among = chain(*(group.values() for name, group in by_state.items() if state in (None, name)))
    found = _matching(_visible(among, caller), room, event_type, paged)
    if storm_id:
        found = [each for each in found if each.storm_id == storm_id]
    start, end = period_of(since, until)
    found = [
        each for each in found if start <= each.opened <= end and outcome in (None, each.outcome)
    ]
    page = heapq.nlargest(offset + limit, found, key=lambda each: (each.opened, each.serial))
    return {"total": len(found), "incidents": [_row(core, each) for each in page[offset:]]}


@router.get("/incidents/{incident_id}")
async def incident(
    core: CoreDep, caller: Caller, incident_id: str, limit: Limit = 500, offset: Offset = 0
) -> IncidentPage:
    """One incident with its story, its actions, agents' notes, and a page of its members."""
    found = caller.incident(incident_id)
    actions = [
        action_row(core, each, caller.user.room)
        for each in core.rules.actions.values()
        if each.incident_id == incident_id and each.action != "note"
    ]
    notes = core.rules.notes_on(incident_id)
    shown = [note_view(each) for each in notes if caller.user.sees(each.room or "")]
    lead = found.members[found.lead]
    members = list(islice(found.members.values(), offset, offset + limit))
    silences = core.rules.silences_of([lead, *members], time.time())
    return {
        **view_of(found, 0),
        **_row(core, found),
        "members": [member_account(each) for each in members],
        "listed_members": len(found.members),
        "lead": member_account(lead),
        "ended": None if found.ended is None else iso(found.ended),
        "timezone": found.timezone,
        "has_level": found.family == "value",
        "actions": actions,
        "silences": [action_row(core, each, caller.user.room) for each in silences],
        "notes": shown,
    }


def _row(core: Focus, incident: Incident) -> IncidentRow:
    is_muted = incident.is_open and core.rules.mutes(incident, time.time())
    room_name = display_of(core.settings.rooms, incident.room).room_name
    return {**summary_of(incident), "is_muted": is_muted, "room_name": room_name}


def _visible(among: Iterable[Incident], caller: ApiCaller) -> Iterable[Incident]:
    if not caller.user.room:
        return among
    return filter(None, (excerpt_of(each, caller.user.room) for each in among))


def _matching(
    among: Iterable[Incident], room: str, event_type: str, paged: bool | None
) -> list[Incident]:
    if paged is not None:
        among = (each for each in among if (each.paged is not None) == paged)
    if event_type:
        name = series_name(room, event_type)
        return [each for each in among if name in each.members]
    return [each for each in among if in_subtree(each.room, room) or _reaches(each, room)]


def _reaches(incident: Incident, room: str) -> bool:
    """Whether an incident of a wider room has a member in this one."""
    if not in_subtree(room, incident.room):
        return False
    starts = (series_name(room), f"{room}/")
    return any(name.startswith(starts) for name in incident.members)
