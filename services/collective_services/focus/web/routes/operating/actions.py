"""What operators do. An action is answered once it is in the log and has taken effect.

One that repeats an action which still stands is answered with that one, and adds no other.
"""

import datetime as dt
import secrets
import time
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from fastapi import APIRouter, HTTPException, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.protocol.commands import Sensitivity
from collective_ai.runtime.settings.matchers import Matchers, all_match
from collective_ai.runtime.settings.rooms import Priority
from collective_services.focus.actions.action import Action, Verb
from collective_services.focus.actions.notes import NoteRequest
from collective_services.focus.actions.window import PERIOD_DAYS, SilenceWindow, is_over
from collective_services.focus.incidents.incident import Verdict
from collective_services.focus.incidents.wording import moment
from collective_services.focus.io.agent_writes import add_note
from collective_services.focus.io.worker import FocusWorker
from collective_services.focus.log import UndoEvent
from collective_services.focus.views import NoteView
from collective_services.focus.web.context import (
    CoreDep,
    Limit,
    Offset,
    RuntimeDep,
    WorkerDep,
)
from collective_services.focus.web.rights import ApiCaller, Caller, Subtree
from collective_services.focus.web.scopes import scope_warning
from collective_services.focus.web.views import ActionRow, action_row

router = APIRouter(tags=["actions"])

MATCH_CHARS_MAX = 2000
WINDOW_SECONDS_MAX = 366 * 86_400
_NAME = r"^[^\x00-\x1f\x7f]+$"


def _whole_room(room: str) -> str:
    if "" in room.strip("/").split("/"):
        raise ValueError("a room is names joined by '/', none of them empty")
    return room.strip("/")


Room = Annotated[str, Field(max_length=512, pattern=_NAME), AfterValidator(_whole_room)]


class ActionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    by: str | None = Field(
        None, max_length=100, description="Who acts. A named user's own name stands instead."
    )
    comment: str | None = Field(None, max_length=500)


class VerdictRequest(ActionRequest):
    verdict: Verdict


class SeriesScope(ActionRequest):
    room: Room | None = None
    event_type: str | None = Field(
        None, max_length=512, pattern=_NAME, description="One series; else the whole subtree."
    )


class RetirementRequest(SeriesScope):
    room: Room


class SilenceRequest(SeriesScope):
    match: Matchers = Field((), description='Prometheus matchers, such as `namespace="shop"`.')
    duration_seconds: float = Field(gt=0, le=WINDOW_SECONDS_MAX)
    starts: dt.datetime | None = Field(None, description="Now, if not given.")
    repeat: Literal["daily", "weekly"] | None = None
    timezone: ZoneInfo | None = Field(
        None, description="For repeats, and for `starts` without an offset. The room's by default."
    )

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if not self.room and self.event_type:
            raise ValueError("an event_type needs its room")
        if not self.room and all_match(self.match, {}):
            raise ValueError("give a room, or a matcher that needs a label to be there")
        if len(self.selector or "") > MATCH_CHARS_MAX:
            raise ValueError(f"matchers are at most {MATCH_CHARS_MAX} characters long")
        if self.repeat and self.duration_seconds >= PERIOD_DAYS[self.repeat] * 86_400:
            raise ValueError(f"a {self.repeat} silence must end before it repeats")
        if self.starts and not 1971 <= self.starts.year <= 9000:
            raise ValueError(f"a silence cannot start in the year {self.starts.year}")
        return self

    @property
    def selector(self) -> str | None:
        return f"{{{', '.join(map(str, self.match))}}}" if self.match else None

    def window(self, room_timezone: str) -> SilenceWindow:
        zone = self.timezone or ZoneInfo(room_timezone)
        starts = self.starts or dt.datetime.now(zone)
        return {
            "starts": starts.replace(tzinfo=starts.tzinfo or zone).timestamp(),
            "seconds": self.duration_seconds,
            "repeat": self.repeat,
            "timezone": zone.key,
        }


class TuningRequest(ActionRequest):
    room: Room
    priority: Priority | None = None
    sensitivity: Sensitivity | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not (self.priority or self.sensitivity):
            raise ValueError("give a priority or a sensitivity")
        return self


class ActionList(TypedDict):
    total: int
    actions: list[ActionRow]


@router.post("/incidents/{incident_id}/verdict")
async def judge(
    worker: WorkerDep, caller: Caller, incident_id: str, request: VerdictRequest
) -> ActionRow:
    """Say whether an incident was real or noise. Repeating the verdict that stands returns it."""
    incident = caller.whole_incident(incident_id)
    standing = worker.core.rules.verdict_on(incident_id)
    if standing and standing.verdict == request.verdict:
        return action_row(worker.core, standing, caller.user.room)
    is_moot = incident.requested and request.verdict == "noise"
    warning = (
        "it failed a limit or prediction of yours, which no verdict mutes" if is_moot else None
    )
    more = {"incident_id": incident_id, "verdict": request.verdict, "warning": warning}
    return await _act(worker, caller, "verdict", request, incident.room, **more)


