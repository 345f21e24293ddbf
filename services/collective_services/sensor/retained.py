"""Tells a retained MQTT value that is delivered again from a new reading.

Mosquitto's bridge announces each connection, and then sends every retained value. nats-server
does not pass the retain flag on. So a delivery is taken for a repeat if it follows such an
announcement closely and equals the last one on its topic.
"""

import math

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

    def is_redundant(self, topic: str, payload: bytes, now: float) -> bool:
        """True for a repeat, once per topic and connection, and for a value's deletion."""
        key, digest = hash(topic), hash(payload)
        just_connected = now - self._connected_at < REDELIVERY_SECONDS
        if just_connected and self._last.get(key) == digest and key not in self._repeated:
            self._repeated.add(key)
            return True
        if len(self._last) >= TOPICS_MAX:
            self._last.clear()
        self._last[key] = digest
        return not payload
