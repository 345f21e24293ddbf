"""Reads a stream in order from a position.

Nothing is acknowledged: the position is saved with the state that it reflects, and a new consumer
starts there. So whenever anything looks wrong, the cure is to start a new consumer.
"""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
import orjson
from nats.errors import Error as NatsError

from collective_ai import metrics
from collective_ai.bus.connection import Bus, parse_headers
from collective_ai.bus.layout import Shard
from collective_ai.bus.tasks import RETRY_SECONDS_MAX, patiently
from collective_ai.messages import Messages

log = logging.getLogger(__name__)

PULL_MESSAGES, PULL_BYTES = 16_384, 4 * 2**20
# An empty pull is the proof that a reader has caught up, and so the beat of idle ticks.
PULL_SECONDS = 1.0
# A deleted consumer just looks idle on nats-server 2.9.
OVERDUE_SECONDS = 2.0
CONSUMER_IDLE_SECONDS = 30
# Stored times have nanoseconds; a float keeps about a quarter of a microsecond.
SAME_TIME_SECONDS = 2e-6
_PULL = orjson.dumps(
    {"batch": PULL_MESSAGES, "max_bytes": PULL_BYTES, "expires": int(PULL_SECONDS * 1e9)}
)


@dataclass(frozen=True)
class Position:
    """The last message read. The epoch goes up when a stream's sequences start over or go back."""

    sequence: int = 0
    arrival: float = 0.0
    epoch: int = 0


@dataclass
class _Received:
    subjects: list[bytes] = field(default_factory=list)
    replies: list[bytes] = field(default_factory=list)
    payloads: list[bytes] = field(default_factory=list)
    headers: dict[int, bytes] = field(default_factory=dict)  # by index, where any

    def __len__(self) -> int:
        return len(self.payloads)


