"""Retrying and stopping, for work that must outlast a server outage."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from nats.errors import Error as NatsError

from collective_ai.runtime.nats.raw_client import Unpublishable

log = logging.getLogger(__name__)

RETRY_SECONDS_MIN, RETRY_SECONDS_MAX = 0.05, 0.5
#: A shorter wait is ordinary: at a first start, one service waits for the streams of another.
WARN_AFTER_SECONDS = 5.0

Result = TypeVar("Result")


async def retry_forever(attempt: Callable[[], Awaitable[Result]]) -> Result:
    """Try until NATS stops failing. The attempt must be safe to repeat."""
    pause, warn_at = RETRY_SECONDS_MIN, time.monotonic() + WARN_AFTER_SECONDS
    while True:
        try:
            return await attempt()
        except Unpublishable:
            raise
        except NatsError as error:
            if time.monotonic() >= warn_at:
                warn_at = math.inf
                log.warning("waiting for NATS: %s", error)
        await asyncio.sleep(pause)
        pause = min(2 * pause, RETRY_SECONDS_MAX)


async def stop(*tasks: asyncio.Task[Any]) -> None:
    """Cancel, and again if need be: nats-py and `wait_for` can each swallow a cancellation.

    If the caller is cancelled meanwhile, that waits too, or a task could outlive its parent.
    """
    cancellation = None
    while running := [task for task in tasks if task.cancel()]:
        try:
            await asyncio.wait(running, timeout=0.2)
        except asyncio.CancelledError as error:
            cancellation = error
    if cancellation:
        raise cancellation


async def until_one_ends(*jobs: Awaitable[Any]) -> None:
    """Run the jobs together. When one returns or raises, stop the rest, and re-raise its error."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(*tasks)
    for task in done:
        task.result()


async def forever() -> None:
    await asyncio.Event().wait()
