"""The predictor as a process: merges the sensors' frames, forecasts, and writes them on."""

import time
from contextlib import suppress
from typing import Any, cast

import numpy as np
import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import State
from collective_ai.runtime.frames.frame import Frame, RowKind
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.nats.frame_log import (
    FrameEntry,
    in_steps,
    sample_frame,
    unseen_entries,
    write_frame,
)
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.layout import shards
from collective_ai.runtime.protocol.forecast_requests import require_points
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.protocol.warnings import CountedWarning
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.telemetry import metrics
from collective_services.predictor.core import Predictor
from collective_services.predictor.hook import PredictorHookFactory
from collective_services.predictor.io.remote_writer import RemoteWriter
from collective_services.predictor.skew import skew_warnings

PROGRESS_KEY = "runtime/progress"
# Looking for skew reads every series, so it is not done for every heartbeat.
SKEW_SCAN_SECONDS = 2.0


class PredictorService(Service):
    name = "predictor"
    hook: PredictorHookFactory | None = None

    @staticmethod
    def warm_up(settings: Settings) -> None:
        core, frame = Predictor(settings, Predictor(settings).save()), sample_frame()
        core.step(frame)
        core.forecast(frame.name(0), 60.0)

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        return PredictorPartition(self.runtime, runner, state, self.hook)


class PredictorPartition(Worker):
    def __init__(
        self,
        runtime: Runtime,
        runner: ShardRunner,
        state: State | None,
        hook: PredictorHookFactory | None,
    ) -> None:
        self._runtime, self._runner = runtime, runner
        self._marks = HighWaterMarks(state)
        saved = orjson.loads(cast(bytes, state.pop(PROGRESS_KEY, b"{}"))) if state else {}
        lanes = [shard.name for shard in shards(runtime.settings) if shard.service == "sensor"]
        known = min(saved.values(), default=0.0)
        self._progress: dict[str, float] = {lane: saved.get(lane, known) for lane in lanes}
        self._core = Predictor(runtime.settings, state)
        self._hook = hook(self._core, int(runner.shard.name), state) if hook else None
        self._subject = f"{runtime.subjects.predicted}.{runner.shard.name}"
        self._series = metrics.SERIES.labels("predictor", runner.shard.name)
        write_back = runtime.settings.write_back
        self._writer = RemoteWriter(write_back) if write_back.url else None
        self._skew_warnings: list[CountedWarning] = []
        self._skew_scanned_at = -np.inf

    async def handle(self, messages: Messages) -> None:
        frames = map(self._in_log_order, unseen_entries(messages, self._marks))
        for frame in in_steps(frames, messages.screen):
            await self._publish((self._hook or self._core).step(frame), messages.arrivals[0])

    async def _publish(self, frame: Frame, since: float) -> None:
        frame.traces = self._runtime.tracer.follow(frame.traces, since)
        epoch = self._runner.reader.position.epoch
        await write_frame(self._runtime.bus, self._subject, frame, "", epoch)
        self._series.set(self._core.table.size)
        if refused := self._core.table.totals.pop("curve_points_refused", 0):
            metrics.SKIPPED.labels("curve_points_full").inc(refused)
        if self._writer:
            self._writer.put(
                frame, self._core.judged_rows(frame, lambda room: room.is_written_back)
            )
        subjects = self._runtime.subjects
        for forecast in self._core.forecasts_to_publish(frame):
            subject = subjects.of(subjects.forecasts, forecast["room"], forecast["event_type"])
            with suppress(NatsError):  # forecasts are not stored, so none is sent again
                await self._runtime.bus.client.publish(subject, orjson.dumps(forecast))

    async def run(self) -> None:
        await (self._writer.run() if self._writer else super().run())

    async def save(self) -> State:
        state = self._core.save() | (self._hook.save() if self._hook else {})
        return state | self._marks.save() | {PROGRESS_KEY: orjson.dumps(self._progress)}

    async def answer(self, topic: str, question: Any) -> Any:
        if topic == "forecast":
            name, horizon_seconds = question["name"], question["horizon_seconds"]
            return self._core.forecast(
                name, horizon_seconds, require_points(question.get("points"))
            )
        return await super().answer(topic, question)

    def warnings(self) -> list[str]:
        return self._writer.warnings() if self._writer else []

    def counted_warnings(self) -> list[CountedWarning]:
        if time.monotonic() - self._skew_scanned_at >= SKEW_SCAN_SECONDS:
            self._skew_warnings = skew_warnings(self._core.table, min(self._progress.values()))
            self._skew_scanned_at = time.monotonic()
        return self._skew_warnings

    def _in_log_order(self, entry: FrameEntry) -> Frame:
        """Positions in this log replace the sensors' own, and a tick is the slowest sensor's."""
        frame = entry.frame
        positions = np.arange(len(frame)) + (entry.sequence << ROW_BITS)
        if frame.traces:
            moved = dict(zip(frame.position.tolist(), positions.tolist(), strict=True))
            frame.traces = {moved[at]: trace for at, trace in frame.traces.items() if at in moved}
        frame.position = positions
        if frame.row_kind[-1] == RowKind.TICK:  # a sensor puts a tick nowhere else
            if entry.source in self._progress:
                reported = float(frame.arrival[-1])
                self._progress[entry.source] = max(self._progress[entry.source], reported)
            frame.ts[-1] = frame.arrival[-1] = slowest = min(self._progress.values())
            if not slowest:
                return frame.select(slice(-1))
        return frame