class Reader:
    def __init__(self, bus: Bus, shard: Shard, position: Position) -> None:
        self.position = position
        self.caught_up_to = 0.0  # all that the stream stored before this time has been read
        self.backlog = 0
        self.lost = 0
        self.rewinds = 0
        self.is_missing = False
        self._bus, self._shard = bus, shard
        self._consumer = self._inbox = ""
        self._unsubscribe: Any = None
        self._reconnects = self._delivered = 0
        self._received = _Received()
        self._wanted = 0  # messages that the open pull may still bring
        self._pulled_at = 0.0
        self._wake = asyncio.Event()

    async def read(self, wait_seconds: float | None = None) -> Messages | None:
        """Whatever has arrived, as soon as anything has; or None, about once a second."""
        if not self._consumer or self._reconnects != self._bus.reconnects:
            if await self._is_missing():
                return None
            await patiently(self._start)
        if not self._received:
            await self._pull()
            self._wake.clear()
            wait_seconds = wait_seconds or PULL_SECONDS + OVERDUE_SECONDS
            timer = asyncio.get_running_loop().call_later(wait_seconds, self._wake.set)
            await self._wake.wait()
            timer.cancel()
        if not self._received:
            if self._wanted and time.time() - self._pulled_at > PULL_SECONDS + OVERDUE_SECONDS:
                self._consumer = ""
            return None
        received, self._received = self._received, _Received()
        if not self._wanted:
            await self._pull()
            await asyncio.sleep(0)  # let it out, so that the server works while we do
        return self._as_messages(received)

    def interrupt(self) -> None:
        self._wake.set()

    async def close(self) -> None:
        """The server removes the consumer once it has been idle."""
        unsubscribe, self._unsubscribe = self._unsubscribe, None
        if unsubscribe:
            with suppress(NatsError):
                await unsubscribe()

    async def _is_missing(self) -> bool:
        """A user's stream that does not exist has no backlog, and must not hold up the ticks."""
        if self._shard.foreign:
            info = await patiently(lambda: self._bus.stream_info(self._shard.stream))
            self.is_missing = info is None
        if self.is_missing:
            self.caught_up_to = time.time()
            await asyncio.sleep(PULL_SECONDS)
        return self.is_missing

    async def _start(self) -> None:
        await self.close()
        self._consumer, self._received, self._wanted, self._delivered = "", _Received(), 0, 0
        self._reconnects = self._bus.reconnects
        shard, name = self._shard, f"{self._shard.service}-{secrets.token_hex(6)}"
        config = {
            "name": name,
            "ack_policy": "none",
            "mem_storage": True,
            "num_replicas": 1,
            "inactive_threshold": CONSUMER_IDLE_SECONDS * 10**9,
            "filter_subject": shard.subject or "",
            **await self._starting_point(),
        }
        request = {"stream_name": shard.stream, "config": config}
        await self._bus.api(f"CONSUMER.CREATE.{shard.stream}.{name}", request)
        self._inbox = self._bus.client.new_inbox()
        self._unsubscribe = await self._bus.client.subscribe_raw(
            self._inbox, self._on_message, on_run=self._on_run
        )
        self._consumer = name

    async def _starting_point(self) -> dict[str, Any]:
        """A checkpoint can outlive the end of its log, as after a power cut. Then time decides."""
        position, stream = self.position, self._shard.stream
        state = (await self._bus.api(f"STREAM.INFO.{stream}"))["state"]
        if position.sequence:
            last_read = await self._bus.get(stream, position.sequence)
            replaced = last_read and abs(last_read.time - position.arrival) > SAME_TIME_SECONDS
            if replaced or state["last_seq"] < position.sequence:
                log.error(
                    "%s lost messages up to %d; reading on by time", stream, position.sequence
                )
                self.rewinds += 1
                self.position = position = Position(0, position.arrival, position.epoch + 1)
        if position.sequence:
            return {"deliver_policy": "by_start_sequence", "opt_start_seq": position.sequence + 1}
        start = datetime.fromtimestamp(position.arrival + SAME_TIME_SECONDS, UTC)
        return {"deliver_policy": "by_start_time", "opt_start_time": start.isoformat()}

    async def _pull(self) -> None:
        if self._consumer and not self._wanted:
            self._wanted, self._pulled_at = PULL_MESSAGES, time.time()
            subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._shard.stream}.{self._consumer}"
            with suppress(NatsError):  # it will be overdue
                await self._bus.client.publish(subject, _PULL, self._inbox)

    def _on_run(self, subjects: list[bytes], replies: list[bytes], payloads: list[bytes]) -> None:
        received = self._received
        received.subjects += subjects
        received.replies += replies
        received.payloads += payloads
        self._wanted -= len(payloads)
        self._wake.set()

    def _on_message(self, subject: bytes, reply: bytes, data: bytes, headers: bytes | None) -> None:
        if reply:
            if headers:
                self._received.headers[len(self._received)] = headers
            self._on_run([subject], [reply], [data])
            return
        status = (headers or b"").split(b"\r\n")[0]
        if b" 408" in status:
            if self._wanted == PULL_MESSAGES and not self._received:
                self.caught_up_to, self.backlog = self._pulled_at + PULL_SECONDS, 0
        elif b"MaxBytes" not in status and b"Batch Completed" not in status:
            self._consumer = ""
            asyncio.get_running_loop().call_later(RETRY_SECONDS_MAX, self._wake.set)
            return
        self._wanted = 0
        self._wake.set()

    def _as_messages(self, received: _Received) -> Messages | None:
        replies = received.replies
        # A reply subject ends in: deliveries, stream sequence, consumer sequence, time, pending.
        prefix = replies[0].rsplit(b".", 5)[0] + b"."
        numbers = np.fromstring(b".".join(replies).replace(prefix, b""), np.int64, sep=".")
        _, sequences, delivered, nanoseconds, pending = numbers.reshape(-1, 5).T
        self._delivered += len(received)
        if delivered[-1] != self._delivered:
            self._consumer = ""
            return None
        arrivals, last = nanoseconds / 1e9, int(sequences[-1])
        if self.position.sequence and not self._shard.foreign:
            self._note_lost(last - self.position.sequence - len(received))
        self.position = Position(last, float(arrivals[-1]), self.position.epoch)
        self.caught_up_to = max(self.caught_up_to, self.position.arrival)
        self.backlog = int(pending[-1])
        return Messages(
            b" ".join(received.subjects).decode(errors="replace").split(" "),
            received.payloads,
            sequences.copy(),
            arrivals,
            {index: parse_headers(block) for index, block in received.headers.items()},
        )

    def _note_lost(self, count: int) -> None:
        if count > 0:
            self.lost += count
            metrics.LOST.labels(self._shard.service).inc(count)
            log.error("%s: %d messages left %s unread", self._shard.id, count, self._shard.stream)
