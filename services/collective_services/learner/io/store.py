"""History's chunks in the HISTORY stream: one message each, on a subject that is its name."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Any

from collective_ai.runtime.nats.connection import Bus, JetStreamError
from collective_ai.runtime.nats.tasks import retry_forever
from collective_services.learner.jobs import GetChunks, ListChunks, PutChunks, StoreRequest

# Answers in flight must stay well under what the server buffers for one connection.
_CALLS_AT_ONCE_MAX = 16


class StreamStore:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._stream = bus.subjects.stream("HISTORY")
        self._root = f"{bus.subjects.history}."
        self._turns = asyncio.Semaphore(_CALLS_AT_ONCE_MAX)

    async def answer(self, request: StoreRequest) -> Any:
        """Waits for as long as NATS is away."""
        if isinstance(request, ListChunks):
            return await retry_forever(self._list)
        if isinstance(request, GetChunks):
            return await self._each(self._get, request.names)
        if isinstance(request, PutChunks):
            await asyncio.gather(*(self._put(*named) for named in request.chunks.items()))
            return (await retry_forever(self._state))["bytes"]
        return await self._each(self._delete, request.names)

    async def _each(self, call: Any, names: list[str]) -> list[Any]:
        async def in_turn(name: str) -> Any:
            async with self._turns:
                return await retry_forever(partial(call, name))

        return await asyncio.gather(*map(in_turn, names))

    async def _state(self, query: dict[str, Any] | None = None) -> Any:
        return (await self._bus.api(f"STREAM.INFO.{self._stream}", query))["state"]

    async def _list(self) -> list[str]:
        subjects: list[str] = []
        while True:
            state = await self._state({"subjects_filter": ">", "offset": len(subjects)})
            subjects += state.get("subjects") or []
            if not state.get("subjects") or len(subjects) >= state["num_subjects"]:
                return [subject.removeprefix(self._root) for subject in set(subjects)]

    async def _get(self, name: str) -> bytes | None:
        stored = await self._bus.get(self._stream, self._root + name)
        return stored.data if stored else None

    async def _put(self, name: str, chunk: bytes) -> None:
        async with self._turns:
            await self._bus.append(self._root + name, chunk)

    async def _delete(self, name: str) -> None:
        """By sequence: a purge by subject visits every block of the stream."""
        if stored := await self._bus.get(self._stream, self._root + name):
            with suppress(JetStreamError):  # another replica was first
                which = {"seq": stored.sequence, "no_erase": True}
                await self._bus.api(f"STREAM.MSG.DELETE.{self._stream}", which)
