"""What operators do. An action is answered once it is in the log and has taken effect."""

import asyncio
import datetime as dt
import secrets
import time
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from fastapi import APIRouter, HTTPException
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.matchers import Matchers, all_match
from collective_services.focus.actions.action import Action, Verb
from collective_services.focus.actions.window import PERIOD_DAYS, SilenceWindow, is_over
from collective_services.focus.incidents.incident import Verdict
from collective_services.focus.io.worker import FocusWorker
from collective_services.focus.log import UndoEvent
from collective_services.focus.views import ActionView, action_view
from collective_services.focus.web.context import (
    CoreDep,
    Limit,
    Offset,
    RuntimeDep,
    Subtree,
    WorkerDep,
)
from collective_services.focus.web.scopes import scope_warning

router = APIRouter(tags=["actions"])

EFFECT_SECONDS = 20.0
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

    by: str | None = Field(None, max_length=100, description="Who acts, for the story.")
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


class ActionList(TypedDict):
    total: int
    actions: list[ActionView]


@router.post("/incidents/{incident_id}/verdict")
async def judge(worker: WorkerDep, incident_id: str, request: VerdictRequest) -> ActionView:
    """Say whether an incident was real or noise. Repeating the verdict that stands returns it."""
    _require_incident(worker, incident_id)
    standing = worker.core.rules.verdict_on(incident_id)
    if standing and standing.verdict == request.verdict:
        return action_view(standing)
    return await _act(worker, "verdict", request, incident_id=incident_id, verdict=request.verdict)


@router.post("/incidents/{incident_id}/{action}")
async def act_on_incident(
    worker: WorkerDep,
    incident_id: str,
    action: Literal["acknowledge", "expect", "accept", "dismiss"],
    request: ActionRequest | None = None,
) -> ActionView:
    """Acknowledge an incident, mark it as expected, accept its new level, or dismiss it."""
    _require_incident(worker, incident_id)
    return await _act(worker, action, request or ActionRequest(), incident_id=incident_id)


@router.post("/silences")
async def silence(worker: WorkerDep, runtime: RuntimeDep, request: SilenceRequest) -> ActionView:
    """Hold back the pages of a subtree, a series or what matchers select, once or repeatedly."""
    window = request.window(worker.settings.rooms_for(request.room or "").timezone)
    match = request.selector
    warning = await scope_warning(runtime, request.room or "", request.event_type, match)
    return await _act(worker, "silence", request, window=window, match=match, warning=warning)


@router.post("/retirements")
async def retire(worker: WorkerDep, runtime: RuntimeDep, request: RetirementRequest) -> ActionView:
    """Stop judging a series or a subtree."""
    warning = await scope_warning(runtime, request.room, request.event_type, None)
    return await _act(worker, "retire", request, warning=warning)


@router.get("/actions")
async def actions(
    core: CoreDep,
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
    return {"total": len(found), "actions": [action_view(each) for each in page]}


@router.delete("/actions/{action_id}")
async def undo(worker: WorkerDep, action_id: str) -> ActionView:
    """Take an action back. Doing so twice is harmless."""
    action = worker.core.rules.actions.get(action_id)
    if not action:
        raise HTTPException(404, f"there is no action {action_id}")
    await record(worker, UndoEvent(type="undo", action_id=action_id, time=time.time()))
    return action_view(action)


def _require_incident(worker: FocusWorker, incident_id: str) -> None:
    if not worker.core.store.get(incident_id):
        raise HTTPException(404, f"there is no incident {incident_id}")


def _stands(action: Action, now: float) -> bool:
    return action.is_rule and not (action.window and is_over(action.window, now))


async def _act(worker: FocusWorker, verb: Verb, request: ActionRequest, **more: Any) -> ActionView:
    action_id = secrets.token_hex(6)
    given = request.model_dump(include=set(SeriesScope.model_fields), exclude_none=True)
    event = {"type": "action", "action_id": action_id, "action": verb, "time": time.time()}
    await record(worker, event | given | {key: each for key, each in more.items() if each})
    action = worker.core.rules.actions[action_id]
    if action.refused:
        raise HTTPException(409, action.refused)
    return action_view(action)


async def record(worker: FocusWorker, entry: Mapping[str, Any]) -> None:
    try:
        async with asyncio.timeout(EFFECT_SECONDS):
            await worker.record(entry)
    except TimeoutError:
        raise HTTPException(504, "stored, but focus is behind: it takes effect later") from None
