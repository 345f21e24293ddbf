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
from collective_ai.runtime.telemetry.refusals import count_refusal
from collective_services.sensor.formats.sparkplug.sessions import BRIDGE
from collective_services.sensor.io.forwarder import Forwarder
from collective_services.sensor.naming.mqtt import MQTT_HEADER, respell_dots
from collective_services.sensor.retained import RetainedFilter
from collective_services.sensor.sources import relayed_sources

# With our prefix and a reply subject, this keeps within the server's 4 KiB for a protocol line.
SUBJECT_BYTES_MAX = 1024
LEADER_CHECK_SECONDS = 0.05
_FROM_MQTT = MQTT_HEADER.encode()


class Relay:
    def __init__(self, bus: Bus, members: Members, retained: RetainedFilter) -> None:
        self._bus, self._members, subjects = bus, members, bus.subjects
        self._watched = {
            f"{subjects.relayed}.{source.key}": source.subject
            for source in relayed_sources(bus.settings)
            if source.subject
        }
        self._bridge_subjects = [
            f"{subjects.relayed}.{source.key}.{BRIDGE}"
            for source in relayed_sources(bus.settings)
            if source.format == "sparkplug"
        ]
        self._forwarder = Forwarder(bus)
        self._retained = retained
        # A wide pattern must not feed our own traffic, or the server's, back in.
        own = [subjects.internal, subjects.readings, subjects.predictions, subjects.gaps]
        own += [subjects.outcomes]
        own += [subjects.incidents, subjects.models, subjects.rejects, subjects.forecasts]
        self._ignored_prefixes = (b"$", b"_INBOX.", *(f"{root}.".encode() for root in own))

    async def run(self) -> None:
        bridge = f"{self._bus.subjects.internal}.bridge"
        await self._bus.client.subscribe_raw(bridge, self._on_bridge)
        if not self._watched:
            await forever()
        await until_one_ends(self._forwarder.run(), self._subscribe_while_leader())

    async def _subscribe_while_leader(self) -> None:
        subscribe = self._bus.client.subscribe_raw
        while True:
            while not self._is_leader():
                await asyncio.sleep(LEADER_CHECK_SECONDS)
            unsubscribers = [
                await subscribe(subject, partial(self._on_message, root), queue=root)
                for root, subject in self._watched.items()
            ]
            while self._is_leader():
                await asyncio.sleep(LEADER_CHECK_SECONDS)
            for unsubscribe in unsubscribers:
                await unsubscribe()

    def _is_leader(self) -> bool:
        """The lowest id leads. A stopping replica keeps its subscription, so nothing is lost."""
        staying = (beat for beat in self._members.alive("sensor") if not beat["leaving"])
        return all(self._members.id <= beat["id"] for beat in staying)

    def _on_message(
        self, root: str, subject: bytes, reply: bytes, payload: bytes, headers: bytes | None
    ) -> None:
        if subject.startswith(self._ignored_prefixes):
            return
        relayed = f"{root}.{subject.decode(errors='replace')}"
        if from_mqtt := bool(headers and _FROM_MQTT in headers):
            relayed = respell_dots(relayed)
        may_be_retained = from_mqtt and self._retained.is_in_doubt(relayed, time.time())
        if len(subject) > SUBJECT_BYTES_MAX:
            count_refusal("bad_name", relayed, f"a subject is at most {SUBJECT_BYTES_MAX} bytes")
        elif from_mqtt and self._retained.is_redundant(relayed, bytes(payload), time.time()):
            metrics.SKIPPED.labels("retained").inc()
        else:
            self._forwarder.put(relayed, payload, may_be_retained)

    def _on_bridge(self, subject: bytes, reply: bytes, state: bytes, headers: bytes | None) -> None:
        if state == b"1":
            self._retained.bridge_connected(time.time())
        if state in (b"0", b"1") and self._is_leader():  # The first is the bridge's will.
            for relayed in self._bridge_subjects:
                self._forwarder.put(relayed, bytes(state))
