"""Many writes to a stream in flight at once, without a task and a timer for each."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import orjson
from nats.errors import Error as NatsError
from nats.errors import NoRespondersError
from nats.errors import TimeoutError as NatsTimeoutError

from collective_ai.runtime.nats.connection import REQUEST_SECONDS, Bus, JetStreamError

Write = tuple[str, bytes, dict[str, str]]  # subject, data, headers


async def store_all(bus: Bus, writes: Sequence[Write]) -> list[NatsError | None]:
    """Publish each once, in order. For each, returns its error, or None if a stream stored it."""
    if not writes:
        return []
    replies: dict[int, bytes] = {}
    inbox, all_answered = bus.client.new_inbox(), asyncio.Event()

    def on_reply(subject: bytes, _reply: bytes, data: bytes, _headers: bytes | None) -> None:
        replies[int(subject[len(inbox) + 1 :])] = data
        if len(replies) == len(writes):
            all_answered.set()

    unsubscribe = await bus.client.subscribe_raw(f"{inbox}.*", on_reply)
    try:
        for number, (subject, data, headers) in enumerate(writes):
            await bus.client.publish(subject, data, reply=f"{inbox}.{number}", headers=headers)
        with suppress(TimeoutError):
            await asyncio.wait_for(all_answered.wait(), REQUEST_SECONDS)
    finally:
        await unsubscribe()
    return [_error_of(replies.get(number)) for number in range(len(writes))]


def _error_of(reply: bytes | None) -> NatsError | None:
    if reply is None:
        return NatsTimeoutError()
    if not reply:  # Only a status header came.
        return NoRespondersError()
    error = orjson.loads(reply).get("error")
    return JetStreamError(error) if error else None
