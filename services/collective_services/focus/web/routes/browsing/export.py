"""Readings, forecasts, gaps and incidents as a file."""

import asyncio
import datetime as dt
import json
import math
from collections.abc import AsyncIterator
from functools import partial as bind
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query
from starlette.responses import StreamingResponse

from collective_ai.runtime.protocol.export import FAR_SECONDS, NOTES_HEADER, Selection
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.settings.rooms import Timezone
from collective_services.focus.export.io.batches import table_of
from collective_services.focus.export.io.files import csv_file, parquet_file
from collective_services.focus.export.io.sources import Sources
from collective_services.focus.export.io.workbook import workbook_file
from collective_services.focus.export.tables import TableName
from collective_services.focus.web.context import CoreDep, RuntimeDep, epoch_of
from collective_services.focus.web.rights import Subtree

router = APIRouter(tags=["export"])

EXPORTS_AT_ONCE_MAX = 3
MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_turns = asyncio.Semaphore(EXPORTS_AT_ONCE_MAX)


async def take_turn() -> AsyncIterator[None]:
    """Held until the last byte is sent."""
    if _turns.locked():
        busy = f"{EXPORTS_AT_ONCE_MAX} exports or reports are running: try again when one is done"
        raise HTTPException(429, busy, {"Retry-After": "10"})
    async with _turns:
        yield


@router.get("/export", dependencies=[Depends(take_turn)], response_class=StreamingResponse)
async def export(
    runtime: RuntimeDep,
    core: CoreDep,
    room: Subtree,
    what: Annotated[
        tuple[TableName, ...], Query(description="Repeat it for a workbook of several tables.")
    ] = ("readings",),
    file_format: Annotated[Literal["csv", "parquet", "xlsx"], Query(alias="format")] = "csv",
    since: Annotated[dt.datetime | None, Query(description="Else from the first.")] = None,
    until: Annotated[dt.datetime | None, Query(description="Not included.")] = None,
    timezone: Annotated[Timezone, Query(description="Of the times in CSV or a workbook.")] = "UTC",
    display: Annotated[bool, Query(description="Add readings' display names and units.")] = False,
    partial: Annotated[bool, Query(description="Take what is left, in place of a 409.")] = False,
) -> StreamingResponse:
    """A file of all the rows of a subtree and a period. If it fails, its transfer breaks off."""
    names = list(dict.fromkeys(what))
    if len(names) > 1 and file_format != "xlsx":
        raise HTTPException(422, "only a workbook (xlsx) can hold more than one table")
    start, end = (
        epoch_of(since) if since else -FAR_SECONDS,
        epoch_of(until) if until else FAR_SECONDS,
    )
    if start >= end:
        raise HTTPException(422, "`since` is not before `until`")
    selection = Selection(room=room, since=start, until=math.nextafter(end, -math.inf))
    sources = Sources(runtime, core, selection)
    shortfalls = await sources.shortfalls(names)
    if shortfalls.losses and not partial:
        advice = "Ask for another period, or for a partial export."
        raise HTTPException(
            409, f"the export would not be whole: {'; '.join(shortfalls.losses)}. {advice}"
        )
    if room and not sources.series and {"readings", "forecasts"} & {*names}:
        raise HTTPException(404, f"there is no series in or below the room {room!r}")
    displayer = bind(_displayed, core.settings) if display else None
    tables = [table_of(sources, name, partial, displayer) for name in names]
    if file_format == "xlsx":
        body = workbook_file(tables, timezone, shortfalls.notes)
    else:
        body = csv_file(tables[0], timezone) if file_format == "csv" else parquet_file(tables[0])
    headers = {
        "Content-Disposition": f'attachment; filename="{"-".join(names)}.{file_format}"',
        NOTES_HEADER: json.dumps(shortfalls.notes),
    }
    return StreamingResponse(body, headers=headers, media_type=MEDIA_TYPES[file_format])


def _displayed(
    settings: Settings, room: str, event_type: str, unit: str | None
) -> tuple[str, float, str | None]:
    shown = display_of(settings.rooms, room, event_type)
    return f"{shown.room_name}: {shown.name}", shown.scale, shown.unit or unit
