"""The first step for a reading: is it new, is it valid, and which number should be forecast?"""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import FORECAST, VALUE_MAX, Record
from collective_ai.runtime.forecasting.status import (
    HEARD_LIVE,
    HINDCAST,
    LATE_INVALID,
    STANDS_STILL,
    Nature,
    RowStatus,
)
from collective_ai.runtime.frames.frame import Origin, RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.prefetch import offset_of, prefetch_ahead
from collective_ai.runtime.state.series_rules import is_listed
from collective_services.predictor import (
    angles,
    cadence,
    clock,
    counters,
    nature,
    timeliness,
    traits,
)

#: Late readings of a counter that are further apart than this give no rate.
LATE_RATE_CADENCES_MAX = 4

PREPROCESSOR = np.dtype(
    [
        ("ts", "f8"),  # of the newest reading
        ("value", "f8"),
        ("arrival", "f8"),  # tells apart the messages that bring this series' readings
        ("opening_ts", "f8"),  # the first reading in the latest of them
        ("opening_value", "f8"),
        ("counter", counters.COUNTER),
        ("cadence", cadence.CADENCE),
        ("traits", traits.TRAITS),
        ("angle", angles.ANGLE),
        ("amount_scale", "f4"),  # what turns an amount into `observed`: for a counter, 1 / seconds
        ("nature", "u1"),
        ("is_state", "?"),  # the newest valid reading was one
        ("is_by_exception", "?"),  # its source sends nothing while the value holds
        ("is_flagged", "?"),  # the newest reading's quality was bad
        ("started", "?"),
        ("redelivered", "?"),  # that message opened exactly as the one before it
        ("history", timeliness.HISTORY_SPAN),
        ("clock", clock.CLOCK),
        ("late_ts", "f8"),  # of a counter's latest late reading
        ("late_value", "f8"),
    ],
    align=True,
)
#: An ordinary reading touches only so much of it.
HOT_BYTES = offset_of(PREPROCESSOR, "clock", "late_arrival")


@borrowing_kernel
def preprocess(
    states: Records,
    rules: Records,
    links: Records,
    name_hints: Records,
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats, Floats, Bytes],
    forecasts: Records,
    observed: Floats,
) -> None:
    """Give each reading a status and a nature, and put the number to forecast in `observed`.

    Each timestamp in `readings` is replaced by its event time.
    """
    row_kinds, times, values, arrivals, origins = readings
    for at in range(len(rows)):
        prefetch_ahead(states, rows, at, HOT_BYTES)
        forecast, row_kind, value, arrival = forecasts[at], row_kinds[at], values[at], arrivals[at]
        forecast.observed = observed[at] = np.nan
        if rows[at] < 0:
            forecast.status = RowStatus.REFUSED
            continue
        state, rule = states[rows[at]], rules[links[rows[at]].rule]
        hint = name_hints[rows[at]].hint
        is_valid = row_kind != RowKind.INVALID and abs(value) <= VALUE_MAX
        is_valid = is_valid and not is_listed(rule.invalid_codes, value)
        is_state = row_kind == RowKind.STATE or rule.nature == Nature.STATE
        timestamp, newest_ts = times[at], state.ts if state.started else -np.inf
        ts = clock.event_time(state.clock, newest_ts, state.cadence.seconds, timestamp, arrival)
        times[at] = ts
        state.is_by_exception |= origins[at] == Origin.CURRENT
        # A retained value that has a time of its own is recognised by that.
        is_retained = origins[at] == Origin.RETAINED and timestamp == arrival and state.started
        is_repeat = _is_repeat(state, ts, timestamp, value, arrival)
        is_repeat = is_repeat or (is_retained and _same(value, state.value))
        # When only the quality changes, a gateway may repeat the last value with its time.
        is_flagged = row_kind == RowKind.INVALID
        if is_repeat and (is_flagged == state.is_flagged or ts < newest_ts):
            forecast.status = RowStatus.REPEATED
        elif ts < newest_ts:
            clock.note_late(state.clock, ts, arrival)
            forecast.timeliness = timeliness.timeliness_of(state, ts, arrival, origins[at])
            _take_late(state, ts, value, is_valid, is_state, forecast)
        else:
            clock.note_in_order(state.clock, newest_ts, ts, timestamp, arrival)
            forecast.timeliness = timeliness.timeliness_of(state, ts, arrival, origins[at])
            _advance(state, ts, value, is_valid, is_state)
            state.is_flagged = is_flagged
            forecast["flags"] |= STANDS_STILL * (ts == newest_ts)
            if not is_valid:
                forecast.status = RowStatus.INVALID
            elif is_state:
                forecast.status = RowStatus.STATE
            else:
                nature.take_number(state, rule, row_kind, hint, forecast)
        observed[at] = forecast.observed
        forecast["flags"] |= HEARD_LIVE * (state.history.until_ts > 0)
        nature.describe(state, rule, hint, forecast)


