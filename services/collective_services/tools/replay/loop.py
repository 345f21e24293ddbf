"""The services' cores, wired together in one process."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collective_ai.runtime.frames.frame import Frame, FrameBuilder, RowKind
from collective_ai.runtime.names import series_name
from collective_ai.runtime.protocol.publications import Publication
from collective_ai.runtime.settings import Settings
from collective_services.comparator.core import Comparator
from collective_services.focus.core import Focus
from collective_services.focus.log import Entry
from collective_services.focus.notify.outbox import COMPARATOR
from collective_services.learner.offline import OfflineLearner
from collective_services.predictor.core import Predictor
from collective_services.tools.replay.operator import SimulatedOperator
from collective_services.tools.replay.ticks import Ticker

# A piece this long, with its forecasts, stays in the processor's cache from one core to the next.
PIECE_ROWS = 16_384
# A simulated operator's verdicts reach the comparator after each so many rows.
DELIVERY_ROWS = 512


class LoopStep(NamedTuple):
    """What the cores made of some rows."""

    frame: Frame  # with the predictor's forecasts
    events: Sequence[Entry]
    publications: list[Publication]


class Loop:
    """One partition of a deployment, whose clock is the `arrival` of the rows that it is fed.

    Ticks and refits fall at points that earlier rows fix, so the result is the same on any machine
    and however the rows are cut into frames.
    """

    def __init__(self, settings: Settings, operator: SimulatedOperator | None = None) -> None:
        self._operator = operator
        series_max = settings.limits.series_per_partition * settings.partitions
        limits = settings.limits.model_copy(update={"series_per_partition": series_max})
        self.settings = settings.model_copy(update={"partitions": 1, "limits": limits})
        self.predictor = Predictor(self.settings)
        self.comparator = Comparator(self.settings)
        self.focus = Focus(self.settings)
        self.learner = OfflineLearner(self.settings) if settings.learner.refit else None
        self._ticker = Ticker()
        self._position, self._rows_fed = 1, 0

    def feed(self, frame: Frame) -> Iterator[LoopStep]:
        """The work is done as the steps are taken. The frame's own positions are not used."""
        start = 0
        for row in self._ticker.rows_after_ticks(frame.arrival):
            yield from self._run(frame.select(slice(start, row)))
            yield self.tick(float(frame.arrival[row]))
            start = row
        yield from self._run(frame.select(slice(start, None)))

    def tick(self, now: float, after_outage: bool = False) -> LoopStep:
        """Say that everything that arrived before `now` has been fed."""
        return self._step(Frame.tick(now, after_outage=after_outage))

    def _run(self, frame: Frame) -> Iterator[LoopStep]:
        start, learner = 0, self.learner
        while start < len(frame):
            rows = min(PIECE_ROWS, learner.readings_until_round()) if learner else PIECE_ROWS
            if self._operator:
                rows = min(rows, DELIVERY_ROWS - self._rows_fed % DELIVERY_ROWS)
            piece = frame.select(slice(start, start + rows))
            yield self._step(piece)
            start += rows
            self._rows_fed += len(piece)
            if self._operator and self._rows_fed % DELIVERY_ROWS == 0:
                yield from self._deliver_verdicts(self._operator, float(piece.arrival[-1]))
            if learner and not learner.readings_until_round():
                proposals = FrameBuilder()
                for name, command in learner.round(self.focus.ranked_series()):
                    proposals.add(name, float(piece.arrival[-1]), command, RowKind.COMMAND)
                if proposals:
                    yield self._step(proposals.build())

    def _deliver_verdicts(self, operator: SimulatedOperator, now: float) -> Iterator[LoopStep]:
        commands, queue = FrameBuilder(), self.focus.outbox.queue(COMPARATOR)
        publications = operator.catch_up(self.focus, now)
        for body in queue.values():
            name = series_name(body["room"], body["event_type"])
            commands.add(name, now, body["command"], RowKind.COMMAND)
        self.focus.outbox.remove(list(queue))
        if commands or publications:
            step = self._step(commands.build())
            yield step._replace(publications=publications + step.publications)

    def _step(self, frame: Frame) -> LoopStep:
        positions = np.arange(self._position, self._position + len(frame))
        self._position += len(frame)
        predicted = self.predictor.step(replace(frame, position=positions))
        if self.learner:
            self.learner.step(predicted)
        events = self.comparator.step(predicted)
        if self._operator:
            return LoopStep(predicted, events, self._operator.step(self.focus, events))
        return LoopStep(predicted, events, self.focus.step(events))
