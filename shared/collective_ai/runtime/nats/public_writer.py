"""Writes gaps, incidents and models to their public streams, each exactly once.

Focus's output is a pure function of its log, so each publication has a fixed place in that log,
which goes into a header. A writer skips whatever is at or before the place of the stream's last
message, and makes each write conditional on the stream's last sequence. So neither a restart nor a
second writer stores a publication twice.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.results_log import Result
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.telemetry.tracing import TRACEPARENT, Tracer

PLACE = "Collective-Place"
IN_FLIGHT_MAX = 256

Place = tuple[int, ...]  # the log's epoch and sequence, the event's index, the publication's


class _Outgoing(NamedTuple):
    place: Place
    publication: Publication
    trace: str | None


class PublicWriter:
    def __init__(self, bus: Bus, tracer: Tracer) -> None:
        self._bus, self._tracer = bus, tracer
        self._tails: dict[str, tuple[int, Place]] = {}

    async def write(
        self,
        publications: Sequence[Publication],
        results: Sequence[Result],
        epoch: int,
        since: float,
    ) -> list[Publication]:
        """Store what these results caused; return those that were not already stored.

        `since` is when the results arrived, for traces.
        """
        parents = {p.cause: trace for p in publications if (trace := results[p.cause].trace)}
        traces = self._tracer.follow(parents, since)
        by_stream: dict[str, list[_Outgoing]] = defaultdict(list)
        earlier: Counter[tuple[str, int]] = Counter()
        for publication in publications:
            stream, cause = self._bus.subjects.stream(publication.stream), publication.cause
            place = (epoch, results[cause].sequence, results[cause].index, earlier[stream, cause])
            earlier[stream, cause] += 1
            by_stream[stream].append(_Outgoing(place, publication, traces.get(cause)))
        written = await asyncio.gather(*(self._write(*each) for each in by_stream.items()))
        return [publication for stream in written for publication in stream]

    async def _write(self, stream: str, outgoing: list[_Outgoing]) -> list[Publication]:
        _, stored = await retry_forever(lambda: self._tail(stream))
        outgoing = [each for each in outgoing if each.place > stored]
        for start in range(0, len(outgoing), IN_FLIGHT_MAX):
            window = outgoing[start : start + IN_FLIGHT_MAX]
            await retry_forever(lambda: self._write_window(stream, window))  # noqa: B023
        return [each.publication for each in outgoing]

    async def _write_window(self, stream: str, window: list[_Outgoing]) -> None:
        """If one is refused, so are all after it, and the next try starts from the new tail.

        The first is sent alone. If another client had just published, the first would be refused
        and the second, which expects one more message, would be stored out of order.
        """
        sequence, stored = await self._tail(stream)
        window = [each for each in window if each.place > stored]
        if not window:
            return
        del self._tails[stream]
        await self._send(window[0], sequence)
        sends = (self._send(each, after) for after, each in enumerate(window[1:], sequence + 1))
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        self._tails[stream] = sequence + len(window), window[-1].place

    async def _send(self, outgoing: _Outgoing, after: int) -> None:
        headers = {
            "Nats-Expected-Last-Sequence": str(after),
            PLACE: ".".join(map(str, outgoing.place)),
        }
        if outgoing.trace:
            headers[TRACEPARENT] = outgoing.trace
        await self._bus.store(outgoing.publication.subject, outgoing.publication.payload, headers)

    async def _tail(self, stream: str) -> tuple[int, Place]:
        """The stream's last sequence, and the place of the last message that focus wrote."""
        if stream not in self._tails:
            info = await self._bus.stream_info(stream)
            if info is None:
                raise NatsError(f"the stream {stream} is missing")
            state, place = info["state"], Place()
            for sequence in range(state["last_seq"], max(state["first_seq"], 1) - 1, -1):
                message = await self._bus.get(stream, sequence)
                if message and PLACE in message.headers:
                    place = tuple(map(int, message.headers[PLACE].split(".")))
                    break
            self._tails[stream] = state["last_seq"], place
        return self._tails[stream]
