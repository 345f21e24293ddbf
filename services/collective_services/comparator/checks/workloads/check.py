"""Reports the golden signals that are off, and keeps other checks from judging them."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from collective_ai.runtime.margins import delta_at
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Check, Run, Update
from collective_services.comparator.checks.workloads.harm import (
    HARM_FINDING,
    MARGINS,
    HarmStep,
    follow_harm,
)
from collective_services.comparator.conditions import Condition
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport


class SignalCheck:
    """The `harm` column of a table. All other series are left to `departures`."""

    def __init__(self, table: SeriesTable, rules: SeriesRules, departures: Check) -> None:
        self._table, self._rules, self._departures = table, rules, departures

    def check(self, run: Run) -> Iterable[Update]:
        updates = self._departures.check(run)
        if not self._rules.has_signals:
            return updates
        others = [each for each in updates if not self.judges(run.rows[each[0]])]
        return [*others, *self._check_signals(run)]

    def judges(self, row: int) -> bool:
        return bool(self._rules.links["signal"][row])

    def accept(self, until: float, report: SeriesReport) -> None:
        state = self._table.columns["harm"][report.row]
        state["has_settled"] = False
        report.settle(Condition.UNLIKE)
        if 0 < state["since"] <= until:
            state["level"] = state["slow_level"] = state["latest"]
            state["since"] = state["clear_since"] = 0
            report.settle(Condition.HARMFUL)

    def _check_signals(self, run: Run) -> Iterator[Update]:
        found = np.empty(len(run.rows), HARM_FINDING)
        count = follow_harm(
            self._table.columns["harm"],
            (self._rules.records, self._rules.links),
            MARGINS,
            run.rows,
            run.frame.ts,
            run.forecasts,
            found,
        )
        for at, *finding in found[:count].tolist():
            yield at, partial(_report, *finding)


def _report(step: int, ratio: float, expected: float, report: SeriesReport) -> None:
    if step == HarmStep.OFF:
        expected = float(f"{expected:.6g}")
        details = GapDetails("deviation", delta_at(ratio), 1.0, report.actual, expected)
        report.ongoing(Condition.HARMFUL, details)
    elif step == HarmStep.BACK:
        report.end(Condition.HARMFUL)
    elif step == HarmStep.SETTLED:
        report.settle(Condition.HARMFUL)
    else:
        report.returned()
