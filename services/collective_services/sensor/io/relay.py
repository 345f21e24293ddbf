"""Copies what is published on sources' subjects into the input stream.

The sensor is one more subscriber, so other subscribers lose nothing. One replica subscribes at a
time, since two would shuffle a series' readings. While they change over, a queue group keeps a
message from being copied twice.
"""

import asyncio
import time
from functools import partial

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.tasks import forever, until_one_ends
from collective_ai.runtime.shards.members import Members
from collective_ai.runtime.telemetry import metrics
from collective_services.sensor.io.forwarder import Forwarder
from collective_services.sensor.retained import Retained

# With our prefix and a reply subject, this keeps within the server's 4 KiB for a protocol line.
SUBJECT_BYTES_MAX = 1024
TURN_CHECK_SECONDS = 0.05
_FROM_MQTT = b"Nmqtt-Pub"  # the header that nats-server's MQTT listener adds


class Relay:
    def __init__(self, bus: Bus, members: Members) -> None:
        self._bus, self._members, subjects = bus, members, bus.subjects
        self._watched = {
            f"{subjects.relayed}.{source.key}": source.subject
            for source in bus.settings.sources
            if source.subject and not source.stream
        }
        self._forwarder = Forwarder(bus)
        self._retained = Retained()
        # A wide pattern must not feed our own traffic, or the server's, back in.
        own = [subjects.internal, subjects.readings, subjects.predictions, subjects.gaps]
        own += [subjects.incidents, subjects.models, subjects.rejects, subjects.forecasts]
        self._never = (b"$", b"_INBOX.", *(f"{root}.".encode() for root in own))

    async def run(self) -> None:
        if not self._watched:
            await forever()
        bridge = f"{self._bus.subjects.internal}.bridge"
        await self._bus.client.subscribe_raw(bridge, self._on_bridge)
        await until_one_ends(self._forwarder.run(), self._take_turns())

    async def _take_turns(self) -> None:
        subscribe = self._bus.client.subscribe_raw
        while True:
            while not self._is_first():
                await asyncio.sleep(TURN_CHECK_SECONDS)
            endings = [
                await subscribe(subject, partial(self._on_message, root), queue=root)
                for root, subject in self._watched.items()
            ]
            while self._is_first():
                await asyncio.sleep(TURN_CHECK_SECONDS)
            for unsubscribe in endings:
                await unsubscribe()

    def _is_first(self) -> bool:
        """A replica that is leaving carries on to its end, while the next one joins in."""
        staying = (beat for beat in self._members.alive("sensor") if not beat["leaving"])
        return all(self._members.id <= beat["id"] for beat in staying)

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
        else:
            self._forwarder.put(relayed, payload)

    def _is_no_news(self, subject: str, payload: bytes) -> bool:
        return self._retained.is_no_news(subject, bytes(payload), time.monotonic())

    def _on_bridge(self, subject: bytes, reply: bytes, state: bytes, headers: bytes | None) -> None:
        if state == b"1":
            self._retained.bridge_connected(time.monotonic())
