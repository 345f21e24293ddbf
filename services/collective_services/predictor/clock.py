"""Sets each sender's clock against the server's.

A reading has a timestamp, from its sender, and an arrival, from the server. Models run on *event
time*, which must not go backwards. It is the timestamp, unless that cannot be true:

- A timestamp that jumps ahead of its arrival is dated at its arrival.
- A clock that is put back makes every reading late. Once late readings alone keep pace with the
  server's clock, the step is added to the timestamps, and event time goes on from where it was.

Either correction lasts until the clock is set right, also through a buffer of old readings.
A steady *lag* is not corrected, since it may be a real delay.
"""

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.times import ZONE_SECONDS

#: Clocks that differ by less than this, or than so many cadences, are taken to agree.
SKEW_SECONDS_MIN, SKEW_CADENCES_MIN = 60.0, 2
#: A lag is steady if, over so many messages and seconds, it changes by this share of the time or
#: less. History comes many times faster than it was recorded, so its lag falls quickly.
STEADY_MESSAGES_MIN, STEADY_SECONDS_MIN, STEADY_CHANGE_SHARE = 3, 0.5, 0.25
#: A change this small may be jitter, or timestamps in whole seconds.
JITTER_SECONDS = 1.0
#: After a step back of fewer cadences than this, readings soon catch up by themselves.
STEP_BACK_CADENCES_MIN = 8

#: A lag, and for how long it has held.
LAG_RUN = np.dtype([("since", "f8"), ("lag", "f8"), ("messages", "u4")], align=True)
CLOCK = np.dtype(
    [
        ("correction", "f8"),  # added to a timestamp, this gives event time
        ("ahead_since", "f8"),  # the arrival at which it was last found ahead
        ("timestamp", "f8"),  # of the newest reading, as sent
        ("arrival", "f8"),  # of the reading that last moved event time on
        ("steady_lag", "f8"),  # 0 unless it is over SKEW_SECONDS_MIN
        ("late_ts", "f8"),  # the latest late reading; 0 if one in order has come since
        ("jumps", "u1"),  # for so many readings, the step in event time is not the true one
        ("late_arrival", "f8"),
        ("lag_run", LAG_RUN),
        ("late_lag_run", LAG_RUN),
    ],
    align=True,
)


@borrowing_kernel
def event_time(
    clock: Record, newest_ts: float, cadence: float, timestamp: float, arrival: float
) -> float:
    """A reading's event time. `newest_ts` is that of its series' newest reading, or -inf."""
    if clock.correction == 0 and newest_ts <= timestamp <= arrival + SKEW_SECONDS_MIN:
        return timestamp
    return _corrected_time(clock, newest_ts, cadence, timestamp, arrival)


@borrowing_kernel
def _corrected_time(
    clock: Record, newest_ts: float, cadence: float, timestamp: float, arrival: float
) -> float:
    slack = max(SKEW_SECONDS_MIN, SKEW_CADENCES_MIN * cadence)
    if clock.correction and _was_set_right(clock, newest_ts, slack, timestamp, arrival):
        _correct(clock, 0.0)
    ts, lead = timestamp + clock.correction, max(newest_ts - clock.arrival, 0.0)
    if ts - arrival > lead + slack:
        _correct(clock, arrival - timestamp)
        clock.ahead_since = arrival
        return max(arrival, newest_ts)
    if ts >= newest_ts:
        return float(ts)
    is_fresh = clock.arrival - JITTER_SECONDS <= ts < arrival + lead / 2
    if timestamp > clock.timestamp or (lead > 2 * JITTER_SECONDS and is_fresh):
        # It was taken after the newest one, by its own clock or by that one's arrival. So that
        # one's event time was ahead, and it stands still until the timestamps reach it.
        clock.jumps = 2
        return newest_ts
    if _was_put_back(clock, newest_ts, cadence, arrival):
        _correct(clock, clock.correction + _step_back(clock, newest_ts))
    return float(timestamp + clock.correction)


@borrowing_kernel
def note_in_order(
    clock: Record, newest_ts: float, ts: float, timestamp: float, arrival: float
) -> None:
    """A batch's lag is that of its newest reading, so it is measured as the next batch begins."""
    if arrival != clock.arrival and ts > newest_ts:
        lag = clock.arrival - newest_ts
        if not SKEW_SECONDS_MIN <= lag < np.inf:
            clock.steady_lag = 0.0
        elif _holds_steady(clock.lag_run, lag, clock.arrival):
            clock.steady_lag = lag
        clock.arrival = arrival
    clock.timestamp, clock.late_ts = timestamp, 0.0


@borrowing_kernel
def note_late(clock: Record, ts: float, arrival: float) -> None:
    if not clock.late_ts:
        clock.late_lag_run.since = clock.late_lag_run.lag = 0.0
    clock.late_ts, clock.late_arrival = ts, arrival


@borrowing_kernel
def take_jump(clock: Record) -> bool:
    """Whether the step to this reading is not its true length."""
    if not clock.jumps:
        return False
    clock.jumps -= 1
    return True


@borrowing_kernel
def _correct(clock: Record, seconds: float) -> None:
    clock.correction, clock.jumps, clock.late_ts = seconds, max(clock.jumps, 1), 0.0


@borrowing_kernel
def _was_set_right(
    clock: Record, newest_ts: float, slack: float, timestamp: float, arrival: float
) -> bool:
    """Whether the timestamp makes more sense as it stands than with the correction."""
    ts = timestamp + clock.correction
    if clock.correction < 0 and ts < clock.ahead_since - slack:
        return True  # Nothing says that the clock was ahead then. It may have been one stray time.
    if not min(newest_ts, arrival) - slack <= timestamp <= arrival + slack:
        return False
    if abs(arrival - ts) <= slack or clock.steady_lag:
        return bool(abs(arrival - timestamp) < abs(arrival - ts))
    # An old reading's arrival says nothing of its clock, but the reading before it does.
    return bool(ts > arrival or abs(ts - (clock.late_ts or newest_ts)) > slack)


@borrowing_kernel
def _was_put_back(clock: Record, newest_ts: float, cadence: float, arrival: float) -> bool:
    if not clock.late_ts or arrival == clock.late_arrival:
        return False
    is_far = newest_ts - clock.late_ts > STEP_BACK_CADENCES_MIN * cadence
    lag = clock.late_arrival - clock.late_ts
    return bool(is_far and _holds_steady(clock.late_lag_run, lag, clock.late_arrival))


@borrowing_kernel
def _step_back(clock: Record, newest_ts: float) -> float:
    step = clock.late_arrival - clock.late_ts - max(clock.arrival - newest_ts, 0.0)
    in_zones = np.rint(step / ZONE_SECONDS) * ZONE_SECONDS
    return float(in_zones if in_zones and abs(step - in_zones) < 2 * JITTER_SECONDS else step)


@borrowing_kernel
def _holds_steady(run: Record, lag: float, arrival: float) -> bool:
    """Take in one message's lag. A run that is complete or broken begins again."""
    elapsed, change = arrival - run.since, abs(lag - run.lag)
    run.messages += 1
    is_long = run.messages >= STEADY_MESSAGES_MIN and elapsed >= STEADY_SECONDS_MIN
    is_steady = run.since > 0 and is_long and change <= STEADY_CHANGE_SHARE * elapsed
    if is_steady or not run.since or change > max(STEADY_CHANGE_SHARE * elapsed, JITTER_SECONDS):
        run.since, run.lag, run.messages = arrival, lag, 1
    return bool(is_steady)
