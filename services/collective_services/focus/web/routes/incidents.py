"""The queue, and incidents open and closed."""

import datetime as dt
import heapq
from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree, series_name
from collective_services.focus.incidents.excerpt import excerpt_of
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.views import (
    ActionView,
    IncidentSummary,
    IncidentView,
    NoteView,
    action_view,
    note_view,
    summary_of,
    view_of,
)
from collective_services.focus.web.context import CoreDep, Limit, Offset, period_of
from collective_services.focus.web.rights import ApiCaller, Caller, Subtree

router = APIRouter(tags=["incidents"])

Paged = Annotated[bool | None, Query(description="Only those that paged, or only the others.")]


class IncidentList(TypedDict):
    total: int
    incidents: list[IncidentSummary]


class IncidentPage(IncidentView):
    actions: list[ActionView]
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
    return {"total": len(found), "incidents": [summary_of(each) for each in page]}


@router.get("/incidents")
async def incidents(
    core: CoreDep,
    caller: Caller,
    room: Subtree = "",
    event_type: Annotated[str, Query(description="Only those with this series of `room`.")] = "",
    state: Literal["open", "closed"] | None = None,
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
    found = [each for each in found if start <= each.opened <= end]
    page = heapq.nlargest(offset + limit, found, key=lambda each: (each.opened, each.serial))
    return {"total": len(found), "incidents": [summary_of(each) for each in page[offset:]]}


@router.get("/incidents/{incident_id}")
async def incident(
    core: CoreDep, caller: Caller, incident_id: str, limit: Limit = 500, offset: Offset = 0
) -> IncidentPage:
    """One incident with its story, its actions, agents' notes, and a page of its members."""
    found = caller.incident(incident_id)
    actions = [
        action_view(each)
        for each in core.rules.actions.values()
        if each.incident_id == incident_id
        and each.action != "note"
        and caller.user.sees(each.room or "")
    ]
    notes = core.rules.notes_on(incident_id)
    shown = [note_view(each) for each in notes if caller.user.sees(each.room or "")]
    return {**view_of(found, limit, offset), "actions": actions, "notes": shown}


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
