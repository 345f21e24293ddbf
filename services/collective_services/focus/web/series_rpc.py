"""An rpc to another service about one series."""

import asyncio
from typing import Any

from fastapi import HTTPException

from collective_ai.runtime.shards.runtime import Runtime


async def call_series_owner(runtime: Runtime, service: str, topic: str, request: Any) -> Any:
    """The reply of the one partition that knows the series, even while others are down.

    It calls every partition, because finding the right one would load Numba into focus.
    """
    partitions = range(runtime.settings.partitions)
    calls = (runtime.call(service, partition, topic, request) for partition in partitions)
    replies = await asyncio.gather(*calls, return_exceptions=True)
    errors = [reply for reply in replies if isinstance(reply, BaseException)]
    for reply in replies:
        if reply is not None and not isinstance(reply, BaseException):
            return reply
    for error in errors:
        if isinstance(error, ValueError):
            raise HTTPException(422, str(error))
        if not isinstance(error, LookupError):
            raise error
    raise HTTPException(404, str(errors[0]) if errors else "there is no such series")
