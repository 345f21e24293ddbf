"""Numbers that depart from their learned forecasts: the detector's findings, as reports."""

from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from collective_ai.runtime.arrays import Records
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import FRESH, RATE
from collective_ai.runtime.protocol.events import GapKind
from collective_ai.runtime.state.baselines import Baselines
from collective_ai.runtime.state.series_rules import DIRECTIONS, SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.detector import (
    Kind,
    Stage,
    accept_level,
    detect,
    relearn,
    tuning,
)
from collective_services.comparator.report import Condition, GapEvidence, Run, SeriesReport, Update

#: A jump that ends within this share of a shift from the old level is the way back.
RETURN_SHARE_MAX = 0.25

DEPARTURE = np.dtype(
    [
        ("since", "f8"),  # when the earliest open departure began
        ("settled_since", "f8"),  # when the departure began that has settled
        ("old_level", "f8"),
        ("new_level", "f8"),
    ]
)


class DepartureCheck:
    """The `detector` and `departure` columns of a table."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._detectors = Baselines(table, "detector")
        self._tunings: Records = tuning()

    def check(self, run: Run) -> Iterator[Update]:
        tuning_rows = self._rules.links["rule"][run.rows].astype(np.int64)
        tunings = self._current_tunings()
        batches = 0
        findings: list[Record] = []
        for states, indexes, _ in self._detectors.batches(run.rows, run.forecasts):
            findings.extend(
                detect(states, indexes, tunings, tuning_rows, run.frame.ts, run.forecasts)
            )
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

    def relearn(self, row: int) -> None:
        """Drop bars that were learned from the small errors of a model that is now withdrawn."""
        for state in self._detectors.of(row):
            relearn(state, 0)

    def _report(self, finding: Record, forecast: Record, report: SeriesReport) -> None:
        departure = self._table.columns["departure"][report.row]
        stage, since = int(finding["stage"]), finding["since"]
        is_earliest = not report.has(Condition.DEPARTED) or since <= departure["since"]
        if stage in (Stage.GAP, Stage.ONGOING):
            if is_earliest:
                departure["since"] = since
            returning = bool(report.conditions["settled"]) and _is_back(departure, forecast)
            returning &= int(finding["kind"]) != Kind.STUCK
            tell = report.gap if stage == Stage.GAP else report.ongoing
            tell(Condition.DEPARTED, _evidence(finding, forecast, returning))
        elif stage == Stage.SETTLED and is_earliest:
            if not report.conditions["settled"]:
                departure["settled_since"], departure["old_level"] = since, finding["old_level"]
            departure["new_level"] = finding["level"]
            report.settle(Condition.DEPARTED)
        elif stage == Stage.RECOVERED:
            if since <= departure["settled_since"]:
                report.returned()
            if is_earliest:
                report.end(Condition.DEPARTED)

    def _current_tunings(self) -> Records:
        for room in self._rules.settings[len(self._tunings) :]:
            config = tuning(room.sensitivity, room.min_deviation, DIRECTIONS[room.direction])
            self._tunings = np.concatenate([self._tunings, config], dtype=config.dtype)
        return self._tunings


def _forget(report: SeriesReport) -> None:
    report.end(Condition.DEPARTED)


def _is_back(departure: Record, forecast: Record) -> bool:
    shift = abs(departure["new_level"] - departure["old_level"])
    return bool(abs(forecast["observed"] - departure["old_level"]) < RETURN_SHARE_MAX * shift)


def _evidence(finding: Record, forecast: Record, returning: bool) -> GapEvidence:
    return GapEvidence(
        cast(GapKind, Kind(finding["kind"]).name.lower()),
        finding["delta"],
        finding["confidence"],
        actual=forecast["observed"],
        predicted=finding["predicted"],
        lower=finding["lower"],
        upper=finding["upper"],
        is_rate=bool(forecast["flags"] & RATE),
        returning=returning,
        readings_seen=int(finding["age"]),
    )
