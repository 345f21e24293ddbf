"""The first step for a reading: is it new, is it valid, and which number should be forecast?"""

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import VALUE_MAX, Record
from collective_ai.runtime.forecasting.status import DECLARED, FRESH, RATE, RowStatus
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import Type, is_listed
from collective_services.predictor.counters import COUNTER, advance, looks_like_counter

PREPROCESSOR = np.dtype(
    [
        ("ts", "f8"),  # of the newest reading
        ("value", "f8"),
        ("arrival", "f8"),  # tells apart the messages that bring this series' readings
        ("opening_ts", "f8"),  # the first reading in the latest of them
        ("opening_value", "f8"),
        ("counter", COUNTER),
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
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats, Floats],
    forecasts: Records,
    observed: Floats,
) -> None:
    """Give each reading a status and flags, and put the number to forecast in `observed`."""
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
        is_state = row_kind == RowKind.STATE or rule.type == Type.STATE
        if _is_repeat(state, ts, value, arrivals[at]):
            forecast.status = RowStatus.REPEATED
        elif state.started and ts < state.ts:
            forecast.status = RowStatus.LATE
            if is_valid and not is_state and not state.counter.is_counter:
                forecast.observed = value
        else:
            state.ts, state.value, state.started, state.redelivered = ts, value, True, False
            if not is_valid:
                forecast.status = RowStatus.INVALID
            elif is_state:
                forecast.status = RowStatus.STATE
            else:
                _take_number(state.counter, rule, row_kind, ts, value, forecast)
                observed[at] = forecast.observed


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


@borrowing_kernel
def _take_number(
    counter: Record, rule: Record, row_kind: int, ts: float, value: float, forecast: Record
) -> None:
    """The room's `type` beats the type that the source declares, and that beats a guess."""
    was_counter = counter.is_counter
    if rule.type != Type.AUTO:
        counter.is_counter, counter.declared = rule.type == Type.COUNTER, True
    elif row_kind != RowKind.NUMBER:
        counter.is_counter, counter.declared = row_kind == RowKind.COUNTER, True
    elif not counter.declared:
        counter.is_counter = looks_like_counter(counter, ts, value)
    flags = FRESH if counter.is_counter != was_counter and counter.readings > 0 else 0
    rate = advance(counter, ts, value)
    if counter.is_counter:
        flags |= RATE | (DECLARED if counter.declared else 0)
    forecast["flags"], forecast.observed = flags, rate if counter.is_counter else value
    forecast.status = (
        RowStatus.JUDGED if abs(forecast.observed) <= VALUE_MAX else RowStatus.UNJUDGED
    )
