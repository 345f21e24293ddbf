"""Runs one shard: takes its lease, loads its state, then reads, handles and checkpoints."""

import asyncio
import logging
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import asdict, replace
from typing import Any

from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import State
from collective_ai.runtime.nats.lane_reader import reader_for
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.nats.rpc import serve_calls
from collective_ai.runtime.nats.tasks import retry_forever, until_one_ends
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.shards.manifest import LeaseLost
from collective_ai.runtime.shards.memory import release_freed_memory
from collective_ai.runtime.shards.poison import PoisonMessages
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.trimming import Trimmer
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.telemetry import metrics

log = logging.getLogger(__name__)

# A large state is saved less often: the interval is a second for each MiB.
CHECKPOINT_SECONDS_MIN, CHECKPOINT_SECONDS_MAX, STATE_BYTES_PER_SECOND = 30.0, 600.0, 2**20
# Save after this much log, which takes about a second to read again after a crash. Large states
# wait for more, so that saving stays a small share of the work.
CHECKPOINT_LOG_BYTES, LOG_BYTES_PER_STATE_BYTE = 64 * 2**20, 2
# Two checkpoints must fit into a log with room to spare, or it could never be trimmed.
CHECKPOINTS_PER_LOG = 5
# What a stream stores, and a reader pays, for a message beside its payload.
MESSAGE_OVERHEAD_BYTES = 100
MONITOR_SECONDS = 3.0
LARGE_STATE_BYTES = 16 * 2**20

OpenWorker = Callable[[State | None], Awaitable[Worker]]


