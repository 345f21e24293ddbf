"""Recent gaps, and where in the room tree they are."""

import datetime as dt
import time
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.display import display_of
from collective_services.focus.core import Focus
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.web.context import CoreDep, Limit, Offset, period_of
from collective_services.focus.web.rights import Subtree

router = APIRouter(tags=["gaps"])


class GapList(TypedDict):
    total: int
    gaps: list[dict[str, Any]]


class RoomNode(TypedDict):
    room: str
    gaps_per_hour: float
    open_incidents: int
    paged_incidents: int
    child_count: int


class RoomLevel(RoomNode):
    children: list[RoomNode]


@router.get("/gaps")
async def gaps(
    core: CoreDep,
    room: Subtree = "",
    event_type: Annotated[str, Query(description="Only this series of `room`.")] = "",
    incident_id: str | None = None,
    kind: str | None = None,
    since: dt.datetime | None = None,
    until: dt.datetime | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> GapList:
    """The gaps that focus remembers, the last found first, each with its `incident_id`."""
    found = list(core.recent_gaps.newest_first())
    if event_type:
        found = [each for each in found if each.gap["event_type"] == event_type]
    if room:
        is_in = str.__eq__ if event_type else in_subtree
        found = [each for each in found if is_in(each.gap["room"], room)]
    if incident_id:
        found = [each for each in found if each.incident_id == incident_id]
    if kind:
        found = [each for each in found if each.gap["kind"] == kind]
    if since or until:
        start, end = period_of(since, until)
        found = [each for each in found if start <= each.time <= end]
    page = found[offset : offset + limit]
    listed: list[dict[str, Any]] = [{**each.gap, "incident_id": each.incident_id} for each in page]
    for gap in listed:
        if (scale := display_of(core.settings.rooms, gap["room"], gap["event_type"]).scale) != 1:
            gap["scale"] = scale
    return {"total": len(found), "gaps": listed}


@router.get("/rooms")
async def rooms(core: CoreDep, room: Subtree = "", limit: Limit = 100) -> RoomLevel:
    """A room, and those of its children that have had gaps, the highest rate first."""
    now = time.time()
    opened, paged = _count_incidents(core, room)

    def node(each: str) -> RoomNode:
        return {
            "room": each,
            "gaps_per_hour": core.room_rates.per_hour(each, now),
            "open_incidents": opened[each],
            "paged_incidents": paged[each],
            "child_count": core.room_rates.child_count(each),
        }

    children = core.room_rates.busiest_children(room, limit)
    return {**node(room), "children": [node(child) for child in children]}


def _count_incidents(core: Focus, room: str) -> tuple[Counter[str], Counter[str]]:
    """The open incidents that lie within a room and within each child, and the paged ones."""
    within = [each for each in core.store.open.values() if in_subtree(each.room, room)]
    paged = [each for each in within if each.paged is not None]
    return _count_by_child(within, room), _count_by_child(paged, room)


def _count_by_child(incidents: list[Incident], room: str) -> Counter[str]:
    start = len(room) + 1
    counts = Counter(
        each.room[: f"{each.room}/".find("/", start)] for each in incidents if each.room != room
    )
    counts[room] = len(incidents)
    return counts
