"""Reads a stream in order from a position.

Nothing is acknowledged. The position is saved with the state that it reflects, and a new consumer
starts there. So every fault has one remedy: start a new consumer at the current position.

One pull request is open at a time. Its messages arrive on a plain subscription, which costs a
fifth of what nats-py's `fetch` does, and a status message ends it.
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

from collective_ai.runtime.nats.connection import Bus, parse_headers
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.tasks import RETRY_SECONDS_MAX, retry_forever
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.telemetry import metrics

log = logging.getLogger(__name__)

PULL_MESSAGES, PULL_BYTES = 16_384, 4 * 2**20
# A pull that expires empty proves that the reader has caught up, so this is also how often an idle
# sensor can tick.
PULL_SECONDS = 1.0
# The server sends no status if a pull's messages add up to exactly `PULL_BYTES`. So a pull counts
# as expired after this long, even without one.
PULL_TIMEOUT_SECONDS = 1.05 * PULL_SECONDS
FILL_SECONDS_MAX, FILL_POLL_SECONDS = 0.1, 0.001
# A consumer that has replied to no pull for this long is replaced. In a cluster, its node may
# have gone down.
CONSUMER_TIMEOUT_SECONDS = 3.0
# The server deletes a consumer that has had no pull for this long.
CONSUMER_IDLE_SECONDS = 30
# Stored times have nanoseconds; a float keeps about a quarter of a microsecond.
SAME_TIME_SECONDS = 2e-6
_PULL_MANY = {"batch": PULL_MESSAGES, "max_bytes": PULL_BYTES, "expires": int(PULL_SECONDS * 1e9)}
# For a message over `PULL_BYTES`, which no ordinary pull would ever bring.
_PULL_ONE = {"batch": 1, "expires": _PULL_MANY["expires"]}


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
        self.skipped_bytes = 0  # about what a filter has passed over; the caller resets it
        self.lost = 0  # messages that were deleted from the stream unread
        self.rewinds = 0  # times that the stream lost messages which had been read
        self.is_missing = False
        self._bus, self._shard = bus, shard
        self._consumer = self._inbox = ""
        self._unsubscribe: Any = None
        self._reconnects = 0
        # Of the current consumer's messages, how many have arrived and how many `read` returned.
        self._delivered = self._returned = 0
        self._received = _Received()
        self._wanted = 0  # messages that the latest pull may still bring
        self._pull_reply = b""
        self._is_next_oversized = False
        self._pulled_at = self._awaiting_reply_since = 0.0
        self._wake = asyncio.Event()

    async def read(self, wait_seconds: float | None = None) -> Messages | None:
        """The messages that have arrived. None when a pull expires."""
        if not self._consumer or self._reconnects != self._bus.reconnects:
            if await self._is_missing():
                return None
            await retry_forever(self._start)
        if not self._received:
            self._wake.clear()
            await self._pull()
            until_expired = max(0.01, self._pulled_at + PULL_TIMEOUT_SECONDS - time.time())
            wait_seconds = min(wait_seconds or until_expired, until_expired)
            timer = asyncio.get_running_loop().call_later(wait_seconds, self._wake.set)
            await self._wake.wait()
            timer.cancel()
        if not self._received:
            if 0 < self._awaiting_reply_since < time.time() - CONSUMER_TIMEOUT_SECONDS:
                self._consumer = ""
            return None
        if self.backlog >= PULL_MESSAGES:
            await self._let_pull_fill()
        received, self._received = self._received, _Received()
        if await self._pull():
            await asyncio.sleep(0)  # flush the request, so that the server works while we do
        messages = self._as_messages(received)
        if not messages or not await self._is_complete(messages):
            return None
        last, arrival = int(messages.sequences[-1]), float(messages.arrivals[-1])
        self.position = Position(last, arrival, self.position.epoch)
        self.caught_up_to = max(self.caught_up_to, arrival)
        return messages

    def interrupt(self) -> None:
        self._wake.set()

    async def close(self) -> None:
        """The server removes the consumer once it has been idle."""
        unsubscribe, self._unsubscribe = self._unsubscribe, None
        if unsubscribe:
            with suppress(NatsError):
                await unsubscribe()

    async def _let_pull_fill(self) -> None:
        """In a backlog the rest of a pull is on its way, and large steps cost less."""
        deadline = time.monotonic() + FILL_SECONDS_MAX
        while self._wanted > 0 and time.monotonic() < deadline:
            await asyncio.sleep(FILL_POLL_SECONDS)

    async def _is_missing(self) -> bool:
        """A user's stream that does not exist has no backlog, and must not hold up the ticks."""
        if self._shard.foreign:
            info = await retry_forever(lambda: self._bus.stream_info(self._shard.stream))
            self.is_missing = info is None
        if self.is_missing:
            self.caught_up_to = time.time()
            await asyncio.sleep(PULL_SECONDS)
        return self.is_missing

    async def _start(self) -> None:
        await self.close()
        self._consumer, self._received = "", _Received()
        self._wanted = self._delivered = self._returned = 0
        self._reconnects, self._awaiting_reply_since = self._bus.reconnects, 0.0
        shard, name = self._shard, f"{self._shard.service}-{secrets.token_hex(6)}"
        config = {
            "name": name,
            "ack_policy": "none",
            "mem_storage": True,
            "num_replicas": 1,
            "inactive_threshold": CONSUMER_IDLE_SECONDS * 10**9,
            **await self._starting_point(),
            "filter_subjects": await self._subjects_to_read(),
        }
        request = {"stream_name": shard.stream, "config": config}
        await self._bus.api(f"CONSUMER.CREATE.{shard.stream}.{name}", request)
        self._inbox = self._bus.client.new_inbox()
        self._unsubscribe = await self._bus.client.subscribe_raw(
            f"{self._inbox}.*", self._on_message, on_run=self._on_run
        )
        self._consumer = name

    async def _subjects_to_read(self) -> list[str]:
        """A new consumer's filter. Empty for all subjects."""
        return [self._shard.subject] if self._shard.subject else []

    async def _is_complete(self, messages: Messages) -> bool:
        """Whether these may follow the position: nothing that can still be read lies between."""
        if self.position.sequence and not self._shard.foreign:
            self._count_lost(int(messages.sequences[-1]) - self.position.sequence - len(messages))
        return True

    def _on_caught_up(self, until: float) -> None:
        self.caught_up_to, self.backlog = until, 0

    async def _starting_point(self) -> dict[str, Any]:
        """Where a new consumer starts: after the last sequence read, if the log still has it.

        A power cut can lose the end of a log and keep a later checkpoint. The sequences are then
        used again, so the consumer starts after the time of the last message read.
        """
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

    async def _pull(self) -> bool:
        """Send a pull request unless one is still open. Returns whether it sent one."""
        now = time.time()
        is_open = self._wanted > 0 and 0 <= now - self._pulled_at < PULL_TIMEOUT_SECONDS
        if is_open or not self._consumer:
            return False
        pull = _PULL_ONE if self._is_next_oversized else _PULL_MANY
        self._wanted, self._pulled_at, self._is_next_oversized = pull["batch"], now, False
        self._awaiting_reply_since = self._awaiting_reply_since or now
        # A status comes back on this subject, which tells `_on_status` about the pull that it ends.
        reply = f"{self._inbox}.{self._delivered}_{int(now * 1e6)}"
        self._pull_reply = reply.encode()
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._shard.stream}.{self._consumer}"
        with suppress(NatsError):  # the consumer then times out, and is replaced
            await self._bus.client.publish(subject, orjson.dumps(pull), reply)
        return True

    def _on_run(self, subjects: list[bytes], replies: list[bytes], payloads: list[bytes]) -> None:
        """Consecutive messages without headers, which the client parses in one go."""
        received = self._received
        received.subjects += subjects
        received.replies += replies
        received.payloads += payloads
        self._wanted -= len(payloads)
        self._delivered += len(payloads)
        self._awaiting_reply_since = 0.0
        self._wake.set()

    def _on_message(self, subject: bytes, reply: bytes, data: bytes, headers: bytes | None) -> None:
        if reply:
            if headers:
                self._received.headers[len(self._received)] = headers
            self._on_run([subject], [reply], [data])
        else:
            self._on_status(subject, (headers or b"").split(b"\r\n")[0])

    def _on_status(self, subject: bytes, status: bytes) -> None:
        """The server has ended a pull: it expired (408), it is full, or the consumer is gone."""
        self._awaiting_reply_since = 0.0
        delivered, pulled_microseconds = map(int, subject.rpartition(b".")[2].split(b"_"))
        if b" 408" in status:
            if delivered == self._returned == self._delivered:
                self._on_caught_up(pulled_microseconds / 1e6 + PULL_SECONDS)
        elif b"MaxBytes" in status:
            self._is_next_oversized = delivered == self._delivered
        elif b"Batch Completed" not in status:
            self._consumer = ""
            asyncio.get_running_loop().call_later(RETRY_SECONDS_MAX, self._wake.set)
            return
        if subject == self._pull_reply:
            self._wanted = 0
        self._wake.set()

    def _as_messages(self, received: _Received) -> Messages | None:
        replies = received.replies
        # A reply subject ends in: deliveries, stream sequence, consumer sequence, time, pending.
        prefix = replies[0].rsplit(b".", 5)[0] + b"."
        numbers = np.fromstring(b".".join(replies).replace(prefix, b""), np.int64, sep=".")
        _, sequences, delivered, nanoseconds, pending = numbers.reshape(-1, 5).T
        if delivered[-1] != self._returned + len(received):  # some were dropped on the way here
            self._consumer = ""
            return None
        self._returned += len(received)
        self.backlog = int(pending[-1])
        return Messages(
            b" ".join(received.subjects).decode(errors="replace").split(" "),
            received.payloads,
            sequences.copy(),
            nanoseconds / 1e9,
            {index: parse_headers(block) for index, block in received.headers.items()},
        )

    def _count_lost(self, count: int) -> None:
        if count > 0:
            self.lost += count
            metrics.LOST.labels(self._shard.service).inc(count)
            log.error("%s: %d messages left %s unread", self._shard.id, count, self._shard.stream)
