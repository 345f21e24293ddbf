"""Keeps each series' open predictions, within limits, until a reading or a deadline.

Readings are matched by event time alone. Deadlines are in arrival time, and expire at ticks.
"""

import math
from collections.abc import Iterator
from functools import partial
from hashlib import blake2b

import numpy as np
import orjson

from collective_ai.core.open_predictions import OpenPrediction, OpenPredictions, opened, stands
from collective_ai.core.statement import Statement
from collective_ai.runtime.arrays import Ints
from collective_ai.runtime.forecasting.forecast import Record
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.protocol.events import Event, finite
from collective_ai.runtime.state.series_rules import SeriesRules
from collective_ai.runtime.state.table import SeriesTable
from collective_services.comparator.checks.base import Run, Update
from collective_services.comparator.checks.predictions.outcomes import Outcomes, refusal
from collective_services.comparator.conditions import Condition
from collective_services.comparator.report import SeriesReport

#: Open predictions: of one predictor on one series, of a series, and of a partition.
PREDICTOR_MAX, SERIES_MAX, PARTITION_MAX = 2_000, 100_000, 250_000
#: A prediction counts as one more for each so many bytes of its JSON.
BYTES_PER_PREDICTION = 384
#: Past its deadline a standing prediction is kept this long, for readings delayed on their way.
GRACE_SECONDS = 3600

DEADLINE = np.dtype(
    [
        ("next_deadline", "f8"),  # no earlier tick changes anything
        ("answered_from", "f8"),  # nor does an earlier reading
        ("expecting", "?"),
    ],
    align=True,
)


