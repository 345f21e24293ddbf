"""Numbers that depart from their learned forecasts: the detector's findings, as reports."""

import math
from collections.abc import Iterator
from functools import partial
from typing import cast

import numpy as np

from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import FRESH, RATE
from collective_ai.runtime.protocol.events import GapKind
from collective_ai.runtime.state.baselines import Baselines
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.detector import (
    Kind,
    Readings,
    Stage,
    accept_level,
    detect,
    relearn_errors,
)
from collective_services.comparator.detector.departure import WORSE_FACTOR
from collective_services.comparator.detector.recovery import NEAR_READINGS_MIN
from collective_services.comparator.report import Condition, GapDetails, SeriesReport

#: A band and a noise under this share of a move are rounding: the series has not varied.
ROUNDING_SHARE = 1e-5
LEVEL_PER_MOVE_MAX = 100
#: Nothing says whether such a series' first move is large, so its delta stays short of `critical`.
UNSCALED_DELTA_MAX = 0.94

DEPARTURE = np.dtype(
    [
        ("since", "f8"),  # when the earliest open departure began
        ("settled_since", "f8"),  # when the departure began that has settled
        ("unscaled_move", "f8"),  # the move that began it, if nothing gives that a scale; else 0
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
            findings.extend(detect(states, self._rules.records, readings))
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
            evidence = _evidence(finding, forecast)
            if stage == Stage.GAP:
                earlier = departure["unscaled_move"] if report.has(Condition.DEPARTED) else None
                departure["unscaled_move"] = _unscaled_move(finding, forecast, earlier)
            if departure["unscaled_move"]:
                evidence = evidence._replace(delta=min(evidence.delta, UNSCALED_DELTA_MAX))
            emit = report.gap if stage == Stage.GAP else report.ongoing
            emit(Condition.DEPARTED, evidence)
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


def _move(finding: Record, forecast: Record) -> float:
    return float(abs(forecast["observed"] - finding["predicted"]))


def _was_flat(finding: Record, forecast: Record) -> bool:
    spread = max(finding["upper"] - finding["lower"], forecast["noise"])
    move = _move(finding, forecast)
    # Rounding grows with the level, which may be far larger than the move.
    scale = min(max(move, abs(finding["predicted"])), LEVEL_PER_MOVE_MAX * move)
    return bool(spread < ROUNDING_SHARE * scale)


def _unscaled_move(finding: Record, forecast: Record, earlier: float | None) -> float:
    """The `unscaled_move` after a gap. `earlier` is None for a departure's first gap."""
    move = _move(finding, forecast)
    if earlier is not None:  # The first move is the scale of those that follow.
        return earlier if move <= WORSE_FACTOR * earlier else 0.0
    # A move from 0 to 1 is one event, so it is found only once it has lasted and made some noise.
    is_one_event = finding["predicted"] == 0 and forecast["observed"] == 1
    return move if is_one_event or _was_flat(finding, forecast) else 0.0


def _evidence(finding: Record, forecast: Record) -> GapDetails:
    predicted, lower, upper = finding["predicted"], finding["lower"], finding["upper"]
    if _was_flat(finding, forecast):
        digits = -math.floor(math.log10(_move(finding, forecast)) + 2 * math.log10(ROUNDING_SHARE))
        predicted = lower = upper = round(float(predicted), digits) + 0.0  # never -0.0
    return GapDetails(
        cast(GapKind, Kind(finding["kind"]).name.lower()),
        finding["delta"],
        float(forecast["confidence"]),
        actual=forecast["observed"],
        predicted=predicted,
        lower=lower,
        upper=upper,
        is_rate=bool(forecast["flags"] & RATE),
        returning=bool(finding["is_returning"]),
        readings_seen=int(finding["age"]),
    )
