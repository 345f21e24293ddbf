"""The detector's loop over readings.

A series is one `DETECTOR` record, and a record of zeros is a new series. Each reading gets a score
from several views of the series (`views`), each measured against its own past (`envelope`), and
one for repeating itself (`stuck`). A score above 1 opens a departure (`departure`).
"""

import numpy as np

from collective_ai.arrays import Floats, Ints, Records
from collective_ai.kernels import borrowing_kernel
from collective_ai.models.forecast import TINY, Record
from collective_services.comparator.detector import departure as life
from collective_services.comparator.detector import stuck, views
from collective_services.comparator.detector.findings import FINDING, Kind, Stage

#: Each gap raises the series' bars by this share, which fades over two thousand readings: a series
#: that cries wolf must cry louder.
WARINESS_STEP = 0.06
WARINESS_FADE = 0.0005
DELTA_MIN = 0.1
_NOTHING = -1

DETECTOR = np.dtype(
    [
        ("level", "f8"),
        ("wariness", "f8"),
        ("accepting", "u4"),  # readings left for the forecaster to reach an accepted level
        ("repeats", stuck.REPEATS),
        ("watch", views.WATCH),
        ("departure", life.DEPARTURE),
        ("shifts", life.SHIFT, life.SHIFTS_MAX),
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
    _accept_level(states, int(row))


@borrowing_kernel
def _accept_level(states: Records, row: int) -> None:
    state = states[row]
    if state.departure.readings > 0:
        state.accepting = life.SETTLE_READINGS
        if state.departure.stuck:
            state.repeats.changes = 0
    state.departure.readings = 0
    for at in range(life.SHIFTS_MAX):
        state.shifts[at].tolerance = 0.0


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
def _judge(state: Record, seen: Record, tuned: Record, ts: float, out: Record) -> bool:
    """Take in one reading. Return whether it made a finding, which is then in `out`."""
    watch = state.watch
    if watch.readings == 0:
        state.level = watch.centre = watch.day_level = seen.observed
        watch.first_ts = watch.block_ts = ts
    elif views.is_block_over(watch, ts):
        views.close_block(watch, ts)
    step = abs(seen.observed - state.repeats.value) if watch.readings > 0 else 0.0
    if step > 0 and (step < watch.least_step or watch.least_step == 0):
        watch.least_step = step
    is_repeat = stuck.count(state.repeats, seen.observed)
    is_near = views.observe(watch, seen, tuned.sensitivity, is_repeat)
    state.level += life.LEVEL_RATE * (seen.observed + TINY - state.level)
    state.wariness += TINY - WARINESS_FADE * state.wariness
    if state.accepting > 0:
        state.accepting -= 1
        views.mute(watch, tuned.sensitivity, views.OFFSET)
        views.recentre(watch, state.level, np.float64(watch.roughness))
    if state.shifts[0].tolerance > 0 and _has_returned(state, seen, ts, tuned.sensitivity, out):
        return True
    score, sudden, view = views.score(watch, seen, tuned, state.wariness, is_repeat) if is_near else (0.0, 0.0, 0)
    stuckness = tuned.sensitivity * stuck.score(state.repeats) if is_repeat else 0.0
    if state.departure.readings == 0 and max(score, stuckness) <= 1:
        return False
    stage = _advance(state, seen, ts, score, sudden, stuckness, view)
    if stage == _NOTHING:
        return False
    _describe(state, seen, stage, max(score, stuckness), view, out)
    if stage in (Stage.RECOVERED.value, Stage.SETTLED.value):
        state.departure.readings = 0
        views.mute(watch, tuned.sensitivity, 0)
    return True


@borrowing_kernel
def _has_returned(state: Record, seen: Record, ts: float, sensitivity: float, out: Record) -> bool:
    for at in range(life.SHIFTS_MAX):
        shift = state.shifts[at]
        if shift.tolerance == 0 or not life.follow_shift(shift, seen, ts, state.level, state.watch.day_level):
            continue
        if shift.old_roughness == 0:  # The way back is no new departure.
            views.mute(state.watch, sensitivity, 0)
        if shift.readings_back >= life.CALM_READINGS:
            views.recentre(
                state.watch, state.level, np.float64(shift.old_roughness or state.watch.roughness)
            )
            out.stage, out.kind, out.since = Stage.RECOVERED.value, shift.kind, shift.since
            out.level, out.old_level = state.level, shift.old_level + shift.season
            out.predicted, out.lower, out.upper = seen.predicted, seen.lower, seen.upper
            out.delta, out["size"], out.readings = 0.0, 0.0, 0
            state.departure.readings = 0
            for later in range(at, life.SHIFTS_MAX):
                state.shifts[later].tolerance = 0.0
            return True
    return False


@borrowing_kernel
def _advance(
    state: Record, seen: Record, ts: float, score: float, sudden: float, stuckness: float, view: int
) -> int:
    """Open a departure or move it on by a reading, and return the stage to report, if any."""
    departure = state.departure
    is_new = departure.readings == 0
    if is_new:
        _open(state, seen, ts, score, view)
    else:
        departure.old_level += seen.season_step
    departure.readings += departure.readings < 1 << 31
    distance = abs(seen.observed - departure.old_level)
    is_anew = sudden > 1 and departure.smooth >= life.CALM_READINGS
    is_anew |= score > 1 and departure.calm >= life.CALM_READINGS
    is_worse = score > 1 and distance > life.WORSE * departure.gap_distance
    has_stuck = stuckness > 1 and not departure.stuck
    departure.stuck = stuckness > 1
    departure.calm = 0 if score > 1 else min(departure.calm + 1, life.CALM_READINGS)
    departure.smooth = 0 if sudden > 1 else min(departure.smooth + 1, life.CALM_READINGS)
    if is_new or is_anew or is_worse or has_stuck:
        departure.kind = Kind.STUCK.value if has_stuck else views.VIEWS[view].kind
        departure.gap_ts, departure.gap_readings = ts, departure.readings
        departure.gap_distance = max(distance, departure.threshold, departure.width)
        state.wariness += WARINESS_STEP
        return Stage.GAP.value
    near = life.tolerance(departure, state.watch)
    if not departure.stuck:
        if departure.calm >= life.CALM_READINGS and abs(state.level - departure.old_level) <= near:
            return Stage.RECOVERED.value
        if life.is_due_to_settle(departure, ts):
            is_shift = life.settle(state, np.float64(seen.noise))
            return Stage.SETTLED.value if is_shift else Stage.RECOVERED.value
    is_doubling = departure.readings & (departure.readings - 1) == 0
    is_away = departure.stuck or distance > departure.threshold
    is_away |= score > 1 and departure.kind != Kind.DEVIATION.value
    return Stage.ONGOING.value if is_doubling and is_away else _NOTHING


@borrowing_kernel
def _open(state: Record, seen: Record, ts: float, score: float, view: int) -> None:
    departure, watch = state.departure, state.watch
    is_drift = views.VIEWS[view].kind == Kind.DRIFT.value and score > 1
    departure.since, departure.stuck = ts, False
    departure.old_level = views.reference(watch, seen, view) if is_drift else seen.usual
    departure.old_day_level = watch.day_level - departure.old_level
    departure.width = max(seen.upper - seen.predicted, TINY)
    departure.threshold = _half_width(watch, seen, score, view)


@borrowing_kernel
def _half_width(watch: Record, seen: Record, score: float, view: int) -> float:
    """The distance from a view's reference at which the score would be exactly 1."""
    kind = views.VIEWS[view].kind
    if score <= 1 or kind == Kind.VOLATILITY.value:
        return float(max(seen.upper - seen.predicted, TINY))
    if kind == Kind.DRIFT.value:
        return float(abs(watch.envelopes[view].value) / score)
    return float(abs(seen.observed - views.reference(watch, seen, view)) / score)


@borrowing_kernel
def _describe(
    state: Record, seen: Record, stage: int, score: float, view: int, out: Record
) -> None:
    departure = state.departure
    out.stage, out.kind, out.since = stage, departure.kind, departure.since
    out.level, out.old_level, out.readings = state.level, departure.old_level, departure.readings
    out.predicted, out.lower, out.upper = seen.predicted, seen.lower, seen.upper
    if stage == Stage.GAP.value and departure.kind != Kind.STUCK.value:
        width = _half_width(state.watch, seen, score, view)
        out.predicted = views.reference(state.watch, seen, view)
        out.lower, out.upper = out.predicted - width, out.predicted + width
    if stage != Stage.SETTLED.value and departure.kind == Kind.DEVIATION.value:
        out.level = seen.observed
    distance = abs(out.level - departure.old_level)
    if stage != Stage.GAP.value:
        score = max(score, distance / departure.threshold)
    out["size"] = distance / departure.width
    out.delta = 0.0 if stage == Stage.RECOVERED.value else max(DELTA_MIN, 1 - 1 / max(score, 1.0))