class PredictionCheck:
    """The `predictions` column of a table, and the `predictions` in its notes."""

    def __init__(self, table: SeriesTable, rules: SeriesRules) -> None:
        self._table, self._rules = table, rules
        self._in_use = bool(table.columns["predictions"]["expecting"].any())
        self._size, self._generation = 0, -1

    def add(self, row: int, frame: Frame) -> list[Event]:
        """Take in the PREDICTION that is this frame's one row. `row` is -1 in a full table."""
        statement: Statement = frame.literal(0)
        name, made_at, arrival = frame.name(0), float(frame.ts[0]), float(frame.arrival[0])
        predictions = self._of(name)
        size = predictions.held["size"]
        if "withdraw" in statement:
            if predictions.withdraw(statement, made_at):
                self._keep(name, row, predictions, size)
            return []
        timing = self._table.columns["timing"][row]
        new = _identified(statement, name, made_at, float(timing["cadence"]) if row >= 0 else 0.0)
        replaced = predictions.replaced_by(new)
        if row >= 0 and timing["readings"] and timing["ts"] >= new.get("due", math.inf):
            self._table.totals["predictions_too_late"] += 1
            return [refusal(new, frame, "the series already has a reading for that time")]
        if reason := self._no_space(row, new, replaced, predictions):
            self._table.totals["predictions_refused"] += 1
            return [refusal(new, frame, reason)]
        new["deadline"] = _deadline(new, made_at, arrival, timing)
        if frame.forecasts is not None and frame.forecasts["cadence"][0]:
            new["forecast"] = finite(frame.forecasts["predicted"][0])
        predictions.add(new, replaced)
        column = self._table.columns["predictions"]
        earliest = column["next_deadline"][row] if size else math.inf
        column["next_deadline"][row] = min(earliest, new["deadline"])
        self._keep(name, row, predictions, size)
        return []

    def check(self, run: Run) -> Iterator[Update]:
        if not self._in_use:
            return
        column = self._table.columns["predictions"]
        places = (column["expecting"][run.rows] & (run.rows >= 0)).nonzero()[0]
        statuses = run.forecasts["status"][places]
        may_answer = run.frame.ts[places] >= column["answered_from"][run.rows[places]]
        may_answer &= (statuses != RowStatus.LATE) & (statuses != RowStatus.REPEATED)
        for at, status in zip(
            places[may_answer].tolist(), statuses[may_answer].tolist(), strict=True
        ):
            yield at, partial(self._compare, run, at, status)

    def tick(self, now: float, after_outage: bool) -> Iterator[Update]:
        if self._in_use:
            column = self._table.columns["predictions"]
            self._in_use = bool(column["expecting"].any())
            is_due = column["expecting"] & (after_outage | (column["next_deadline"] <= now))
            for row in is_due.nonzero()[0].tolist():
                yield row, partial(self._expire, after_outage)

    def evict(self, rows: Ints) -> Iterator[Update]:
        for row in rows[self._table.columns["predictions"]["expecting"][rows]].tolist():
            yield row, self._abandon

    def for_time(self, name: str, due: float | None) -> list[OpenPrediction]:
        """Those for `due`. Without it, those that have none, or else those due soonest."""
        held, now = self._of(name).held, self._table.marks.get("last_scan", 0.0)
        latest = (older[-1] for older in held["untimed"].values())
        if due is None and (untimed := [each for each in latest if each["deadline"] > now]):
            return untimed
        if due is None and held["timed"]:
            due = held["timed"][0]["due"]
        return [each for each in held["timed"] if due and abs(each["due"] - due) < 0.001]

    def _compare(self, run: Run, at: int, status: int, report: SeriesReport) -> None:
        predictions, outcomes = self._of(report.name), Outcomes(report)
        size = predictions.held["size"]
        answered, passed = predictions.answer(report.time, settles=status != RowStatus.INVALID)
        for each in passed:
            is_missing = each["until"] < report.time and status != RowStatus.OFF
            outcomes.unanswered(each, "no reading came in time", is_missing)
        if status == RowStatus.OFF:
            for each in answered:
                if "is_answered" not in each:
                    outcomes.unanswered(each, "the machine was off", is_gap=False)
        elif status == RowStatus.INVALID:
            outcomes.invalid(answered, run.value(at))
        elif answered:
            tolerance = self._rules.of(report.row).tolerance
            outcomes.judge(answered, run.value(at), tolerance, run.forecasts[at])
        if not outcomes.has_mismatch:
            report.end(Condition.MISPREDICTED)
        self._close(outcomes, predictions, size)

    def _expire(self, after_outage: bool, report: SeriesReport) -> None:
        now, predictions, outcomes = report.arrival, self._of(report.name), Outcomes(report)
        size = predictions.held["size"]
        is_off = self._table.columns["timing"]["was_off"][report.row]
        for each in predictions:
            if "is_answered" in each:
                continue
            if after_outage:
                each["deadline"] = max(each["deadline"], now + each["horizon_seconds"])
            elif each["deadline"] <= now:
                reason = "the machine was off" if is_off else "no reading came in time"
                outcomes.unanswered(each, reason, is_gap=not is_off)
        predictions.remove(lambda each: _next_deadline(each) <= now)
        next_deadline = min(map(_next_deadline, predictions), default=math.inf)
        self._table.columns["predictions"]["next_deadline"][report.row] = next_deadline
        self._close(outcomes, predictions, size)

    def _abandon(self, report: SeriesReport) -> None:
        outcomes = Outcomes(report)
        for each in self._of(report.name):
            if "is_answered" not in each:
                outcomes.unanswered(each, "the series was evicted", is_gap=False)
        outcomes.close()

    def _of(self, name: str) -> OpenPredictions:
        return OpenPredictions(self._table.notes.get(name, {}).get("predictions"))

    def _no_space(
        self,
        row: int,
        new: OpenPrediction,
        replaced: list[OpenPrediction],
        predictions: OpenPredictions,
    ) -> str | None:
        """The limit that it would pass, if any."""
        if row < 0:
            return "the series is new, and its partition has too many series"
        if self._generation != self._table.generation:  # Series have left, with their notes.
            self._size = sum(self._of(name).held["size"] for name in self._table.notes)
            self._generation = self._table.generation
        growth, held = new["size"] - sum(each["size"] for each in replaced), predictions.held
        for size, limit, whose in (
            (held["sizes"].get(new["predictor"], 0), PREDICTOR_MAX, "a predictor on a series"),
            (held["size"], SERIES_MAX, "a series"),
            (self._size, PARTITION_MAX, "a partition"),
        ):
            if growth > max(0, limit - size):
                return f"{whose} may have {limit:,} open predictions"
        return None

    def _close(self, outcomes: Outcomes, predictions: OpenPredictions, size_before: int) -> None:
        report = outcomes.report
        self._table.totals["gaps"] += outcomes.close()
        self._keep(report.name, report.row, predictions, size_before)

    def _keep(self, name: str, row: int, predictions: OpenPredictions, size_before: int) -> None:
        """Bring the notes, the column and the partition's count into line after a change."""
        table, size = self._table, predictions.held["size"]
        self._size += size - size_before
        note = table.notes.setdefault(name, {})
        if size:
            note["predictions"] = predictions.held
        else:
            note.pop("predictions", None)
            if not note:
                del table.notes[name]
        # While the condition lasts, any reading may end it.
        is_wrong = bool(int(table.columns["conditions"]["active"][row]) & Condition.MISPREDICTED)
        column = table.columns["predictions"]
        column[row] = (
            column["next_deadline"][row] if size else math.inf,
            -math.inf if is_wrong else predictions.answered_from,
            is_wrong or size > 0,
        )
        self._in_use = True


def _identified(
    statement: Statement, name: str, made_at: float, cadence_seconds: float
) -> OpenPrediction:
    prediction, text = opened(statement, made_at, cadence_seconds), orjson.dumps(statement)
    prediction["size"] += len(text) // BYTES_PER_PREDICTION
    if "prediction_id" not in prediction:
        identity = f"{name}\n{made_at!r}\n{prediction['predictor']}\n".encode()
        identity += orjson.dumps(statement, option=orjson.OPT_SORT_KEYS)
        prediction["prediction_id"] = blake2b(identity, digest_size=8).hexdigest()
    return prediction


def _deadline(prediction: OpenPrediction, made_at: float, arrival: float, timing: Record) -> float:
    deadline = prediction["until"]
    if deadline <= arrival:  # In history that time is long past, and the readings have yet to come.
        deadline += arrival - min(made_at, prediction.get("due", made_at))
    if "due" in prediction and timing["heard_live"] and timing["wait"] < math.inf:
        # It gets no second chance, so it waits out a sender that lags or delivers in batches.
        lag = min(max(0.0, timing["last_arrival"] - timing["ts"]), GRACE_SECONDS)
        deadline = max(deadline, float(prediction["due"] + lag + float(timing["wait"])))
    return deadline


def _next_deadline(prediction: OpenPrediction) -> float:
    is_in_grace = "is_answered" in prediction and stands(prediction)
    return prediction["deadline"] + GRACE_SECONDS * is_in_grace
