"""The first look at a reading: is it new, is it valid, and which number should be forecast?"""

import numpy as np

from collective_ai.arrays import Bytes, Floats, Records, Rows
from collective_ai.frames import Form
from collective_ai.kernels import borrowing_kernel
from collective_ai.models.forecast import VALUE_MAX, Record
from collective_ai.series_rules import Type, is_listed
from collective_ai.verdicts import DECLARED, FRESH, RATE, Verdict
from collective_services.predictor.counters import COUNTER, advance, looks_like_counter

INTAKE = np.dtype(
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
def take_in(
    intakes: Records,
    rules: Records,
    links: Records,
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats, Floats],
    forecasts: Records,
    observed: Floats,
) -> None:
    """Give each reading a verdict and flags, and put the number to forecast in `observed`."""
    forms, times, values, arrivals = readings
    for at in range(len(rows)):
        forecast, form, ts, value = forecasts[at], forms[at], times[at], values[at]
        forecast.observed = observed[at] = np.nan
        if rows[at] < 0:
            forecast.verdict = Verdict.REFUSED
            continue
        intake, rule = intakes[rows[at]], rules[links[rows[at]].rule]
        is_valid = form != Form.INVALID and abs(value) <= VALUE_MAX
        is_valid = is_valid and not is_listed(rule.invalid_codes, value)
        is_state = form == Form.STATE or rule.type == Type.STATE
        if _is_repeat(intake, ts, value, arrivals[at]):
            forecast.verdict = Verdict.REPEATED
        elif intake.started and ts < intake.ts:
            forecast.verdict = Verdict.LATE
            if is_valid and not is_state and not intake.counter.is_counter:
                forecast.observed = value
        else:
            intake.ts, intake.value, intake.started, intake.redelivered = ts, value, True, False
            if not is_valid:
                forecast.verdict = Verdict.INVALID
            elif is_state:
                forecast.verdict = Verdict.STATE
            else:
                _take_number(intake.counter, rule, form, ts, value, forecast)
                observed[at] = forecast.observed


@borrowing_kernel
def _is_repeat(intake: Record, ts: float, value: float, arrival: float) -> bool:
    """The newest reading again, or an old one in a message that is being delivered again."""
    opens_alike = ts == intake.opening_ts and _same(value, intake.opening_value)
    if arrival != intake.arrival or not intake.started:
        intake.redelivered = intake.started and opens_alike
        intake.arrival, intake.opening_ts, intake.opening_value = arrival, ts, value
    elif opens_alike and ts < intake.ts:
        intake.redelivered = True
    if not intake.started or ts > intake.ts:
        return False
    return bool(intake.redelivered or (ts == intake.ts and _same(value, intake.value)))


@borrowing_kernel
def _same(first: float, second: float) -> bool:
    return bool(first == second or (np.isnan(first) and np.isnan(second)))


@borrowing_kernel
def _take_number(
    counter: Record, rule: Record, form: int, ts: float, value: float, forecast: Record
) -> None:
    """The room's settings beat the source's word, and that beats a guess."""
    was_counter = counter.is_counter
    if rule.type != Type.AUTO:
        counter.is_counter, counter.declared = rule.type == Type.COUNTER, True
    elif form != Form.NUMBER:
        counter.is_counter, counter.declared = form == Form.COUNTER, True
    elif not counter.declared:
        counter.is_counter = looks_like_counter(counter, ts, value)
    flags = FRESH if counter.is_counter != was_counter and counter.readings > 0 else 0
    rate = advance(counter, ts, value)
    if counter.is_counter:
        flags |= RATE | (DECLARED if counter.declared else 0)
    forecast["flags"], forecast.observed = flags, rate if counter.is_counter else value
    forecast.verdict = Verdict.JUDGED if abs(forecast.observed) <= VALUE_MAX else Verdict.UNJUDGED
