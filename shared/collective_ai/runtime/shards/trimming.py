"""How full a shard's log is, and dropping the part that nobody needs again."""

import asyncio
from typing import Any

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard, shards
from collective_ai.runtime.nats.reader import SAME_TIME_SECONDS, Position
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.telemetry import metrics

# A log this full is trimmed without waiting for readers that merely follow it.
PRESSED_SHARE = 0.6

# nats-server 2.9 drops whole blocks of a stream at once. Within a block it searches, for each
# message, for the next on the same subject: with 10,000 subjects it stops for most of a minute.
# So such a stream is cut only after filler that is longer than a block, where one has just begun.
SERVER_BLOCK_BYTES = 8 * 2**20
SEARCH_STEPS_MAX = 10**6  # about 50 ms
BYTES_PER_FILLER = 64 * 2**20


class Trimmer:
    def __init__(self, bus: Bus, shard: Shard) -> None:
        self.capacity_bytes = self.last_sequence = 0
        self.used_share = 0.0
        self._bus, self._shard = bus, shard

    @property
    def is_pressed(self) -> bool:
        return self.used_share > PRESSED_SHARE

    async def measure(self) -> dict[str, Any] | None:
        """Returns the stream's state."""
        if self._shard.foreign or not (info := await self._bus.stream_info(self._shard.stream)):
            return None
        state: dict[str, Any] = info["state"]
        self.capacity_bytes, self.last_sequence = info["config"]["max_bytes"], state["last_seq"]
        self.used_share = max(0.0, state["bytes"] / self.capacity_bytes)
        metrics.LIMIT_USED.labels(self._shard.stream).set(self.used_share)
        return state

    async def trim(self) -> None:
        """Drop the part of the log that is behind both checkpoints of all its readers."""
        if self._shard.follows or not (state := await self.measure()):
            return
        needed = await self._needed()
        first = min(each.sequence for each in needed)
        if self._is_slow_to_cut(state):
            first = await self._cheap_cut(state, first)
        if first > 1 and all([await self._is_in_log(each) for each in needed]):
            await self._bus.api(f"STREAM.PURGE.{self._shard.stream}", {"seq": first})
            await self.measure()

    async def _needed(self) -> list[Position]:
        needed = []
        for shard in shards(self._bus.settings):
            if shard.stream == self._shard.stream and not (shard.follows and self.is_pressed):
                theirs = Checkpoints(self._bus, shard)
                await theirs.look()
                needed.append(theirs.needs_from)
        return needed

    async def _is_in_log(self, position: Position) -> bool:
        """Otherwise it may be from before a loss, and say nothing of what has been read."""
        stored = await self._bus.get(self._shard.stream, position.sequence)
        return stored is not None and abs(stored.time - position.arrival) <= SAME_TIME_SECONDS

    def _is_slow_to_cut(self, state: dict[str, Any]) -> bool:
        """Only the input stream has many subjects."""
        version = self._bus.client.connected_server_version
        in_block = state["messages"] * SERVER_BLOCK_BYTES // max(state["bytes"], SERVER_BLOCK_BYTES)
        steps: int = in_block * min(in_block, state.get("num_subjects", 0))
        is_input = self._shard.service == "sensor"
        return is_input and (version.major, version.minor) == (2, 9) and steps > SEARCH_STEPS_MAX

    async def _cheap_cut(self, state: dict[str, Any], first: int) -> int:
        """A sequence up to `first`, or 0 to leave the log for now."""
        end_of_filler = await self._bus.get(self._shard.stream, self._bus.subjects.filler)
        cut = end_of_filler.sequence if end_of_filler else 0
        if state["first_seq"] < cut <= first:
            return cut
        if self.is_pressed:
            # There is no room for filler, so make the server's pause worth having.
            return first if first - state["first_seq"] >= state["messages"] // 2 else 0
        if cut <= state["first_seq"] and state["bytes"] > BYTES_PER_FILLER:
            await self._append_filler()
        return 0

    async def _append_filler(self) -> None:
        piece = bytes(min(self._bus.client.max_payload, 2**20))
        pieces = [piece] * (SERVER_BLOCK_BYTES // len(piece) + 1) + [b""]
        await asyncio.gather(*(self._bus.store(self._bus.subjects.filler, each) for each in pieces))
