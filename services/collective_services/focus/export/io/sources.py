"""Reads a subtree's readings, gaps and incidents of a period, a few at a time."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any

import orjson

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.nats.stored import stored_messages
from collective_ai.runtime.protocol.export import Coverage, Page, Selection
from collective_ai.runtime.shards.history_pages import history_pages
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.focus.core import Focus
from collective_services.focus.export.coverage import Shortfalls
from collective_services.focus.export.tables import TableName, epoch_of_iso
from collective_services.focus.incidents.excerpt import excerpt_of
from collective_services.focus.notify.announcer import MESSAGE_MEMBERS_MAX
from collective_services.focus.views import view_of

CATCH_UP_SECONDS, POLL_SECONDS = 10.0, 0.1
# A reading may be dated ahead of its arrival, so a stream is read from a little earlier.
CLOCK_AHEAD_SECONDS = 3600.0
INCIDENTS_PER_STEP = 100  # Gaps must not wait for a long read.


class Sources:
    def __init__(self, runtime: Runtime, core: Focus, selection: Selection) -> None:
        self._runtime, self._core, self._selection = runtime, core, selection
        self._subjects, self._room = runtime.subjects, selection["room"]
        self.series = 0  # in the subtree, once `shortfalls` has asked the learner

    async def shortfalls(self, tables: Collection[TableName]) -> Shortfalls:
        """Waits briefly for what was published before the call, then says what is missing."""
        published = (await self._stream_state("READINGS"))["last_ts"]
        wanted = max(epoch_of_iso(published), self._core.progress.judged_until)
        deadline = time.monotonic() + CATCH_UP_SECONDS
        while True:
            found, progress = await self._shortfalls_now(tables)
            if progress >= wanted:
                return found
            if time.monotonic() > deadline:
                # Live readings that wait are too recent to belong to an earlier period.
                found.add("behind" if self._selection["until"] >= progress else "busy", progress)
                return found
            await asyncio.sleep(POLL_SECONDS)

    def pages(self, forecasts: bool) -> AsyncIterator[tuple[Page, Records]]:
        return history_pages(self._runtime, self._selection, forecasts)

    async def gaps(self) -> AsyncIterator[dict[str, Any]]:
        """In the order in which they were found."""
        room, root = self._room, self._subjects.gaps
        subtree = self._subjects.of(root, room) if room else root
        async for _, _, payload in self._messages("GAPS", f"{subtree}.>"):
            gap = orjson.loads(payload)
            if self._overlaps(gap["ts"], gap["ts"]):
                yield gap

    async def incidents(self) -> AsyncIterator[Mapping[str, Any]]:
        """Those that were open at some time in the period, each as it last stood.

        Focus remembers the open ones and the last to close. The stream has those before.
        """
        store, subject = self._core.store, f"{self._subjects.incidents}.>"
        remembered = store.closed | store.open
        last_sequences = {}
        async for each, sequence, _ in self._messages("INCIDENTS", subject):
            if (incident_id := each.rpartition(".")[2]) not in remembered:
                last_sequences[incident_id] = sequence
        room, since, until = self._room, self._selection["since"], self._selection["until"]
        if wanted := set(last_sequences.values()):
            async for _, sequence, payload in self._messages("INCIDENTS", subject):
                message = sequence in wanted and _excerpt_of_message(orjson.loads(payload), room)
                if message and self._overlaps(message["opened"], message["closed"]):
                    yield message
        for number, whole in enumerate(sorted(remembered.values(), key=lambda each: each.opened)):
            if number % INCIDENTS_PER_STEP == 0:
                await asyncio.sleep(0)
            is_during = whole.opened <= until and (whole.closed or until) >= since
            if incident := is_during and excerpt_of(whole, room):
                lead_first = {incident.lead: incident.members[incident.lead]} | incident.members
                yield view_of(replace(incident, members=lead_first), MESSAGE_MEMBERS_MAX)

    def _overlaps(self, start: str, end: str | None) -> bool:
        has_begun = epoch_of_iso(start) <= self._selection["until"]
        return has_begun and (end is None or epoch_of_iso(end) >= self._selection["since"])

    async def _shortfalls_now(self, tables: Collection[TableName]) -> tuple[Shortfalls, float]:
        found, progress = Shortfalls(), [self._core.progress.judged_until]
        if "readings" in tables or "forecasts" in tables:
            replies: list[Coverage] = await self._runtime.call_all(
                "learner", "export_coverage", self._selection
            )
            self.series = sum(reply["series"] for reply in replies)
            for reply in replies:
                progress.append(reply["progress"])
                for cause, until in reply["lacks_until"].items():
                    if "readings" in tables or cause not in ("states", "judged_only"):
                        found.add(cause, until)
        for stream in {"GAPS", "INCIDENTS"} & {table.upper() for table in tables}:
            state = await self._stream_state(stream)
            first = epoch_of_iso(state["first_ts" if state["messages"] else "last_ts"])
            if state["first_seq"] > 1 and first >= self._selection["since"]:
                found.add(stream, first)
        return found, min(progress)

    async def _stream_state(self, name: str) -> Any:
        return (await self._runtime.bus.api(f"STREAM.INFO.{self._subjects.stream(name)}"))["state"]

    async def _messages(self, name: str, subject: str) -> AsyncIterator[tuple[str, int, bytes]]:
        stream, since = self._subjects.stream(name), self._selection["since"] - CLOCK_AHEAD_SECONDS
        stored = stored_messages(self._runtime.bus, stream, subject, max(since, 0.0))
        async with aclosing(stored):
            async for message in stored:
                yield message


def _excerpt_of_message(message: dict[str, Any], room: str) -> dict[str, Any] | None:
    """As `excerpt_of`. The story of a wider incident may tell of other rooms, so it is left out."""
    if in_subtree(message["room"], room):
        return message
    if not (members := [each for each in message["members"] if in_subtree(each["room"], room)]):
        return None
    counts = {"member_count": len(members), "gap_count": sum(len(e["gap_ids"]) for e in members)}
    words = {"headline": "part of a wider incident", "story": "It was part of a wider incident."}
    return message | counts | words | {"room": room, "members": members}
