"""Finds out when the server drops publishes because the input stream's queue is full.

A plain publisher is not told, and the server keeps no count. So probes join the same queue. The
server refuses each without storing it: for its header, or with another code if it is dropping.
"""

import asyncio
import time
from contextlib import suppress

import orjson
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.telemetry import metrics

#: The shipped queue takes many seconds to fill, and as long to empty.
PROBE_SECONDS = 0.1
WARNING_SECONDS = 3600.0
_REFUSE = {"Nats-Expected-Stream": "(none)"}
_TOO_MANY_REQUESTS = 429


class OverrunProbe:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._dropped, self._warn_until = 0, 0.0

    async def run(self) -> None:
        client = self._bus.client
        replies = await client.subscribe(client.new_inbox(), cb=self._take_reply)
        try:
            while True:
                await asyncio.sleep(PROBE_SECONDS)
                if client.is_connected:
                    with suppress(NatsError):
                        subject = self._bus.subjects.filler
                        await client.publish(subject, b"", replies.subject, _REFUSE)
        finally:
            with suppress(NatsError):
                await replies.unsubscribe()

    def warnings(self) -> list[str]:
        if time.monotonic() >= self._warn_until:
            return []
        return [
            f"NATS was overrun for about {self._dropped * PROBE_SECONDS:.1f} s, and dropped the "
            "plain publishes of that time: publish with JetStream, or raise max_buffered_msgs"
        ]

    async def _take_reply(self, reply: Msg) -> None:
        if orjson.loads(reply.data or b"{}").get("error", {}).get("code") == _TOO_MANY_REQUESTS:
            self._dropped = self._dropped + 1 if self.warnings() else 1
            self._warn_until = time.monotonic() + WARNING_SECONDS
            metrics.LOST.labels("sensor").inc()
