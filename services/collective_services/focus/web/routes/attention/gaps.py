"""Recent gaps."""

import datetime as dt
from typing import Annotated, Any

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.display import display_of
from collective_services.focus.web.context import CoreDep, Limit, Offset, period_of
from collective_services.focus.web.rights import Subtree

router = APIRouter(tags=["gaps"])


class GapList(TypedDict):
    total: int
    gaps: list[dict[str, Any]]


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
        display = display_of(core.settings.rooms, gap["room"], gap["event_type"])
        if display.scale != 1:
            gap |= {"scale": display.scale, "scaled_unit": display.unit}
    return {"total": len(found), "gaps": listed}
