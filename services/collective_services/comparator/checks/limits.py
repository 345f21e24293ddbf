"""Readings that are wrong whatever was learned: invalid, past a hard limit, or an alarm value.

This follows the readings that come in order. `late` applies the same tests to the others.
"""

from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import DECLARED, RowStatus, Timeliness
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import SeriesRules, is_listed
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.streaks import StreakStep, advance_streak, report_streak
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails

#: A watched breach is a new one when it is this many times as far past its limit, and further by
#: this many of its mean errors.
WORSE_FACTOR, WORSE_ERRORS = 1.5, 10.0

LIMIT_STREAKS = np.dtype(
    [
        ("invalid", "i8"),  # the length of each streak
        ("past_limit", "i8"),
        ("watched_excess", "f4"),  # how far past its limit it was when watching began; 0 if unknown
        ("is_watched", "?"),
        ("in_backfill", "?"),
    ],
    align=True,
)


class Breach(IntEnum):
    """Whether a reading is past a limit or an alarm value. One that cannot say ends no streak."""

    NO = 0
    YES = 1
    UNKNOWN = 2


class LimitCheck:
    """The `limit_streaks` column of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules

    def check(self, run: Run) -> Iterator[Update]:
        steps = np.zeros((2, len(run.rows)), np.uint8)
        room_rules = self._rules.records, self._rules.links
        readings = run.frame.row_kind, run.frame.value
        if _advance_streaks(
            self._table.columns["limit_streaks"],
            room_rules,
            run.rows,
            readings,
            run.forecasts,
            steps,
        ):
            yield from _updates(steps[0], Condition.INVALID, partial(invalid_evidence, run))
            past_limit = partial(limit_evidence, self._rules, run)
            yield from _updates(steps[1], Condition.PAST_LIMIT, past_limit)

    def watch(self, rows: Ints) -> None:
        streaks = self._table.columns["limit_streaks"]
        streaks["is_watched"][rows] = streaks["past_limit"][rows] > 0


def _updates(
    steps: Bytes, condition: Condition, evidence: Callable[[int], GapDetails]
) -> Iterator[Update]:
    for at in steps.nonzero()[0].tolist():
        yield at, partial(report_streak, int(steps[at]), condition, partial(evidence, at))


def invalid_evidence(run: Run, at: int) -> GapDetails:
    return GapDetails("invalid", 1.0, 1.0, actual=run.value(at))


def limit_evidence(rules: SeriesRules, run: Run, at: int) -> GapDetails:
    room, forecast = rules.of(run.rows[at]), run.forecasts[at]
    rule = rules.records[rules.links["rule"][run.rows[at]]]
    if run.frame.value[at] in rule["alarm_codes"]:
        return GapDetails("limit", 1.0, 1.0, actual=run.value(at), requested=True)
    is_rate = bool(forecast["flags"] & DECLARED)
    return GapDetails(
        "limit",
        1.0,
        1.0,
        actual=forecast["observed"] if is_rate else run.frame.value[at],
        lower=room.lower_limit,
        upper=room.upper_limit,
        is_rate=is_rate,
        requested=True,
    )


@borrowing_kernel
def limited_value(row_kind: int, value: float, forecast: Record) -> float:
    """The number to which limits apply, or NaN if a valid reading has none."""
    if row_kind == RowKind.STATE:
        return np.nan
    # A guess that the series is a counter must not change what the user's limit means.
    return float(forecast.observed if forecast["flags"] & DECLARED else value)


@borrowing_kernel
def breach_of(rule: Record, row_kind: int, value: float, forecast: Record, is_off: bool) -> int:
    """The `Breach` of a reading. Alarm values hold while a machine is off: a trip stops it."""
    # The status of a reading while off does not say whether it was valid.
    if is_off and (
        row_kind == RowKind.INVALID or np.isnan(value) or is_listed(rule.invalid_codes, value)
    ):
        return Breach.UNKNOWN.value
    has_alarms = not np.isnan(rule.alarm_codes[0])
    if has_alarms and is_listed(rule.alarm_codes, value):
        return Breach.YES.value
    number = limited_value(row_kind, value, forecast)
    if np.isnan(number) or (is_off and not rule.limits_while_off):
        return Breach.NO.value if has_alarms else Breach.UNKNOWN.value
    is_past = number < rule.lower_limit or number > rule.upper_limit
    return Breach.YES.value if is_past else Breach.NO.value


@borrowing_kernel
def _has_worsened(streak: Record, rule: Record, value: float, noise: float) -> bool:
    """Watching ends with that, or with the breach."""
    excess = max(value - rule.upper_limit, rule.lower_limit - value)
    before = streak.watched_excess or excess
    is_noise = excess - before <= WORSE_ERRORS * noise
    is_worse = excess > 0 and excess > WORSE_FACTOR * before and not is_noise
    streak.is_watched = excess > 0 and not is_worse
    streak.watched_excess = before if streak.is_watched else 0.0
    return bool(is_worse)


@borrowing_kernel
def _advance_streaks(
    streaks: Records,
    room_rules: tuple[Records, Records],
    rows: Rows,
    readings: tuple[Bytes, Floats],
    forecasts: Records,
    steps: Bytes,
) -> int:
    (rules, links), (row_kinds, values), found = room_rules, readings, 0
    for at in range(len(rows)):
        forecast, status = forecasts[at], forecasts[at].status
        if rows[at] < 0 or status == RowStatus.LATE or status == RowStatus.REPEATED:
            continue
        streak, rule = streaks[rows[at]], rules[links[rows[at]].rule]
        is_invalid, waits = status == RowStatus.INVALID, rule.waits_to_page
        is_off = status == RowStatus.OFF
        breach = breach_of(rule, row_kinds[at], values[at], forecast, is_off)
        if is_off and breach == Breach.UNKNOWN:
            continue
        if not is_off:
            streak.invalid, steps[0, at] = advance_streak(streak.invalid, is_invalid, waits)
        if not is_invalid and breach != Breach.UNKNOWN:
            is_past, value = (
                breach == Breach.YES,
                limited_value(row_kinds[at], values[at], forecast),
            )
            streak.past_limit, steps[1, at] = advance_streak(streak.past_limit, is_past, waits)
            if streak.is_watched and _has_worsened(streak, rule, value, forecast.noise):
                steps[1, at] = StreakStep.WORSENS
        is_backfill = forecast.timeliness == Timeliness.BACKFILL
        if streak.in_backfill and not is_backfill:
            # What began in history has alerted nobody, and its next reminder may be far off.
            if streak.invalid > 1:
                steps[0, at] = StreakStep.ONGOING
            if streak.past_limit > 1:
                steps[1, at] = StreakStep.ONGOING
        streak.in_backfill = is_backfill
        found += steps[0, at] != StreakStep.NONE or steps[1, at] != StreakStep.NONE
    return found
