"""The detector's loop over readings: features, then the scorer, then the life cycle."""

from typing import NamedTuple

import numpy as np

from collective_ai.runtime.arrays import Floats, Ints, Records
from collective_ai.runtime.forecasting import first_readings
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import FORESEEN
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.prefetch import offset_of, prefetch_ahead
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.comparator.detector import departure, known_faults, recovery, scorer
from collective_services.comparator.detector.features import (
    blocks,
    evidence,
    repeats,
    span,
    statistics,
)
from collective_services.comparator.detector.findings import FINDING, Stage
from collective_services.comparator.detector.lifecycle import (
    NEXT_PHASES,
    NO_STAGE,
    STAGES,
    Phase,
    Trigger,
)
from collective_services.comparator.detector.state import (
    DETECTOR,
    is_departed,
    restart_warm_up,
    settle,
    undo_shift,
)
from collective_services.comparator.detector.weights import FITTED

#: A series that has settled is on its way back when at most this share of its shift is left.
RETURNING_SHARE = 0.75
#: An ordinary reading touches only so much of its series' record.
HOT_BYTES = offset_of(DETECTOR, "baseline", "usual", "table", "means")


class Readings(NamedTuple):
    """Arrays with an item for each reading."""

    rows: Ints  # its record among the states, or -1 to skip it
    rule_rows: Ints
    ts: Floats
    local_ts: Floats
    forecasts: Records


def detect(
    states: Records,
    rules: Records,
    readings: Readings,
    weights: Records = FITTED,
    trace: Records | None = None,
    reaches: Floats | None = None,
) -> Records:
    """Judge the readings by their rooms' `RULE` records, and return `FINDING` records in order.

    `reaches` takes the reach of each stray. For fitting, `trace` takes each reading's `EVIDENCE`.
    """
    findings = np.empty(len(readings.rows), FINDING)
    trace = np.zeros(1, evidence.EVIDENCE) if trace is None else trace
    reaches = np.empty(len(readings.rows)) if reaches is None else reaches
    scratch, arrays = (np.zeros(1, scorer.SCORE), trace, reaches), readings[:]
    return findings[: _detect(states, rules, arrays, weights, scratch, findings)].copy()


@borrowing_kernel
def _detect(
    states: Records,
    rules: Records,
    readings: tuple[Ints, Ints, Floats, Floats, Records],
    weights: Records,
    scratch: tuple[Records, Records, Floats],
    findings: Records,
) -> int:
    (rows, rule_rows, times, local_times, forecasts), (scores, trace, reaches) = readings, scratch
    score, count = scores[0], 0
    for i in range(len(rows)):
        prefetch_ahead(states, rows, i, HOT_BYTES)
        if rows[i] < 0:
            continue
        state, forecast, rule, ts = states[rows[i]], forecasts[i], rules[rule_rows[i]], times[i]
        if forecast["flags"] & FORESEEN and _is_unusual(state, forecast):
            continue
        is_past_gate = _observe(state, forecast, rule, ts, local_times[i])
        if not forecast["flags"] & FORESEEN:
            reaches[i] = span.reach_of_stray(state.baseline, forecast, local_times[i])
        gathered = trace[min(i, len(trace) - 1)]
        evidence.gather_timing(state.baseline, forecast, rule, gathered)
        scorer.score_timing(gathered, rule.sensitivity, score)
        if is_past_gate and not forecast["flags"] & FORESEEN:
            evidence.gather_sizes(state.baseline, forecast, rule, ts, local_times[i], gathered)
            scorer.score_sizes(gathered, weights, rule.sensitivity, score)
        if not forecast["flags"] & FORESEEN:
            known_faults.overrule(state.known_faults, state.baseline, forecast, rule, score)
        if state.phase == Phase.NORMAL and not departure.is_breach(score):
            continue
        trigger = _trigger(state, forecast, rule, score, ts)
        if STAGES[state.phase, trigger] != NO_STAGE:
            findings[count].span = span.span_of(state.baseline, local_times[i])
            _step(state, trigger, forecast, score, ts, findings[count])
            findings[count]["index"] = i
            count += 1
    return count


