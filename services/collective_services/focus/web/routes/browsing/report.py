"""The report of a period."""

import asyncio
import datetime as dt
import math
import time
from typing import Annotated

from fastapi import APIRouter, Body, Depends, HTTPException, Query
from starlette.responses import HTMLResponse

from collective_ai.runtime.settings import SettingsError
from collective_ai.runtime.settings.rooms import Timezone
from collective_ai.runtime.times import DAY_SECONDS, WEEK_SECONDS
from collective_services.focus.notify.io.sender import DeliveryFailed
from collective_services.focus.report.findings import Period
from collective_services.focus.report.io.builder import build_report
from collective_services.focus.report.io.scheduler import send_report
from collective_services.focus.web.context import CoreDep, RuntimeDep, epoch_of
from collective_services.focus.web.rights import AdminCaller, Subtree
from collective_services.focus.web.routes.browsing.export import take_turn

router = APIRouter(tags=["report"])

DAYS_MAX = 366


async def _period(
    core: CoreDep,
    room: Subtree,
    since: Annotated[dt.datetime | None, Query(description="Else a week before `until`.")] = None,
    until: Annotated[dt.datetime | None, Query(description="Else now.")] = None,
    timezone: Annotated[Timezone | None, Query(description="Else the room's.")] = None,
) -> tuple[str, Period]:
    end = min(epoch_of(until) if until else math.inf, time.time())
    start = epoch_of(since) if since else end - WEEK_SECONDS
    if not 1 <= end - start <= DAYS_MAX * DAY_SECONDS or start < 0:
        raise HTTPException(422, f"the period must be in the past, and at most {DAYS_MAX} days")
    timezone = timezone or core.settings.rooms_for(room).timezone
    return room, Period(start, math.nextafter(end, 0), timezone)


RoomPeriod = Annotated[tuple[str, Period], Depends(_period)]


@router.get("/report", dependencies=[Depends(take_turn)], response_class=HTMLResponse)
async def report(runtime: RuntimeDep, core: CoreDep, room: Subtree, asked: RoomPeriod) -> str:
    """What paged, what nearly did, what is drifting, and which sensors are unreliable."""
    built = await build_report(runtime, core, *asked)
    if room and not built.series and not built.findings.incidents:
        raise HTTPException(404, f"there is no series in or below the room {room!r}")
    return await asyncio.to_thread(built.html)


@router.post("/report/send")
async def send(
    runtime: RuntimeDep,
    core: CoreDep,
    caller: AdminCaller,
    asked: RoomPeriod,
    receiver: Annotated[str | None, Body(embed=True)] = None,
) -> dict[str, list[str]]:
    """Send the report now to one of the `[[receivers]]`, or to each that `[[reports]]` has for
    this room."""
    scheduled = {each.receiver for each in runtime.settings.reports if each.room == asked[0]}
    names = [receiver] if receiver else sorted(scheduled)
    try:
        for name in names:
            await send_report(runtime, core, name, *asked)
    except SettingsError as error:
        raise HTTPException(422, str(error)) from None
    except DeliveryFailed as error:
        raise HTTPException(502, f"cannot send the report to {name} ({error})") from None
    await caller.record("send report", asked[0])
    return {"receivers": names}
