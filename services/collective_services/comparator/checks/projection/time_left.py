"""Follows a series' trend at several time scales, and works out when it will reach a limit.

The headroom is the distance to a limit. A projection opens when a trend would use it up within that
trend's horizon, and the headroom is lower than the series usually recovers from. So neither a daily
swing nor a disk that is cleaned each night is projected.
"""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.forecasting import growth, trend
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.comparator.checks.projection.rush import RUSH, rush_seconds_left

#: These windows cover half an hour, three hours and twenty hours. `growth` has the two longer ones.
BLOCK_SECONDS = (100.0, 600.0, 3600.0)
#: A trend is extended by at most twice the time for which it has been seen, and at most a week.
HORIZON_WINDOWS, HORIZON_SECONDS_MAX = 2.0, 7 * DAY_SECONDS
#: Before it has seen two days, a series cannot tell a daily swing from a trend, and looks less far.
YOUNG_SECONDS, YOUNG_HORIZONS = 2 * DAY_SECONDS, 0.5
#: An open projection lasts until the limit is this many horizons away.
CLOSING_HORIZONS = 1.5
#: Or for as long as the headroom is under this share of what it was, falling or not.
EXHAUSTED_SHARE = 0.05
#: A series has recovered from a trough once it has regained this share of its fall, and its
#: headroom has grown by the second share: less than that is noise on the way down.
RECOVERY_SHARE, RECOVERY_GROWTH = 1 / 3, 0.25
#: Headroom above this share of the second lowest trough is usual. Troughs fade, but so slowly
#: that those of a weekly cleanup stay usual.
TROUGH_SHARE, TROUGH_SECONDS = 0.9, 180 * DAY_SECONDS
#: There is a further gap each time the time left falls to this share, up to so many in all.
ESCALATION_SHARE, GAPS_MAX = 0.25, 4
ONGOING_SECONDS = 6 * 3600.0

LOWER, UPPER = 0, 1
SIDE = np.dtype(
    [
        ("headroom", "f8"),  # at the previous reading
        ("high", "f8"),  # the most and the least since the latest recovery
        ("low", "f8"),
        ("low_ts", "f8"),
        ("rush", RUSH),
        ("troughs", "f8", 2),  # the two lowest that it has recovered from
        # The rest describe the open projection. This one outlasts a cleanup that leaves the series
        # at risk, so that the next projection does not open at once.
        ("first_headroom", "f4"),
        ("swing", "f4"),  # how far the series moves about its trend
        ("reported_seconds", "f4"),  # the time left at the latest gap
        ("gaps", "u1"),  # 0 if none is open
    ],
    align=True,
)
PROJECTION = np.dtype(
    [
        ("first_ts", "f8"),
        ("ts", "f8"),
        ("reported_ts", "f8"),
        ("sides", SIDE, 2),
        ("windows", trend.window_dtype(growth.DAY_BLOCKS), len(BLOCK_SECONDS)),
        ("growth", growth.GROWTH),
    ],
    align=True,
)


class Change(IntEnum):
    """What a reading does to a projection."""

    NONE = 0
    GAP = 1
    ONGOING = 2
    AVERTED = 3


@borrowing_kernel
def follow_trends(state: Record, ts: float, value: float) -> None:
    if state.growth.daily.readings == 0:
        state.first_ts = state.ts = ts
        for at in range(len(state.sides)):
            side = state.sides[at]
            side.troughs[:] = side.headroom = side.low = np.inf
    for at in range(len(BLOCK_SECONDS)):
        trend.follow(state.windows[at], ts, value, BLOCK_SECONDS[at], growth.DAY_LAG)
    growth.learn(state.growth, ts, value, ts - state.first_ts, 0.0)


@borrowing_kernel
def advance(state: Record, which: int, ts: float, headroom: float) -> tuple[int, float]:
    """Take in the headroom on one side. Return the `Change`, and the seconds left."""
    side = state.sides[which]
    # It takes two readings to open or close a projection, so that no lone outlier does.
    least, most = min(headroom, side.headroom), max(headroom, side.headroom)
    side.headroom = headroom
    _follow_troughs(side, ts, ts - state.ts, least, most)
    if side.gaps:
        return _advance_open(state, which, ts, least, most)
    # A trend outlives a cleanup, so some of what that freed must have gone again.
    is_low = 0 < most < TROUGH_SHARE * min(side.troughs[1], side.high)
    if not is_low or 0 < side.first_headroom < most:
        return Change.NONE.value, np.inf
    horizons = YOUNG_HORIZONS if ts - state.first_ts < YOUNG_SECONDS else 1.0
    seconds_left, swing = _soonest(state, which, ts, most, horizons)
    if seconds_left == np.inf:
        return Change.NONE.value, np.inf
    side.first_headroom, side.swing = most, swing
    return _gap(state, side, ts, seconds_left)


