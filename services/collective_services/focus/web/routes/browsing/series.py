"""The series that the learner knows, and their history."""

import datetime as dt
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from collective_ai.runtime.names import series_name
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.io.worker import active_worker
from collective_services.focus.web.context import Limit, RuntimeDep, epoch_of
from collective_services.focus.web.rights import SeriesRoom, Subtree
from collective_services.focus.web.series_rpc import call_series_owner

router = APIRouter(tags=["series"])

POINTS_MAX = 10_000
# Every partition must list all that comes before a page. Further on, narrow the search.
OFFSET_MAX = 2_000


@router.get("/series")
async def search(
    runtime: RuntimeDep,
    q: Annotated[str, Query(max_length=200, description="Words in `room/event_type`.")] = "",
    room: Subtree = "",
    direct: Annotated[bool, Query(description="Leave out the rooms below `room`.")] = False,
    limit: Limit = 100,
    offset: Annotated[int, Query(ge=0, le=OFFSET_MAX)] = 0,
) -> dict[str, Any]:
    """Series by name, in the order of their names. Case and accents are ignored."""
    request = {"words": q, "root": room, "direct": direct, "limit": offset + limit}
    replies = await runtime.call_all("learner", "search", request)
    found = [series for reply in replies for series in reply["series"]]
    found.sort(key=lambda series: series_name(series["room"], series["event_type"]))
    total = sum(reply["total"] for reply in replies)
    page = found[offset : offset + limit]
    shown = [_as_shown(runtime, each) | {"incident_id": _off_in(runtime, each)} for each in page]
    return {"total": total, "series": shown}


@router.get("/series/tree")
async def tree(runtime: RuntimeDep, room: Subtree = "", limit: Limit = 100) -> dict[str, Any]:
    """A room's first children by name, each with the number of series in it and below."""
    replies = await runtime.call_all("learner", "tree", {"room": room, "limit": limit + 1})
    children: dict[str, dict[str, Any]] = {}
    for reply in replies:
        for child in reply["children"]:
            if (known := children.setdefault(child["room"], child)) is not child:
                known["series_count"] += child["series_count"]
                known["has_children"] |= child["has_children"]
    settings = _settings(runtime)
    for child in children.values():
        if (room_name := display_of(settings.rooms, child["room"]).room_name) != child["room"]:
            child["room_name"] = room_name
        if kind := settings.rooms_for(child["room"]).kind:
            child["kind"] = kind
    return {
        "room": room,
        "series_count": sum(reply["series_count"] for reply in replies),
        "children": [children[child] for child in sorted(children)[:limit]],
        "more_children": len(children) > limit,
    }


@router.get("/series/history")
async def history(
    runtime: RuntimeDep,
    room: SeriesRoom,
    event_type: str,
    since: dt.datetime | None = None,
    until: Annotated[dt.datetime | None, Query(description="Else the newest reading.")] = None,
    last_seconds: Annotated[
        float | None, Query(gt=0, allow_inf_nan=False, description="In place of `since`.")
    ] = None,
    points: Annotated[int, Query(ge=2, le=POINTS_MAX)] = 1000,
    totals: Annotated[bool, Query(description="A counter as it was sent, not its rates.")] = False,
) -> dict[str, Any]:
    """Readings with their forecast and band, as columns. Times are epoch seconds.

    A range with more than `points` readings is cut into equal spans, and the lowest and highest
    reading of each is given, so that no spike is lost.
    """
    if since and until and epoch_of(since) > epoch_of(until):
        raise HTTPException(422, "`since` is after `until`")
    request = {
        "name": series_name(room, event_type),
        "since": since and epoch_of(since),
        "until": until and epoch_of(until),
        "last_seconds": last_seconds,
        "points": points,
        "totals": totals,
        "while_off": _settings(runtime).rooms_for(room, event_type).alarms_while_off,
    }
    found = await call_series_owner(runtime, "learner", "history", request)
    return _as_shown(runtime, found) | {"timezone": _settings(runtime).rooms_for(room).timezone}


@router.get("/series/readings")
async def readings(
    runtime: RuntimeDep,
    room: SeriesRoom,
    event_type: str,
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
) -> dict[str, Any]:
    """The latest readings as they were published, the newest first. Times are epoch seconds."""
    request = {"name": series_name(room, event_type), "limit": limit}
    return {"readings": await call_series_owner(runtime, "learner", "readings", request)}


def _off_in(runtime: Runtime, series: dict[str, Any]) -> str | None:
    """The open incident in which a series is still off."""
    worker, name = active_worker(runtime), series_name(series["room"], series["event_type"])
    for incident in worker.core.store.following(name) if worker else ():
        if incident.is_open and incident.members[name].state in ("departed", "shifted"):
            return incident.incident_id
    return None


def _as_shown(runtime: Runtime, series: dict[str, Any]) -> dict[str, Any]:
    """A series with the name, unit and scale that the settings give it."""
    display = display_of(_settings(runtime).rooms, series["room"], series["event_type"])
    columns = series.keys() & {"actual", "predicted", "lower", "upper"}
    numbers = {column: list(map(display.scaled, series[column])) for column in columns}
    return series | numbers | display._asdict() | {"unit": display.unit or series["unit"]}


def _settings(runtime: Runtime) -> Settings:
    worker = active_worker(runtime)
    return worker.settings if worker else runtime.settings
