"""Appends relayed messages to the input stream, and holds them while it is full or out of reach."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import NamedTuple
from uuid import uuid4

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import REQUEST_SECONDS, Bus
from collective_ai.runtime.nats.tasks import RETRY_SECONDS_MAX
from collective_ai.runtime.telemetry.refusals import count_refusal
from collective_services.sensor.limits import MESSAGE_BYTES_MAX
from collective_services.sensor.retained import RETAINED_HEADER
from collective_services.sensor.sources import RECEIVED_HEADER

BYTES_WAITING_MAX = 64 * 1024**2
WINDOW_MESSAGES = 500  # sent before their acknowledgements are awaited
# A message that waited longer carries its time of receipt, so that a backlog is not one burst.
DELAYED_SECONDS = 1.0
_OVERHEAD_BYTES = 200  # of a message, in memory or with its header


class _QueuedMessage(NamedTuple):
    subject: str
    payload: bytes
    received: float
    may_be_retained: bool

    @property
    def size(self) -> int:
        return _OVERHEAD_BYTES + len(self.subject) + len(self.payload)


class Forwarder:
    def __init__(self, bus: Bus) -> None:
        self._client = bus.client
        self._inbox = f"{bus.subjects.inbox}.sensor.{uuid4().hex}"
        self._waiting: deque[_QueuedMessage] = deque()
        self._bytes_waiting = self._sent = 0
        self._unacked: set[int] = set()
        self._stored: set[int] = set()
        self._has_work, self._all_acked = asyncio.Event(), asyncio.Event()

    def put(self, subject: str, payload: bytes, may_be_retained: bool = False) -> None:
        if len(payload) > MESSAGE_BYTES_MAX:
            count_refusal("too_large", subject, f"a message is at most {MESSAGE_BYTES_MAX} bytes")
        elif self._bytes_waiting > BYTES_WAITING_MAX:
            count_refusal("overloaded", subject, "too many messages wait for the input stream")
        else:
            message = _QueuedMessage(subject, payload, time.time(), may_be_retained)
            self._waiting.append(message)
            self._bytes_waiting += message.size
            self._has_work.set()

    async def run(self) -> None:
        await self._client.subscribe_raw(f"{self._inbox}.*", self._on_ack)
        count = WINDOW_MESSAGES
        while True:
            while not self._waiting:
                self._has_work.clear()
                await self._has_work.wait()
            window = [self._waiting.popleft() for _ in range(min(count, len(self._waiting)))]
            refused = await self._send(window)
            self._waiting.extendleft(reversed(refused))
            self._bytes_waiting -= sum(m.size for m in window) - sum(m.size for m in refused)
            # The oldest is tried alone, so that no smaller one overtakes it.
            count = 1 if refused else WINDOW_MESSAGES
            if refused:
                await asyncio.sleep(RETRY_SECONDS_MAX)

    async def _send(self, window: list[_QueuedMessage]) -> list[_QueuedMessage]:
        """Returns the messages to send again. One whose ack was lost is then stored twice."""
        if not self._client.is_connected:
            return window
        numbered = dict(enumerate(window, self._sent))
        self._sent += len(window)
        self._unacked, self._stored = set(numbered), set()
        self._all_acked.clear()
        with suppress(NatsError, TimeoutError):
            for number, message in numbered.items():
                reply, headers = f"{self._inbox}.{number}", self._headers(message)
                await self._client.publish(message.subject, message.payload, reply, headers)
            async with asyncio.timeout(REQUEST_SECONDS):
                await self._all_acked.wait()
        return [message for number, message in numbered.items() if number not in self._stored]

    def _headers(self, message: _QueuedMessage) -> dict[str, str] | None:
        headers = {RETAINED_HEADER: "true"} if message.may_be_retained else {}
        if time.time() - message.received > DELAYED_SECONDS:
            headers[RECEIVED_HEADER] = repr(message.received)
        return headers if headers and message.size <= self._client.max_payload else None

    def _on_ack(self, subject: bytes, reply: bytes, ack: bytes, headers: bytes | None) -> None:
        """An empty reply means that no stream listens yet."""
        number = int(subject.rpartition(b".")[2])
        if ack and b'"error"' not in ack:
            self._stored.add(number)
        self._unacked.discard(number)
        if not self._unacked:
            self._all_acked.set()
