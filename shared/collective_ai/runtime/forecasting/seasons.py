"""Daily and weekly profiles on local time, and how far each has earned trust.

A profile holds the mean of each half hour of the day, or of each hour of the week. Inside a bin the
daily one is a line whose slope is limited by both neighbours, as in finite-volume schemes, so that
ramps stay ramps and steps stay steps. The weekly one borrows that shape, as far as its own
neighbours follow the day's. The arrays are touched only when a series moves to another bin.

Values here are offsets from the series' first readings, which float32 holds well enough.
"""

import numpy as np
from numpy.typing import NDArray

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped, rate_after
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS

DAY_BINS = 48
WEEK_BINS = 168
DAY_BIN_SECONDS = DAY_SECONDS / DAY_BINS
WEEK_BIN_SECONDS = 3_600.0
#: The epoch fell on a Thursday, so these bins of the week are Saturday and Sunday.
WEEKEND_BINS = (48, 96)
#: A bin remembers about five days, or two to three weeks.
DAY_RATE = 0.2
WEEK_RATE = 0.4
#: One odd day moves a bin as if it were at most this many typical misses off, so it leaves no echo.
MISSES_MAX = 3.0
#: Until so many bins have been revisited, the typical miss is not known.
VISITS_MIN = 8
#: The daily profile is a mean over all days, so a working day's shape is somewhat larger.
GAIN_MAX = 2.0
#: A ramp puts a quarter of its rise over two hours between the halves of the middle one. With less
#: than this, the change came on the hour and the rest is noise.
INNER_SHARE_MIN = 0.12
#: Profiles are rated over a week of hours, so that one weekend is always in the rating.
RATING_RATE = 1 / WEEK_BINS
#: Trust grows from nothing to full as a profile's squared error falls between these shares of a
#: flat forecast's. It must reach zero, or one shift in a flat series would echo a day later.
ERROR_SHARES = (1.0, 0.6)
#: After so many hours of rating, a profile must be twice as good as it will have to be later.
RATED_HOURS_HALF = 4.0

CYCLE = np.dtype(
    [
        ("bin", "i4"),  # counted from the epoch
        ("readings", "u4"),  # in this bin so far
        ("mean", "f4"),  # of those, with the slope taken out
        ("expected", "f4"),  # the profile at the middle of this bin; 0 at a first visit
        ("tilt", "f4"),  # what the shape inside the bin adds at the time of the latest reading
        ("miss", "f4"),  # the mean distance of a bin's mean from the profile
        ("visits", "u4"),  # to bins that were already known
    ]
)

#: How well a way of forecasting foresees the change from one hour's mean to the next.
RATING = np.dtype([("mean", "f4"), ("previous_mean", "f4"), ("error", "f4")])

SEASONS = np.dtype(
    [
        ("day", CYCLE),
        ("week", CYCLE),
        ("day_slope", "f4"),  # per bin
        ("day_hour_mean", "f4"),  # of the daily profile over this hour
        ("week_gain", "f4"),  # the share of the daily shape that this hour of the week has
        ("flat_rating", RATING),
        ("day_rating", RATING),
        ("week_rating", RATING),
        ("rated_readings", "u4"),  # in this hour
        ("rated_hours", "u4"),
        ("week_share", "f4"),  # of the weekly profile, in its blend with the daily one
        ("trust", "f4"),  # in that blend, against no season at all
        ("day_means", "f4", DAY_BINS),  # exactly 0 until visited
        ("week_means", "f4", WEEK_BINS),
    ]
)


@borrowing_kernel
def advance(seasons: Record, local_ts: float) -> float:
    """Move on to a time, and return the profile there, or NaN if there is none yet."""
    days, hours = local_ts / DAY_BIN_SECONDS, local_ts / WEEK_BIN_SECONDS
    if np.floor(hours) != seasons.week.bin or seasons.week.readings == 0:
        _rate_hour(seasons)
        _move(seasons.week, seasons.week_means, int(np.floor(hours)), WEEK_RATE)
        seasons.day_hour_mean, seasons.week_gain = _hour_shape(seasons, int(seasons.week.bin))
    if np.floor(days) != seasons.day.bin or seasons.day.readings == 0:
        _move(seasons.day, seasons.day_means, int(np.floor(days)), DAY_RATE)
        seasons.day_slope = _slope(seasons.day_means, int(seasons.day.bin))
    seasons.day.tilt = seasons.day_slope * (days - seasons.day.bin - 0.5)
    daily = _expected(seasons.day)
    gain = seasons.week_gain
    seasons.week.tilt = gain * (daily - seasons.day_hour_mean) if gain > 0 else 0.0
    return _blend(seasons, daily, _expected(seasons.week))


