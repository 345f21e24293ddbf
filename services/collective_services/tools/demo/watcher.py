"""Prints gaps on the demo's terminal as they are published."""

import nats
import orjson

from collective_ai.runtime.nats.connection import connect_options
from collective_ai.runtime.settings import Settings


async def print_gaps(settings: Settings, nats_url: str) -> None:
    async def quietly(_: Exception) -> None:
        """The server goes away when the demo stops."""

    options = connect_options(settings.nats) | {"servers": nats_url.split(",")}
    client = await nats.connect(**options, error_cb=quietly)
    subscription = await client.subscribe(f"{settings.subjects.gaps}.>")
    async for message in subscription.messages:
        gap = orjson.loads(message.data)
        line = f"gap  {gap['ts']}  {gap['severity']:<8} {gap['kind']:<10} "
        line += f"{gap['room']} {gap['event_type']}"
        if isinstance(gap["predicted"], float) and isinstance(gap["actual"], float):
            line += f": expected {gap['predicted']:.4g}, got {gap['actual']:.4g}"
        print(line, flush=True)
