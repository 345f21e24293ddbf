"""The learner's core: the predictor's frames in; history kept, and better models proposed.

It judges no reading, and detection never waits for it: a learner that lags far enough skips
readings, and its history then has a hole. It has three jobs:

1. `step` appends each reading to `history`, and updates the series' `stats`.
2. `due` picks the series to refit, and `refit` fits the model `families` on one's history. If one
   wins a backtest, the result is a command for the predictor, which adopts the model unless it is
   outdated or malformed. That decision comes back in a later frame, and is logged in `versions`.
3. `coalitions` finds the series of a room that predict one another, for the comparator to check.

Methods that need stored history are generators, which yield their I/O as requests (see `jobs`).
`io.partition` runs them against NATS, and `offline` in memory for a replay. `queries` has what the
API asks of a partition, and `export` reads history whole.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from collective_ai.families import Family, Model, Readings
from collective_ai.runtime.arrays import Ints, Records, Rows, State
from collective_ai.runtime.forecasting.status import FRESH
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.local_time import local_times
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import ProposeModel
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.eviction import runs_with_eviction
from collective_ai.runtime.state.table import SeriesTable
from collective_ai.runtime.state.units import unit_changes
from collective_ai.runtime.times import WEEK_SECONDS
from collective_services.learner.coalitions.finder import MEMBERSHIP, CoalitionFinder
from collective_services.learner.families.registry import installed_families
from collective_services.learner.history.archive import History
from collective_services.learner.history.points import POINT
from collective_services.learner.history.published import remember_state
from collective_services.learner.jobs import Job, WorkDone
from collective_services.learner.refit import schedule
from collective_services.learner.refit.borrowing import ModelTrial, seasonal_shape, try_model
from collective_services.learner.refit.refitter import (
    READINGS_MIN,
    Refitter,
    ScoredModel,
    period_of,
)
from collective_services.learner.refit.versions import Origin, VersionLog
from collective_services.learner.refit.warm_start import WarmStart
from collective_services.learner.robust import median, nth_largest
from collective_services.learner.stats import SERIES_STATS, find_state_changes, record_readings

# Three weeks of readings that come every ten seconds, and a little more.
FIT_READINGS_MAX = 2**18
# Without this, the next refit would propose again what an operator has just withdrawn.
ROLLBACK_HOLD_SECONDS = WEEK_SECONDS
_WORK_TO_READ, _WORK_PER_READING = 200.0, 0.02


class ForeignTrial(NamedTuple):
    """The backtest of a peer's model, and its proposal if it passed."""

    trial: ModelTrial
    command: ProposeModel | None  # for the caller to send


