"""Readings that are wrong whatever was learned: invalid ones, and those past a hard limit.

This follows the readings that come in order. `late` applies the same tests to the others.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Ints, Records, Rows
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import DECLARED, RowStatus, Timeliness
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.streaks import StreakStep, advance_streak, report_streak
from collective_services.comparator.report import Condition, GapDetails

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
def is_past_limit(rule: Record, value: float) -> bool:
    return bool(value < rule.lower_limit or value > rule.upper_limit)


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
        is_skipped = (
            status == RowStatus.LATE or status == RowStatus.REPEATED or status == RowStatus.OFF
        )
        if rows[at] < 0 or is_skipped:
            continue
        streak, rule = streaks[rows[at]], rules[links[rows[at]].rule]
        is_invalid, waits = status == RowStatus.INVALID, rule.waits_to_page
        streak.invalid, steps[0, at] = advance_streak(streak.invalid, is_invalid, waits)
        value = limited_value(row_kinds[at], values[at], forecast)
        if not is_invalid and not np.isnan(value):
            is_past = is_past_limit(rule, value)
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
