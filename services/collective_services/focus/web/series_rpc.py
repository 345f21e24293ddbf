"""An rpc to another service about one series."""

from typing import Any

from fastapi import HTTPException

from collective_ai.runtime.shards.runtime import Runtime


async def call_series_owner(runtime: Runtime, service: str, topic: str, request: Any) -> Any:
    try:
        return await runtime.call_owner(service, topic, request)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    except LookupError as error:
        raise HTTPException(404, str(error)) from None