class ShardRunner:
    def __init__(self, runtime: Runtime, shard: Shard) -> None:
        self.shard = shard
        self.claim = 0  # the manifest's revision when the lease was taken; the highest wins
        self.reader = Reader(runtime.bus, shard, Position())
        self._runtime, self._bus = runtime, runtime.bus
        self._checkpoints = Checkpoints(runtime.bus, shard)
        self._trimmer = Trimmer(runtime.bus, shard)
        self._stepping, self._saving = asyncio.Lock(), asyncio.Lock()
        self._handled = Position()
        self._paused_until = 0.0
        self._leaving = self._is_paused = self._had_checkpoint = False
        self._checkpoint_due = asyncio.Event()
        self._unsaved_bytes = self._state_bytes = 0
        self._save_error = ""
        self._poison = PoisonMessages(runtime.bus, shard, self._checkpoints.manifest)

    @property
    def worker(self) -> Worker | None:
        return self._runtime.workers.get(self.shard.name)

    @property
    def backlog(self) -> int:
        if self.shard.foreign:
            return self.reader.backlog
        return max(self.reader.backlog, self._trimmer.last_sequence - self.reader.position.sequence)

    def leave(self) -> None:
        """Finish the current step, save, and give up the lease."""
        self._leaving = True
        self.reader.interrupt()

    async def run(self, open_worker: OpenWorker) -> None:
        try:
            await self._take_lease()
            while error := await self._work(open_worker):
                await self._poison.pause_after(error, until=lambda: self._leaving)
                if self._leaving:
                    return await self._checkpoints.set_owner(None)
        except LeaseLost:
            log.warning("another replica took %s", self.shard.id)
        finally:
            with suppress(KeyError):
                metrics.STUCK.remove(self.shard.service, self.shard.name)
                metrics.BACKLOG.remove(self.shard.service, self.shard.name)
                metrics.SERIES.remove(self.shard.service, self.shard.name)

    async def checkpoint(self) -> None:
        """Save now. Not to be called from `handle`, `idle` or `save`."""
        turn = self._runtime.checkpoint_lock
        async with self._saving:
            # A step may wait long for a full log. So the replica's turn to save is taken only
            # between steps, and steps go on while another shard has it.
            while not await self._save_if_free(turn):
                async with turn:
                    pass
        metrics.CHECKPOINTS.labels(self.shard.service, "saved").inc()

    def report(self) -> dict[str, Any]:
        """This shard's part of a heartbeat."""
        name, reader = self.shard.id, self.reader
        manifest, disk_error = self._checkpoints.manifest, self._trimmer.disk_error
        was_lost, source = manifest.was_lost, "a copy" if self._had_checkpoint else "empty state"
        found = {
            f"{reader.lost} messages left {self.shard.stream} before {name} read them": reader.lost,
            f"{self.shard.stream} lost messages that {name} had read": reader.rewinds,
            f"the source stream {self.shard.stream} does not exist": reader.is_missing,
            f"{name} found a damaged checkpoint": self._checkpoints.damaged,
            f"{name} cannot save its state: {self._save_error}": self._save_error,
            f"the manifest of {name} was lost or damaged; it went on from {source}": was_lost,
            f"NATS cannot write to its disk: {disk_error}": disk_error,
        }
        warnings = [warning for warning, applies in found.items() if applies]
        return {
            "claim": self.claim,
            "working": self.worker is not None and not self._poison.stuck,
            "storing": not disk_error,
            "backlog": self.backlog,
            "position": asdict(self._handled),
            "log": self.shard.stream,
            "log_used": round(self._trimmer.used_share, 3),
            "warnings": warnings
            + self._poison.warnings()
            + (self.worker.warnings() if self.worker else []),
            "counted_warnings": self.worker.counted_warnings() if self.worker else [],
        }

    async def _save_if_free(self, turn: asyncio.Lock) -> bool:
        async with AsyncExitStack() as until_saved:
            async with self._stepping:
                if turn.locked():
                    return False
                await until_saved.enter_async_context(turn)
                assert self.worker
                position, self._unsaved_bytes = self._handled, 0
                state = await self.worker.save()
            self._state_bytes = sum(
                len(part) if isinstance(part, bytes) else part.nbytes for part in state.values()
            )
            await self._checkpoints.save(state, position)
        return True

    async def _take_lease(self) -> None:
        manifest, members = self._checkpoints.manifest, self._runtime.members
        revision, since = -1, 0.0
        while True:
            await retry_forever(manifest.read)
            if manifest.revision != revision:
                revision, since = manifest.revision, time.monotonic()
            if members.may_replace(manifest.owner, self.shard.name, time.monotonic() - since):
                break
            await asyncio.sleep(0.25)
        self._had_checkpoint = bool(manifest.checkpoints)
        if not manifest.checkpoints and await retry_forever(self._trimmer.was_trimmed):
            manifest.was_lost = True
        if manifest.was_lost:
            log.error("the manifest of %s was lost or damaged", self.shard.id)
        await manifest.write(owner=members.id)
        self.claim = manifest.revision
        members.changed.set()

    async def _work(self, open_worker: OpenWorker) -> Exception | None:
        """From the last checkpoint until the shard is given up, or fails: returns the error."""
        try:
            worker = await self._open(open_worker)
            await until_one_ends(
                self._consume(worker),
                self._save_when_due(),
                self._monitor_log(),
                worker.run(),
                serve_calls(self._bus, self.shard, self._answer),
            )
        except LeaseLost:
            raise
        except Exception as error:
            metrics.STUCK.labels(self.shard.service, self.shard.name).set(1)
            return error
        finally:
            self._runtime.workers.pop(self.shard.name, None)
            await self.reader.close()
        return None

    async def _open(self, open_worker: OpenWorker) -> Worker:
        state, position = await self._checkpoints.load()
        self.reader, self._stepping = reader_for(self._bus, self.shard, position), asyncio.Lock()
        worker = self._runtime.workers[self.shard.name] = await open_worker(state)
        self._handled = self.reader.position
        if position == Position():
            # With no checkpoint, positions start over. Readers downstream may have seen higher
            # ones, so take an epoch above any earlier one.
            self.reader.position = replace(self._handled, epoch=int(time.time()))
        log.info("%s resumes after message %d", self.shard.id, position.sequence)
        self._poison.opened()
        self._runtime.members.changed.set()
        return worker

    async def _answer(self, topic: str, request: Any) -> Any:
        assert self.worker
        if topic == "hold_commands":
            return await self._runtime.hold_commands(request["seconds"])
        if topic == "pause":
            return self._pause(request["after"], request["seconds"])
        if topic in self._runtime.topics:
            return await self._runtime.topics[topic](request)
        return await self.worker.answer(topic, request)

    def _pause(self, after: int, seconds: float) -> int | None:
        """For a backup: once past the sequence `after`, stop reading for `seconds`, and save.

        Returns the sequence at which the shard is paused, or None until that is saved.
        """
        if self._handled.sequence >= after:
            self._paused_until = time.monotonic() + seconds
            self.reader.interrupt()
        return self._handled.sequence if self._is_paused else None

    async def _save_and_wait(self, worker: Worker) -> None:
        async with self._stepping:
            await worker.idle()
        await retry_forever(self.checkpoint)
        async with self._saving:  # so that the checkpoint stays while it is being copied
            self._is_paused = True
            while time.monotonic() < self._paused_until and not self._leaving:
                await asyncio.sleep(0.05)
            self._is_paused = False

    async def _consume(self, worker: Worker) -> None:
        latency = metrics.LATENCY.labels(self.shard.service)
        while not self._leaving:
            messages = await self.reader.read(worker.idle_seconds)
            if self.reader.position.epoch != self._handled.epoch:
                await self._begin_epoch()
            # A step that fails or is cancelled keeps the lock, so its half-done state is not saved.
            await self._stepping.acquire()
            if messages:
                if await self._poison.step(worker, self.reader, messages):
                    self._checkpoint_due.set()  # so that a next failure has less to read again
                latency.observe(time.time() - messages.arrivals[0])
            else:
                await worker.idle()
            self._count_unsaved(messages.payloads if messages else [])
            self._handled = self.reader.position
            self._stepping.release()
            if messages and worker.gather_seconds:
                await asyncio.sleep(worker.gather_seconds)
            if time.monotonic() < self._paused_until:
                await self._save_and_wait(worker)
        await retry_forever(self.checkpoint)
        async with self._saving:
            await self._checkpoints.set_owner(None)

    async def _begin_epoch(self) -> None:
        """Save a new epoch in both checkpoints before using it: readers then drop older epochs."""
        self._handled = Position(0, self._handled.arrival, self.reader.position.epoch)
        for _ in range(2):
            await retry_forever(self.checkpoint)

    def _count_unsaved(self, payloads: list[bytes]) -> None:
        skipped_bytes, self.reader.skipped_bytes = self.reader.skipped_bytes, 0
        read_bytes = sum(map(len, payloads)) + len(payloads) * MESSAGE_OVERHEAD_BYTES
        self._unsaved_bytes += read_bytes + skipped_bytes
        due = max(CHECKPOINT_LOG_BYTES, LOG_BYTES_PER_STATE_BYTE * self._state_bytes)
        if self._trimmer.capacity_bytes > 0:
            due = min(due, self._trimmer.capacity_bytes // CHECKPOINTS_PER_LOG)
        if self._unsaved_bytes >= due:
            self._checkpoint_due.set()

    async def _save_when_due(self) -> None:
        while True:
            seconds = self._state_bytes / STATE_BYTES_PER_SECOND
            seconds = min(max(seconds, CHECKPOINT_SECONDS_MIN), CHECKPOINT_SECONDS_MAX)
            # The jitter keeps shards from all saving at once.
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds * random.uniform(0.75, 1.25)):
                    await self._checkpoint_due.wait()
            try:
                await self.checkpoint()
                self._checkpoint_due.clear()
                self._save_error = ""
                await self._trimmer.trim()
            except NatsError as error:
                self._save_error = str(error)
                metrics.CHECKPOINTS.labels(self.shard.service, "failed").inc()
                log.warning("%s could not save and trim: %s", self.shard.id, error)
                await asyncio.sleep(1)

    async def _monitor_log(self) -> None:
        while True:
            with suppress(NatsError):
                await self._trimmer.watch(is_save_failing=bool(self._save_error))
            metrics.STUCK.labels(self.shard.service, self.shard.name).set(bool(self._poison.stuck))
            metrics.BACKLOG.labels(self.shard.service, self.shard.name).set(self.backlog)
            if self._state_bytes > LARGE_STATE_BYTES and not self.backlog:
                release_freed_memory()
            # A full log gets no new bytes, so nothing else would trigger the save that trims it.
            if self._trimmer.is_nearly_full:
                self._checkpoint_due.set()
            await asyncio.sleep(MONITOR_SECONDS)
