"""Asks Sparkplug nodes for their births. It is all that Collective ever sends to a device."""

import time
from collections.abc import Iterable
from contextlib import suppress

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_services.sensor.rows import RebirthRequest

#: In a backlog, the birth may already be further on in the log.
AGE_SECONDS_MAX = 60.0


async def request_rebirths(bus: Bus, requests: Iterable[RebirthRequest]) -> None:
    for request in requests:
        if time.time() - request.arrival < AGE_SECONDS_MAX:
            with suppress(NatsError):
                await bus.client.publish(request.subject, request.payload)
