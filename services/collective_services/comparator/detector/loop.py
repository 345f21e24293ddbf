"""The detector's loop over readings.

A series is one `DETECTOR` record, and a record of zeros is a new series. It is watched through
several `features`, each with an `envelope` that is learned in `blocks`. A reading that they `score`
above 1, or that is `stuck`, opens a `departure`, which may settle and become one of its `shifts`.
"""

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_ai.runtime.forecasting import first_readings
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.smoothing import clipped
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.detector import (
    blocks,
    departure,
    envelope,
    scoring,
    shifts,
    stuck,
)
from collective_services.comparator.detector import features as features
from collective_services.comparator.detector.findings import FINDING, Stage

#: Each gap raises the series' thresholds by this share, which fades over some 1,700 readings.
BOOST_STEP = 0.1
BOOST_FADE = 0.0006
#: The level at which a series is averages its last eight readings.
LEVEL_RATE = 1 / 8
#: After a series has returned, what is usual lags behind it for about this many readings.
RETURN_GRACE_READINGS = 48

DETECTOR = np.dtype(
    [
        ("level", "f8"),
        ("wariness", "f4"),
        ("grace", "u4"),  # readings left in which the centre follows, and only errors are judged
        ("score", scoring.SCORE),  # of the latest reading
        ("repeats", stuck.REPEATS),
        ("watch", features.BASELINE),
        ("shifts", shifts.SHIFT, shifts.SHIFTS_MAX),
        ("departure", departure.DEPARTURE),
    ],
    align=True,
)


def detect(
    states: Records,
    rows: Ints,
    tunings: Records,
    tuning_rows: Ints,
    ts: Floats,
    forecasts: Records,
) -> Records:
    """Judge each reading whose row is not -1, and return `FINDING` records in reading order.

    `rows` and `tuning_rows` give each reading's record in `states` and in `tunings`.
    """
    findings = np.empty(len(rows), FINDING)
    return findings[: _detect(states, rows, tunings, tuning_rows, ts, forecasts, findings)].copy()


def accept_level(states: Records, row: int) -> None:
    """Take the series' present level as normal, and forget its departures without a finding."""
    state = states[row]
    if state["departure"]["readings"] > 0:
        state["grace"], state["departure"]["threshold"] = departure.SETTLE_READINGS, np.inf
        if state["departure"]["stuck"]:
            state["repeats"]["changes"] = 0  # It is a set-point, until it is seen to move again.
    # The profile still expects the old level, and will for some days.
    state["watch"]["stale_until"] = state["watch"]["block_ts"] + shifts.PROFILE_SECONDS
    state["departure"]["readings"] = 0
    state["shifts"]["tolerance"] = 0


def relearn(states: Records, row: int) -> None:
    """Learn the series' thresholds anew. An open departure is still followed."""
    states["watch"][row] = 0


@borrowing_kernel
def _detect(
    states: Records,
    rows: Ints,
    tunings: Records,
    tuning_rows: Ints,
    ts: Floats,
    forecasts: Records,
    findings: Records,
) -> int:
    count = 0
    for i in range(len(rows)):
        if rows[i] < 0:
            continue
        state, out = states[rows[i]], findings[count]
        if _judge(state, forecasts[i], tunings[tuning_rows[i]], ts[i], out):
            out["index"], out.age = i, min(state.watch.readings, 2.0**32 - 1)
            out.confidence = forecasts[i].confidence
            count += 1
    return count


