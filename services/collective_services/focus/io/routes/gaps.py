"""Recent gaps, and where in the room tree they are."""

import datetime as dt
import math
import time
from collections import Counter
from typing import Annotated, Any

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from collective_ai.names import in_subtree
from collective_services.focus.core import Focus
from collective_services.focus.io.context import Limit, Offset, Subtree, TheCore, epoch_of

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
    core: TheCore,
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
    start = epoch_of(since) if since else -math.inf
    end = epoch_of(until) if until else math.inf
    found = [
        each
        for each in core.recent_gaps.newest_first()
        if start <= each.time <= end
        and incident_id in (None, each.incident_id)
        and kind in (None, each.gap["kind"])
        and event_type in ("", each.gap["event_type"])
        and (
            each.gap["room"] == room if event_type and room else in_subtree(each.gap["room"], room)
        )
    ]
    page = found[offset : offset + limit]
    return {"total": len(found), "gaps": [{**e.gap, "incident_id": e.incident_id} for e in page]}


@router.get("/rooms")
async def rooms(core: TheCore, room: Subtree = "", limit: Limit = 100) -> RoomLevel:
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
    opened, paged = Counter[str](), Counter[str]()
    for incident in core.book.open.values():
        if in_subtree(incident.room, room):
            end = incident.room.find("/", len(room) + 1)
            for each in {room, incident.room if end < 0 else incident.room[:end]}:
                opened[each] += 1
                paged[each] += incident.paged is not None
    return opened, paged