def describe_series(states: Records, rules: Records, links: Records, hints: Records) -> Records:
    """For each series as it stands, a `FORECAST` with its nature, cadence, floor and flags."""
    described = np.zeros(len(states), FORECAST)
    _describe_series(states.copy(), rules, links, hints, described)
    return described


@borrowing_kernel
def _describe_series(
    states: Records, rules: Records, links: Records, hints: Records, described: Records
) -> None:
    for row in range(len(states)):
        nature.describe(states[row], rules[links[row].rule], hints[row].hint, described[row])


@borrowing_kernel
def _advance(state: Record, ts: float, value: float, is_valid: bool, is_state: bool) -> None:
    """Make this the series' newest reading."""
    if clock.take_jump(state.clock):
        if is_valid and state.counter.is_counter:  # A rate needs a true step, so this gets none.
            state.counter.base_ts, state.counter.base_value = ts, value
    elif state.started and ts > state.ts:
        cadence.learn_step(state.cadence, ts - state.ts)
    if state.started and is_valid:
        cadence.learn_value(state.cadence, state.value, value, is_state)
    state.is_state = is_state if is_valid else state.is_state
    state.ts, state.value, state.started, state.redelivered = ts, value, True, False


@borrowing_kernel
def _take_late(
    state: Record, ts: float, value: float, is_valid: bool, is_state: bool, out: Record
) -> None:
    """Say what can be checked of a late reading. A counter's rate is between late readings."""
    out.status = RowStatus.LATE
    if not is_valid:
        out["flags"] |= LATE_INVALID
        return
    if state.counter.is_counter:
        rise, seconds = value - state.late_value, ts - state.late_ts
        if rise >= 0 and 0 < seconds <= LATE_RATE_CADENCES_MAX * state.cadence.seconds:
            out.observed = rise / seconds
        state.late_ts, state.late_value = ts, value
    elif not is_state and not state.angle.turn:
        out.observed = value
    if abs(out.observed) <= VALUE_MAX and ts > state.history.first_ts:
        out["flags"] |= HINDCAST


@borrowing_kernel
def _is_repeat(state: Record, ts: float, timestamp: float, value: float, arrival: float) -> bool:
    """The newest reading again, or an old one in a message that is being delivered again."""
    opens_alike = timestamp == state.opening_ts and _same(value, state.opening_value)
    if arrival != state.arrival or not state.started:
        timeliness.note_message(state.history, (arrival - state.arrival) * state.started)
        state.redelivered = state.started and opens_alike
        state.arrival, state.opening_ts, state.opening_value = arrival, timestamp, value
    elif opens_alike and ts < (state.clock.late_ts or state.ts):  # It has begun again.
        state.redelivered = True
    is_newest = timestamp == state.clock.timestamp and _same(value, state.value)
    return bool(state.started and (is_newest or (state.redelivered and ts <= state.ts)))


@borrowing_kernel
def _same(first: float, second: float) -> bool:
    return bool(first == second or (np.isnan(first) and np.isnan(second)))
