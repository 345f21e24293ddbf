"""Counts what waits for the shards that nobody is working on, which cannot say so themselves."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypedDict

from nats.errors import Error as NatsError

from collective_ai.runtime.frames.header import ROW_BITS, readings_in
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.layout import Shard, shards
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.nats.tasks import stop
from collective_ai.runtime.shards.manifest import Manifest
from collective_ai.runtime.shards.members import Members
from collective_ai.runtime.state.migrations import Incompatible

POLL_SECONDS = 0.5
# Counting means reading the logs, so all shards together read no faster than this.
BYTES_PER_SECOND = 16 * 2**20


class Backlog(TypedDict):
    messages: int
    readings: int | None  # None where the log holds no frames
    is_counted: bool  # if not yet, there are more readings


@dataclass
class _Count:
    task: asyncio.Task[None]
    backlog: Backlog | None = None


class StoppedBacklogs:
    def __init__(
        self, bus: Bus, members: Members, judged: HighWaterMarks, judged_until: Callable[[], float]
    ) -> None:
        """`judged` has the last row of each partition that focus has heard of."""
        self._bus, self._members = bus, members
        self._judged, self._judged_until = judged, judged_until
        self._reported: dict[str, Position] = {}  # in the last heartbeat, by shard id
        self._counts: dict[Shard, _Count] = {}

    def by_shard(self) -> dict[Shard, Backlog]:
        return {shard: each.backlog for shard, each in self._counts.items() if each.backlog}

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(POLL_SECONDS)
                await self._follow(self._working())
        finally:
            await stop(*(each.task for each in self._counts.values()))

    def _working(self) -> set[str]:
        working = set()
        for beat in self._members.alive():
            for name, report in beat["shards"].items():
                if report["working"]:
                    working.add(shard_id := f"{beat['name']}.{name}")
                    self._reported[shard_id] = Position(**report.get("position", {}))
        return working

    async def _follow(self, working: set[str]) -> None:
        for shard in shards(self._bus.settings):
            count = self._counts.get(shard)
            if count and (shard.id in working or count.task.done()):
                await stop(self._counts.pop(shard).task)
            elif not count and shard.id not in working:
                self._counts[shard] = _Count(asyncio.create_task(self._count(shard)))

    async def _count(self, shard: Shard) -> None:
        """If it fails, it is started again."""
        with suppress(NatsError, Incompatible):
            # As a stranger's stream, so that what has left it is not counted as lost again.
            log = Shard("focus", "backlog", shard.stream, foreign=True, subject=shard.subject)
            reader = Reader(self._bus, log, await self._last_handled(shard))
            try:
                await self._read_on(shard, reader)
            finally:
                await reader.close()

    async def _read_on(self, shard: Shard, reader: Reader) -> None:
        has_frames = shard.service not in ("sensor", "focus") and shard.name != "peers"
        read = readings = 0
        while True:
            messages = await reader.read()
            payloads = messages.payloads if messages else []
            read += len(payloads)
            readings += sum(map(readings_in, payloads)) if has_frames else 0
            self._counts[shard].backlog = {
                "messages": read + reader.backlog,
                "readings": readings if has_frames else None,
                "is_counted": not reader.backlog,
            }
            seconds = sum(map(len, payloads)) * len(self._counts) / BYTES_PER_SECOND
            await asyncio.sleep(max(seconds, POLL_SECONDS))

    async def _last_handled(self, shard: Shard) -> Position:
        """By its checkpoint, its last heartbeat or what came out of it, whichever is latest."""
        manifest = Manifest(self._bus, shard)
        await manifest.read()
        known = [Position(**each["position"]) for each in manifest.checkpoints[:1]]
        known.append(self._reported.get(shard.id, Position()))
        known.append(Position(0, await self._judged_until_in(shard)))
        return max(known, key=lambda each: each.arrival)

    async def _judged_until_in(self, shard: Shard) -> float:
        """Focus has the results of all that the shard's log stored before this time."""
        if shard.service == "sensor":
            return self._judged_until()
        mark = self._judged.get(shard.name)
        if not mark or shard.service not in ("predictor", "comparator"):
            return 0.0
        # A row's position names its message in FRAMES. The next one's rows reach PREDICTED later.
        sequence = (mark[1] >> ROW_BITS) + (shard.service == "comparator")
        stored = await self._bus.get(self._bus.subjects.stream(f"FRAMES_{shard.name}"), sequence)
        return stored.time if stored else 0.0
