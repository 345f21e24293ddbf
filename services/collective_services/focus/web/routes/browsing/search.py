"""Finding rooms and labels by words, and series by matchers."""

import asyncio
from collections.abc import Iterable
from typing import Annotated

from fastapi import APIRouter, Query
from typing_extensions import TypedDict

from collective_ai.runtime.folding import has_words
from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.display import display_of
from collective_ai.runtime.settings.rooms import pattern_path
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.web.context import CoreDep, Match, RuntimeDep
from collective_services.focus.web.rights import Subtree

router = APIRouter(tags=["series"])

FOUND_MAX = 20


class FoundRoom(TypedDict):
    room: str
    room_name: str


class Found(TypedDict):
    rooms: list[FoundRoom]
    more_rooms: bool
    labels: list[tuple[str, str]]
    more_labels: bool


class Matching(TypedDict):
    total: int
    series: list[dict[str, str]]
    timezone: str  # of the room


@router.get("/search")
async def search(
    runtime: RuntimeDep,
    core: CoreDep,
    room: Subtree = "",
    q: Annotated[str, Query(max_length=200, description="Case and accents are ignored.")] = "",
) -> Found:
    """The highest rooms whose path or name has every word, and the labels that have them."""
    request = {"words": q, "root": room, "limit": FOUND_MAX + 1}
    room_replies, label_replies = await asyncio.gather(
        runtime.call_all("learner", "search_rooms", request),
        runtime.call_all("comparator", "search_labels", request),
    )
    rules = {key: rule for key, rule in core.settings.rooms.items() if _concerns(key, room)}
    named = (key for key, rule in rules.items() if rule.name and has_words(rule.name, q))
    rooms = {each for reply in room_replies for each in reply}
    rooms |= await _rooms_among(runtime, named, room)
    labels = {(name, value) for reply in label_replies for name, value in reply}
    added = (label for rule in rules.values() for label in rule.labels.items())
    labels |= {label for label in added if has_words("=".join(label), q)}
    return {
        "rooms": [
            {"room": each, "room_name": display_of(core.settings.rooms, each).room_name}
            for each in sorted(rooms)[:FOUND_MAX]
        ],
        "more_rooms": len(rooms) > FOUND_MAX,
        "labels": sorted(labels)[:FOUND_MAX],
        "more_labels": len(labels) > FOUND_MAX,
    }


@router.get("/series/matching")
async def matching(
    runtime: RuntimeDep,
    core: CoreDep,
    match: Match,
    room: Subtree = "",
    event_type: str | None = None,
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
) -> Matching:
    """How many series a silence of this scope would cover, and some of them."""
    scope = {"room": room, "event_type": event_type, "match": match, "limit": limit}
    replies = await runtime.call_all("comparator", "count_series", scope)
    found = sorted((each["room"], each["event_type"]) for _, some in replies for each in some)
    return {
        "total": sum(total for total, _ in replies),
        "series": [{"room": each, "event_type": name} for each, name in found[:limit]],
        "timezone": core.settings.rooms_for(room).timezone,
    }


def _concerns(key: str, room: str) -> bool:
    """Whether a rule is on, above or below a room. Where a selector holds is not known here."""
    if not room or (path := pattern_path(key)) is None:
        return not room
    return all(token in (None, name) for token, name in zip(path, room.split("/"), strict=False))


async def _rooms_among(runtime: Runtime, keys: Iterable[str], root: str) -> set[str]:
    """A rule's key may also have a wildcard, or name a series or nothing. Those are no rooms."""
    paths = (path for path in map(pattern_path, keys) if path and None not in path)
    rooms = ("/".join(map(str, path)) for path in paths)
    found = set()
    for room in sorted(each for each in rooms if in_subtree(each, root))[: FOUND_MAX + 1]:
        replies = await runtime.call_all("learner", "tree", {"room": room, "limit": 1})
        if any(reply["series_count"] for reply in replies):
            found.add(room)
    return found
