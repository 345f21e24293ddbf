"""Tells a retained MQTT value that is delivered again from a new reading.

Mosquitto's bridge announces each connection, and then sends every retained value. nats-server
does not pass the retain flag on. So a delivery is taken for a repeat if it follows such an
announcement closely and equals the last one on its topic. If this sensor has not seen the topic,
as after a restart, it marks the delivery for the predictor, which knows the series' last value.
"""

import math

RETAINED_HEADER = "Collective-Retained"
REDELIVERY_SECONDS = 10.0
TOPICS_MAX = 1_000_000


class RetainedFilter:
    def __init__(self) -> None:
        self._last: dict[int, int] = {}  # hashes, of topic and of payload
        self._repeated: set[int] = set()
        self._connected_at = -math.inf

    def bridge_connected(self, now: float) -> None:
        self._connected_at = now
        self._repeated.clear()

    def cannot_tell(self, topic: str, now: float) -> bool:
        """True for a delivery that may be a repeat of one from before this sensor's memory."""
        return self._just_connected(now) and hash(topic) not in self._last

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

    def _just_connected(self, now: float) -> bool:
        return now - self._connected_at < REDELIVERY_SECONDS
