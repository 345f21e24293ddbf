"""Users' own predictions, and their deadlines.

Readings are matched by event time alone, so whether one is a mismatch does not depend on ticks.
A prediction that no reading answers is a `silent` gap, at a tick or at the first reading too late.
"""

from bisect import bisect_left, insort
from collections.abc import Iterator
from functools import partial
from operator import itemgetter
from typing import Any, TypedDict, TypeGuard

import numpy as np

from collective_ai.core.compare import DEFAULT_HORIZON_SECONDS, delta_between, nearest_due
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.protocol.events import Value
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.report import Condition, GapDetails, SeriesReport

#: For one series. Further ones are refused, and counted.
PREDICTIONS_MAX = 1000
#: Past its deadline a prediction is kept this long, for readings delayed on their way.
GRACE_SECONDS = 3600

DEADLINE = np.dtype([("next_deadline", "f8"), ("expecting", "?")], align=True)

_due = itemgetter("due")


class PendingPrediction(TypedDict):
    """A prediction that awaits its reading, as kept in a series' notes, sorted by `due`."""

    due: float  # in event time
    deadline: float  # in arrival time
    horizon_seconds: float
    readings_before: int  # any reading after these answers it; -1 once it is reported missing
    value: Value
    confidence: float
    tolerance: float | None
    abs_tolerance: float | None


class PredictionCheck:
    """The `predictions` column of a table, and the `predictions` in its notes."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._in_use = bool(table.columns["predictions"]["expecting"].any())

    def add(self, row: int, frame: Frame) -> None:
        """Take in the PREDICTION that is this frame's one row."""
        if "withdraw" in frame.literal(0):
            return
        readings = int(self._table.columns["timing"]["readings"][row])
        new = _pending_prediction(
            frame.literal(0), float(frame.ts[0]), float(frame.arrival[0]), readings
        )
        pending = self._pending(frame.name(0))
        if len(pending) >= PREDICTIONS_MAX and pending[0]["deadline"] < frame.arrival[0]:
            del pending[0]  # Its deadline has passed, so it can be spared.
        if len(pending) >= PREDICTIONS_MAX:
            self._table.totals["predictions_refused"] += 1
        elif not any(
            _same(new, old) for old in pending[bisect_left(pending, new["due"], key=_due) :]
        ):
            insort(pending, new, key=_due)
            deadline = self._table.columns["predictions"][row]
            earliest = deadline["next_deadline"] if deadline["expecting"] else np.inf
            deadline["next_deadline"] = min(earliest, new["deadline"])
            deadline["expecting"] = self._in_use = True

    def check(self, run: Run) -> Iterator[Update]:
        if not self._in_use:
            return
        expecting = self._table.columns["predictions"]["expecting"][run.rows] & (run.rows >= 0)
        for at in expecting.nonzero()[0].tolist():
            status = int(run.forecasts["status"][at])
            if status not in (RowStatus.LATE, RowStatus.REPEATED):
                yield at, partial(self._compare, status, run.value(at))

    def tick(self, now: float, after_outage: bool) -> Iterator[Update]:
        if self._in_use:
            column = self._table.columns["predictions"]
            is_due = column["expecting"] & (after_outage | (column["next_deadline"] <= now))
            for row in is_due.nonzero()[0].tolist():
                yield row, partial(self._expire, after_outage)

    def _compare(self, status: int, actual: Value, report: SeriesReport) -> None:
        pending = self._pending(report.name)
        expired = bisect_left(pending, report.time, key=_due)
        for prediction in pending[:expired]:
            if (
                prediction["readings_before"] == report.readings_seen - 1
                and status != RowStatus.OFF
            ):
                report.gap(Condition.MISPREDICTED, _unanswered(prediction))
        del pending[:expired]
        matched = None if status == RowStatus.OFF else nearest_due(pending, report.time, _due)
        compared = np.nan if status == RowStatus.INVALID else actual
        if matched and (delta := self._miss(matched, compared, report.row)) is not None:
            evidence = GapDetails(
                "mismatch", delta, matched["confidence"], actual, matched["value"]
            )
            report.gap(Condition.MISPREDICTED, evidence._replace(requested=True))
        else:
            report.end(Condition.MISPREDICTED)
        self._drop_if_empty(report)

    def _miss(self, prediction: PendingPrediction, actual: Value, row: int) -> float | None:
        """The delta, if it is outside every tolerance that was given, or else the room's."""
        relative, absolute = prediction["tolerance"], prediction["abs_tolerance"]
        if absolute is not None and _within(prediction["value"], actual, absolute):
            return None
        if relative is None:
            relative = self._rules.of(row).tolerance if absolute is None else 0.0
        delta = delta_between(prediction["value"], actual)
        return delta if delta > relative else None

    def _expire(self, after_outage: bool, report: SeriesReport) -> None:
        now, pending = report.arrival, self._pending(report.name)
        is_off = self._table.columns["timing"]["was_off"][report.row]
        for prediction in pending:
            if prediction["readings_before"] != report.readings_seen:
                continue
            if after_outage:
                restarted = now + prediction["horizon_seconds"]
                prediction["deadline"] = max(prediction["deadline"], restarted)
            elif prediction["deadline"] <= now:
                prediction["readings_before"] = -1
                if not is_off:
                    report.gap(Condition.MISPREDICTED, _unanswered(prediction))
        pending[:] = [each for each in pending if each["deadline"] + GRACE_SECONDS > now]
        deadlines = (
            each["deadline"] + GRACE_SECONDS * (each["deadline"] <= now) for each in pending
        )
        column = self._table.columns["predictions"]
        column["next_deadline"][report.row] = min(deadlines, default=np.inf)
        self._drop_if_empty(report)

    def _pending(self, name: str) -> list[PendingPrediction]:
        pending: list[PendingPrediction] = self._table.notes.setdefault(name, {}).setdefault(
            "predictions", []
        )
        return pending

    def _drop_if_empty(self, report: SeriesReport) -> None:
        note = self._table.notes[report.name]
        if not note["predictions"]:
            del note["predictions"]
            if not note:
                del self._table.notes[report.name]
            expecting = report.has(Condition.MISPREDICTED)  # The next reading will end that.
            self._table.columns["predictions"][report.row] = np.inf, expecting


