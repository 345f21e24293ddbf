"""Seven simple forecasts, blended by how well each has done lately.

A slow level, a fast level and the last value are tracked twice: for the readings themselves, and
for what the seasonal profile leaves of them. The seventh extends the latest steps.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped, rate_after
from collective_ai.runtime.kernels import borrowing_kernel

#: The slow level is close to a moving median: no reading pulls it harder than a typical one does.
SLOW_RATE = 0.03
SPREAD_RATE = 0.05
FAST_RATE = 0.25
TREND_RATE = 0.6
#: Experts are judged on their last thirty readings, and on at most three bands of any one error.
LOSS_RATE = 0.03
LOSS_BANDS_MAX = 3.0
#: However little a profile is trusted from hour to hour, its experts can win by a clear lead.
TRUST_MIN = 0.1
#: The shares of the plain loss between which a lead grows from chance to certainty.
LEAD_SHARES = (0.9, 0.7)

LEVELS = np.dtype(
    [
        ("slow", "f8"),
        ("fast", "f8"),
        ("last", "f8"),
        ("spread", "f4"),  # the mean distance from `slow`
        ("slow_loss", "f4"),
        ("fast_loss", "f4"),
        ("last_loss", "f4"),
    ]
)

EXPERTS = np.dtype([("plain", LEVELS), ("seasonal", LEVELS), ("trend", "f4"), ("trend_loss", "f4")])


@borrowing_kernel
def weight(loss: float, best_loss: float) -> float:
    """An expert that is 5% worse than the best gets half its weight, one 30% worse next to none."""
    return float((np.float64(best_loss) / loss) ** 16)


@borrowing_kernel
def blend(experts: Record, profile: float, trust: float) -> float:
    """The forecast of the next reading."""
    plain, seasonal = experts.plain, experts.seasonal
    best = min(_best_loss(plain), _best_loss(seasonal), experts.trend_loss)
    # Sums are taken from the last value, so that a constant series is predicted exactly.
    plain_weight, plain_sum = _weighted(plain, -plain.last, best)
    seasonal_weight, seasonal_sum = _weighted(seasonal, profile - plain.last, best)
    trend_weight = weight(experts.trend_loss, best)
    seasonal_share, plain_share = trust + TRUST_MIN, 1 - trust + TRUST_MIN
    total = plain_share * (plain_sum + trend_weight * experts.trend) + seasonal_share * seasonal_sum
    return float(
        plain.last
        + total / (plain_share * (plain_weight + trend_weight) + seasonal_share * seasonal_weight)
    )


@borrowing_kernel
def usual(experts: Record, profile: float, trust: float) -> float:
    """The forecast that ignores the last few readings."""
    plain = experts.plain.slow
    return float(plain + trust * (profile + experts.seasonal.slow - plain))


@borrowing_kernel
def seasonal_lead(experts: Record) -> float:
    """From 0 to 1: how clearly the slow level has lately done better with the profile."""
    none, full = LEAD_SHARES
    share = experts.seasonal.slow_loss / experts.plain.slow_loss
    return float(min(max((none - share) / (none - full), 0.0), 1.0))


@borrowing_kernel
def learn(experts: Record, value: float, profile: float, readings: float, limit: float) -> None:
    """Score every expert on a reading, and move it. `limit` is the band's outlier limit."""
    trend_error = value - experts.plain.last - experts.trend
    experts.trend_loss = updated_loss(experts.trend_loss, trend_error, readings, limit)
    experts.trend += TREND_RATE * clipped(trend_error + TINY, limit / 2)
    _follow(experts.plain, value, readings, limit)
    _follow(experts.seasonal, value - profile, readings, limit)


@borrowing_kernel
def updated_loss(loss: float, error: float, readings: float, limit: float) -> float:
    """A moving mean absolute error, after one more."""
    counted = min(abs(error), LOSS_BANDS_MAX * limit) + TINY
    return loss + rate_after(readings - 1, LOSS_RATE) * (counted - loss)


@borrowing_kernel
def begin(experts: Record, last: float, step: float) -> None:
    """Start at level zero, with every expert as good as the median step between readings."""
    experts.trend_loss = step + TINY
    for levels in (experts.plain, experts.seasonal):
        levels.spread = levels.slow_loss = levels.fast_loss = levels.last_loss = step + TINY
        levels.last = last


@borrowing_kernel
def restart(levels: Record, level: float) -> None:
    levels.slow = levels.fast = levels.last = level


@borrowing_kernel
def shift(levels: Record, offset: float) -> None:
    levels.slow += offset
    levels.fast += offset
    levels.last += offset


@borrowing_kernel
def move_to_branch(experts: Record, value: float) -> None:
    """An angle has jumped by a whole turn without moving. Take along the levels that were near."""
    jump = value - experts.plain.last
    takes_slow = abs(experts.plain.slow + jump - value) < abs(experts.plain.slow - value)
    for levels in (experts.plain, experts.seasonal):
        shift(levels, jump)
        levels.slow -= 0.0 if takes_slow else jump


@borrowing_kernel
def _best_loss(levels: Record) -> float:
    return float(min(levels.slow_loss, levels.fast_loss, levels.last_loss))


@borrowing_kernel
def _weighted(levels: Record, base: float, best: float) -> tuple[float, float]:
    slow, fast = weight(levels.slow_loss, best), weight(levels.fast_loss, best)
    last = weight(levels.last_loss, best)
    total = slow * (base + levels.slow) + fast * (base + levels.fast) + last * (base + levels.last)
    return slow + fast + last, total


@borrowing_kernel
def _follow(levels: Record, value: float, readings: float, limit: float) -> None:
    off_slow, off_fast = value - levels.slow, value - levels.fast
    levels.slow_loss = updated_loss(levels.slow_loss, off_slow, readings, limit)
    levels.fast_loss = updated_loss(levels.fast_loss, off_fast, readings, limit)
    levels.last_loss = updated_loss(levels.last_loss, value - levels.last, readings, limit)
    counted = min(abs(off_slow), 2 * max(levels.spread, limit / 4)) + TINY
    levels.spread += rate_after(readings - 1, SPREAD_RATE) * (counted - levels.spread)
    levels.slow += rate_after(readings, SLOW_RATE) * clipped(off_slow + TINY, levels.spread)
    levels.fast += FAST_RATE * clipped(off_fast + TINY, limit / 2)
    levels.last = value
