"""A forecast as users see it, on `forecasts.>` and from the API."""

import math
from typing import TypedDict

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import RATE, nature_name, shown_cadence
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import finite
from collective_ai.runtime.times import iso
from collective_services.predictor.outside.selection import ForecasterView, ServedForecast


class ForecastPoint(TypedDict):
    ts: str
    predicted: float | None
    lower: float | None
    upper: float | None
    forecaster: str | None  # None for the built-in model


class PublicForecast(ForecastPoint):
    room: str
    event_type: str
    actual: float | None  # None for a time still to come
    confidence: float
    is_rate: bool  # the series is a counter, so the numbers are per second
    nature: str
    cadence_seconds: float | None


class ForecastAnswer(PublicForecast):
    """The forecast at the horizon and, if they were asked for, at even steps up to it."""

    forecasters: list[ForecasterView]
    points: list[ForecastPoint]


def forecast_point(ts: float, forecast: Record, served: ServedForecast | None) -> ForecastPoint:
    predicted, lower, upper = forecast["predicted"], forecast["lower"], forecast["upper"]
    if served:
        predicted = served.predicted
        # A band that the built-in model keeps from being negative stays so.
        lower = max(predicted - served.half_width, 0 if min(lower, predicted) >= 0 else -math.inf)
        upper = predicted + served.half_width
    return {
        "ts": iso(float(ts)),
        "predicted": finite(predicted),
        "lower": finite(lower),
        "upper": finite(upper),
        "forecaster": served.forecaster if served else None,
    }


def public_forecast(
    name: str, ts: float, forecast: Record, served: ServedForecast | None
) -> PublicForecast:
    room, event_type = split_name(name)
    return {
        "room": room,
        "event_type": event_type,
        **forecast_point(ts, forecast, served),
        "actual": finite(forecast["observed"]),
        "confidence": float(forecast["confidence"]),
        "is_rate": bool(forecast["flags"] & RATE),
        "nature": nature_name(forecast["nature"]),
        "cadence_seconds": shown_cadence(forecast["cadence"]),
    }