def _pending_prediction(
    given: dict[str, Any], ts: float, arrival: float, readings: int
) -> PendingPrediction:
    horizon_seconds = given.get("horizon_seconds", DEFAULT_HORIZON_SECONDS)
    due = ts + horizon_seconds
    return {
        "due": due,
        # In history the due time is long past, and the readings still need time to follow.
        "deadline": due if due > arrival else arrival + horizon_seconds,
        "horizon_seconds": horizon_seconds,
        "readings_before": readings,
        "value": given["predicted_value"],
        "confidence": given["confidence"],
        "tolerance": given.get("tolerance"),
        "abs_tolerance": given.get("abs_tolerance"),
    }


def _same(first: PendingPrediction, second: PendingPrediction) -> bool:
    return first["due"] == second["due"] and first["value"] == second["value"]


def _within(predicted: Value, actual: Value, tolerance: float) -> bool:
    if isinstance(predicted, list) and isinstance(actual, list) and len(predicted) == len(actual):
        return all(_within(*pair, tolerance) for pair in zip(predicted, actual, strict=True))
    if _is_number(predicted) and _is_number(actual):
        return abs(predicted - actual) <= tolerance
    return predicted == actual


def _is_number(value: Value) -> TypeGuard[float]:
    return type(value) in (int, float)


def _unanswered(prediction: PendingPrediction) -> GapDetails:
    return GapDetails(
        "silent",
        1.0,
        prediction["confidence"],
        predicted=prediction["value"],
        time=prediction["due"],
        requested=True,
    )
