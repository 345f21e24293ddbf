"""Readings that are older than their series' newest: a buffer, a second publisher, a straggler.

Nothing is learned from them, but each is tested for validity, against the limits, and against what
was expected at its time. Bad ones form a streak of their own, which readings in order do not break.
It ends at a good late reading, or once late readings stop coming.

Senders often repeat themselves. So the times of a series' latest faults are kept, and a late
reading that falls within one of them is no news.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records, Rows
from collective_ai.runtime.forecasting.forecast import TINY, Record
from collective_ai.runtime.forecasting.status import (
    HINDCAST,
    LATE_INVALID,
    LATE_WHILE_OFF,
    RATE,
    RowStatus,
    Timeliness,
)
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks import limits
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.late_streaks import (
    Fault,
    advance_late_streak,
    note_fault_in_order,
)
from collective_services.comparator.checks.streaks import StreakStep
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import WARM_UP_READINGS, SeriesReport

#: The detector's thresholds are for readings in order, so a plainer and stricter one serves here:
#: so many half-bands, and so many times the largest recent error.
BANDS_MIN, LARGEST_ERRORS_MIN = 3.0, 1.5
#: The largest error halves in about 700 readings.
ERROR_MEMORY = 0.999
DELTA_MIN = 0.1

#: All that a sound reading in order touches. It is apart from `LATE` so that it stays in the cache.
IN_ORDER = np.dtype(
    [
        ("largest_error", "f4"),  # among the recent readings
        ("judged", "u1"),  # readings, up to the warm-up
        ("is_faulty", "?"),  # the latest one
    ],
    align=True,
)
_FINDING = np.dtype([("index", "i8"), ("ratio", "f8"), ("step", "u1"), ("fault", "u1")], align=True)


class LateCheck:
    """The `late` and `in_order` columns of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._may_be_open = True  # some streak; this only saves a scan at each tick

    def check(self, run: Run) -> Iterator[Update]:
        frame, late = run.frame, run.status_counts[RowStatus.LATE]
        findings = np.empty(late, _FINDING)
        count = _check_readings(
            (self._table.columns["late"], self._table.columns["in_order"]),
            (self._rules.records, self._rules.links),
            run.rows,
            (frame.row_kind, frame.ts, frame.value, frame.arrival),
            run.forecasts,
            findings,
        )
        self._may_be_open |= late > 0
        for at, ratio, step, fault in findings[:count].tolist():
            yield at, partial(self._report, run, at, ratio, step, fault)

    def tick(self, now: float) -> Iterator[Update]:
        if not self._may_be_open:
            return
        states = self._table.columns["late"][: self._table.size]
        rows = states["length"].nonzero()[0]
        self._may_be_open = len(rows) > 0
        for row in rows[states["due"][rows] <= now].tolist():
            states["length"][row] = 0
            yield row, partial(SeriesReport.end_late_fault, time=float(states["end_ts"][row]))

    def _report(
        self, run: Run, at: int, ratio: float, step: int, fault: int, report: SeriesReport
    ) -> None:
        if step == StreakStep.ENDS:
            report.end_late_fault(report.time)
            return
        if fault == Fault.INVALID:
            evidence = limits.invalid_evidence(run, at)
        elif fault == Fault.PAST_LIMIT:
            evidence = limits.limit_evidence(self._rules, run, at)
        else:
            evidence = _deviation_evidence(run.forecasts[at], ratio)
        tell = report.gap if step == StreakStep.BEGINS else report.ongoing
        tell(Condition.LATE_FAULT, evidence)


def _deviation_evidence(forecast: Record, ratio: float) -> GapDetails:
    return GapDetails(
        "deviation",
        max(DELTA_MIN, 1 - 1 / ratio),
        forecast["confidence"],
        actual=forecast["observed"],
        predicted=forecast["predicted"],
        lower=forecast["lower"],
        upper=forecast["upper"],
        is_rate=bool(forecast["flags"] & RATE),
    )


@borrowing_kernel
def _check_readings(
    columns: tuple[Records, Records],
    room_rules: tuple[Records, Records],
    rows: Rows,
    readings: tuple[Bytes, Floats, Floats, Floats],
    forecasts: Records,
    findings: Records,
) -> int:
    (rules, links), (row_kinds, times, values, arrivals), count = room_rules, readings, 0
    states, in_order_states = columns
    for at in range(len(rows)):
        forecast, status = forecasts[at], forecasts[at].status
        is_off = status == RowStatus.OFF or forecast["flags"] & LATE_WHILE_OFF > 0
        if rows[at] < 0 or status == RowStatus.REPEATED:
            continue
        state, rule = states[rows[at]], rules[links[rows[at]].rule]
        in_order = in_order_states[rows[at]]
        fault = _plain_fault(rule, row_kinds[at], values[at], forecast, is_off)
        if is_off and fault != Fault.PAST_LIMIT:
            continue
        if status != RowStatus.LATE:
            if fault or in_order.is_faulty:
                note_fault_in_order(state, fault, times[at], forecast.cadence)
                in_order.is_faulty = fault > 0
            if status == RowStatus.JUDGED:
                _learn_error(in_order, forecast)
            continue
        ratio = _deviation_ratio(in_order, rule, forecast)
        if fault == Fault.NONE and ratio > 1:
            fault = Fault.DEVIATION.value
        step = advance_late_streak(
            state, fault, times[at], arrivals[at], forecast, rule.waits_to_page
        )
        if step != StreakStep.NONE:
            found = findings[count]
            found["index"], found.ratio, found.step, found.fault = at, ratio, step, fault
            count += 1
    return count


@borrowing_kernel
def _plain_fault(rule: Record, row_kind: int, value: float, forecast: Record, is_off: bool) -> int:
    if forecast.status == RowStatus.INVALID or forecast["flags"] & LATE_INVALID:
        return Fault.INVALID.value
    is_past = limits.breach_of(rule, row_kind, value, forecast, is_off) == limits.Breach.YES
    return Fault.PAST_LIMIT.value if is_past else Fault.NONE.value


@borrowing_kernel
def _learn_error(state: Record, forecast: Record) -> None:
    error = _error(forecast) + TINY
    state.largest_error = max(error, ERROR_MEMORY * state.largest_error)
    state.judged += state.judged < WARM_UP_READINGS


@borrowing_kernel
def _error(forecast: Record) -> float:
    """A forecast follows a departure, so the distance is to the nearer of it and the usual."""
    value = forecast.observed
    return float(min(abs(value - forecast.predicted), abs(value - forecast.usual)))


@borrowing_kernel
def _deviation_ratio(state: Record, rule: Record, forecast: Record) -> float:
    """How many times its threshold a late reading is off; 0 if that cannot be said."""
    has_forecast = forecast["flags"] & HINDCAST > 0 and forecast.confidence > 0
    is_history = forecast.timeliness == Timeliness.BACKFILL
    if not has_forecast or is_history or state.judged < WARM_UP_READINGS:
        return 0.0
    error, half_band = _error(forecast), forecast.upper - forecast.predicted
    if error < rule.min_deviation or rule.direction * (forecast.observed - forecast.usual) < 0:
        return 0.0
    threshold = max(BANDS_MIN * half_band, LARGEST_ERRORS_MIN * state.largest_error)
    return float(error * rule.sensitivity / threshold)
