"""Calls to the replica that owns a shard, as JSON over NATS request and reply."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import cramjam
import orjson
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.tasks import forever, stop

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10.0
REPLY_BYTES_MAX = 1000 * 1024  # compressed; going over `max_payload` would close the connection
CONCURRENT_CALLS_MAX = 64


class Unavailable(Exception):
    """The shard has no owner now, or its owner could not answer."""


_ERRORS = {"missing": LookupError, "refused": ValueError, "failed": Unavailable}


async def call(bus: Bus, service: str, shard: int | str, topic: str, request: Any = None) -> Any:
    subject = f"{bus.subjects.rpc}.{service}.{shard}.{topic}"
    try:
        reply = await bus.client.request(subject, orjson.dumps(request), TIMEOUT_SECONDS)
    except NatsError as error:
        raise Unavailable(f"the {service} of shard {shard} is not answering") from error
    outcome, answer = orjson.loads(bytes(cramjam.snappy.decompress_raw(reply.data)))
    if outcome in _ERRORS:
        raise _ERRORS[outcome](answer)
    return answer


async def serve_calls(
    bus: Bus, shard: Shard, handler: Callable[[str, Any], Awaitable[Any]]
) -> None:
    """Answer the calls to the shard until cancelled."""
    running: set[asyncio.Task[None]] = set()

    async def reply(message: Msg) -> None:
        try:
            topic = message.subject.rpartition(".")[2]
            answer = _packed("ok", await handler(topic, orjson.loads(message.data)))
            if len(answer) > REPLY_BYTES_MAX:
                raise ValueError("the answer is too large: ask for less")
        except (LookupError, ValueError) as error:
            answer = _packed("missing" if isinstance(error, LookupError) else "refused", str(error))
        except Exception:
            log.exception("could not answer %s", message.subject)
            answer = _packed("failed", f"the {shard.service} failed: see its log")
        with suppress(NatsError):
            await bus.client.publish(message.reply, answer)

    async def on_request(message: Msg) -> None:
        if len(running) >= CONCURRENT_CALLS_MAX:
            await bus.client.publish(
                message.reply, _packed("failed", f"the {shard.service} is busy")
            )
            return
        task = asyncio.create_task(reply(message))
        running.add(task)
        task.add_done_callback(running.discard)

    subscription = await bus.client.subscribe(f"{bus.subjects.rpc}.{shard.id}.*", cb=on_request)
    try:
        await forever()
    finally:
        with suppress(NatsError):
            await subscription.unsubscribe()
        await stop(*running)


def _packed(outcome: str, answer: Any) -> bytes:
    encoded = orjson.dumps([outcome, answer], option=orjson.OPT_SERIALIZE_NUMPY)
    return bytes(cramjam.snappy.compress_raw(encoded))