class Learner:
    """One partition. Run `history.open()` first, and `history.flush()` before each `save`.

    Jobs may be interleaved with `step`, which can move the table's rows, so they hold names.
    """

    def __init__(
        self,
        settings: Settings,
        state: State | None = None,
        partition: int = 0,
        partitions: int = 1,
        families: dict[str, Family] | None = None,
    ) -> None:
        self.settings = settings
        series_max = settings.limits.series_per_partition
        columns = {"stats": SERIES_STATS, "membership": MEMBERSHIP}
        self.table = SeriesTable(columns, None, series_max, state)
        totals = self.table.totals
        history_bytes, marks = settings.learner.history_bytes, self.table.marks
        self.history = History(history_bytes, partition, partitions, totals, marks)
        self.keeps_published = True  # Only an export needs it, so a replay does not.
        self.progress = 0.0  # of the latest tick
        self.versions = VersionLog(self.table)
        self.warm_start = WarmStart(self.table, self.shape_of)
        self.coalitions = CoalitionFinder(settings, self.table, self.history)
        self.on_command: Callable[[Frame], None] = lambda _: None
        families = families or installed_families()
        self._refitter = Refitter(families, totals, settings.learner.calendar_gain_min)

    @property
    def stats(self) -> Records:
        return self.table.columns["stats"][: self.table.size]

    def step(self, frame: Frame) -> Job[None]:
        for run in runs_with_eviction(self.table, frame, self._note_eviction):
            row_kind = int(run.row_kind[0])
            if row_kind <= LAST_READING_KIND:
                yield from self._record_readings(run)
            elif row_kind == RowKind.NOTICE and run.literal(0).get("notice") == "model":
                self._record_decision(run)
            elif row_kind == RowKind.TICK:
                self.progress = float(run.arrival[0])
            elif row_kind == RowKind.COMMAND:
                self.coalitions.apply_feedback(run.name(0), run.literal(0))
                self.on_command(run)

    def save(self) -> State:
        return self.table.save()

    def due(
        self, queue: Sequence[str], count: int, urgency_min: float = schedule.ROUTINE
    ) -> list[str]:
        """The series that are due for a refit: those in focus's queue first, then by urgency."""
        if not self.settings.learner.refit:
            return []
        urgency = np.empty(self.table.size)
        schedule.rate_urgency(self.stats, urgency)
        urgency[urgency < urgency_min] = schedule.NOT_DUE
        queued = self.table.find(Names.of(queue)).tolist() if queue and urgency.any() else []
        others = urgency.nonzero()[0]
        if len(others) > count:
            others = others[urgency[others] >= nth_largest(urgency[others], count)]
        others = others[(-urgency[others]).argsort(kind="stable")[:count]]
        rows = dict.fromkeys([row for row in queued if row >= 0 and urgency[row]] + others.tolist())
        return [self.table.names[row] for row in list(rows)[:count]]

    def refit(self, name: str) -> Job[ProposeModel | None]:
        """Refit one series. The command, if there is one, is for the caller to send."""
        if (row := self.table.row(name)) < 0:
            return None
        seconds, routine = schedule.begin_refit(self.stats, row)
        active = self.versions.active_model(name)
        readings = yield from self.readings_of(name, max(seconds, 4 * (period_of(active) or 0)))
        self.table.totals["refits"] += 1
        if readings is None:
            return None
        may_borrow = routine and self.settings.learner.warm_start
        if may_borrow and (borrowed := (yield from self.warm_start.borrow(name, readings, active))):
            return self._propose(name, *borrowed)
        whole = None if routine else self.readings_of(name)
        choice = yield from self._refitter.refit(readings, active, whole)
        return self._propose(name, choice, None) if choice else None

    def try_foreign(self, name: str, model: Model, origin: Origin) -> Job[ForeignTrial]:
        """Backtest a model from elsewhere on a series, and propose it if it forecasts better."""
        if (readings := (yield from self.readings_of(name))) is None:
            return ForeignTrial(
                ModelTrial("UNKNOWN", f"a backtest needs {READINGS_MIN} readings"), None
            )
        trial = yield from try_model(readings, model, self.versions.active_model(name))
        passed = trial.choice if trial.outcome == "PASS" else None
        return ForeignTrial(trial, self._propose(name, passed, origin) if passed else None)

    def shape_of(self, name: str) -> Job[Model | None]:
        """What a sibling or a peer may borrow: a shape fitted on the series' own readings."""
        if (readings := (yield from self.readings_of(name))) is None:
            return None
        return (yield from seasonal_shape(readings, self.versions.own_model(name)))

    def history_of(self, name: str, since: float = -np.inf, until: float = np.inf) -> Job[Records]:
        """The series' points. Raises LookupError if there is no such series."""
        row, names = self.row_of(name), self.table.names
        since = max(since, self.stats["first_ts"][row])
        keys = names.keys[row : row + 1].copy()
        return (yield from self.history.read(names.room_keys[row], keys, since, until))[0]

    def readings_of(
        self, name: str, seconds: float = schedule.WINDOW_SECONDS
    ) -> Job[Readings | None]:
        """The series' latest history, ready to fit on; None if there is too little."""
        if (row := self.table.row(name)) < 0 or self.stats["readings"][row] < READINGS_MIN:
            return None
        known = self.stats[row]
        mean_cadence = (known["last_ts"] - known["first_ts"]) / known["readings"]
        seconds = min(seconds, schedule.WINDOW_SECONDS, FIT_READINGS_MAX * mean_cadence)
        since = max(known["last_ts"] - seconds, known["comparable_ts"])
        points = (yield from self.history_of(name, since))[-FIT_READINGS_MAX:]
        yield WorkDone(_WORK_TO_READ + _WORK_PER_READING * len(points))
        return _readings(points, self.settings.rooms_for(*split_name(name)).timezone)

    def row_of(self, name: str) -> int:
        if (row := self.table.row(name)) < 0:
            raise LookupError("there is no series {1!r} in room {0!r}".format(*split_name(name)))
        return row

    def _record_readings(self, run: Frame) -> Job[None]:
        assert run.forecasts is not None
        table = self.table
        rows = table.rows_for(run)
        keys, points = np.empty(2 * len(run), np.uint64), np.empty(2 * len(run), POINT)
        stats, readings = table.columns["stats"], (run.row_kind, run.ts, run.value)
        count = record_readings(
            stats,
            table.names.keys,
            rows,
            readings,
            run.forecasts,
            self.keeps_published,
            keys,
            points,
        )
        if self.keeps_published:
            self._record_states(run, rows)
        for at, unit in unit_changes(self.stats["unit_code"], rows, run):
            self.stats["unit"][rows[at]] = unit
        if table.notes:
            for at in (run.forecasts["flags"] & FRESH).nonzero()[0].tolist():
                self.versions.forget(run.name(at))
        yield from self.history.append(keys[:count], points[:count])

    def _record_states(self, run: Frame, rows: Rows) -> None:
        changes, stats = np.empty(len(run), np.int64), self.table.columns["stats"]
        count = find_state_changes(stats, rows, run.row_kind, run.value, changes)
        for at in changes[:count].tolist():
            if not isinstance(state := run.literal(at), bool):
                note = self.versions.kept_note(run.name(at))
                remember_state(note, state, float(run.ts[at]), len(self.table.notes))

    def _note_eviction(self, rows: Ints, _: Frame) -> None:
        """Chunks know a series only by its key, so its history goes with its name."""
        last_arrival = self.table.columns["life"]["last_arrival"][rows].max()
        self.history.note_lack("evicted", float(last_arrival))

    def _record_decision(self, run: Frame) -> None:
        if (row := self.table.row(run.name(0))) < 0:
            return
        known = self.stats[row]
        version = self.versions.record(run.name(0), run.literal(0), float(known["last_ts"]))
        if version["state"] == "rolled_back":
            known["held_until_ts"] = known["last_ts"] + ROLLBACK_HOLD_SECONDS
        elif version["state"] == "active":
            known["refit_backoff"] = 0

    def _propose(
        self, name: str, choice: ScoredModel, origin: Origin | None
    ) -> ProposeModel | None:
        row = self.table.row(name)
        if row < 0 or not self.settings.learner.refit or schedule.is_refit_blocked(self.stats, row):
            return None
        return self.versions.propose(name, choice, float(self.stats["last_ts"][row]), origin)


def _readings(points: Records, timezone: str) -> Readings | None:
    ts, values = points["ts"].copy(), points["value"].copy()
    steps = np.diff(ts)
    if len(ts) < READINGS_MIN or not steps.any():
        return None
    predicted = values + points["error"]
    lower, upper = predicted - points["below"], predicted + points["above"]
    # The mean of the ordinary steps: a median would keep the jitter of one of them.
    cadence = median(steps[steps > 0])
    ordinary = steps[np.abs(steps - cadence) < cadence / 2]
    cadence = float(f"{ordinary.mean() if len(ordinary) else cadence:.4g}")
    return Readings(ts, local_times(ts, timezone), values, predicted, lower, upper, cadence)
