"""When a silence holds: once, or at the same local time every day or week."""

import datetime as dt
from typing import Literal
from zoneinfo import ZoneInfo

from typing_extensions import TypedDict  # the one that pydantic reads on Python 3.11

PERIOD_DAYS = {"daily": 1, "weekly": 7}


class SilenceWindow(TypedDict):
    """When a silence holds. A repeat keeps the local time of day of `starts`."""

    starts: float
    seconds: float
    repeat: Literal["daily", "weekly"] | None
    timezone: str


def is_over(window: SilenceWindow, time: float) -> bool:
    return not window["repeat"] and time >= window["starts"] + window["seconds"]


def is_within(window: SilenceWindow, time: float) -> bool:
    if time < window["starts"] or not window["repeat"]:
        return 0 <= time - window["starts"] < window["seconds"]
    # Sums of local times keep the time of day across a daylight-saving change.
    zone = ZoneInfo(window["timezone"])
    first = dt.datetime.fromtimestamp(window["starts"], zone)
    period = dt.timedelta(days=PERIOD_DAYS[window["repeat"]])
    latest = first + (dt.datetime.fromtimestamp(time, zone) - first) // period * period
    return 0 <= time - latest.timestamp() < window["seconds"]
