"""Decides what kind of quantity a series is, and so which number is forecast for a reading.

The room's `type` beats the type that the source declares, and that beats a guess, which starts from
a `hint` (see `nature_hints`). The evidence is kept by `counters`, `angles`, `traits` and `cadence`;
the result goes into the forecast record.
"""

from collective_ai.runtime.forecasting.forecast import VALUE_MAX, Record
from collective_ai.runtime.forecasting.status import (
    AT_BOUND,
    COUNT,
    DECLARED,
    FRESH,
    IRREGULAR,
    ON_CHANGE,
    RATE,
    STEADY,
    WRAPPED,
    Nature,
    RowStatus,
)
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import AUTO
from collective_ai.runtime.times import DAY_SECONDS
from collective_services.predictor import angles, cadence, counters, traits


@borrowing_kernel
def take_number(state: Record, rule: Record, row_kind: int, hint: int, out: Record) -> None:
    """Learn from the reading in `state`, and set its `status` and `observed` in `out`."""
    counter, value = state.counter, state.value
    was_counter = counter.is_counter
    _decide_counter(state, rule, row_kind, hint == Nature.COUNTER)
    is_fresh = counter.is_counter != was_counter and counter.readings > 0
    if is_fresh:
        state.traits.readings = state.angle.turn = state.angle.wraps = 0
    rise, seconds = counters.advance(counter, state.ts, value)
    out.observed = rise / seconds if counter.is_counter else value
    if not abs(out.observed) <= VALUE_MAX:
        out.status = RowStatus.UNJUDGED
    elif counter.is_counter:
        traits.learn(state.traits, rise, abs(rise - state.traits.latest))
        out.status, state.amount_scale = RowStatus.JUDGED, 1 / seconds
    else:
        is_fresh |= _take_gauge(state, rule, hint == Nature.ANGLE, out)
        out.status, state.amount_scale = RowStatus.JUDGED, 1.0
    out["flags"] |= FRESH * is_fresh


@borrowing_kernel
def describe(state: Record, rule: Record, hint: int, out: Record) -> None:
    """Write the series' `nature`, `cadence`, `floor` and lasting `flags` into `out`."""
    out.cadence = rule.cadence_seconds or state.cadence.seconds
    flags = IRREGULAR if state.is_by_exception else cadence.timing_flags(state.cadence)
    flags = STEADY if rule.cadence_seconds else flags
    is_guessed = rule.nature == AUTO
    if rule.nature == Nature.ON_CHANGE or (is_guessed and _is_sent_on_change(state, flags, hint)):
        flags = ON_CHANGE | IRREGULAR
    if state.is_state:
        out.nature = Nature.STATE
    else:
        out.nature = _guess(state, flags, hint) if is_guessed else rule.nature
        flags |= _number_flags(state, rule, out.nature)
        out.floor = state.amount_scale * (1.0 if flags & COUNT else traits.floor(state.traits))
    out["flags"] |= flags
    state.nature = out.nature


@borrowing_kernel
def _decide_counter(state: Record, rule: Record, row_kind: int, is_hinted: bool) -> None:
    counter = state.counter
    if rule.nature != AUTO:
        counter.is_counter, counter.declared = rule.nature == Nature.COUNTER, True
    elif row_kind != RowKind.NUMBER:
        counter.is_counter, counter.declared = row_kind == RowKind.COUNTER, True
    elif not counter.declared:
        counter.is_counter = counters.looks_like_counter(counter, state.ts, state.value, is_hinted)


@borrowing_kernel
def _take_gauge(state: Record, rule: Record, is_hinted_angle: bool, out: Record) -> bool:
    """Return whether the baseline must start again."""
    angle, value, is_spoiled = state.angle, state.value, False
    if rule.nature == AUTO and (state.nature != Nature.CYCLE or is_hinted_angle):
        is_spoiled = angles.guess(angle, state.traits, value, is_hinted_angle)
    elif rule.nature == Nature.ANGLE:
        angles.declare(angle, state.traits, value)
    else:
        angle.turn = angle.wraps = 0
    traits.learn(state.traits, value, angles.step_size(angle, state.traits, value))
    if angle.turn and (rule.nature != AUTO or angles.is_in_range(angle, value)):
        out.observed, has_wrapped = angles.unwrap(angle, value, state.traits.readings)
        out["flags"] |= WRAPPED * has_wrapped
    return is_spoiled


@borrowing_kernel
def _is_sent_on_change(state: Record, timing_flags: int, hint: int) -> bool:
    """A hint stands for irregular timing. The values must still bear it out, once they can."""
    may_be = timing_flags & IRREGULAR or hint == Nature.ON_CHANGE
    if not may_be or state.cadence.has_repeated or state.counter.is_counter:
        return False
    if state.cadence.steps < cadence.STEADY_STEPS_MIN and hint == Nature.ON_CHANGE:
        return True
    return cadence.only_flips(state.cadence) or traits.has_deadband(state.traits)


@borrowing_kernel
def _guess(state: Record, flags: int, hint: int) -> int:
    if state.counter.is_counter:
        return Nature.COUNTER.value
    if state.angle.turn:
        return Nature.ANGLE.value
    if flags & ON_CHANGE:
        return Nature.ON_CHANGE.value
    if traits.is_cycle(state.traits, state.nature == Nature.CYCLE):
        return Nature.CYCLE.value
    if traits.is_count(state.traits, state.nature == Nature.COUNT):
        return Nature.COUNT.value
    if hint == Nature.CYCLE and state.ts - state.history.first_ts < DAY_SECONDS:
        return Nature.CYCLE.value
    return Nature.BOUNDED.value if traits.is_bounded(state.traits) else Nature.GAUGE.value


@borrowing_kernel
def _number_flags(state: Record, rule: Record, nature: int) -> int:
    if nature == Nature.COUNTER:
        is_count = traits.has_poisson_noise(state.traits)
        return RATE | (DECLARED if state.counter.declared else 0) | COUNT * is_count
    if nature == Nature.COUNT:
        return COUNT
    is_declared = rule.nature == Nature.BOUNDED
    may_rest = is_declared or rule.nature == AUTO
    return AT_BOUND * (may_rest and traits.is_at_bound(state.traits, is_declared))
