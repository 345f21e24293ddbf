"""A forecast as users see it, on `forecasts.>` and from the API."""

from typing import TypedDict

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import RATE, nature_name, shown_cadence
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.events import finite
from collective_ai.runtime.times import iso


class PublicForecast(TypedDict):
    room: str
    event_type: str
    ts: str
    actual: float | None  # None for a time still to come
    predicted: float | None
    lower: float | None
    upper: float | None
    confidence: float
    is_rate: bool  # the series is a counter, so the numbers are per second
    nature: str
    cadence_seconds: float | None


def public_forecast(name: str, ts: float, forecast: Record) -> PublicForecast:
    room, event_type = split_name(name)
    return {
        "room": room,
        "event_type": event_type,
        "ts": iso(float(ts)),
        "actual": finite(forecast["observed"]),
        "predicted": finite(forecast["predicted"]),
        "lower": finite(forecast["lower"]),
        "upper": finite(forecast["upper"]),
        "confidence": float(forecast["confidence"]),
        "is_rate": bool(forecast["flags"] & RATE),
        "nature": nature_name(forecast["nature"]),
        "cadence_seconds": shown_cadence(forecast["cadence"]),
    }
