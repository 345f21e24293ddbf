"""Answers focus's calls for previews, in the learner's process. One is made at a time."""

import asyncio
import secrets
import sys
from asyncio.subprocess import PIPE
from collections.abc import Awaitable, Callable
from typing import Any

import orjson

from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.export import pack_page
from collective_ai.runtime.protocol.preview import (
    PREVIEW_SECONDS_MAX,
    PREVIEW_SERIES_MAX,
    Covered,
    Preview,
    PreviewRequest,
)
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.times import iso
from collective_services.tools.preview.history import read_history

# With the one that runs. Each may take its full time, and a standby waits 300 s for an answer.
QUEUED_MAX = 2
RESULT_WAIT_SECONDS = 5.0  # well within a call's own time
# A replay alerts nobody, so it gets no address or secret.
_JUDGING_SETTINGS: dict[str, Any] = {
    "learner": True,
    "coalitions": True,
    "focus": {"false_pages_per_week", "page_bar"},
}


class PreviewServer:
    def __init__(self, runtime: Runtime) -> None:
        self.topics: dict[str, Callable[[Any], Awaitable[Any]]] = {
            "preview_start": self._start,
            "preview_result": self._result,
        }
        self._runtime = runtime
        self._tasks: dict[str, asyncio.Task[Preview]] = {}
        self._turn = asyncio.Lock()

    async def _start(self, request: PreviewRequest) -> str | None:
        """None if too many are waiting."""
        if sum(not task.done() for task in self._tasks.values()) >= QUEUED_MAX:
            return None
        if len(self._tasks) > 2 * QUEUED_MAX:  # Nobody came for the oldest.
            del self._tasks[next(key for key, task in self._tasks.items() if task.done())]
        preview_id = secrets.token_hex(8)
        self._tasks[preview_id] = asyncio.create_task(self._in_turn(request))
        return preview_id

    async def _result(self, preview_id: str) -> Preview | None:
        if preview_id not in self._tasks:
            raise ValueError("the learner restarted or moved during the preview: try again")
        done, _ = await asyncio.wait([self._tasks[preview_id]], timeout=RESULT_WAIT_SECONDS)
        return self._tasks.pop(preview_id).result() if done else None

    async def _in_turn(self, request: PreviewRequest) -> Preview:
        try:
            async with self._turn, asyncio.timeout(PREVIEW_SECONDS_MAX):
                return await self._preview(request)
        except TimeoutError:
            late = f"the preview took over {PREVIEW_SECONDS_MAX:.0f} s: preview a smaller room"
            raise ValueError(late) from None

    async def _preview(self, request: PreviewRequest) -> Preview:
        room = request["change"]["room"]
        history = await read_history(self._runtime, room)
        settings = self._runtime.settings.model_dump(mode="json", include=_JUDGING_SETTINGS)
        job = {**request, "settings": settings, "label_texts": await self._label_texts(room)}
        found = await _in_child(orjson.dumps(job) + b"\n" + pack_page(history.page, history.rows))
        times = history.rows["ts"]
        covered = Covered(
            since=iso(times.min()),
            until=iso(times.max()),
            series=len(history.page["series"]),
            readings=len(times),
        )
        return Preview(
            covered=covered,
            pages=found["pages"],
            gaps=found["gaps"],
            is_cut=history.is_cut,
            lacks_until=history.lacks_until,
        )

    async def _label_texts(self, room: str) -> dict[str, str]:
        """History has no labels, and rules may select by them."""
        scope = {"room": room, "event_type": None, "match": None, "limit": PREVIEW_SERIES_MAX}
        replies = await self._runtime.call_all("comparator", "find_series", scope)
        found = (each for reply in replies for each in reply)
        return {series_name(each["room"], each["event_type"]): each["label_text"] for each in found}


async def _in_child(job: bytes) -> Any:
    """Its errors go to the learner's log."""
    command = sys.executable, "-P", "-m", "collective_services.tools.preview"
    child = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    try:
        output, _ = await child.communicate(job)
    finally:
        if child.returncode is None:
            child.kill()
    if child.returncode:
        raise RuntimeError(f"the replay of a preview ended with status {child.returncode}")
    return orjson.loads(output)
