"""The first step for a reading: is it new, is it valid, and which number should be forecast?"""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import FORECAST, VALUE_MAX, Record
from collective_ai.runtime.forecasting.status import Nature, RowStatus
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import is_listed
from collective_services.predictor import angles, cadence, counters, nature, traits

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
        ("started", "?"),
        ("redelivered", "?"),  # that message opened exactly as the one before it
    ],
    align=True,
)


@borrowing_kernel
def preprocess(
    states: Records,
    rules: Records,
    links: Records,
    name_hints: Records,
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats, Floats],
    forecasts: Records,
    observed: Floats,
) -> None:
    """Give each reading a status and a nature, and put the number to forecast in `observed`."""
    row_kinds, times, values, arrivals = readings
    for at in range(len(rows)):
        forecast, row_kind, ts, value = forecasts[at], row_kinds[at], times[at], values[at]
        forecast.observed = observed[at] = np.nan
        if rows[at] < 0:
            forecast.status = RowStatus.REFUSED
            continue
        state, rule = states[rows[at]], rules[links[rows[at]].rule]
        is_valid = row_kind != RowKind.INVALID and abs(value) <= VALUE_MAX
        is_valid = is_valid and not is_listed(rule.invalid_codes, value)
        is_state = row_kind == RowKind.STATE or rule.nature == Nature.STATE
        if _is_repeat(state, ts, value, arrivals[at]):
            forecast.status = RowStatus.REPEATED
        elif state.started and ts < state.ts:
            forecast.status = RowStatus.LATE
            if is_valid and not is_state and not state.counter.is_counter and not state.angle.turn:
                forecast.observed = value
        else:
            _advance(state, ts, value, is_valid, is_state)
            if not is_valid:
                forecast.status = RowStatus.INVALID
            elif is_state:
                forecast.status = RowStatus.STATE
            else:
                nature.take_number(state, rule, row_kind, name_hints[rows[at]].hint > 0, forecast)
                observed[at] = forecast.observed
        nature.describe(state, rule, forecast)


def describe_series(states: Records, rules: Records, links: Records) -> Records:
    """For each series as it stands, a `FORECAST` with its nature, cadence, floor and flags."""
    described = np.zeros(len(states), FORECAST)
    _describe_series(states.copy(), rules, links, described)
    return described


@borrowing_kernel
def _describe_series(states: Records, rules: Records, links: Records, described: Records) -> None:
    for row in range(len(states)):
        nature.describe(states[row], rules[links[row].rule], described[row])


@borrowing_kernel
def _advance(state: Record, ts: float, value: float, is_valid: bool, is_state: bool) -> None:
    """Make this the series' newest reading."""
    if state.started and ts > state.ts:
        cadence.learn_step(state.cadence, ts - state.ts)
    if state.started and is_valid:
        cadence.learn_value(state.cadence, state.value, value, is_state)
    state.is_state = is_state if is_valid else state.is_state
    state.ts, state.value, state.started, state.redelivered = ts, value, True, False


@borrowing_kernel
def _is_repeat(state: Record, ts: float, value: float, arrival: float) -> bool:
    """The newest reading again, or an old one in a message that is being delivered again."""
    opens_alike = ts == state.opening_ts and _same(value, state.opening_value)
    if arrival != state.arrival or not state.started:
        state.redelivered = state.started and opens_alike
        state.arrival, state.opening_ts, state.opening_value = arrival, ts, value
    elif opens_alike and ts < state.ts:
        state.redelivered = True
    if not state.started or ts > state.ts:
        return False
    return bool(state.redelivered or (ts == state.ts and _same(value, state.value)))


@borrowing_kernel
def _same(first: float, second: float) -> bool:
    return bool(first == second or (np.isnan(first) and np.isnan(second)))
