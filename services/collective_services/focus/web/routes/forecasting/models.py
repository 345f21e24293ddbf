"""A series' model versions, and rolling one back."""

import asyncio
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field

from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.commands import RollBack
from collective_services.focus.web.context import RuntimeDep
from collective_services.focus.web.rights import Caller, SeriesRoom
from collective_services.focus.web.series_rpc import call_series_owner

router = APIRouter(tags=["models"])

_CONFIRMATION_WAITS_SECONDS = (0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 2.0)


class RollbackRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    room: str
    event_type: str
    version: int | None = Field(None, description="Refuse unless this is the version in use.")


@router.get("/models")
async def versions(
    runtime: RuntimeDep, caller: Caller, room: SeriesRoom, event_type: str
) -> dict[str, Any]:
    """The latest versions, newest first. Version 0, which is not listed, is the online model."""
    name = series_name(room, event_type)
    reply: dict[str, Any] = await call_series_owner(runtime, "learner", "versions", name)
    for version in reply["versions"]:
        if (origin := version["origin"]) and not caller.user.sees(origin.get("room", "")):
            version["origin"] = {"kind": origin["kind"]}
    return reply


@router.post("/models/rollback")
async def roll_back(
    runtime: RuntimeDep, caller: Caller, request: RollbackRequest, response: Response
) -> dict[str, Any]:
    """Withdraw the version in use, and hold off refits for a week of the series' time.

    Answers with the versions as they then are; 202 if the command is stored but still queued.
    """
    room = caller.room(request.room.strip("/"))
    models = await versions(runtime, caller, room, request.event_type)
    if not (active := models["active_version"]):
        raise HTTPException(409, "the series has no learned model to roll back")
    if request.version not in (None, active):
        raise HTTPException(409, f"only the version in use, {active}, can be rolled back")
    command: RollBack = {"command": "roll_back", "version": active}
    await caller.record(f"roll back version {active} of {request.event_type}", room)
    await runtime.send_command(models["room"], models["event_type"], command)
    for seconds in _CONFIRMATION_WAITS_SECONDS:
        await asyncio.sleep(seconds)
        models = await versions(runtime, caller, room, request.event_type)
        if models["active_version"] < active:
            return models | {"queued": False}
        if models["active_version"] > active:
            raise HTTPException(409, f"version {active} was replaced before it could be withdrawn")
    response.status_code = 202
    return models | {"queued": True}
