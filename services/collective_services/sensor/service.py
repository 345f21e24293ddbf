"""The sensor as a process: reads input, and writes each partition's frames and ticks."""

import asyncio
import time
from typing import cast

import numpy as np
import orjson
from starlette.types import ASGIApp

from collective_ai.runtime.arrays import State
from collective_ai.runtime.forecasting.status import LIVE_SECONDS
from collective_ai.runtime.frames.frame import Frame
from collective_ai.runtime.frames.header import ROW_BITS
from collective_ai.runtime.lanes import Lanes
from collective_ai.runtime.nats.frame_log import write_frame
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.protocol.frame_codec import pack
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.worker import Worker
from collective_services.sensor.core import Sensor
from collective_services.sensor.io.http import HttpIngest
from collective_services.sensor.io.overrun import OverrunProbe
from collective_services.sensor.io.rebirths import request_rebirths
from collective_services.sensor.io.rejects import report
from collective_services.sensor.io.relay import Relay
from collective_services.sensor.retained import RetainedFilter
from collective_services.sensor.routing import by_partition
from collective_services.sensor.siblings.core import Siblings

# Ticks follow readings this closely, so that `status` is fresh; an idle sensor sends one a second.
TICK_SECONDS = 0.1
# An idle sensor's progress moves every second. A longer jump may hide an outage of the server.
OUTAGE_SECONDS = 5.0
PROBE_INTERVAL_SECONDS = 2.0
# A step costs the services some milliseconds however small it is, and under load that starves the
# server. So input gathers for about as long as the last step's took to store, which is under a
# millisecond until the load is high.
GATHER_SECONDS_PER_MESSAGE, GATHER_SECONDS_PER_BYTE, GATHER_SECONDS_MAX = 6e-6, 8e-9, 0.05
TRACED_ROWS_MAX = 10_000
HISTORY_KEY = "history_until"


class SensorService(Service):
    name = "sensor"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._retained = RetainedFilter()

    @staticmethod
    def warm_up(settings: Settings) -> None:
        subject = f"{settings.subjects.readings}.room.value"
        messages = Messages([subject], [b"1"], np.ones(1, np.int64), np.array([time.time()]))
        pack(frame := Sensor(settings).decode(messages).frame)
        frame.set_labels(['{"instance":0}'])
        Siblings().step(frame)

    def app(self) -> ASGIApp:
        return HttpIngest(self.runtime.bus).app()

    async def run(self) -> None:
        await Relay(self.runtime.bus, self.runtime.members, self._retained).run()

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        sources = {f"source-{source.key}": source for source in self.settings.sources}
        source = sources.get(runner.shard.name)
        history_until = orjson.loads(cast(bytes, (state or {}).get(HISTORY_KEY, b"0")))
        if source and runner.reader.position == Position():
            history_until = time.time() - LIVE_SECONDS
            if source.start == "new":
                runner.reader.position = Position(0, time.time())
        core = Sensor(self.settings, source, history_until, state)
        return LaneWorker(self.runtime, runner, core, self._retained)


class LaneWorker(Worker):
    """Its state is its position, its core's, and where the history of a source's stream ends.

    The predictor drops rows rewritten after a restart.
    """

    def __init__(
        self, runtime: Runtime, runner: ShardRunner, core: Sensor, retained: RetainedFilter
    ) -> None:
        self._runtime, self._bus = runtime, runtime.bus
        self._shard, self._reader = runner.shard, runner.reader
        self._core, self._retained = core, retained
        self._lanes = Lanes(runtime.settings)
        self._ticked_at = self._progress = self._probed_at = 0.0
        self._reconnects = self._bus.reconnects
        self._overrun = OverrunProbe(self._bus)

    async def handle(self, messages: Messages) -> None:
        self.gather_seconds = _gather_seconds(messages, self._reader.backlog)
        messages = self._own_messages(messages)
        self._retained.mark_doubtful(messages)
        frame, rejects, skipped = self._core.decode(messages)
        self._trace(frame, messages)
        await report(self._bus, rejects, skipped)
        await request_rebirths(self._bus, self._core.rebirth_requests)
        self.idle_seconds = TICK_SECONDS
        if time.monotonic() - self._ticked_at >= TICK_SECONDS:
            frame = Frame.concat([frame, self._tick()])
        await self._write(frame)
        await self._probe()

    async def idle(self) -> None:
        if self.idle_seconds or self._reader.caught_up_to > self._progress:
            await self._write(self._tick())
        await self._probe()

    async def run(self) -> None:
        await (self._overrun.run() if self._shard.name == "0" else super().run())

    async def save(self) -> State:
        until = self._core.history_until
        return self._core.save() | ({HISTORY_KEY: orjson.dumps(until)} if until else {})

    def warnings(self) -> list[str]:
        return self._overrun.warnings()

    async def _probe(self) -> None:
        if self._progress >= self._probed_at + PROBE_INTERVAL_SECONDS:
            self._probed_at = self._progress
            await request_rebirths(self._bus, self._core.probes(self._progress))

    def _own_messages(self, messages: Messages) -> Messages:
        """A lane's reader has no filter where one would cost the server more than it saves."""
        if self._lanes.count == 1 or self._shard.foreign:
            return messages
        owners = np.array(self._lanes.of_subjects(messages.subjects))
        return messages.select(np.flatnonzero(owners == int(self._shard.name)))

    def _tick(self) -> Frame:
        progress = max(self._progress, self._reader.caught_up_to)
        jumped = progress - self._progress > OUTAGE_SECONDS
        after_outage = jumped or self._reconnects != self._bus.reconnects
        self._progress, self._reconnects = progress, self._bus.reconnects
        self._ticked_at, self.idle_seconds = time.monotonic(), None
        after_all_rows = (self._reader.position.sequence + 1 << ROW_BITS) - 1
        return Frame.tick(progress, after_all_rows, after_outage)

    async def _write(self, frame: Frame) -> None:
        root, source, epoch = (
            self._bus.subjects.frames,
            self._shard.name,
            self._reader.position.epoch,
        )
        await asyncio.gather(
            *(
                write_frame(self._bus, f"{root}.{partition}", part, source, epoch)
                for partition, part in by_partition(frame, self._runtime.settings.partitions)
            )
        )

    def _trace(self, frame: Frame, messages: Messages) -> None:
        """Each row of a sampled message carries the trace, since any of them may be the gap."""
        parents, frame.traces = frame.traces, {}
        if parents and (spans := self._runtime.tracer.follow(parents, messages.arrivals[0])):
            firsts = frame.position >> ROW_BITS << ROW_BITS
            rows = np.isin(firsts, list(spans)).nonzero()[0][:TRACED_ROWS_MAX]
            frame.traces = {int(frame.position[row]): spans[firsts[row]] for row in rows}


def _gather_seconds(messages: Messages, backlog: int) -> float:
    """None while a step's worth of input waits already."""
    size = sum(map(len, messages.payloads))
    seconds = GATHER_SECONDS_PER_MESSAGE * len(messages) + GATHER_SECONDS_PER_BYTE * size
    return min(seconds, GATHER_SECONDS_MAX) if backlog < len(messages) and seconds > 1e-3 else 0.0
