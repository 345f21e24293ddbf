"""What a series is expected to read."""

import asyncio
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query

from collective_ai.bus.questions import Unanswered
from collective_ai.names import series_name
from collective_services.focus.io.context import TheRuntime

router = APIRouter(tags=["series"])

HORIZON_SECONDS_MAX = 366 * 86_400


@router.get("/forecast")
async def forecast(
    runtime: TheRuntime,
    room: str,
    event_type: str,
    horizon_seconds: Annotated[float, Query(ge=0, le=HORIZON_SECONDS_MAX)] = 60,
) -> dict[str, Any]:
    """The forecast and its band, `horizon_seconds` after the series' newest reading."""
    name = series_name(room.strip("/"), event_type)
    question = {"name": name, "horizon_seconds": horizon_seconds}
    # Only one partition knows the series. Asking all spares focus the compiled hash of names.
    asked = (
        runtime.ask("predictor", partition, "forecast", question)
        for partition in range(runtime.settings.partitions)
    )
    answers = await asyncio.gather(*asked, return_exceptions=True)
    for answer in answers:
        if isinstance(answer, dict):
            return answer
    for answer in answers:
        if isinstance(answer, ValueError):
            raise HTTPException(422, str(answer))
        if isinstance(answer, Unanswered):
            raise answer
    raise HTTPException(404, f"there is no forecast for {event_type} in {room}")
