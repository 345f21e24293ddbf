"""Change events: notes of deploys and maintenance."""

import datetime as dt
import math

from fastapi import APIRouter
from pydantic import ConfigDict, Field
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.times import iso
from collective_services.focus.incidents.change_events import ChangeEvent
from collective_services.focus.io.change_events import ChangeNote
from collective_services.focus.web.context import (
    CoreDep,
    Limit,
    Offset,
    RuntimeDep,
    epoch_of,
)
from collective_services.focus.web.rights import Caller, Subtree
from collective_services.focus.web.routes.operating.actions import Room
from collective_services.focus.web.scopes import scope_warning

router = APIRouter(tags=["events"])


class ChangeRequest(ChangeNote):
    model_config = ConfigDict(extra="forbid")

    room: Room | None = Field(None, description="With all below it. Every room, if not given.")


class ChangeView(TypedDict):
    event_id: str
    room: str
    kind: str
    text: str
    ts: str


class NotedChange(ChangeView):
    warning: str | None  # if its room holds no series


class ChangeList(TypedDict):
    total: int
    events: list[ChangeView]


@router.post("/events")
async def add_event(runtime: RuntimeDep, caller: Caller, request: ChangeRequest) -> NotedChange:
    """Note a deploy or maintenance, for charts and for the stories of incidents that follow it."""
    change = request.entry(caller.room(request.room or caller.user.room))
    room = change["room"]
    await caller.record("event", room, change)
    warning = await scope_warning(runtime, room, None, None, caller.user.room) if room else None
    return {**_view(change), "warning": warning}


@router.get("/events")
async def events(
    core: CoreDep,
    room: Subtree = "",
    since: dt.datetime | None = None,
    until: dt.datetime | None = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> ChangeList:
    """The change events of a room, of those below it and of those above, the newest first."""
    start, end = epoch_of(since) if since else 0, epoch_of(until) if until else math.inf
    found = [
        each
        for each in core.change_events.between(start, end)
        if in_subtree(each["room"], room) or in_subtree(room, each["room"])
    ]
    return {"total": len(found), "events": [_view(each) for each in found[offset : offset + limit]]}


def _view(change: ChangeEvent) -> ChangeView:
    return {
        "event_id": change["event_id"],
        "room": change["room"],
        "kind": change["kind"],
        "text": change["text"],
        "ts": iso(change["time"]),
    }