@borrowing_kernel
def learn(seasons: Record, value: float) -> None:
    """Take in the reading at the time of the latest `advance`."""
    _take(seasons.day, value)
    _take(seasons.week, value)
    daily, weekly = _expected(seasons.day), _expected(seasons.week)
    if np.isnan(daily):
        return
    if np.isnan(weekly):
        weekly = 0.0 if is_first_weekend(seasons) else daily
    seasons.rated_readings += 1
    rate = 1 / seasons.rated_readings
    seasons.flat_rating.mean += rate * (value - seasons.flat_rating.mean)
    seasons.day_rating.mean += rate * (value - daily - seasons.day_rating.mean)
    seasons.week_rating.mean += rate * (value - weekly - seasons.week_rating.mean)


@borrowing_kernel
def is_first_weekend(seasons: Record) -> bool:
    """Weekdays say little about a weekend, and the weekly profile has yet to see one."""
    unknown = seasons.week.expected == 0
    return bool(unknown and WEEKEND_BINS[0] <= seasons.week.bin % WEEK_BINS < WEEKEND_BINS[1])


@borrowing_kernel
def profile_at(seasons: Record, local_ts: float) -> float:
    """The profile at any time, or NaN if there is none yet."""
    days, hour = local_ts / DAY_BIN_SECONDS, int(np.floor(local_ts / WEEK_BIN_SECONDS))
    at = int(np.floor(days))
    daily = _known(seasons.day_means, at) + _slope(seasons.day_means, at) * (days - at - 0.5)
    hour_mean, gain = _hour_shape(seasons, hour)
    weekly = _known(seasons.week_means, hour) + (gain * (daily - hour_mean) if gain > 0 else 0.0)
    return _blend(seasons, daily, weekly)


@borrowing_kernel
def nearest_step(seasons: Record, local_ts: float) -> float:
    """How far the profile jumps across the nearest edge of a bin, seen from here; or NaN."""
    edge = np.rint(local_ts / DAY_BIN_SECONDS) * DAY_BIN_SECONDS
    step = profile_at(seasons, edge) - profile_at(seasons, edge - 1)
    return step if local_ts < edge else -step


@borrowing_kernel
def bring_up_to_date(seasons: Record, slope: float) -> float:
    """Add to each bin what a newly found trend has grown since the readings that it holds.

    Returns how far that moves the profile at the present time.
    """
    before = _blend(seasons, _expected(seasons.day), _expected(seasons.week))
    _add_growth(seasons.day, seasons.day_means, slope * DAY_BIN_SECONDS, DAY_RATE)
    _add_growth(seasons.week, seasons.week_means, slope * WEEK_BIN_SECONDS, WEEK_RATE)
    moved = _blend(seasons, _expected(seasons.day), _expected(seasons.week)) - before
    return 0.0 if np.isnan(moved) else moved


@borrowing_kernel
def _add_growth(cycle: Record, means: NDArray[np.float32], per_bin: float, rate: float) -> None:
    bins = len(means)
    for age in range(1, bins + 1):
        at = (cycle.bin - age) % bins
        # A bin is a mean over several visits, so it is older than the latest of them.
        revisits = (np.int64(cycle.visits) - age) // bins + 1
        if means[at] != 0:
            means[at] += per_bin * (age + bins * min(revisits / 2, (1 - rate) / rate))
    cycle.expected = means[cycle.bin % bins]


@borrowing_kernel
def _blend(seasons: Record, daily: float, weekly: float) -> float:
    return daily if np.isnan(weekly) else float(daily + seasons.week_share * (weekly - daily))


