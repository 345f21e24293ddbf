"""Readings that are wrong whatever was learned: invalid ones, and those past a hard limit."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.arrays import Bytes, Floats, Records, Rows
from collective_ai.runtime.forecasting.status import DECLARED, RowStatus
from collective_ai.runtime.frames.frame import RowKind
from collective_ai.runtime.kernels import borrowing_kernel
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.streaks import StreakStep, advance_streak, report_streak
from collective_services.comparator.report import Condition, GapEvidence, Run, Update

LIMIT_STREAKS = np.dtype([("invalid", "i8"), ("past_limit", "i8")])  # the length of each streak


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
            checks = (Condition.INVALID, self._invalid), (Condition.PAST_LIMIT, self._past_limit)
            for (condition, evidence), taken in zip(checks, steps, strict=True):
                for at in taken.nonzero()[0].tolist():
                    yield (
                        at,
                        partial(
                            report_streak, int(taken[at]), condition, partial(evidence, run, at)
                        ),
                    )

    def _invalid(self, run: Run, at: int) -> GapEvidence:
        return GapEvidence("invalid", 1.0, 1.0, actual=run.value(at))

    def _past_limit(self, run: Run, at: int) -> GapEvidence:
        room, forecast = self._rules.of(run.rows[at]), run.forecasts[at]
        is_rate = bool(forecast["flags"] & DECLARED)
        return GapEvidence(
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
        # A guess that the series is a counter must not change what the user's limit means.
        value = forecast.observed if forecast["flags"] & DECLARED else values[at]
        if not is_invalid and row_kinds[at] != RowKind.STATE and not np.isnan(value):
            is_past = not rule.lower_limit <= value <= rule.upper_limit
            streak.past_limit, steps[1, at] = advance_streak(streak.past_limit, is_past, waits)
        found += steps[0, at] != StreakStep.NONE or steps[1, at] != StreakStep.NONE
    return found
