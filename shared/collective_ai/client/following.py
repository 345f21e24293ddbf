"""Reading a public stream from where one left off."""

import asyncio
import re
from collections.abc import AsyncGenerator
from typing import Any

import orjson

from collective_ai.core.arguments import require_number
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import Position, Reader
from collective_ai.runtime.nats.tasks import stop


class Message(dict[str, Any]):
    """A gap, or a change to an incident. Pass its `cursor` as `after` to go on from the next."""

    cursor: str


def position_of(after: str | None, since: float | None) -> Position:
    if after is None:
        return Position(0, 0.0 if since is None else require_number("since", since, 0.0))
    # The time lets a reader find its place in a stream that was restored or made anew.
    match = re.fullmatch(r"(\d+)@(\d+\.\d+)", str(after))
    if not match:
        raise ValueError(f"after must be the cursor of a message, not {after!r}")
    return Position(int(match[1]), float(match[2]))


async def follow(
    bus: Bus, stream: str, subject: str, position: Position
) -> AsyncGenerator[Message, None]:
    """Outlasts restarts of the server, and ends when the connection is closed."""
    if await bus.stream_info(stream) is None:
        raise ConnectionError(f"there is no stream {stream}: is Collective running there?")
    reader = Reader(bus, Shard("client", stream, stream, foreign=True, subject=subject), position)
    closed = asyncio.ensure_future(bus.closed.wait())
    reading: asyncio.Task[Any] = closed
    try:
        while not closed.done():
            reading = asyncio.ensure_future(reader.read())
            await asyncio.wait([reading, closed], return_when=asyncio.FIRST_COMPLETED)
            if reading.done() and (messages := reading.result()):
                columns = messages.payloads, messages.sequences.tolist(), messages.arrivals.tolist()
                for payload, sequence, arrival in zip(*columns, strict=True):
                    message = Message(orjson.loads(payload))
                    message.cursor = f"{sequence}@{arrival!r}"
                    yield message
    finally:
        await stop(reading, closed)
        await reader.close()
