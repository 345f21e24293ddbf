"""What a shard does when a step raises.

The step may have left the state half changed, so the shard starts over from its checkpoint. The
step's messages then go singly, and the one that fails goes part by part. If a part fails again, the
message is set aside, and the shard goes on without that part.

The fault may be in the code, and fail every message. So the pause before a new start grows while
failures go on, and input waits in the log instead of being set aside.
"""

import asyncio
import logging
import time
from collections.abc import Callable

import numpy as np

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.protocol.screen import Part, Screen
from collective_ai.runtime.shards.manifest import LeaseLost, Manifest
from collective_ai.runtime.shards.set_aside import SetAsideMessage, set_aside
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.state.migrations import Incompatible
from collective_ai.runtime.telemetry import metrics
from collective_ai.runtime.times import DAY_SECONDS

log = logging.getLogger(__name__)

PAUSE_SECONDS_MIN, PAUSE_SECONDS_MAX = 0.1, 30.0
# The pause grows after this many failures, which is about ten messages set aside. The count starts
# again once the shard has run for a while.
PROMPT_RESTARTS_MAX, CALM_SECONDS = 30, 10.0
# These say nothing about the message. A newer format waits for this replica to be upgraded.
_NOT_THE_MESSAGE = (Incompatible, MemoryError, OSError)


class PoisonMessages:
    def __init__(self, bus: Bus, shard: Shard, manifest: Manifest) -> None:
        self.stuck = ""  # why the shard is not working, if it has failed
        self._bus, self._shard, self._manifest = bus, shard, manifest
        self._suspects = range(0)  # the sequences of the step that failed
        self._suspect_rows = range(0)
        self._where = ""
        metrics.SET_ASIDE.labels(shard.service)  # from zero, so that the first one is an increase
        self._failures, self._started_at = 0, time.monotonic()

    def warnings(self) -> list[str]:
        recent = [m for m in self._manifest.set_aside if m["time"] > time.time() - DAY_SECONDS]
        warning = (
            f"{self._shard.id} set aside {len(recent)} of the last day's messages: "
            "see `collective set-aside`"
        )
        return [self.stuck] * bool(self.stuck) + [warning] * bool(recent)

    async def step(self, worker: Worker, reader: Reader, messages: Messages) -> bool:
        """Pass messages to the worker. Returns whether it has got past an earlier failure."""
        epoch, sequences = reader.position.epoch, messages.sequences
        records: list[SetAsideMessage] = [
            each
            for each in self._manifest.set_aside
            if each["epoch"] == epoch
            and (
                each["sequence"] >= sequences[0] or each["quarantined_until"] > messages.arrivals[0]
            )
        ]
        if not records and not self._suspects:
            await self._handle(worker, messages, epoch)
            return False
        alone = (sequences >= self._suspects.start) & (sequences < self._suspects.stop)
        for each in records:
            is_held = (sequences > each["sequence"]) & (
                messages.arrivals < each["quarantined_until"]
            )
            alone |= (sequences == each["sequence"]) | is_held
        cuts = np.flatnonzero(alone[1:] | alone[:-1]) + 1
        for indexes in np.split(np.arange(len(messages)), cuts):
            some = messages.select(indexes)
            # Workers take the reader's position as the end of the current step.
            reader.position = Position(int(some.sequences[-1]), float(some.arrivals[-1]), epoch)
            reader.caught_up_to = reader.position.arrival
            if not alone[indexes[0]] or self._screen(some, records):
                await self._handle(worker, some, epoch)
        if not self._suspects or sequences[-1] < self._suspects[-1]:
            return False
        self.stuck, self._suspects = "", range(0)
        return True

    def opened(self) -> None:
        """The state has loaded. A shard that is stuck at a message stays so until it is past it."""
        self._started_at = time.monotonic()
        if not self._suspects:
            self.stuck = ""

    async def pause_after(self, error: Exception, until: Callable[[], bool]) -> None:
        self.stuck = f"{self._shard.id} is stuck{self._where} ({_described(error)})"
        log.error("%s; it will try again from its checkpoint", self.stuck, exc_info=error)
        is_calm = time.monotonic() - self._started_at > CALM_SECONDS
        is_at_message = self._where and not isinstance(error, _NOT_THE_MESSAGE)
        self._failures = (0 if is_calm else self._failures) + 1
        doublings = self._failures - (PROMPT_RESTARTS_MAX if is_at_message else 1)
        seconds = min(PAUSE_SECONDS_MIN * 2 ** min(max(doublings, 0), 20), PAUSE_SECONDS_MAX)
        end = time.monotonic() + seconds
        while time.monotonic() < end and not until():
            await asyncio.sleep(PAUSE_SECONDS_MIN)
        self._where, self._started_at = "", time.monotonic()

    def _screen(self, message: Messages, records: list[SetAsideMessage]) -> bool:
        """Give one message its screen. False if all of it is left out."""
        sequence = int(message.sequences[0])
        is_searching = self._suspects == range(sequence, sequence + 1)
        message.screen = Screen(is_searching, suspect_rows=self._suspect_rows)
        for each in records:
            if each["part"] is None:
                if each["sequence"] == sequence:
                    return False
                continue
            position, _, series = each["part"]
            if each["sequence"] == sequence:
                message.screen.positions.add(position)
            is_held = (
                each["sequence"] <= sequence and message.arrivals[0] < each["quarantined_until"]
            )
            if series and is_held:
                message.screen.series[series] = position
        return True

    async def _handle(self, worker: Worker, messages: Messages, epoch: int) -> None:
        screen = messages.screen
        try:
            await worker.handle(messages)
        except LeaseLost:
            raise
        except Exception as error:
            first, last = int(messages.sequences[0]), int(messages.sequences[-1])
            self._suspects = range(first, last + 1)
            which = f"message {first}" if first == last else f"messages {first} to {last}"
            self._where = f" at {which} of {self._shard.stream}"
            if screen and isinstance(screen.current, range):
                self._suspect_rows = screen.current
            elif screen and screen.is_searching and not isinstance(error, _NOT_THE_MESSAGE):
                part = screen.current if isinstance(screen.current, Part) else None
                failure = messages, epoch, part, _described(error)
                await set_aside(self._bus, self._shard, self._manifest, *failure)
            raise
        if screen and screen.left_out:
            metrics.SKIPPED.labels("set_aside").inc(screen.left_out)


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {ascii(str(error)[:200])[1:-1]}".removesuffix(": ")
