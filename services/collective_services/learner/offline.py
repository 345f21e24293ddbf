"""The learner of a replay: history in memory, and refits at fixed points in the data.

Readings earn work, and rounds of refits spend it. Nothing depends on a clock, on later rows, or on
how rows are cut into frames, so a replay gives the same result on any machine.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from collective_ai.arrays import State
from collective_ai.commands import ProposeModel
from collective_ai.frames import LAST_READING_FORM, Frame
from collective_ai.settings import Settings
from collective_services.learner.core import Learner
from collective_services.learner.history.memory import MemoryStore
from collective_services.learner.jobs import AskSiblings, Job, Result, Worked

HISTORY_BYTES_MAX = 512 * 2**20
# The rest of the loop costs about half a microsecond a reading, and starting on a file far more.
WORK_AT_START, WORK_PER_READING, WORK_SAVED_MAX = 25_000.0, 0.15, 250_000.0
# Rounds are close together after news (a new series, or a surprise), and then thin out.
_ROUND_READINGS_MIN, _ROUND_READINGS_MAX, _ROUND_GROWTH = 64, 8192, 0.25
_ROUND_READINGS_PER_SERIES = 16
_NEWS_FRUITLESS_MAX = 2
_REFITS_PER_ROUND_MAX = 64


class OfflineLearner:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._store = MemoryStore()
        self._credit = WORK_AT_START
        self._open(None)
        self._readings = self._news_at = self._series_seen = 0
        self._next_round = _ROUND_READINGS_MIN
        self._round_at = 0

    def readings_until_round(self) -> int:
        return max(self._next_round - self._readings, 0)

    def step(self, frame: Frame) -> None:
        """Take the predictor's output."""
        self._readings += int(np.count_nonzero(frame.form <= LAST_READING_FORM))
        self.run(self.core.step(frame))

    def round(self, queue: Sequence[str]) -> list[tuple[str, ProposeModel]]:
        """Refit what is due and affordable. Returns the commands to send, by series name."""
        earned = WORK_PER_READING * (self._readings - self._round_at)
        self._credit = min(self._credit + earned, WORK_SAVED_MAX)
        commands = []
        for name in self.core.due(queue, _REFITS_PER_ROUND_MAX) if self._credit > 0 else []:
            known = self.core.studies[self.core.row_of(name)]
            if known["surprised"] and known["fruitless"] <= _NEWS_FRUITLESS_MAX:
                self._news_at = self._readings
            if command := self._spend_on(self.core.refit(name)):
                commands.append((name, command))
            if self._credit <= 0:
                break
        self._plan_round()
        return commands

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

    def _open(self, state: State | None) -> None:
        self.core = Learner(self._settings, state)
        self.core.history.bytes_max = min(self.core.history.bytes_max, HISTORY_BYTES_MAX)
        self.run(self.core.history.open())

    def _spend_on(self, job: Job[Result]) -> Result:
        reply: Any = None
        while True:
            try:
                request = job.send(reply)
            except StopIteration as finished:
                result: Result = finished.value
                return result
            if isinstance(request, Worked):
                self._credit, reply = self._credit - request.work, None
            elif isinstance(request, AskSiblings):
                reply = self._spend_on(self.core.siblings.lend(request.name, request.age_seconds))
            else:
                reply = self._store.answer(request)

    def _plan_round(self) -> None:
        series = self.core.table.size
        if series > self._series_seen:
            self._news_at = self._readings
        quiet = int(_ROUND_GROWTH * (self._readings - self._news_at))
        wait = min(quiet, _ROUND_READINGS_MAX) if self._credit > 0 else _ROUND_READINGS_MAX
        wait = max(wait, _ROUND_READINGS_MIN, _ROUND_READINGS_PER_SERIES * series)
        self._series_seen, self._round_at = series, self._readings
        self._next_round = self._readings + wait