@borrowing_kernel
def _is_unusual(state: Record, forecast: Record) -> bool:
    """Were such a move learned, a fault of its size would pass for a habit."""
    is_far = abs(forecast.observed - forecast.usual) > statistics.error_peak(state.baseline) > 0
    return bool(is_far and not is_departed(state))


@borrowing_kernel
def _observe(state: Record, forecast: Record, rule: Record, ts: float, local_ts: float) -> bool:
    baseline = state.baseline
    baseline.readings += 1
    if baseline.readings <= first_readings.COUNT:  # The forecaster has not started yet.
        baseline.first_ts = baseline.block_ts = ts
        baseline.usual.table.centre = forecast.usual
        repeats.observe(baseline.repeats, forecast.observed)
        return False
    if is_departed(state):  # Its block is then learned with care, and its hour not at all.
        baseline.block_departed, baseline.usual.hour_readings = True, 0.0
    if blocks.is_over(baseline, ts):
        blocks.close(baseline, ts, local_ts, np.float64(forecast.cadence))
    return statistics.observe(baseline, forecast, rule, local_ts)


@borrowing_kernel
def _trigger(state: Record, forecast: Record, rule: Record, score: Record, ts: float) -> int:
    baseline, was_departed = state.baseline, is_departed(state)
    if state.phase >= Phase.SHIFTED:
        state.table_before_shift.centre += forecast.trend
        recovery.follow(state.shift, state.table_before_shift, baseline, forecast, ts, False)
        if recovery.is_back(state.shift) and score.stuck <= 1:
            return Trigger.RETURNED.value
        if state.shift.near_readings and _is_returning(state, ts):  # Arriving there is no gap.
            score.total = score.sudden = baseline.missed_events.events = 0.0
    if not was_departed:
        if not departure.is_breach(score):
            return Trigger.NOTHING.value
        departure.begin(state.departure, baseline, forecast, score, ts)
    recovery.follow(state.departure.origin, baseline.usual.table, baseline, forecast, ts, True)
    if not was_departed:
        return Trigger.BREACH.value
    return departure.advance(state.departure, baseline, forecast, rule, score, ts)


@borrowing_kernel
def _is_returning(state: Record, ts: float) -> bool:
    """Whether the latest reading is on the way from a shift back to the old level.

    Not after a week: by then a jump to the old level may well be a fault, as when
    a service that was idle before its launch goes down.
    """
    shift = state.shift
    if state.phase < Phase.SHIFTED or shift.shift == 0 or ts - shift.since > WEEK_SECONDS:
        return False
    left = shift.distance / shift.shift
    return bool(left < RETURNING_SHARE and (left >= 0 or shift.near_readings > 0))


@borrowing_kernel
def _step(
    state: Record, trigger: int, forecast: Record, score: Record, ts: float, out: Record
) -> None:
    """Take a step of the life cycle, and write its finding."""
    stage = STAGES[state.phase, trigger]
    origin = state.shift if trigger == Trigger.RETURNED else state.departure.origin
    if stage == Stage.GAP:
        departure.note_gap(state.departure, score, ts)
    departure.describe(state.departure, state.baseline, forecast, score, stage, out)
    out.stage, out.kind, out.since = stage, origin.kind, origin.since
    out.is_returning = _is_returning(state, ts) and score.stuck <= 1
    if trigger == Trigger.STEADY:
        settle(state, forecast)
    elif trigger == Trigger.RETURNED:
        undo_shift(state)
    elif trigger == Trigger.STARTED_UP:
        restart_warm_up(state.baseline)
    if stage == Stage.RECOVERED or stage == Stage.SETTLED:
        blocks.latch(state.baseline)
    state.phase = NEXT_PHASES[state.phase, trigger]