@borrowing_kernel
def _judge(state: Record, forecast: Record, config: Record, ts: float, out: Record) -> bool:
    """Take in one reading. Return whether it made a finding, which is then in `out`."""
    watch, score = state.watch, state.score
    needs_look = _observe(state, forecast, ts, config.sensitivity)
    if state.shifts[0].tolerance > 0 and _has_returned(
        state, forecast, ts, config.sensitivity, out
    ):
        return True
    score.total = score.sudden = score.leader = 0
    score.stuck = config.sensitivity * stuck.score(state.repeats) if state.repeats.run > 1 else 0.0
    if needs_look:
        scoring.score(watch, forecast, config, np.float64(state.wariness), score)
    if state.departure.readings == 0 and max(score.total, score.stuck) <= 1:
        return False
    stage = departure.advance(state, forecast, ts, config.sensitivity)
    if stage == departure.NO_STAGE:
        return False
    departure.describe(state, forecast, stage, out)
    if stage == Stage.GAP.value:
        state.wariness += BOOST_STEP
    elif stage != Stage.ONGOING.value:
        state.departure.readings = 0
        features.mute(watch, config.sensitivity, features.OFFSET, features.SLOW_ROUGHNESS)
    return True


@borrowing_kernel
def _observe(state: Record, forecast: Record, ts: float, sensitivity: float) -> bool:
    watch = state.watch
    if watch.readings < first_readings.COUNT:  # The forecaster has not started yet.
        watch.first_ts = watch.block_ts = ts
        watch.centre = watch.day_level = forecast.usual
        watch.readings += 1
        watch.changes += stuck.count(state.repeats, forecast.observed) > 0
        return False
    if blocks.is_over(watch, ts):
        open_kind = state.departure.kind if state.departure.readings else blocks.NO_KIND
        blocks.close(watch, ts, open_kind)
    needs_look = features.observe(
        watch, forecast, stuck.count(state.repeats, forecast.observed), sensitivity
    )
    # The level is never far from the latest reading, so that it forgets a huge spike at once.
    reach = 2 * envelope.threshold(watch.envelopes[features.ERROR])
    state.level = forecast.observed + (1 - LEVEL_RATE) * clipped(
        state.level - forecast.observed + TINY, reach
    )
    state.wariness += TINY - BOOST_FADE * state.wariness
    if state.grace > 0:
        _spend_grace(state, forecast, sensitivity)
    if ts < watch.stale_until:
        features.mute(watch, sensitivity, features.SEASON, features.SEASON)
    return needs_look


@borrowing_kernel
def _spend_grace(state: Record, forecast: Record, sensitivity: float) -> None:
    """Follow a series as it comes to rest, unless it leaves the level that it returned to."""
    watch, value = state.watch, state.watch.envelopes[features.VALUE]
    reach = state.departure.threshold + envelope.threshold(value)
    if abs(forecast.observed - state.departure.old_level) > reach:
        state.grace = value.muted = 0
        return
    state.grace -= 1
    features.mute(watch, sensitivity, features.OFFSET, features.SLOW_ROUGHNESS)
    shifts.recentre(watch, state.level, state.level - watch.centre)


@borrowing_kernel
def _has_returned(
    state: Record, forecast: Record, ts: float, sensitivity: float, out: Record
) -> bool:
    for at in range(shifts.SHIFTS_MAX):
        shift = state.shifts[at]
        if shift.tolerance == 0:
            continue
        if shifts.follow(shift, state, forecast, ts):  # The way back is no new departure.
            features.mute(state.watch, sensitivity, features.ERROR, features.SLOW_ROUGHNESS)
        if shift.readings_back >= departure.CALM_READINGS:
            out.stage, out.kind, out.since = Stage.RECOVERED.value, shift.kind, shift.since
            out.level, out.old_level = state.level, shift.old_level + shift.season
            out.predicted, out.lower, out.upper = forecast.predicted, forecast.lower, forecast.upper
            out.delta, out["size"], out.readings = 0.0, 0.0, 0
            shifts.undo(shift, state, ts)
            state.departure.readings, state.grace = 0, RETURN_GRACE_READINGS
            state.departure.old_level, state.departure.threshold = state.level, shift.tolerance
            for later in range(at, shifts.SHIFTS_MAX):
                state.shifts[later].tolerance = 0.0
            return True
    return False
