"""The learner's core: the predictor's frames in; history kept, and model versions proposed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from collective_ai.families import Model, Readings
from collective_ai.runtime.arrays import Records, Rows, State
from collective_ai.runtime.forecasting.status import FRESH
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame, RowKind
from collective_ai.runtime.frames.name_table import Names
from collective_ai.runtime.local_time import local_times
from collective_ai.runtime.names import split_name
from collective_ai.runtime.protocol.commands import ProposeModel
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.state.table import SeriesTable
from collective_services.learner import siblings, study
from collective_services.learner.coalitions.finder import MEMBERSHIP, Finder
from collective_services.learner.history.archive import History
from collective_services.learner.history.points import POINT
from collective_services.learner.jobs import Job, Worked
from collective_services.learner.refit.borrowing import Trial, seasonal_shape, try_model
from collective_services.learner.refit.families import installed_families
from collective_services.learner.refit.periods import WEEK_SECONDS
from collective_services.learner.refit.refit import READINGS_MIN, Choice, Refitter, period_of
from collective_services.learner.refit.robust import nth_largest, typical
from collective_services.learner.versions import Origin, Versions

# Three weeks of readings that come every ten seconds, and a little more.
FIT_READINGS_MAX = 2**18
# Without this, the next refit would propose again what an operator has just withdrawn.
ROLLBACK_HOLD_SECONDS = WEEK_SECONDS
_WORK_TO_READ, _WORK_PER_READING = 200.0, 0.02


class Tried(NamedTuple):
    trial: Trial
    command: ProposeModel | None  # for the caller to send


class Learner:
    """One partition. Run `history.open()` first, and `history.flush()` before each `save`.

    Jobs may be interleaved with `step`, which can move the table's rows: they go by name.
    """

    def __init__(
        self,
        settings: Settings,
        state: State | None = None,
        partition: int = 0,
        partitions: int = 1,
    ) -> None:
        self.settings = settings
        series_max = settings.limits.series_per_partition
        columns = {"study": study.STUDY, "membership": MEMBERSHIP}
        self.table = SeriesTable(columns, None, series_max, state)
        totals = self.table.totals
        self.history = History(settings.learner.history_bytes, partition, partitions, totals)
        self.versions = Versions(self.table)
        self.siblings = siblings.Siblings(self)
        self.coalitions = Finder(settings, self.table, self.history)
        self.on_command: Callable[[Frame], None] = lambda _: None
        self._refitter = Refitter(installed_families(), totals, settings.learner.calendar_gain_min)

    @property
    def studies(self) -> Records:
        return self.table.columns["study"][: self.table.size]

    def step(self, frame: Frame) -> Job[None]:
        for run in frame.runs():
            row_kind = int(run.row_kind[0])
            if row_kind <= LAST_READING_KIND:
                yield from self._take_in(run)
            elif row_kind == RowKind.TICK:
                self.table.evict(float(run.arrival[0]), after_outage=bool(run.value[0]))
            elif row_kind == RowKind.NOTICE and run.literal(0).get("notice") == "model":
                self._note_decision(run)
            elif row_kind == RowKind.COMMAND:
                self.coalitions.hear(run.name(0), run.literal(0))
                self.on_command(run)

    def save(self) -> State:
        return self.table.save()

    def due(
        self, queue: Sequence[str], count: int, urgency_min: float = study.ROUTINE
    ) -> list[str]:
        """Whom to refit next: the focus queue in its order, then the surprised, then the rest."""
        if not self.settings.learner.refit:
            return []
        urgency = np.empty(self.table.size)
        study.rate_urgency(self.studies, urgency)
        urgency[urgency < urgency_min] = study.NOT_DUE
        queued = self.table.find(Names.of(queue)).tolist() if queue and urgency.any() else []
        others = urgency.nonzero()[0]
        if len(others) > count:
            others = others[urgency[others] >= nth_largest(urgency[others], count)]
        others = others[(-urgency[others]).argsort(kind="stable")[:count]]
        rows = dict.fromkeys([row for row in queued if row >= 0 and urgency[row]] + others.tolist())
        return [self.table.names[row] for row in list(rows)[:count]]

    def refit(self, name: str) -> Job[ProposeModel | None]:
        """Study one series. The command, if there is one, is for the caller to send."""
        if (row := self.table.row(name)) < 0:
            return None
        seconds, routine = study.begin_refit(self.studies, row)
        active = self.versions.active_model(name)
        readings = yield from self.readings_of(name, max(seconds, 4 * (period_of(active) or 0)))
        self.table.totals["refits"] += 1
        if readings is None:
            return None
        if routine and (borrowed := (yield from self.siblings.borrow(name, readings, active))):
            return self._propose(name, *borrowed)
        whole = None if routine else self.readings_of(name)
        choice = yield from self._refitter.refit(readings, active, whole)
        return self._propose(name, choice, None) if choice else None

    def try_foreign(self, name: str, model: Model, origin: Origin) -> Job[Tried]:
        """Backtest a model from elsewhere on a series, and propose it if it forecasts better."""
        if (readings := (yield from self.readings_of(name))) is None:
            return Tried(Trial("UNKNOWN", f"a backtest needs {READINGS_MIN} readings"), None)
        trial = yield from try_model(readings, model, self.versions.active_model(name))
        passed = trial.choice if trial.verdict == "PASS" else None
        return Tried(trial, self._propose(name, passed, origin) if passed else None)

    def shape_of(self, name: str) -> Job[Model | None]:
        """What a sibling or a peer may borrow: a shape fitted on the series' own readings."""
        if (readings := (yield from self.readings_of(name))) is None:
            return None
        return (yield from seasonal_shape(readings, self.versions.own_model(name)))

    def history_of(self, name: str, since: float = -np.inf, until: float = np.inf) -> Job[Records]:
        """The series' points. Raises LookupError if there is no such series."""
        row, names = self.row_of(name), self.table.names
        since = max(since, self.studies["first_ts"][row])
        keys = names.keys[row : row + 1].copy()
        return (yield from self.history.read(names.room_keys[row], keys, since, until))[0]

    def readings_of(self, name: str, seconds: float = study.WINDOW_SECONDS) -> Job[Readings | None]:
        """The series' latest history, ready to fit on; None if there is too little."""
        if (row := self.table.row(name)) < 0 or self.studies["readings"][row] < READINGS_MIN:
            return None
        known = self.studies[row]
        mean_cadence = (known["last_ts"] - known["first_ts"]) / known["readings"]
        seconds = min(seconds, study.WINDOW_SECONDS, FIT_READINGS_MAX * mean_cadence)
        since = max(known["last_ts"] - seconds, known["comparable_ts"])
        points = (yield from self.history_of(name, since))[-FIT_READINGS_MAX:]
        yield Worked(_WORK_TO_READ + _WORK_PER_READING * len(points))
        return _readings(points, self.settings.rooms_for(*split_name(name)).timezone)

    def row_of(self, name: str) -> int:
        if (row := self.table.row(name)) < 0:
            raise LookupError("there is no series {1!r} in room {0!r}".format(*split_name(name)))
        return row

    def _take_in(self, run: Frame) -> Job[None]:
        assert run.forecasts is not None
        table = self.table
        rows = table.rows_for(run)
        keys, points = np.empty(len(run), np.uint64), np.empty(len(run), POINT)
        count = study.take_in(
            table.columns["study"], table.names.keys, rows, run.ts, run.forecasts, keys, points
        )
        if run.units:
            self._note_units(run, rows)
        if table.notes:
            for at in (run.forecasts["flags"] & FRESH).nonzero()[0].tolist():
                self.versions.forget(run.name(at))
        yield from self.history.append(keys[:count], points[:count])

    def _note_units(self, run: Frame, rows: Rows) -> None:
        units, fresh = self.studies["unit"], self.studies["unit_is_fresh"]
        for row in np.unique(rows[(rows >= 0) & ~fresh[rows]]).tolist():
            units[row] = run.units.get(self.table.names[row], "").encode() or units[row]
            fresh[row] = True

    def _note_decision(self, run: Frame) -> None:
        if (row := self.table.row(run.name(0))) < 0:
            return
        known = self.studies[row]
        version = self.versions.record(run.name(0), run.literal(0), float(known["last_ts"]))
        if version["state"] == "rolled_back":
            known["held_until_ts"] = known["last_ts"] + ROLLBACK_HOLD_SECONDS
        elif version["state"] == "active":
            known["fruitless"] = 0

    def _propose(self, name: str, choice: Choice, origin: Origin | None) -> ProposeModel | None:
        row = self.table.row(name)
        if row < 0 or not self.settings.learner.refit or study.is_barred(self.studies, row):
            return None
        return self.versions.propose(name, choice, float(self.studies["last_ts"][row]), origin)


def _readings(points: Records, timezone: str) -> Readings | None:
    ts, values = points["ts"].copy(), points["value"].copy()
    steps = np.diff(ts)
    if len(ts) < READINGS_MIN or not steps.any():
        return None
    predicted = values + points["error"]
    lower, upper = predicted - points["below"], predicted + points["above"]
    # The mean of the ordinary steps: a median would keep the jitter of one of them.
    cadence = typical(steps[steps > 0])
    ordinary = steps[np.abs(steps - cadence) < cadence / 2]
    cadence = float(f"{ordinary.mean() if len(ordinary) else cadence:.4g}")
    return Readings(ts, local_times(ts, timezone), values, predicted, lower, upper, cadence)
