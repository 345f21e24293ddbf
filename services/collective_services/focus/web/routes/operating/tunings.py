"""A room's priority and sensitivity, and what a change would have done. `actions` makes one."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from typing_extensions import TypedDict

from collective_ai.runtime.live_rooms import encode_rooms
from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.protocol.commands import COMMAND_BYTES_MAX, Sensitivity
from collective_ai.runtime.protocol.preview import (
    PREVIEW_READINGS_MAX,
    Covered,
    Difference,
    Preview,
    PreviewRequest,
)
from collective_ai.runtime.settings.rooms import Priority
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.export.coverage import Shortfalls
from collective_services.focus.views import ActionView, action_view
from collective_services.focus.web.context import CoreDep, RuntimeDep
from collective_services.focus.web.rights import Caller, SeriesRoom

router = APIRouter(tags=["rules"])

_METHOD = (
    "both runs start with nothing learned, and lack silences, verdicts, explicit predictions and "
    "other rooms' incidents, so their counts may differ from what happened"
)
_CUT = f"a preview replays about the latest {PREVIEW_READINGS_MAX:,} readings, and there are older"


class TuningView(TypedDict):
    room: str
    priority: Priority
    sensitivity: float
    actions: list[ActionView]  # the tunings in force above, on and below the room


class PreviewView(TypedDict):
    room: str
    covered: Covered
    pages: Difference
    gaps: Difference
    notes: list[str]


@router.get("/tunings")
async def tunings(core: CoreDep, caller: Caller, room: SeriesRoom) -> TuningView:
    """What holds for a room. Rules for single series may differ from it: see `/rules`."""
    tuned = (each["room"] for each in core.tunings.in_force if caller.user.sees(each["room"]))
    related = sorted(each for each in tuned if in_subtree(each, room) or in_subtree(room, each))
    settings = core.settings.rooms_for(room)
    return {
        "room": room,
        "priority": settings.priority,
        "sensitivity": settings.sensitivity,
        "actions": [action_view(a) for each in related for a in core.rules.tunings_of(each)],
    }


@router.get("/tunings/preview")
async def preview(
    runtime: RuntimeDep,
    core: CoreDep,
    room: SeriesRoom,
    priority: Priority | None = None,
    sensitivity: Annotated[Sensitivity | None, Query()] = None,
) -> PreviewView:
    """The pages and gaps that a tuning would have gained and lost. It takes some seconds."""
    if not room or not (priority or sensitivity):
        raise HTTPException(422, "give a room, and a priority or a sensitivity")
    request = PreviewRequest(
        rooms=encode_rooms(core.settings.rooms),
        tunings=core.tunings.in_force,
        change=core.tunings.changed(room, priority, sensitivity),
        series_by_priority=core.progress.series_by_priority,
    )
    if len(request["rooms"].encode()) > COMMAND_BYTES_MAX // 2:
        raise HTTPException(409, "the room rules are too large to send to the learner")
    found = await _made_by_learner(runtime, request)
    return {
        "room": room,
        "covered": found["covered"],
        "pages": found["pages"],
        "gaps": found["gaps"],
        "notes": [_METHOD, *[_CUT] * found["is_cut"], *Shortfalls(found["lacks_until"]).notes],
    }


async def _made_by_learner(runtime: Runtime, request: PreviewRequest) -> Preview:
    found: Preview | None = None
    try:
        if not (preview_id := await runtime.call("learner", 0, "preview_start", request)):
            busy = "other previews are being made: try again when one is done"
            raise HTTPException(429, busy, {"Retry-After": "10"})
        while not found:
            found = await runtime.call("learner", 0, "preview_result", preview_id)
    except (LookupError, ValueError) as error:
        raise HTTPException(404 if isinstance(error, LookupError) else 409, str(error)) from None
    return found
