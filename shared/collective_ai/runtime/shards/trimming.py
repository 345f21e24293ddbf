"""Measures how full a shard's log is, and deletes the part that no reader needs again."""

from collective_ai.runtime.nats.connection import PURGE_FAILED, Bus, JetStreamError
from collective_ai.runtime.nats.layout import Shard, shards
from collective_ai.runtime.nats.reader import SAME_TIME_SECONDS, Position
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.telemetry import metrics

# A log this full is trimmed without waiting for followers: readers, such as the learner, that may
# lose messages but must never hold up detection.
NEARLY_FULL_SHARE = 0.6


class Trimmer:
    def __init__(self, bus: Bus, shard: Shard) -> None:
        self.capacity_bytes = self.last_sequence = 0
        self.used_share = 0.0
        self.disk_error = ""  # in the server's words
        self._bus, self._shard = bus, shard

    @property
    def is_nearly_full(self) -> bool:
        return self.used_share > NEARLY_FULL_SHARE

    async def measure(self) -> bool:
        """False if there is no log to measure: the stream is a user's, or is missing."""
        if self._shard.foreign or not (info := await self._bus.stream_info(self._shard.stream)):
            return False
        state = info["state"]
        self.capacity_bytes, self.last_sequence = info["config"]["max_bytes"], state["last_seq"]
        self.used_share = max(0.0, state["bytes"] / self.capacity_bytes)
        metrics.LIMIT_USED.labels(self._shard.stream).set(self.used_share)
        return True

    async def watch(self, is_save_failing: bool) -> None:
        """Measure the log, and ask for the cause if it has stopped growing or saves fail."""
        before, suspects = self.last_sequence, []
        if await self.measure() and self.last_sequence == before and not self._shard.follows:
            suspects.append(self._shard.stream)
        if is_save_failing:
            suspects.append(self._bus.subjects.stream("STATE"))
        errors = [await self._disk_error_of(stream) for stream in suspects]
        self.disk_error = next(filter(None, errors), "")

    async def was_trimmed(self) -> bool:
        """Whether this shard has saved before: nothing else lets a message leave its log."""
        if self._shard.foreign or self._shard.follows:
            return False
        info = await self._bus.stream_info(self._shard.stream)
        return bool(info and info["state"]["first_seq"] > 1)

    async def trim(self) -> None:
        """Delete the messages before the older of the two checkpoints that each reader keeps."""
        if self._shard.follows or not await self.measure():
            return
        needed = await self._needed_positions()
        first = min(each.sequence for each in needed)
        if first > 1 and all([await self._is_in_log(each) for each in needed]):
            await self._bus.api(f"STREAM.PURGE.{self._shard.stream}", {"seq": first})
            await self.measure()

    async def _disk_error_of(self, stream: str) -> str:
        """After a failed write the server answers no publish. An empty purge gets its error."""
        try:
            await self._bus.api(f"STREAM.PURGE.{stream}", {"filter": self._bus.subjects.queue})
        except JetStreamError as error:
            if error.code == PURGE_FAILED:
                return str(error)
        return ""

    async def _needed_positions(self) -> list[Position]:
        needed = []
        for shard in shards(self._bus.settings):
            if shard.stream == self._shard.stream and not (shard.follows and self.is_nearly_full):
                checkpoints = Checkpoints(self._bus, shard)
                await checkpoints.read_manifest()
                needed.append(checkpoints.needs_from)
        return needed

    async def _is_in_log(self, position: Position) -> bool:
        """Whether the log still has the message that a checkpoint ends on.

        After a log has lost its end, sequences are used again. A checkpoint from before then says
        nothing about which of the new messages have been read.
        """
        stored = await self._bus.get(self._shard.stream, position.sequence)
        return stored is not None and abs(stored.time - position.arrival) <= SAME_TIME_SECONDS
