"""Where a drifting series stands at the end of the period, which its incident may not say."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from collective_services.focus.incidents.wording import amount, span
from collective_services.focus.report.findings import Period

POINTS_MIN = 40
EDGE_SHARE, RECENT_SHARE = 0.03, 0.25  # of the points: for a level, and for the pace
CORRELATION_MIN = 0.6  # With less, the recent readings have no clear pace.
PERIODS_AHEAD_MAX = 4


def outlook_of(
    history: Mapping[str, Any], period: Period, limits: Sequence[float], scale: float, unit: str
) -> str:
    times, values = history["ts"], history["actual"]
    if len(times) < POINTS_MIN:
        return ""
    edge, recent = max(2, int(EDGE_SHARE * len(times))), int(RECENT_SHARE * len(times))
    first, last = statistics.fmean(values[:edge]), statistics.fmean(values[-edge:])

    def shown(value: float) -> str:
        return amount(value * scale, unit, abs(last - first) * scale)

    outlook = f"Over the period it went from {shown(first)} to {shown(last)}."
    times, values = times[-recent:], values[-recent:]
    if len(set(values)) < 2 or len(set(times)) < 2:
        return outlook
    if abs(statistics.correlation(times, values)) < CORRELATION_MIN:
        return outlook
    slope, intercept = statistics.linear_regression(times, values)
    horizon = period.until + PERIODS_AHEAD_MAX * (period.until - period.since)
    for limit in limits:
        if period.until < (time := (limit - intercept) / slope) < horizon:
            day, pace = period.local(time), span(times[-1] - times[0])
            when = f"{day:%a} {day.day} {day:%b}"
            return f"{outlook} At the pace of the last {pace} it reaches {shown(limit)} on {when}."
    return outlook
