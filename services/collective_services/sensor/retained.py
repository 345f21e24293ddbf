"""Tells a retained MQTT value that is delivered again from a new reading.

Mosquitto's bridge announces each connection, and then sends every retained value. nats-server
does not pass the retain flag on. So the first delivery on a topic just after such an announcement
is in doubt. The relay drops it if it equals the last one that it relayed. Otherwise it is marked
for the predictor, which knows each series' last value even after a restart.
"""

import math

from collective_ai.runtime.protocol.messages import Messages
from collective_services.sensor.naming.mqtt import MQTT_HEADER

RETAINED_HEADER = "Collective-Retained"
REDELIVERY_SECONDS = 10.0
TOPICS_MAX = 1_000_000


class RetainedFilter:
    def __init__(self) -> None:
        self._last: dict[int, int] = {}  # hashes, of topic and of payload
        self._delivered: set[int] = set()  # topics, since the latest announcement
        self._repeated: set[int] = set()
        self._connected_at = -math.inf

    def bridge_connected(self, now: float) -> None:
        self._connected_at = now
        self._delivered.clear()
        self._repeated.clear()

    def is_in_doubt(self, topic: str, now: float) -> bool:
        """Take in a delivery. True for a topic's first one just after a bridge connected."""
        if not self._just_connected(now) or hash(topic) in self._delivered:
            return False
        self._delivered.add(hash(topic))
        return True

    def is_redundant(self, topic: str, payload: bytes, now: float) -> bool:
        """True for a repeat, once per topic and connection, and for a value's deletion."""
        key, digest = hash(topic), hash(payload)
        is_same = self._last.get(key) == digest and key not in self._repeated
        if is_same and self._just_connected(now):
            self._repeated.add(key)
            return True
        if len(self._last) >= TOPICS_MAX:
            self._last.clear()
        self._last[key] = digest
        return not payload

    def mark_doubtful(self, messages: Messages) -> None:
        """For topics that a stream takes directly, which the relay never sees."""
        for index, headers in messages.headers.items():
            topic, arrival = messages.subjects[index], float(messages.arrivals[index])
            if MQTT_HEADER in headers and self.is_in_doubt(topic, arrival):
                headers[RETAINED_HEADER] = "true"

    def _just_connected(self, now: float) -> bool:
        return abs(now - self._connected_at) < REDELIVERY_SECONDS
