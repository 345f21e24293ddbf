"""Decodes HTTP bodies and appends them to the input stream, several at a time under load.

Every later service pays for each frame, so bodies that wait together share one. None is delayed to
make a larger group.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from nats.errors import Error as NatsError

from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.shards.checkpoints import require_current_sensors
from collective_services.sensor.lanes import LaneSplitter
from collective_services.sensor.rows import Decoded

# With names of a usual length, a group then still fits in one message.
GROUP_ROWS = 5000


class _PendingBody(NamedTuple):
    decode: Callable[[], Decoded]
    stored: asyncio.Future[Decoded]


class Appender:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._splitter, self._is_splitting = LaneSplitter(bus.settings), False
        self._waiting: deque[_PendingBody] = deque()
        self._task: asyncio.Task[None] | None = None

    async def append(self, decode: Callable[[], Decoded]) -> Decoded:
        """Returns once the rows are stored, or raises what decoding or storing them raised.

        Decoders run one at a time, in a thread, so that a large body holds up no lease or tick.
        """
        job = _PendingBody(decode, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return await asyncio.shield(job.stored)

    async def _drain(self) -> None:
        while self._waiting:
            if self._splitter.is_on and not self._is_splitting:
                with suppress(NatsError):  # An older release would refuse a lane's subject.
                    await require_current_sensors(self._bus)
                    self._is_splitting = True
            outcomes: list[tuple[_PendingBody, Decoded | Exception]] = []
            failure = None
            try:
                for subject, message in await asyncio.to_thread(self._pack_group, outcomes):
                    await self._bus.store(subject, message)
            except Exception as error:
                failure = error
            for job, outcome in outcomes:
                if isinstance(outcome, Exception):
                    job.stored.set_exception(outcome)
                elif failure:
                    job.stored.set_exception(failure)
                else:
                    job.stored.set_result(outcome)

    def _pack_group(
        self, outcomes: list[tuple[_PendingBody, Decoded | Exception]]
    ) -> list[tuple[str, bytes]]:
        frames: list[Frame] = []
        for _ in range(len(self._waiting)):
            job = self._waiting.popleft()
            try:
                outcomes.append((job, decoded := job.decode()))
            except Exception as error:
                outcomes.append((job, error))
                continue
            frames.append(decoded.frame)
            if sum(map(len, frames)) >= GROUP_ROWS:
                break
        if not frames:
            return []
        frame, whole = Frame.concat(frames), self._bus.subjects.packed
        parts = self._splitter.split(frame) if self._is_splitting else [(whole, frame)]
        return [(subject, message) for subject, part in parts for message in pack(part)]
