"""The range that is usual for each hour of a weekday and of a weekend day.

The forecaster follows a fault within a hundred readings, as it should. This table learns slowly,
and not at all during a departure, so it can tell a drift, and whether a series has come back.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel

HOURS = 24
#: An hour remembers about a week of days, and one day moves it by at most this many spreads.
HOUR_RATE = 0.15
SPREADS_MAX = 3.0
#: However steady an hour is, its spread counts as at least this share of the mean one.
SPREAD_SHARE_MIN = 0.25

TABLE = np.dtype(
    [
        ("centre", "f8"),  # the long-run mean
        ("means", "f4", 2 * HOURS),  # from `centre`: a weekday's hours, then a weekend day's
    ]
)

USUAL = np.dtype(
    [
        ("low", "f4"),  # the range of the present hour, from `table.centre`
        ("high", "f4"),
        ("weight", "f4"),  # the mean spread over this hour's; 0 while its range is not confirmed
        ("hour", "i4"),  # local, counted from the epoch
        ("hour_readings", "f4"),
        ("hour_mean", "f4"),  # of those, from `table.centre`
        ("hour_spread", "f4"),
        ("mean_spread", "f4"),
        ("confirmed", "i8"),  # a bit for each of the table's means that was seen since a shift
        ("table", TABLE),
        ("spreads", "f4", HOURS),  # each hour's mean error, or distance from its range if larger
    ]
)


@borrowing_kernel
def range_at(table: Record, hour: int) -> tuple[float, float]:
    """From `table.centre`. It spans the neighbouring hours, which allows for slopes and delays."""
    before, now = table.means[_bin(hour - 1)], table.means[_bin(hour)]
    after = table.means[_bin(hour + 1)]
    return float(min(before, now, after)), float(max(before, now, after))


@borrowing_kernel
def spread_at(usual: Record, hour: int) -> float:
    before, now = usual.spreads[(hour - 1) % HOURS], usual.spreads[hour % HOURS]
    spread = max(before, now, usual.spreads[(hour + 1) % HOURS]) or usual.mean_spread
    return float(spread + SPREAD_SHARE_MIN * (usual.mean_spread - spread))


@borrowing_kernel
def outside_range(usual: Record, local_ts: float, distance: float) -> float:
    """Move on to a time. Return how far `distance` from the centre is outside its range."""
    hour = int(np.floor(local_ts / 3600))
    if hour != usual.hour:
        _close_hour(usual)
        _open_hour(usual, hour)
    return float(distance - min(max(distance, usual.low), usual.high))


@borrowing_kernel
def outside_weekdays(usual: Record, distance: float) -> float:
    """On a first weekend, which may be like any hour of a weekday: how far outside them all."""
    at = _bin(usual.hour)
    if at < HOURS or not _is_confirmed(usual, at - HOURS):
        return 0.0
    low, high = np.inf, -np.inf
    for hour in range(HOURS):
        low, high = min(low, usual.table.means[hour]), max(high, usual.table.means[hour])
    return float(distance - min(max(distance, low), high))


@borrowing_kernel
def learn(usual: Record, distance: float, surprise: float) -> None:
    """Take in the reading at the time of the latest `outside_range`."""
    usual.hour_readings += 1
    rate = 1 / usual.hour_readings
    usual.hour_mean += rate * (distance - usual.hour_mean)
    usual.hour_spread += rate * (surprise - usual.hour_spread)


@borrowing_kernel
def move_centre(usual: Record, step: float) -> None:
    """Move the centre, and leave each hour's range where it is."""
    usual.table.centre += step
    usual.low, usual.high = usual.low - step, usual.high - step
    usual.hour_mean -= step
    for at in range(2 * HOURS):
        usual.table.means[at] -= step


@borrowing_kernel
def unconfirm(usual: Record) -> None:
    """The series has changed its level, so every hour must be seen again before it is judged."""
    usual.confirmed = 0
    usual.weight = usual.hour_readings = usual.hour_mean = usual.hour_spread = 0.0


@borrowing_kernel
def copy(source: Record, target: Record) -> None:
    target.centre = source.centre
    for at in range(2 * HOURS):
        target.means[at] = source.means[at]


@borrowing_kernel
def _bin(hour: int) -> int:
    is_weekend = (hour // HOURS + 3) % 7 >= 5  # The epoch fell on a Thursday.
    return hour % HOURS + HOURS * is_weekend


@borrowing_kernel
def _is_confirmed(usual: Record, at: int) -> bool:
    return bool(usual.confirmed >> at & 1)


@borrowing_kernel
def _open_hour(usual: Record, hour: int) -> None:
    usual.hour = hour
    usual.hour_readings = usual.hour_mean = usual.hour_spread = usual.weight = 0.0
    usual.low, usual.high = range_at(usual.table, hour)
    if _is_confirmed(usual, _bin(hour)):
        usual.weight = (usual.mean_spread + TINY) / (spread_at(usual, hour) + TINY)


@borrowing_kernel
def _close_hour(usual: Record) -> None:
    if usual.hour_readings == 0:
        return
    at, means, of_day = _bin(usual.hour), usual.table.means, usual.hour % HOURS
    spread = spread_at(usual, usual.hour)
    limit = SPREADS_MAX * spread if spread > TINY else np.inf
    if _is_confirmed(usual, at):
        reach = limit + usual.high - usual.low
        means[at] += HOUR_RATE * clipped(usual.hour_mean - means[at], reach)
    else:
        means[at] = usual.hour_mean
        usual.confirmed |= 1 << at
    twin = (at + HOURS) % (2 * HOURS)
    if not _is_confirmed(usual, twin):  # One kind of day is the best guess at the other.
        means[twin] = means[at]
    rate = HOUR_RATE if usual.spreads[of_day] > 0 else 1.0
    usual.spreads[of_day] += rate * (min(usual.hour_spread, limit) + TINY - usual.spreads[of_day])
    total = known = 0.0
    for each in range(HOURS):
        total, known = total + usual.spreads[each], known + (usual.spreads[each] > 0)
    usual.mean_spread = total / known
