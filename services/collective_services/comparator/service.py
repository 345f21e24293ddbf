"""The comparator as a process: judges a partition's forecasts, and tells focus."""

from collective_ai import metrics
from collective_ai.arrays import State
from collective_ai.bus.frame_log import predicted_frames, sample_frame
from collective_ai.bus.holding import Holding
from collective_ai.bus.marks import Marks
from collective_ai.bus.results_log import write_events
from collective_ai.bus.runtime import Runtime
from collective_ai.bus.service import Service, Worker
from collective_ai.messages import Messages
from collective_ai.models.forecast import FORECAST
from collective_services.comparator.core import Comparator


class ComparatorService(Service):
    name = "comparator"

    def warm_up(self) -> None:
        Comparator(self.settings, Comparator(self.settings).save()).step(sample_frame(FORECAST))

    async def open(self, holding: Holding, state: State | None) -> Worker:
        return Partition(self.runtime, int(holding.shard.name), state)


class Partition(Worker):
    def __init__(self, runtime: Runtime, partition: int, state: State | None) -> None:
        self._runtime, self._partition = runtime, partition
        self._marks = Marks(state)
        self._core = Comparator(runtime.settings, state)
        self._series = metrics.SERIES.labels("comparator", partition)

    async def handle(self, messages: Messages) -> None:
        for epoch, frame in predicted_frames(messages, self._marks):
            events = self._core.step(frame)
            traces = self._runtime.tracer.follow(frame.traces, messages.arrivals[0])
            await write_events(self._runtime.bus, self._partition, epoch, events, traces)
        self._series.set(self._core.table.size)

    async def save(self) -> State:
        return self._core.save() | self._marks.save()
