"""Reads what a stream holds now, and then stops."""

import asyncio
from collections.abc import AsyncGenerator

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.reader import SAME_TIME_SECONDS, Position, Reader

READ_SECONDS = 10.0


async def stored_messages(
    bus: Bus, stream: str, subject: str, since: float = 0.0, last_sequence: int = 2**63
) -> AsyncGenerator[tuple[str, int, bytes], None]:
    """The subject, sequence and payload of each message that was stored after `since`."""
    newest = await bus.get(stream, subject)
    if not newest or newest.time <= since + 2 * SAME_TIME_SECONDS:
        return
    end = min(newest.sequence, last_sequence)
    shard = Shard("focus", "stored", stream, foreign=True, subject=subject)
    reader = Reader(bus, shard, Position(0, since))
    try:
        while reader.position.sequence < end:
            async with asyncio.timeout(READ_SECONDS):
                while not (messages := await reader.read()):
                    pass
            sequences = messages.sequences.tolist()
            for message in zip(messages.subjects, sequences, messages.payloads, strict=True):
                if message[1] <= end:
                    yield message
                    await asyncio.sleep(0)  # The service's own work must not wait for a long read.
    except TimeoutError:
        raise NatsError(f"the stream {stream} does not answer") from None
    finally:
        await reader.close()
