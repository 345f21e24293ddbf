"""The state behind `late`: a series' streak of bad late readings, and its latest faults' times."""

from enum import IntEnum

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import Timeliness
from collective_ai.runtime.kernels import borrowing_kernel
from collective_services.comparator.checks.streaks import StreakStep, advance_streak

#: A streak ends when no late reading has come for so many of their steps, or this long at least.
QUIET_STEPS, QUIET_SECONDS_MIN = 3, 5.0
#: A longer time between late readings is not taken for a sender's step, which is seldom over
#: five minutes. This bounds how long a lone late reading keeps its alert firing.
STEP_SECONDS_MAX = 330.0
#: After this many, late readings that only deviate are another sender's normal level.
DEVIATING_READINGS_MAX = 64
SPANS = 4
#: Bad readings that are further apart belong to different spans: what lay between is unknown.
HOLE_CADENCES = 10


class Fault(IntEnum):
    """What is wrong with a reading, as one bit. Stored state holds these numbers."""

    NONE = 0
    DEVIATION = 1
    PAST_LIMIT = 2
    INVALID = 4


LATE = np.dtype(
    [
        ("span_in_order", "u1"),  # the span that each streak is adding to, from 1; 0 for none
        ("span_late", "u1"),
        ("newest_span", "u1"),
        ("length", "i8"),  # of the late streak
        ("due", "f8"),  # the arrival time at which it ends, unless it goes on
        ("end_ts", "f8"),
        ("arrival", "f8"),  # of the latest late reading
        ("steps", "f4", 2),  # between the arrivals of the latest three
        ("reported", "u1"),  # the faults for which the streak has given a gap
        ("in_backfill", "?"),
        ("span_faults", "u1", SPANS),
        ("span_from", "f8", SPANS),
        ("span_until", "f8", SPANS),
    ],
    align=True,
)


@borrowing_kernel
def note_fault_in_order(state: Record, fault: int, ts: float, cadence: float) -> None:
    span = state.span_in_order
    state.span_in_order = _add_to_span(state, span, fault, ts, cadence) if fault else 0


@borrowing_kernel
def advance_late_streak(
    state: Record, fault: int, ts: float, arrival: float, forecast: Record, waits_to_page: bool
) -> int:
    """Take in a late reading, and return its `StreakStep`. `BEGINS` asks for a gap."""
    is_over = not state.length or arrival >= state.due
    is_over |= _is_out_of_step(state, ts, arrival, forecast.cadence)
    if arrival > state.arrival:
        state.steps[0], state.steps[1] = state.steps[1], arrival - state.arrival
        state.arrival = arrival
    is_backfill = forecast.timeliness == Timeliness.BACKFILL
    if is_over or is_backfill != state.in_backfill:
        state.reported = state.span_late = 0
    if fault and _is_known(state, fault, ts, forecast.cadence):
        return StreakStep.NONE.value
    length = state.length if state.reported or not fault else 0
    state.length, step = advance_streak(length, fault > 0, waits_to_page)
    if not fault:
        return step
    _hold_open(state, ts, arrival, forecast.cadence)
    state.span_late = _add_to_span(state, state.span_late, fault, ts, forecast.cadence)
    is_news = not state.reported & fault and (fault != Fault.DEVIATION or not state.reported)
    state.reported, state.in_backfill = state.reported | fault, is_backfill
    if is_news:
        return StreakStep.BEGINS.value
    if state.reported == Fault.DEVIATION and state.length >= DEVIATING_READINGS_MAX:
        is_last = state.length == DEVIATING_READINGS_MAX
        return StreakStep.ENDS.value if is_last else StreakStep.NONE.value
    return step


@borrowing_kernel
def _is_out_of_step(state: Record, ts: float, arrival: float, cadence: float) -> bool:
    """A streak outlasts a pause for a slow sender, whose timestamps move as its arrivals do."""
    has_paused = arrival - state.arrival >= _quiet_seconds(cadence)
    return bool(has_paused and abs(ts - state.end_ts) > state.due - state.arrival)


@borrowing_kernel
def _quiet_seconds(step: float) -> float:
    return max(QUIET_STEPS * min(step, STEP_SECONDS_MAX), QUIET_SECONDS_MIN)


@borrowing_kernel
def _hold_open(state: Record, ts: float, arrival: float, cadence: float) -> None:
    step = min(state.steps[0], state.steps[1])  # One pause alone may be chance.
    step = max(cadence, step if step <= STEP_SECONDS_MAX else 0.0)
    state.due = arrival + _quiet_seconds(step)
    state.end_ts = ts + cadence


@borrowing_kernel
def _is_known(state: Record, fault: int, ts: float, cadence: float) -> bool:
    """Another sender's readings fall between those of a known fault, and just beside them."""
    for span in range(SPANS):
        margin = 0.0 if span + 1 == state.span_late else cadence / 2
        is_within = state.span_from[span] - margin <= ts <= state.span_until[span] + margin
        if is_within and (state.span_faults[span] == fault or fault == Fault.DEVIATION):
            return True
    return False


@borrowing_kernel
def _add_to_span(state: Record, span: int, fault: int, ts: float, cadence: float) -> int:
    """Widen that span or, if it is none or another fault's, replace the oldest. Returns which."""
    hole = max(state.span_from[span - 1] - ts, ts - state.span_until[span - 1])
    if not span or state.span_faults[span - 1] != fault or 0 < HOLE_CADENCES * cadence < hole:
        span = state.newest_span = state.newest_span % SPANS + 1
        state.span_in_order *= state.span_in_order != span
        state.span_late *= state.span_late != span
        state.span_faults[span - 1] = fault
        state.span_from[span - 1] = state.span_until[span - 1] = ts
    state.span_from[span - 1] = min(state.span_from[span - 1], ts)
    state.span_until[span - 1] = max(state.span_until[span - 1], ts)
    return span
