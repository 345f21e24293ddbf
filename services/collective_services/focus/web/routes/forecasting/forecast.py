"""What a series is expected to read."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.forecast_requests import POINTS_MAX
from collective_services.focus.web.context import RuntimeDep
from collective_services.focus.web.rights import SeriesRoom
from collective_services.focus.web.series_rpc import call_series_owner

router = APIRouter(tags=["series"])

HORIZON_SECONDS_MAX = 366 * 86_400


@router.get("/forecast")
async def forecast(
    runtime: RuntimeDep,
    room: SeriesRoom,
    event_type: str,
    horizon_seconds: Annotated[float, Query(ge=0, le=HORIZON_SECONDS_MAX)] = 60,
    points: Annotated[int | None, Query(ge=1, le=POINTS_MAX)] = None,
) -> dict[str, Any]:
    """The forecast and its band, `horizon_seconds` after the series' newest reading.

    With `points`, also that many forecasts at even steps up to then.
    """
    name = series_name(room, event_type)
    request = {"name": name, "horizon_seconds": horizon_seconds, "points": points}
    reply: dict[str, Any] = await call_series_owner(runtime, "predictor", "forecast", request)
    return reply
