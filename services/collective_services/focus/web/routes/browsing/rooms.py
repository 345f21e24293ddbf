"""The room tree, with its gap rates and open incidents."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from fastapi import APIRouter
from typing_extensions import TypedDict

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.core import Focus
from collective_services.focus.incidents.incident import Incident
from collective_services.focus.web.context import CoreDep, Limit, RuntimeDep
from collective_services.focus.web.rights import Subtree

router = APIRouter(tags=["rooms"])

# The children with most gaps are ranked, as far as their names fit in one message.
RANKED_MAX, RANKED_BYTES_MAX = 20_000, 2**18
LEARNER_SECONDS = 3.0


class RoomNode(TypedDict):
    room: str
    gaps_per_hour: float
    open_incidents: int
    paged_incidents: int
    child_count: int


class RoomLevel(RoomNode):
    children: list[RoomNode]


class SizedRoom(RoomNode):
    room_name: str
    kind: str | None
    series_count: int | None  # None while the learner does not answer
    gaps_per_series: float | None  # an hour


class RoomOverview(SizedRoom):
    children: list[SizedRoom]
    more_children: bool


@router.get("/rooms")
async def rooms(core: CoreDep, room: Subtree = "", limit: Limit = 100) -> RoomLevel:
    """A room, and those of its children that have had gaps, the highest rate first."""
    node = _node_maker(core, room)
    children = core.room_rates.busiest_children(room, limit)
    return {**node(room), "children": [node(child) for child in children]}


@router.get("/rooms/overview")
async def overview(
    runtime: RuntimeDep, core: CoreDep, room: Subtree = "", limit: Limit = 100
) -> RoomOverview:
    """A room and its children, those with most gaps for each series first, then by name."""
    busiest = _fitting(core.room_rates.busiest_children(room, RANKED_MAX))
    sizes = await _sizes(runtime, room, busiest, limit + 1)
    node, now = _node_maker(core, room), time.time()

    def per_series(each: str) -> float:
        return core.room_rates.per_hour(each, now) / max(sizes.get(each, 1), 1)

    def sized(each: str) -> SizedRoom:
        return {
            **node(each),
            "room_name": display_of(core.settings.rooms, each).room_name,
            "kind": core.settings.rooms_for(each).kind if each else None,
            "series_count": sizes.get(each),
            "gaps_per_series": per_series(each) if sizes else None,
        }

    children = sorted({*busiest, *sizes} - {room}, key=lambda each: (-per_series(each), each))
    shown = [sized(child) for child in children[:limit]]
    return {**sized(room), "children": shown, "more_children": len(children) > limit}


def _fitting(rooms: list[str]) -> list[str]:
    size = 0
    return [each for each in rooms if (size := size + len(each.encode())) <= RANKED_BYTES_MAX]


async def _sizes(runtime: Runtime, room: str, chosen: list[str], limit: int) -> dict[str, int]:
    """The series in a room, its chosen children and its first few. Empty without the learner."""
    request = {"room": room, "limit": limit, "chosen": chosen}
    try:
        async with asyncio.timeout(LEARNER_SECONDS):
            replies: list[Any] = await runtime.call_all("learner", "tree", request)
    except (TimeoutError, Unavailable):
        return {}
    firsts: Counter[str] = Counter()
    for reply in replies:
        firsts.update({child["room"]: child["series_count"] for child in reply["children"]})
    counts = map(sum, zip(*(reply["chosen_counts"] for reply in replies), strict=True))
    # Past the first few, a partition may have left a room out.
    sizes = dict(sorted(firsts.items())[:limit]) | dict(zip(chosen, counts, strict=True))
    return sizes | {room: sum(reply["series_count"] for reply in replies)}


def _node_maker(core: Focus, room: str) -> Callable[[str], RoomNode]:
    """For a room and its children."""
    now = time.time()
    opened, paged = Counter[str](), Counter[str]()
    for incident in core.store.open.values():
        if reached := _rooms_reached(incident, room):
            opened.update(reached)
            paged.update(() if incident.paged is None else reached)

    def node(each: str) -> RoomNode:
        return {
            "room": each,
            "gaps_per_hour": core.room_rates.per_hour(each, now),
            "open_incidents": opened[each],
            "paged_incidents": paged[each],
            "child_count": core.room_rates.child_count(each),
        }

    return node


def _rooms_reached(incident: Incident, room: str) -> set[str]:
    """Of a room and its children, those in which the incident has a series."""
    is_wider = in_subtree(room, incident.room)
    places = {each.room for each in incident.members.values()} if is_wider else {incident.room}
    inside = [each for each in places if in_subtree(each, room)]
    children = {each[: f"{each}/".find("/", len(room) + 1)] for each in inside if each != room}
    return children | {room} if inside else set()
