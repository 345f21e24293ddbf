"""The comparator as a process: judges a partition's forecasts, and tells focus."""

import asyncio
from collections import Counter
from itertools import islice
from typing import Any

from collective_ai.runtime.arrays import State
from collective_ai.runtime.forecasting.forecast import FORECAST
from collective_ai.runtime.forecasting.status import RowStatus
from collective_ai.runtime.live_rooms import rooms_digest
from collective_ai.runtime.nats.frame_log import predicted_frames, sample_frame
from collective_ai.runtime.nats.high_water import HighWaterMarks
from collective_ai.runtime.nats.results_log import write_events
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.state.eviction import CROWDED_SHARE
from collective_ai.runtime.telemetry import metrics
from collective_services.comparator.core import Comparator
from collective_services.comparator.detector import accept_level
from collective_services.comparator.hook import ComparatorHookFactory
from collective_services.comparator.lookup import SeriesSnapshot

REASONS = {
    "late": (metrics.SKIPPED, "late"),
    "repeated": (metrics.SKIPPED, "repeated"),
    "evicted": (metrics.SKIPPED, "series_evicted"),
    "refused": (metrics.REJECTED, "too_many_series"),
    "predictions_refused": (metrics.REJECTED, "too_many_predictions"),
    "predictions_too_late": (metrics.REJECTED, "prediction_too_late"),
}


class ComparatorService(Service):
    name = "comparator"
    hook: ComparatorHookFactory | None = None

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._labels = metrics.RoomLabels(self.settings.limits.room_labels)

    @staticmethod
    def warm_up(settings: Settings) -> None:
        core = Comparator(settings, Comparator(settings).save())
        frame = sample_frame(FORECAST)
        if frame.forecasts is not None:
            frame.forecasts["status"] = RowStatus.STATE  # which takes every kernel to judge
        core.step(frame)
        core.table.sparse["member"].put(0)  # Relations are judged only once a series is a member.
        core.step(frame)
        core.table.names.under("room")
        accept_level(core.table.columns["detector"], 0)

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        return Partition(self.runtime, int(runner.shard.name), state, self._labels, self.hook)


class Partition(Worker):
    def __init__(
        self,
        runtime: Runtime,
        partition: int,
        state: State | None,
        labels: metrics.RoomLabels,
        hook: ComparatorHookFactory | None,
    ) -> None:
        self._runtime, self._partition = runtime, partition
        self._marks = HighWaterMarks(state)
        self._core = Comparator(runtime.settings, state, labels.label)
        self._hook = hook(self._core, partition, state) if hook else None
        self._counted = Counter(self._core.table.totals)
        self._series = metrics.SERIES.labels("comparator", partition)

    async def handle(self, messages: Messages) -> None:
        for epoch, frame in predicted_frames(messages, self._marks):
            events = (self._hook or self._core).step(frame)
            if any(event["type"] == "progress" for event in events):
                self._update_metrics()
            traces = self._runtime.tracer.follow(frame.traces, messages.arrivals[0])
            await write_events(self._runtime.bus, self._partition, epoch, events, traces)

    async def save(self) -> State:
        return self._core.save() | (self._hook.save() if self._hook else {}) | self._marks.save()

    async def answer(self, topic: str, question: Any) -> Any:
        """A search may read every series' labels, so it runs in a thread."""
        table, settings = self._core.table, self._core.settings
        if topic == "find_series":
            found = SeriesSnapshot(table, question["room"]).within(question, settings)
            return await asyncio.to_thread(list, islice(found, question["limit"]))
        if topic == "count_series":
            count = SeriesSnapshot(table, question["room"]).count
            return await asyncio.to_thread(count, question, settings, question["limit"])
        if topic == "search_labels":
            if not table.labels.by_code:
                return []
            labels_with = SeriesSnapshot(table, question["root"]).labels_with
            return await asyncio.to_thread(labels_with, question["words"], question["limit"])
        if topic == "unmatched_rules":
            return await asyncio.to_thread(SeriesSnapshot(table, "").unmatched, question)
        if topic == "open_predictions":
            found_open = self._core.open_predictions(question["name"], question["due"])
            return [{**each, "context": None} for each in found_open]  # to fit in a reply
        if topic == "rooms_digest":
            return rooms_digest(settings.rooms)
        return await super().answer(topic, question)

    def warnings(self) -> list[str]:
        off_rules = self._core.off_rules.warnings()
        if self._share_used() <= CROWDED_SHARE:
            return off_rules
        return [
            *off_rules,
            f"partition {self._partition} holds {self._core.table.size} series, near "
            "limits.series_per_partition: past it, readings of new series are refused",
        ]

    def _update_metrics(self) -> None:
        table = self._core.table
        self._series.set(table.size)
        metrics.LIMIT_USED.labels(f"series_{self._partition}").set(self._share_used())
        for room, count in self._core.take_room_counts().items():
            metrics.READINGS.labels(room).inc(count)
        for total, (metric, reason) in REASONS.items():
            if more := table.totals[total] - self._counted[total]:
                metric.labels(reason).inc(more)
                self._counted[total] += more

    def _share_used(self) -> float:
        return self._core.table.size / self._core.table.series_max
