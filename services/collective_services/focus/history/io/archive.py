"""Reads the history back from its stream."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.stored import stored_messages
from collective_services.focus.history.ledger import Ledger
from collective_services.focus.history.queries import HistoryReader
from collective_services.focus.history.records import is_intact, unseal
from collective_services.focus.history.segments import Segment
from collective_services.focus.history.verifier import Verification, Verifier


class Archive:
    """Focus keeps writing during a read, so each result is as of the moment of the call.

    `publishing` is held while the ledger has records that the stream has not yet stored.
    """

    def __init__(self, bus: Bus, ledger: Ledger, publishing: asyncio.Lock) -> None:
        self._bus, self._ledger, self._publishing = bus, ledger, publishing
        self._stream = bus.subjects.stream("GROUPINGS")

    async def reader(self) -> HistoryReader:
        ledger = self._ledger
        async with self._publishing:
            first_sequence, last_sequence = await self._span()
            segments, last = (
                [*ledger.segments[:-1], *map(replace, ledger.segments[-1:])],
                ledger.number,
            )
            live, unpublished = ledger.groups.copy(), bytes(ledger.unpublished)
        oldest = await self._number_at(first_sequence) if ledger.has_filled else 1

        async def read(segment: Segment) -> AsyncIterator[bytes]:
            async for message in self._messages(str(segment.first), last_sequence):
                yield message
            if segment is segments[-1]:
                yield unpublished

        return HistoryReader([each for each in segments if each.first >= oldest], last, live, read)

    async def verify(self) -> Verification:
        async with self._publishing:
            _, last_sequence = await self._span()
            verifier = Verifier(self._ledger)
        async for message in self._messages(">", last_sequence):
            verifier.take(message)
        return verifier.verification()

    async def _span(self) -> tuple[int, int]:
        state = (await self._bus.api(f"STREAM.INFO.{self._stream}"))["state"]
        return state["first_seq"], state["last_seq"]

    async def _number_at(self, sequence: int) -> int:
        """The number of a message's first record, or 1 if that record cannot be read."""
        stored = await self._bus.get(self._stream, max(sequence, 1))
        line = stored.data.partition(b"\n")[0] if stored else b""
        return unseal(line)[0]["number"] if is_intact(line) else 1

    async def _messages(self, token: str, last_sequence: int) -> AsyncIterator[bytes]:
        subject = f"{self._bus.subjects.groupings}.{token}"
        stored = stored_messages(self._bus, self._stream, subject, last_sequence=last_sequence)
        async with aclosing(stored):
            async for _, _, payload in stored:
                yield payload
