"""Numbers that depart from their learned forecasts: the detector's findings, as reports."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import FRESH, RATE
from collective_ai.runtime.protocol.commands import KnownFault
from collective_ai.runtime.protocol.events import GapKind
from collective_ai.runtime.state.baselines import Baselines
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.conditions import Condition
from collective_services.comparator.detector import (
    Kind,
    Readings,
    Stage,
    accept_level,
    detect,
    known_faults,
    relearn_errors,
)
from collective_services.comparator.detector.recovery import NEAR_READINGS_MIN
from collective_services.comparator.gaps import GapDetails
from collective_services.comparator.report import SeriesReport

DEPARTURE = np.dtype(
    [
        ("since", "f8"),  # when the earliest open departure began
        ("settled_since", "f8"),  # when the departure began that has settled
    ]
)


class DepartureCheck:
    """The `detector` and `departure` columns of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._detectors = Baselines(table, "detector")

    def check(self, run: Run) -> Iterator[Update]:
        rule_rows = self._rules.links["rule"][run.rows].astype(np.int64)
        local_ts = self._rules.local_times(run.rows, run.frame.ts)
        batches = 0
        findings: list[Record] = []
        for states, indexes, _ in self._detectors.batches(run.rows, run.forecasts):
            readings = Readings(indexes, rule_rows, run.frame.ts, local_ts, run.forecasts)
            findings.extend(detect(states, self._rules.records, readings, reaches=run.reaches))
            batches += 1
        if batches > 1:  # A detector that starts again will never end what it had found.
            for at in (run.forecasts["flags"] & FRESH).nonzero()[0].tolist():
                yield at, _forget
        for finding in findings:
            at = int(finding["index"])
            yield at, partial(self._report, finding, run.forecasts[at])

    def accept(self, until: float, report: SeriesReport) -> None:
        """Take the present level as normal, unless the series left its old one after `until`."""
        departure = self._table.columns["departure"][report.row]
        if report.has(Condition.DEPARTED) and departure["since"] > until:
            return
        if report.conditions["settled"] and departure["settled_since"] > until:
            return
        for state in self._detectors.of(report.row):
            accept_level(state, 0)
        report.settle(Condition.DEPARTED)

    def watch_faults(self, row: int, faults: list[KnownFault]) -> None:
        since = np.array([each["since"] for each in faults], np.float64)
        local_since = self._rules.local_times(np.full(len(faults), row), since).tolist()
        for state in self._detectors.of(row):
            state["known_faults"] = 0
            for fault, local_ts in zip(faults, local_since, strict=True):
                known_faults.watch(state[0], fault, local_ts)

    def relearn(self, row: int) -> None:
        """Forget the small errors of a model that is now withdrawn."""
        for state in self._detectors.of(row):
            relearn_errors(state, 0)

    def _report(self, finding: Record, forecast: Record, report: SeriesReport) -> None:
        departure = self._table.columns["departure"][report.row]
        stage, since = int(finding["stage"]), finding["since"]
        is_earliest = not report.has(Condition.DEPARTED) or since <= departure["since"]
        if stage in (Stage.GAP, Stage.ONGOING):
            if is_earliest:
                departure["since"] = since
            emit = report.gap if stage == Stage.GAP else report.ongoing
            emit(Condition.DEPARTED, _evidence(finding, forecast))
        elif stage == Stage.SETTLED and is_earliest:
            if not report.conditions["settled"]:
                departure["settled_since"] = since
            report.settle(Condition.DEPARTED)
        elif stage == Stage.RECOVERED:
            report.back_time = report.time - (NEAR_READINGS_MIN - 1) * report.cadence_seconds
            if since <= departure["settled_since"]:
                report.returned()
            if is_earliest:
                report.end(Condition.DEPARTED)


def _forget(report: SeriesReport) -> None:
    report.end(Condition.DEPARTED)


def _evidence(finding: Record, forecast: Record) -> GapDetails:
    return GapDetails(
        cast(GapKind, Kind(finding["kind"]).name.lower()),
        finding["delta"],
        float(forecast["confidence"]),
        actual=forecast["observed"],
        predicted=finding["predicted"],
        lower=finding["lower"],
        upper=finding["upper"],
        is_rate=bool(forecast["flags"] & RATE),
        returning=bool(finding["is_returning"]),
        readings_seen=int(finding["age"]),
        span=float(finding["span"]),
    )