@borrowing_kernel
def _known(means: NDArray[np.float32], at: int) -> float:
    mean = np.float64(means[at % len(means)])
    return np.nan if mean == 0 else float(mean)


@borrowing_kernel
def _day_hour(seasons: Record, hour: int) -> float:
    return (_known(seasons.day_means, 2 * hour) + _known(seasons.day_means, 2 * hour + 1)) / 2


@borrowing_kernel
def _hour_shape(seasons: Record, hour: int) -> tuple[float, float]:
    """The daily profile's mean over an hour, and how much of its shape there the week shares."""
    week_rise = _known(seasons.week_means, hour + 1) - _known(seasons.week_means, hour - 1)
    day_rise = _day_hour(seasons, hour + 1) - _day_hour(seasons, hour - 1)
    inner_rise = _known(seasons.day_means, 2 * hour + 1) - _known(seasons.day_means, 2 * hour)
    is_shared = week_rise / day_rise > 0 and inner_rise / day_rise > INNER_SHARE_MIN
    if not is_shared:
        return 0.0, 0.0
    return _day_hour(seasons, hour), min(week_rise / day_rise, GAIN_MAX)


@borrowing_kernel
def _slope(means: NDArray[np.float32], at: int) -> float:
    mean = _known(means, at)
    rise_in, rise_out = mean - _known(means, at - 1), _known(means, at + 1) - mean
    if not rise_in * rise_out > 0:
        return 0.0
    return clipped((rise_in + rise_out) / 2, 2.0 * min(abs(rise_in), abs(rise_out)))


@borrowing_kernel
def _expected(cycle: Record) -> float:
    return np.nan if cycle.expected == 0 else float(np.float64(cycle.expected) + cycle.tilt)


@borrowing_kernel
def _take(cycle: Record, value: float) -> None:
    cycle.readings += 1
    cycle.mean += (value - cycle.tilt - cycle.mean) / cycle.readings


@borrowing_kernel
def _move(cycle: Record, means: NDArray[np.float32], to_bin: int, rate: float) -> None:
    if cycle.readings > 0:
        mean = cycle.mean if cycle.expected == 0 else _revised(cycle, len(means), rate)
        means[cycle.bin % len(means)] = mean if abs(mean) > TINY else TINY
    cycle.bin, cycle.readings, cycle.mean = to_bin, 0, 0.0
    cycle.expected = means[to_bin % len(means)]


@borrowing_kernel
def _revised(cycle: Record, bins: int, rate: float) -> float:
    miss = cycle.mean - cycle.expected
    limit = MISSES_MAX * cycle.miss if cycle.visits >= VISITS_MIN else np.inf
    rate = max(rate, 1 / (2 + cycle.visits // bins))
    cycle.visits += 1
    cycle.miss += max(1 / cycle.visits, 1 / bins) * (abs(miss) + TINY - cycle.miss)
    return float(cycle.expected + rate * clipped(miss, limit))


@borrowing_kernel
def _rate_hour(seasons: Record) -> None:
    if seasons.rated_readings == 0:
        return
    rate = rate_after(seasons.rated_hours - 1.0, RATING_RATE) if seasons.rated_hours else 0.0
    seasons.rated_readings = 0
    seasons.rated_hours += 1
    flat = _rated(seasons.flat_rating, rate)
    daily, weekly = _rated(seasons.day_rating, rate), _rated(seasons.week_rating, rate)
    seasons.week_share = 1 / (1 + (weekly / daily) ** 4)
    proven = (seasons.rated_hours - 1) / (seasons.rated_hours - 1 + RATED_HOURS_HALF)
    none, full = ERROR_SHARES
    trust = (none - min(daily, weekly) / (proven * flat)) / (none - full)
    seasons.trust = min(max(trust, 0.0), 1.0)


@borrowing_kernel
def _rated(rating: Record, rate: float) -> float:
    """Close an hour, and return the mean squared error. The root is stored, to fit float32."""
    change, error = np.float64(rating.mean - rating.previous_mean), np.float64(rating.error)
    squared = (1 - rate) * error**2 + rate * change**2 + TINY**2
    rating.error, rating.previous_mean = np.sqrt(squared), rating.mean
    return float(squared)