@router.post("/incidents/{incident_id}/notes")
async def note(core: CoreDep, caller: Caller, incident_id: str, request: NoteRequest) -> NoteView:
    """Add a note, which is shown as an agent's and changes nothing."""
    caller.whole_incident(incident_id)
    request.by = caller.name(request.by)
    try:
        return await add_note(core, caller.record, incident_id, request)
    except ValueError as error:
        raise HTTPException(409, str(error)) from None


@router.post("/incidents/{incident_id}/{action}")
async def act_on_incident(
    worker: WorkerDep,
    caller: Caller,
    incident_id: str,
    action: Literal["acknowledge", "expect", "accept", "dismiss"],
    request: ActionRequest | None = None,
) -> ActionRow:
    """Acknowledge an incident, mark it as expected, accept its new level, or dismiss it."""
    room = caller.whole_incident(incident_id).room
    return await _act(
        worker, caller, action, request or ActionRequest(), room, incident_id=incident_id
    )


@router.post("/silences")
async def silence(
    worker: WorkerDep, caller: Caller, runtime: RuntimeDep, request: SilenceRequest
) -> ActionRow:
    """Hold back the pages of a subtree, a series or what matchers select, once or repeatedly."""
    room, match = caller.room(request.room or caller.user.room), request.selector
    window = request.window(worker.settings.rooms_for(room).timezone)
    if is_over(window, time.time()):
        ended = moment(window["starts"] + window["seconds"], window["timezone"])
        raise HTTPException(422, f"this silence would already have ended, at {ended}")
    warning = await scope_warning(runtime, room, request.event_type, match, caller.user.room)
    more = {"window": window, "match": match, "warning": warning}
    return await _act(worker, caller, "silence", request, room, **more)


@router.post("/retirements")
async def retire(
    worker: WorkerDep, caller: Caller, runtime: RuntimeDep, request: RetirementRequest
) -> ActionRow:
    """Stop judging a series or a subtree."""
    room = caller.room(request.room)
    warning = await scope_warning(runtime, room, request.event_type, None, caller.user.room)
    return await _act(worker, caller, "retire", request, room, warning=warning)


@router.post("/tunings")
async def tune(
    worker: WorkerDep, caller: Caller, runtime: RuntimeDep, request: TuningRequest
) -> ActionRow:
    """Set a subtree's priority or sensitivity, over the rules of the settings file."""
    room = caller.room(request.room)
    change = request.model_dump(include={"priority", "sensitivity"})
    warning = await scope_warning(runtime, room, None, None, caller.user.room)
    return await _act(worker, caller, "tune", request, room, warning=warning, **change)


@router.get("/actions")
async def actions(
    core: CoreDep,
    caller: Caller,
    room: Subtree = "",
    action: Verb | None = None,
    standing: bool = False,
    limit: Limit = 100,
    offset: Offset = 0,
) -> ActionList:
    """Actions, the newest first; with `standing`, only those that still hold back pages."""
    now = time.time()
    found = [
        each
        for each in reversed(core.rules.actions.values())
        if action in (None, each.action)
        and in_subtree(each.room or "", room)
        and (not standing or _stands(each, now))
    ]
    page = found[offset : offset + limit]
    return {
        "total": len(found),
        "actions": [action_row(core, each, caller.user.room) for each in page],
    }


@router.delete("/actions/{action_id}")
async def undo(
    worker: WorkerDep,
    caller: Caller,
    action_id: str,
    by: Annotated[str | None, Query(max_length=100)] = None,
) -> ActionRow:
    """Take an action back. Doing so twice is harmless."""
    action = worker.core.rules.actions.get(action_id)
    if not action or not caller.user.sees(action.room or ""):
        raise HTTPException(404, f"there is no action {action_id}")
    if worker.core.store.get(action.incident_id or ""):
        caller.whole_incident(action.incident_id or "")
    event = UndoEvent(type="undo", action_id=action_id, time=time.time())
    if name := caller.name(by):
        event["by"] = name
    if action.undone is None:
        await caller.record(f"undo {action.action}", action.room or "", event)
    return action_row(worker.core, action, caller.user.room)


def _stands(action: Action, now: float) -> bool:
    return action.is_rule and not (action.window and is_over(action.window, now))


async def _act(
    worker: FocusWorker,
    caller: ApiCaller,
    verb: Verb,
    request: ActionRequest,
    room: str,
    **more: Any,
) -> ActionRow:
    action_id = secrets.token_hex(6)
    given = request.model_dump(include={"comment", "event_type"})
    given |= more | {"room": room, "by": caller.name(request.by)}
    fields = {key: each for key, each in given.items() if each}
    fields |= {"action_id": action_id, "action": verb, "time": time.time()}
    await caller.record(verb, room, {"type": "action", **fields})
    rules = worker.core.rules
    action = rules.actions.get(action_id) or rules.repeated_by(Action(**fields))
    if not action:
        raise HTTPException(409, "this had been done already, and has just been undone")
    if action.refused:
        raise HTTPException(409, action.refused)
    return action_row(worker.core, action, caller.user.room)
