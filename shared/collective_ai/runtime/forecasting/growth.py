"""The trend that a series' forecasts follow: from day to day, or else from week to week."""

import numpy as np

from collective_ai.runtime.forecasting import trend
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS

#: The daily window holds five days in quarters, and the weekly one four weeks in days.
DAY_LAG, DAY_BLOCKS = 4, 20
WEEK_LAG, WEEK_BLOCKS = 7, 28
#: A trend that begins in a steady series may be wear. It becomes usual only once it has lasted
#: this long and carried the series this many half-bands, by when it has been reported as a drift.
USUAL_SECONDS, USUAL_BANDS = 14 * DAY_SECONDS, 3.0
#: Growth on weekdays alone differs by more than this between the two windows.
SAME_SLOPE_SHARE = 0.15
#: A trend has ended, and is not just lost in noise, if its latest changes are under this share.
ENDED_SHARE = 0.15
#: A trend that is found within this many windows of the series' start has been there all along.
FIRST_WINDOWS = 1.5

GROWTH = np.dtype(
    [
        ("slope", "f4"),  # per second
        ("seconds", "f4"),  # for which there has been one
        ("is_usual", "?"),
        ("daily", trend.window_dtype(DAY_BLOCKS)),
        ("weekly", trend.window_dtype(WEEK_BLOCKS)),
    ],
    align=True,
)


@borrowing_kernel
def learn(growth: Record, ts: float, value: float, age_seconds: float, half_band: float) -> None:
    daily, weekly = growth.daily, growth.weekly
    had_daily, block_end_ts = daily.slope != 0, daily.end_ts
    trend.follow(daily, ts, value, DAY_SECONDS / DAY_LAG, DAY_LAG)
    trend.follow(weekly, ts, value, DAY_SECONDS, WEEK_LAG)
    if daily.end_ts == block_end_ts:
        return
    if weekly.slope != 0 and daily.end_ts - block_end_ts > DAY_SECONDS / 2:
        daily.slope, had_daily = 0.0, False  # At a reading a day, five prove less than four weeks.
    if had_daily and daily.slope == 0 and _has_ended(growth):
        trend.restart(weekly)  # It would take a week to notice.
    slope = daily.slope if daily.slope != 0 else weekly.slope
    if slope * growth.slope > 0:
        growth.seconds += daily.end_ts - block_end_ts
        has_shown = abs(slope) * growth.seconds > USUAL_BANDS * half_band
        growth.is_usual |= has_shown and growth.seconds > USUAL_SECONDS
    else:
        window_days = DAY_BLOCKS / DAY_LAG if daily.slope != 0 else WEEK_BLOCKS
        is_original = age_seconds <= FIRST_WINDOWS * window_days * DAY_SECONDS
        matters = abs(slope) * WEEK_BLOCKS * DAY_SECONDS > half_band
        growth.seconds, growth.is_usual = 0.0, is_original and matters
    growth.slope = slope


@borrowing_kernel
def usual_slope(growth: Record) -> float:
    """The slope that readings are judged by. Forecasts at a horizon follow `slope` at once."""
    return float(growth.slope) if growth.is_usual else 0.0


@borrowing_kernel
def _has_ended(growth: Record) -> bool:
    """Whether both windows followed one trend, and the daily one has seen it stop."""
    slope = np.float64(growth.slope)
    is_one_trend = abs(slope - growth.weekly.slope) < SAME_SLOPE_SHARE * abs(slope)
    latest = trend.mean_change(growth.daily, 0, DAY_LAG, DAY_LAG) / DAY_SECONDS
    return bool(is_one_trend and latest / slope < ENDED_SHARE)
