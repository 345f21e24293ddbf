"""The one test of whether a series is back, for open departures and settled ones alike.

It is back when its recent readings lie within what was usual for this time before it left. That is
the hour's range in the `usual` table. At first it also takes in the level that the series left,
moved on as the forecaster expected: that knows of other cycles, and serves while there is no table.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.detector.features import evidence, statistics, usual
from collective_services.comparator.detector.features.envelope import exceeds
from collective_services.comparator.detector.features.statistics import (
    ERROR,
    LEVEL,
    ROUGHNESS,
    SEASON,
    STATISTICS,
    Kind,
)

#: So many readings in a row must be near the usual range, and their mean within the tolerance.
#: The mean is over more of them as they come, so that noise does not hide a small shift.
NEAR_READINGS_MIN, NEAR_READINGS_MAX = 16, 64
#: The tolerance is this many typical peaks of the distance from that range, but at most this many
#: of the hour's spreads, since the peaks of a series with jobs or bursts say little of its level.
TOLERANCE_PEAKS, TOLERANCE_SPREADS = 2.5, 4.0
#: A series is also back when only this share of how far it went is left, if that is no more than
#: two ordinary errors. It may be the second share if what is left would be no gap by itself.
LEFT_SHARE_MAX, UNREMARKABLE_SHARE_MAX = 0.2, 0.5
#: A series that left by its noise is back when that is within this factor of what it was,
#: or when its steps are ordinary again, which shows sooner.
NOISE_FACTOR_MAX = 1.5
MEAN_READINGS = 16
#: However seldom a series reports, the level that it left counts for long enough to come back to.
#: Not after a drift, which the forecaster's seasons follow in that time.
LEVEL_READINGS = 2 * NEAR_READINGS_MIN

ORIGIN = np.dtype(
    [
        ("since", "f8"),  # when the series left
        ("level", "f8"),  # where it was then, moved on by the season
        ("distance", "f4"),  # of the latest reading from the usual range, signed
        ("mean_distance", "f4"),  # its mean over `mean_readings`, which follows a jump at once
        ("near_distance", "f4"),  # its mean over `near_readings`
        ("tolerance", "f4"),
        ("shift", "f4"),  # how far it went: at its worst gap, or `mean_distance` once settled
        ("noise", "f4"),  # before it left, if it is the noise that has changed; else 0
        ("mean_readings", "u2"),
        ("near_readings", "u2"),
        ("kind", "u4"),
    ]
)


@borrowing_kernel
def begin(origin: Record, ts: float, level: float) -> None:
    origin.since, origin.level = ts, level
    origin.mean_readings = origin.near_readings = 0
    origin.distance = origin.mean_distance = origin.near_distance = 0.0
    origin.shift = origin.noise = 0.0


@borrowing_kernel
def follow(
    origin: Record, table: Record, baseline: Record, forecast: Record, ts: float, is_open: bool
) -> None:
    """Measure a reading against what was usual, by `table`, before the series left `origin`.

    While a departure `is_open`, the statistics still measure from there too.
    """
    origin.level += forecast.season_step
    low, high = usual.range_at(table, baseline.usual.hour)
    slow_seconds = 0.0 if origin.kind == Kind.DRIFT.value else LEVEL_READINGS * forecast.cadence
    if ts - origin.since < max(DAY_SECONDS, slow_seconds):
        level = origin.level - table.centre
        low, high = min(low, level), max(high, level)
    value = forecast.observed - forecast.excused - table.centre
    distance = value - min(max(value, low), high)
    reach = max(statistics.error_peak(baseline), evidence.peak_floor(baseline, forecast, ERROR))
    origin.distance = distance
    origin.mean_readings = min(origin.mean_readings + 1, MEAN_READINGS)
    lag = (origin.mean_distance - distance) * (1 - 1 / origin.mean_readings)
    origin.mean_distance = distance + clipped(lag, 2 * reach)
    is_unremarkable = is_open and _is_within_gates(baseline, LEVEL)
    left_share = UNREMARKABLE_SHARE_MAX if is_unremarkable else LEFT_SHARE_MAX
    left_max = min(left_share * abs(origin.shift), 2 * reach)
    origin.tolerance = max(_tolerance(baseline, forecast), left_max)
    is_close = abs(distance) <= origin.tolerance + reach
    if origin.noise > 0 and not (is_open and _is_within_gates(baseline, ROUGHNESS)):
        is_close &= 1 / NOISE_FACTOR_MAX <= forecast.noise / origin.noise <= NOISE_FACTOR_MAX
    origin.near_readings = min(origin.near_readings + 1, NEAR_READINGS_MAX) if is_close else 0
    origin.near_distance += (distance - origin.near_distance) / max(origin.near_readings, 1)


@borrowing_kernel
def is_back(origin: Record) -> bool:
    return bool(is_near(origin) and origin.near_readings >= NEAR_READINGS_MIN)


@borrowing_kernel
def is_near(origin: Record) -> bool:
    """Whether the series would be back, if it had only been so for long enough."""
    return bool(origin.near_readings > 0 and abs(origin.near_distance) <= origin.tolerance)


@borrowing_kernel
def has_subsided(origin: Record) -> bool:
    """Whether next to nothing is left of how far the series went."""
    return bool(is_near(origin) and abs(origin.near_distance) < LEFT_SHARE_MAX * abs(origin.shift))


@borrowing_kernel
def _is_within_gates(baseline: Record, like: int) -> bool:
    """Whether all statistics are, that give the same kind of gap as this one."""
    for at in range(len(STATISTICS)):
        each = STATISTICS[at]
        if each.kind == STATISTICS[like].kind and exceeds(baseline.envelopes[at], each.gate):
            return False
    return True


@borrowing_kernel
def _tolerance(baseline: Record, forecast: Record) -> float:
    spread = usual.spread_at(baseline.usual, baseline.usual.hour) or np.inf
    peak = baseline.envelopes[SEASON].typical / (baseline.usual.weight or 1.0)
    tolerance = min(TOLERANCE_PEAKS * peak, TOLERANCE_SPREADS * spread)
    return float(max(tolerance, baseline.noise, forecast.floor / 2, TINY))
