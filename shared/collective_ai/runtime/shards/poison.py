"""What a shard does when a step raises.

The step may have left the state half changed, so the shard starts over from its checkpoint, with a
growing pause, and `status` names the message. Nothing is skipped: the fault may be in the code and
not in the message, so the operator decides.
"""

import asyncio
import logging
import time
from collections.abc import Callable

import numpy as np

from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.shards.worker import Worker

log = logging.getLogger(__name__)

PAUSE_SECONDS_MIN, PAUSE_SECONDS_MAX = 0.1, 30.0


class StepFailed(Exception):
    """The worker's state is not to be used again."""


class PoisonMessage:
    def __init__(self, shard: Shard) -> None:
        self.warning = ""  # empty unless the shard is stuck
        self._shard = shard
        self._suspects = range(0)  # the sequences of the step that failed
        self._pause_seconds = PAUSE_SECONDS_MIN

    async def step(self, worker: Worker, reader: Reader, messages: Messages) -> None:
        """Pass messages to the worker. Those of a failed step go singly, to find the bad one."""
        if not self._suspects or messages.sequences[-1] < self._suspects[0]:
            await self._handle(worker, messages)
            return
        epoch, sequences = reader.position.epoch, messages.sequences
        suspects = (sequences >= self._suspects[0]) & (sequences <= self._suspects[-1])
        cuts = np.flatnonzero(suspects[1:] | suspects[:-1]) + 1
        for indexes in np.split(np.arange(len(messages)), cuts):
            part = messages.select(indexes)
            # Workers take the reader's position as the end of the current step.
            reader.position = Position(int(part.sequences[-1]), float(part.arrivals[-1]), epoch)
            reader.caught_up_to = reader.position.arrival
            await self._handle(worker, part)
        if messages.sequences[-1] >= self._suspects[-1]:
            log.warning("%s is no longer stuck", self._shard.id)
            self.warning, self._suspects, self._pause_seconds = "", range(0), PAUSE_SECONDS_MIN

    async def wait(self, until: Callable[[], bool]) -> None:
        """Pause before the next try, twice as long after each failure."""
        end = time.monotonic() + self._pause_seconds
        self._pause_seconds = min(2 * self._pause_seconds, PAUSE_SECONDS_MAX)
        while time.monotonic() < end and not until():
            await asyncio.sleep(PAUSE_SECONDS_MIN)

    async def _handle(self, worker: Worker, messages: Messages) -> None:
        try:
            await worker.handle(messages)
        except Exception as error:
            first, last = int(messages.sequences[0]), int(messages.sequences[-1])
            self._suspects = range(first, last + 1)
            which = f"message {first}" if first == last else f"messages {first} to {last}"
            self.warning = (
                f"{self._shard.id} is stuck at {which} of {self._shard.stream} "
                f"({type(error).__name__})"
            )
            log.exception("%s; it will try again from its checkpoint", self.warning)
            raise StepFailed from error