@borrowing_kernel
def _advance_open(
    state: Record, which: int, ts: float, least: float, most: float
) -> tuple[int, float]:
    side = state.sides[which]
    seconds_left, _ = _soonest(state, which, ts, most, np.inf)
    is_exhausted = least <= EXHAUSTED_SHARE * side.first_headroom
    at_risk, _ = _soonest(state, which, ts, least - side.swing, CLOSING_HORIZONS)
    # Only a recovery raises `low`. The trend outlives a cleanup, so it cannot tell of one.
    is_cleaned = TROUGH_SHARE * side.low > min(side.first_headroom, side.troughs[1])
    if (at_risk == np.inf or is_cleaned) and not is_exhausted:
        side.gaps = 0
        if at_risk == np.inf:
            side.first_headroom = 0.0
        return Change.AVERTED.value, np.inf
    if (
        most > 0
        and side.gaps < GAPS_MAX
        and seconds_left <= ESCALATION_SHARE * side.reported_seconds
    ):
        return _gap(state, side, ts, seconds_left)
    if ts - state.reported_ts < ONGOING_SECONDS:
        return Change.NONE.value, np.inf
    state.reported_ts = ts
    return Change.ONGOING.value, min(seconds_left, side.reported_seconds)


@borrowing_kernel
def _gap(state: Record, side: Record, ts: float, seconds_left: float) -> tuple[int, float]:
    side.gaps += 1
    side.reported_seconds, state.reported_ts = seconds_left, ts
    return Change.GAP.value, seconds_left


@borrowing_kernel
def _follow_troughs(side: Record, ts: float, seconds: float, least: float, most: float) -> None:
    troughs, fade = side.troughs, 1 + seconds / TROUGH_SECONDS
    troughs[0], troughs[1] = troughs[0] * fade, troughs[1] * fade
    side.high = max(side.high, least)
    if most < side.low:
        side.low, side.low_ts = most, ts
    elif least - side.low > max(
        RECOVERY_SHARE * (side.high - side.low), RECOVERY_GROWTH * side.low
    ):
        if side.low > 0:  # Running out is no precedent.
            troughs[1] = min(troughs[1], max(troughs[0], side.low))
            troughs[0] = min(troughs[0], side.low)
        side.high, side.low, side.low_ts = least, most, ts


@borrowing_kernel
def _soonest(
    state: Record, which: int, ts: float, headroom: float, horizons: float
) -> tuple[float, float]:
    """The seconds left by the trends that arrive within so many horizons, and the swing.

    A longer window measures better, so a shorter one counts only if it is far more pressing.
    """
    stalled_seconds, age = ts - state.sides[which].low_ts, ts - state.first_ts
    towards = 1.0 if which == UPPER else -1.0
    ask = (towards, max(headroom, 0.0), horizons, age, stalled_seconds)
    found = _extend(state.growth.daily, DAY_SECONDS / growth.DAY_LAG, growth.DAY_LAG, ask)
    if found[0] == np.inf:
        found = _extend(state.growth.weekly, DAY_SECONDS, growth.WEEK_LAG, ask)
    for at in range(len(BLOCK_SECONDS) - 1, -1, -1):
        if age < growth.DAY_BLOCKS * BLOCK_SECONDS[at]:  # Part of a window can be one flank.
            continue
        is_opening = not state.sides[which].gaps
        if is_opening and trend.travel_left(state.windows[at], growth.DAY_LAG) < headroom:
            continue
        shorter = _extend(state.windows[at], BLOCK_SECONDS[at], growth.DAY_LAG, ask)
        found = shorter if shorter[0] < found[0] / 2 else found
    rushed = rush_seconds_left(state.sides[which].rush, ts, ask[1])
    return (rushed, 0.0) if rushed < found[0] / 2 else found


@borrowing_kernel
def _extend(
    window: Record, block_seconds: float, lag: int, ask: tuple[float, float, float, float, float]
) -> tuple[float, float]:
    """One window's seconds left, or infinity, and the range of its latest cycle."""
    towards, headroom, horizons, age, stalled_seconds = ask
    speed = towards * window.slope
    if speed <= 0 or stalled_seconds > (lag + 1) * block_seconds:
        return np.inf, 0.0
    seen_seconds = min(age, len(window.means) * block_seconds)
    if headroom / speed > horizons * min(HORIZON_WINDOWS * seen_seconds, HORIZON_SECONDS_MAX):
        return np.inf, 0.0
    return headroom / speed, trend.swing(window, block_seconds, lag)
