"""Tells an operator when an action or a change event names no series, and what may be meant."""

import asyncio
from difflib import get_close_matches

from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.settings.matchers import Matcher, looks_like_matchers
from collective_ai.runtime.settings.metric_defaults import WORKLOAD_LABEL, workload_of
from collective_ai.runtime.shards.runtime import Runtime

# A silence may be urgent, so it does not wait long for this.
LOOKUP_SECONDS = 2.0
CHILDREN_MAX = 1000
WORKLOAD_SERIES_MAX, WORKLOADS_SHOWN_MAX = 200, 3


async def scope_warning(
    runtime: Runtime, room: str, event_type: str | None, match: str | None, root: str
) -> str | None:
    """None if some series is in the scope. No room outside `root` is suggested."""
    scope = {"room": room, "event_type": event_type, "match": match, "limit": 1}
    what = " ".join(filter(None, (room, event_type, match)))
    warning = f"could not check whether any series matches {what}"
    try:
        async with asyncio.timeout(LOOKUP_SECONDS):
            if any(await runtime.call_all("comparator", "find_series", scope)):
                return None
            warning = f"no series matches {what} yet"
            hint = await _hint(runtime, room, root)
    except (TimeoutError, Unavailable):
        return warning
    return f"{warning}: {hint}" if hint else warning


async def _hint(runtime: Runtime, room: str, root: str) -> str | None:
    if room.endswith(("/*", "/>", ".*", ".>")):
        return f"a room has no wildcards, and includes all below it, so write {room[:-2]}"
    if "*" in room:
        return 'a room has no wildcards, so use a matcher such as room=~"plant/.*/pump"'
    if looks_like_matchers(room):
        return "give matchers as `match`, and not as `room`"
    if workloads := await _workload_rooms(runtime, room.rpartition("/")[2], root):
        return f"did you mean {' or '.join(workloads[:WORKLOADS_SHOWN_MAX])}?"
    parent = root
    for segment in filter(None, room.removeprefix(root).split("/")):
        replies = await runtime.call_all("learner", "tree", {"room": parent, "limit": CHILDREN_MAX})
        names = {each["room"].rpartition("/")[2] for reply in replies for each in reply["children"]}
        if segment not in names:
            near = get_close_matches(segment, sorted(names), 1)
            return f"did you mean {f'{parent}/{near[0]}'.lstrip('/')}?" if near else None
        parent = f"{parent}/{segment}".lstrip("/")
    return None


async def _workload_rooms(runtime: Runtime, name: str, root: str) -> list[str]:
    """People call a workload by its name, but its room begins with its job and namespace."""
    match = str(Matcher(WORKLOAD_LABEL, "=", name))
    scope = {"room": root, "event_type": None, "match": match, "limit": WORKLOAD_SERIES_MAX}
    replies = await runtime.call_all("comparator", "find_series", scope)
    rooms = {workload_of(each["room"], each["event_type"]) for reply in replies for each in reply}
    return sorted(filter(None, rooms))
