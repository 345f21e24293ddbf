"""The work budget that a replica's partitions share, and where focus wants it spent."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import orjson
from nats.aio.msg import Msg

_SECONDS_PER_WORK = 1e-6
_SLOWDOWN_BEHIND = 5
# Focus repeats its queue every few seconds.
_QUEUE_SECONDS = 10.0


class WorkBudget:
    def __init__(self, cpu_share: float) -> None:
        self._cpu_share = cpu_share
        self._turn = asyncio.Lock()
        self._queue: list[str] = []
        self._heard_at = 0.0

    @property
    def queue(self) -> list[str]:
        """The series at the top of the focus queue, best first."""
        return self._queue if time.monotonic() - self._heard_at < _QUEUE_SECONDS else []

    async def on_queue(self, message: Msg) -> None:
        self._queue, self._heard_at = orjson.loads(message.data), time.monotonic()

    @asynccontextmanager
    async def turn(self, behind: bool) -> AsyncIterator[list[float]]:
        """One refit at a time, each followed by a rest in proportion to the work that it lists."""
        async with self._turn:
            spent: list[float] = []
            yield spent
            share = self._cpu_share / (_SLOWDOWN_BEHIND if behind else 1)
            await asyncio.sleep(sum(spent) * _SECONDS_PER_WORK * (1 / share - 1))
