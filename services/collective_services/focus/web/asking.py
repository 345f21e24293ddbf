"""Asking another service about one series."""

import asyncio
from typing import Any

from fastapi import HTTPException

from collective_ai.runtime.shards.runtime import Runtime


async def ask_about_series(runtime: Runtime, service: str, topic: str, question: Any) -> Any:
    """The answer of the one partition that knows the series, even while others are down.

    Asking all spares focus the compiled hash of names.
    """
    partitions = range(runtime.settings.partitions)
    asked = (runtime.call(service, partition, topic, question) for partition in partitions)
    answers = await asyncio.gather(*asked, return_exceptions=True)
    errors = [answer for answer in answers if isinstance(answer, BaseException)]
    for answer in answers:
        if answer is not None and not isinstance(answer, BaseException):
            return answer
    for error in errors:
        if isinstance(error, ValueError):
            raise HTTPException(422, str(error))
        if not isinstance(error, LookupError):
            raise error
    raise HTTPException(404, str(errors[0]) if errors else "there is no such series")
