"""Writes gaps, incidents, outcomes and models to their public streams, each exactly once.

Focus's output is a pure function of its log, so each publication has a fixed place in that log,
which goes into a header. A writer skips whatever is at or before the place of the stream's last
message, and makes each write conditional on the stream's last sequence. So neither a restart nor a
second writer stores a publication twice.

A publication that the server could never take is left out and counted, so its alert still goes.
"""

import asyncio
import logging
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.pipeline import Write, store_all
from collective_ai.runtime.nats.results_log import Result
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.telemetry import metrics
from collective_ai.runtime.telemetry.tracing import TRACEPARENT, Tracer

log = logging.getLogger(__name__)

PLACE = "Collective-Place"
IN_FLIGHT_MAX = 512
HEADER_BYTES_MAX = 256
# The leaders of two streams may be on servers whose clocks differ by this much.
CLOCK_SKEW_SECONDS = 5.0

Place = tuple[int, ...]  # the log's epoch and sequence, the event's index, the publication's


class _Outgoing(NamedTuple):
    place: Place
    publication: Publication
    trace: str | None
    cause_stored_at: float

    def following(self, sequence: int) -> Write:
        """A write that is stored only directly after that sequence."""
        headers = {
            "Nats-Expected-Last-Sequence": str(sequence),
            PLACE: ".".join(map(str, self.place)),
        }
        if self.trace:
            headers[TRACEPARENT] = self.trace
        return self.publication.subject, self.publication.payload, headers


class _Tail(NamedTuple):
    """The end of a public stream."""

    sequence: int
    place: Place  # of the last message that focus wrote
    stored_at: float  # when that was stored; infinite if this writer stored it

    def lacks(self, outgoing: _Outgoing) -> bool:
        """A log that lost its end uses places again, but no message is older than its cause."""
        is_later = outgoing.cause_stored_at > self.stored_at + CLOCK_SKEW_SECONDS
        return outgoing.place > self.place or is_later


class PublicWriter:
    def __init__(self, bus: Bus, tracer: Tracer) -> None:
        self._bus, self._tracer = bus, tracer
        self._tails: dict[str, _Tail] = {}
        self._unpublishable = 0

    def warnings(self) -> list[str]:
        count = self._unpublishable
        return [f"{count} publications were too large for NATS: see focus's log"] if count else []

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
            if self._is_publishable(publication):
                outgoing = _Outgoing(
                    place, publication, traces.get(cause), results[cause].stored_at
                )
                by_stream[stream].append(outgoing)
        written = await asyncio.gather(*(self._write(*each) for each in by_stream.items()))
        return [publication for stream in written for publication in stream]

    def _is_publishable(self, publication: Publication) -> bool:
        subject, size = publication.subject, len(publication.payload)
        if self._bus.client.fits(subject, size + HEADER_BYTES_MAX):
            return True
        self._unpublishable += 1
        metrics.SKIPPED.labels("unpublishable").inc()
        log.error("NATS cannot carry %d bytes to %.300s", size, subject)
        return False

    async def _write(self, stream: str, outgoing: list[_Outgoing]) -> list[Publication]:
        tail = await retry_forever(lambda: self._tail(stream))
        outgoing = [each for each in outgoing if tail.lacks(each)]
        for start in range(0, len(outgoing), IN_FLIGHT_MAX):
            window = outgoing[start : start + IN_FLIGHT_MAX]
            await retry_forever(lambda: self._write_window(stream, window))  # noqa: B023
        return [each.publication for each in outgoing]

    async def _write_window(self, stream: str, window: list[_Outgoing]) -> None:
        """If one is refused, so are all after it, and the next try starts from the new tail.

        The first is sent alone. If another client had just published, the first would be refused
        and the second, which expects one more message, would be stored out of order.
        """
        tail = await self._tail(stream)
        sequence, window = tail.sequence, [each for each in window if tail.lacks(each)]
        if not window:
            return
        del self._tails[stream]
        first, *rest = (each.following(after) for after, each in enumerate(window, sequence))
        await self._bus.store(*first)
        errors = await store_all(self._bus, rest)
        last_stored = max((at for at, error in enumerate(errors) if error is None), default=0)
        for at, error in enumerate(errors[:last_stored]):
            if error:
                await self._send_if_displaced(stream, window[at + 1], sequence + at + 2)
        for error in errors:
            if error:
                raise error
        self._tails[stream] = _Tail(sequence + len(window), window[-1].place, math.inf)

    async def _send_if_displaced(self, stream: str, outgoing: _Outgoing, sequence: int) -> None:
        """A stranger's message that takes one's sequence lets the rest of the window through."""

        async def attempt() -> None:
            there = await self._bus.get(stream, sequence)
            if there and PLACE not in there.headers:
                tail = await self._tail(stream)
                del self._tails[stream]
                await self._bus.store(*outgoing._replace(place=tail.place).following(tail.sequence))

        await retry_forever(attempt)

    async def _tail(self, stream: str) -> _Tail:
        if stream not in self._tails:
            info = await self._bus.stream_info(stream)
            if info is None:
                raise NatsError(f"the stream {stream} is missing")
            state, place, stored_at = info["state"], Place(), math.inf
            for sequence in range(state["last_seq"], max(state["first_seq"], 1) - 1, -1):
                message = await self._bus.get(stream, sequence)
                if message and PLACE in message.headers:
                    place = tuple(map(int, message.headers[PLACE].split(".")))
                    stored_at = message.time
                    break
            self._tails[stream] = _Tail(state["last_seq"], place, stored_at)
        return self._tails[stream]
