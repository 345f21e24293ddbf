"""Copies what is published on sources' subjects into the input stream.

The sensor is one more subscriber, so other subscribers lose nothing. Its replicas share a queue
group, so each message is copied once.
"""

import asyncio
import time
from functools import partial
from uuid import uuid4

from nats.errors import Error as NatsError

from collective_ai import metrics
from collective_ai.bus.connection import Bus
from collective_services.sensor.retained import Retained

BYTES_WAITING_MAX = 64 * 1024**2
# With our prefix and a reply subject, this keeps within the server's 4 KiB for a protocol line.
SUBJECT_BYTES_MAX = 1024
_OVERHEAD_BYTES = 200  # of a waiting message
_FROM_MQTT = b"Nmqtt-Pub"  # the header that nats-server's MQTT listener adds


class Relay:
    def __init__(self, bus: Bus) -> None:
        self._bus, subjects = bus, bus.subjects
        self._inbox = f"{subjects.inbox}.sensor.{uuid4().hex}"
        self._waiting: asyncio.Queue[tuple[str, bytes]] = asyncio.Queue()
        self._bytes_waiting = 0
        self._retained = Retained()
        # A wide pattern must not feed our own traffic, or the server's, back in.
        own = [subjects.internal, subjects.readings, subjects.predictions, subjects.gaps]
        own += [subjects.incidents, subjects.models, subjects.rejects, subjects.forecasts]
        self._never = (b"$", b"_INBOX.", *(f"{root}.".encode() for root in own))

    async def run(self) -> None:
        client, subjects = self._bus.client, self._bus.subjects
        watched = {
            s.key: s.subject for s in self._bus.settings.sources if s.subject and not s.stream
        }
        if watched:
            await client.subscribe_raw(self._inbox, self._on_stored)
            await client.subscribe_raw(f"{subjects.internal}.bridge", self._on_bridge)
        for key, subject in watched.items():
            root = f"{subjects.relayed}.{key}"
            await client.subscribe_raw(subject, partial(self._on_message, root), queue=root)
        while True:
            subject, payload = await self._waiting.get()
            self._bytes_waiting -= _OVERHEAD_BYTES + len(subject) + len(payload)
            try:
                await client.publish(subject, payload, self._inbox)
            except NatsError:
                metrics.REJECTED.labels("overloaded").inc()

    def _on_message(
        self, root: str, subject: bytes, reply: bytes, payload: bytes, headers: bytes | None
    ) -> None:
        if subject.startswith(self._never):
            return
        relayed = f"{root}.{subject.decode(errors='replace')}"
        if len(subject) > SUBJECT_BYTES_MAX:
            metrics.REJECTED.labels("bad_name").inc()
        elif headers and _FROM_MQTT in headers and self._is_no_news(relayed, payload):
            metrics.SKIPPED.labels("retained").inc()
        elif self._bytes_waiting > BYTES_WAITING_MAX:
            metrics.REJECTED.labels("overloaded").inc()
        else:
            self._bytes_waiting += _OVERHEAD_BYTES + len(relayed) + len(payload)
            self._waiting.put_nowait((relayed, payload))

    def _is_no_news(self, subject: str, payload: bytes) -> bool:
        return self._retained.is_no_news(subject, bytes(payload), time.monotonic())

    def _on_bridge(self, subject: bytes, reply: bytes, state: bytes, headers: bytes | None) -> None:
        if state == b"1":
            self._retained.bridge_connected(time.monotonic())

    def _on_stored(self, subject: bytes, reply: bytes, ack: bytes, headers: bytes | None) -> None:
        """A source's publisher waits for no answer, so what a full stream refuses is lost."""
        if not ack or b'"error"' in ack:
            metrics.REJECTED.labels("overloaded").inc()
