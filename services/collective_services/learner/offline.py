"""The learner of a replay: history in memory, and refits at fixed points in the data.

Readings earn work, and rounds of refits spend it. Nothing depends on a clock, on later rows, or on
how rows are cut into frames, so a replay gives the same result on any machine.
"""

from collections.abc import Sequence

import numpy as np

from collective_ai.families import Family
from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import LAST_READING_KIND, Frame
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.commands import Command
from collective_ai.runtime.settings import Settings
from collective_services.learner.core import Learner
from collective_services.learner.history.memory import MemoryStore
from collective_services.learner.jobs import GetSiblingShapes, Job, JobRun, Result, WorkDone
from collective_services.learner.natures import SiblingNatures, count_votes
from collective_services.learner.refit import schedule

HISTORY_BYTES_MAX = 512 * 2**20
# Work is about microseconds. A file costs the rest of the loop some 50 ms, and its readings 2 µs
# each in the small frames of a short file but 0.4 in a long one; refits get a fraction of that.
_WORK_AT_START, _WORK_SAVED_MAX = 25_000.0, 500_000.0
_SHORT_READINGS, _WORK_PER_READING_SHORT, _WORK_PER_READING = 200_000, 0.6, 0.06
# For the warm starts of the first few series that join later than the others.
_WORK_PER_LATE_SERIES, _LATE_SERIES_MAX = 20_000.0, 25
# Routine refits leave this much for promising surprises.
_WORK_RESERVED = 10_000.0
# Rounds are close together after a change (a new series, or a surprise), and then thin out.
_ROUND_READINGS_MIN, _ROUND_READINGS_MAX, _ROUND_GROWTH = 64, 8192, 0.25
_ROUND_READINGS_PER_SERIES = 16
_REFITS_PER_ROUND_MAX = 64
# Coalitions have a budget of their own, so neither they nor refits can starve the other.
_REVIEW_WORK_AT_START, _REVIEW_WORK_PER_READING = 150_000.0, 0.05
_NATURES_SECONDS = 6 * 3600  # of event time


class OfflineLearner:
    def __init__(self, settings: Settings, families: dict[str, Family] | None = None) -> None:
        self._settings, self._families = settings, families
        self._store = MemoryStore()
        self._credit, self._earned = _WORK_AT_START, 0.0
        self._review_work = 0.0
        self._natures, self._natures_due_ts = SiblingNatures(), 0.0
        self._open(None)
        self._readings = self._changed_at = self._series_seen = self._late_series = 0
        self._next_round = _ROUND_READINGS_MIN

    def readings_until_round(self) -> int:
        return max(self._next_round - self._readings, 0)

    def step(self, frame: Frame) -> None:
        """Take the predictor's output."""
        self._readings += int(np.count_nonzero(frame.row_kind <= LAST_READING_KIND))
        self.run(self.core.step(frame))

    def round(self, queue: Sequence[str]) -> list[tuple[str, Command]]:
        """Refit what is due and affordable. Returns the commands to send, by series name."""
        self._earn()
        commands: list[tuple[str, Command]] = []
        for urgency_min, reserved in (
            (schedule.PROMISING, 0.0),
            (schedule.ROUTINE, _WORK_RESERVED),
        ):
            for name in self.core.due(queue, _REFITS_PER_ROUND_MAX, urgency_min):
                if self._credit <= reserved:
                    break
                if urgency_min == schedule.PROMISING:
                    self._changed_at = self._readings
                if command := self._spend_on(self.core.refit(name)):
                    commands.append((name, command))
        self._plan_round()
        return commands + self._review_coalitions() + self._review_natures()

    def run(self, job: Job[Result]) -> Result:
        """Run one of the core's jobs, outside the budget."""
        credit = self._credit
        result = self._spend_on(job)
        self._credit = credit
        return result

    def restart(self) -> None:
        """Save and load the core, as a live learner would."""
        self.run(self.core.history.flush())
        self._open(self.core.save())

    def _review_coalitions(self) -> list[tuple[str, Command]]:
        budget = _REVIEW_WORK_AT_START + _REVIEW_WORK_PER_READING * self._readings
        finder, credit = self.core.coalitions, self._credit
        commands: list[tuple[str, Command]] = []
        for name in finder.due(_REFITS_PER_ROUND_MAX):
            if self._review_work >= budget:
                break
            if command := self._spend_on(finder.review(name)):
                commands.append((name, command))
            self._review_work += credit - self._credit
            self._credit = credit
        return commands

    def _review_natures(self) -> list[tuple[str, Command]]:
        newest_ts = self.core.stats["last_ts"].max(initial=0.0)
        if newest_ts < self._natures_due_ts or not self._settings.learner.warm_start:
            return []
        self._natures_due_ts = newest_ts + _NATURES_SECONDS
        command = self._natures.review([count_votes(self.core.table)])
        return [(series_name(""), command)] if command else []

    def _open(self, state: State | None) -> None:
        self.core = Learner(self._settings, state, families=self._families)
        self.core.keeps_published = False
        self.core.history.bytes_max = min(self.core.history.bytes_max, HISTORY_BYTES_MAX)
        self.run(self.core.history.open())

    def _spend_on(self, job: Job[Result]) -> Result:
        for request in (job_run := JobRun(job)):
            if isinstance(request, WorkDone):
                self._credit -= request.work
            elif isinstance(request, GetSiblingShapes):
                job_run.reply = self._spend_on(
                    self.core.warm_start.sibling_shapes(request.name, request.age_seconds)
                )
            else:
                job_run.reply = self._store.answer(request)
        return job_run.result

    def _earn(self) -> None:
        series = self.core.table.size
        if series > self._series_seen:
            self._late_series += (series - self._series_seen) * (self._series_seen > 0)
            self._series_seen, self._changed_at = series, self._readings
        short = min(self._readings, _SHORT_READINGS)
        earned = (
            _WORK_PER_READING_SHORT * short
            + _WORK_PER_READING * (self._readings - short)
            + _WORK_PER_LATE_SERIES * min(self._late_series, _LATE_SERIES_MAX)
        )
        self._credit = min(self._credit + earned - self._earned, _WORK_SAVED_MAX)
        self._earned = earned

    def _plan_round(self) -> None:
        quiet = _ROUND_GROWTH * (self._readings - self._changed_at)
        in_debt = -self._credit / _WORK_PER_READING_SHORT
        wait = min(int(max(quiet, in_debt)), _ROUND_READINGS_MAX)
        wait = max(wait, _ROUND_READINGS_MIN, _ROUND_READINGS_PER_SERIES * self._series_seen)
        self._next_round = self._readings + wait
