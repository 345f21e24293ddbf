"""The predictor as a process: merges the sensors' frames, forecasts, and writes them on."""

from typing import Any, cast

import numpy as np
import orjson

from collective_ai import metrics
from collective_ai.arrays import State
from collective_ai.bus.frame_log import Entry, fresh_entries, joined_up, sample_frame, write_frame
from collective_ai.bus.holding import Holding
from collective_ai.bus.layout import shards
from collective_ai.bus.marks import Marks
from collective_ai.bus.runtime import Runtime
from collective_ai.bus.service import Service, Worker
from collective_ai.frames import ROW_BITS, Form, Frame
from collective_ai.messages import Messages
from collective_ai.settings import Settings
from collective_services.predictor.core import Predictor

PROGRESS_KEY = "runtime/progress"


class PredictorService(Service):
    name = "predictor"

    def warm_up(self) -> None:
        core, frame = Predictor(self.settings, Predictor(self.settings).save()), sample_frame()
        core.step(frame)
        core.forecast(frame.name(0), 60.0)

    async def open(self, holding: Holding, state: State | None) -> Worker:
        return Partition(self.runtime, holding, state)


def _core(settings: Settings, partition: int, state: State | None) -> Predictor:
    if not settings.peers.enabled:
        return Predictor(settings, state)
    from collective_services.predictor.handover import PeeredPredictor

    return PeeredPredictor(settings, partition, state)


class Partition(Worker):
    def __init__(self, runtime: Runtime, holding: Holding, state: State | None) -> None:
        self._runtime, self._holding = runtime, holding
        self._marks = Marks(state)
        saved = orjson.loads(cast(bytes, state.pop(PROGRESS_KEY, b"{}"))) if state else {}
        lanes = [shard.name for shard in shards(runtime.settings) if shard.service == "sensor"]
        known = min(saved.values(), default=0.0)
        self._progress: dict[str, float] = {lane: saved.get(lane, known) for lane in lanes}
        self._core = _core(runtime.settings, int(holding.shard.name), state)
        self._subject = f"{runtime.subjects.predicted}.{holding.shard.name}"
        self._series = metrics.SERIES.labels("predictor", holding.shard.name)

    async def handle(self, messages: Messages) -> None:
        for frame in joined_up(map(self._in_log_order, fresh_entries(messages, self._marks))):
            await self._pass_on(self._core.step(frame), messages.arrivals[0])

    async def _pass_on(self, frame: Frame, since: float) -> None:
        frame.traces = self._runtime.tracer.follow(frame.traces, since)
        epoch = self._holding.reader.position.epoch
        await write_frame(self._runtime.bus, self._subject, frame, "", epoch)
        self._series.set(self._core.table.size)
        subjects = self._runtime.subjects
        for outlook in self._core.outlooks(frame):
            subject = subjects.of(subjects.forecasts, outlook["room"], outlook["event_type"])
            await self._runtime.bus.client.publish(subject, orjson.dumps(outlook))

    async def save(self) -> State:
        return self._core.save() | self._marks.save() | {PROGRESS_KEY: orjson.dumps(self._progress)}

    async def answer(self, topic: str, question: Any) -> Any:
        if topic == "forecast":
            return self._core.forecast(question["name"], question["horizon_seconds"])
        return await super().answer(topic, question)

    def _in_log_order(self, entry: Entry) -> Frame:
        """Positions in this log replace the sensors' own, and a tick is the slowest sensor's."""
        frame = entry.frame
        positions = np.arange(len(frame)) + (entry.sequence << ROW_BITS)
        if frame.traces:
            moved = dict(zip(frame.position.tolist(), positions.tolist(), strict=True))
            frame.traces = {moved[at]: trace for at, trace in frame.traces.items() if at in moved}
        frame.position = positions
        if frame.form[-1] == Form.TICK:  # a sensor puts a tick nowhere else
            if entry.source in self._progress:
                reported = float(frame.arrival[-1])
                self._progress[entry.source] = max(self._progress[entry.source], reported)
            frame.ts[-1] = frame.arrival[-1] = slowest = min(self._progress.values())
            if not slowest:
                return frame.select(slice(-1))
        return frame
