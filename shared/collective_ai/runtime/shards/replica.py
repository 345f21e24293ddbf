"""Runs one replica of a service: its connection, its share of the shards, and its HTTP port."""

import asyncio
import logging
import os
import signal
import time
from contextlib import suppress
from functools import partial

from nats.errors import Error as NatsError

from collective_ai.runtime.http.server import HttpServer
from collective_ai.runtime.nats.layout import check_layout, ensure_streams, shards, streams
from collective_ai.runtime.nats.tasks import retry_forever, stop, until_one_ends
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.members import (
    HEARTBEAT_SECONDS,
    Heartbeat,
    assign_shards,
)
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.telemetry import metrics, refusals

log = logging.getLogger(__name__)

# Under the 30 seconds that Kubernetes allows. Stopping then loses nothing, since the
# next owner reads the log again.
DRAIN_SECONDS = 20.0
STREAM_CHECK_SECONDS = 8.0


class Replica:
    def __init__(self, settings: Settings, service: type[Service]) -> None:
        self.runtime = Runtime(settings, service.name)
        self.settings, self.bus, self.members = settings, self.runtime.bus, self.runtime.members
        self.service = service(self.runtime)
        self.runners: dict[str, ShardRunner] = {}
        self._shards = {s.name: s for s in shards(settings) if s.service == service.name}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._leaving = asyncio.Event()
        self._joined = False
        self._streams_lost: set[str] = set()

    def is_ready(self) -> bool:
        """A standby, which owns no shard, is ready too."""
        return self.members.receives_own_heartbeat and not self._leaving.is_set()

    async def run(self) -> None:
        """Until SIGTERM or SIGINT. An error ends the process, for its supervisor to restart."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._leave)
        with HttpServer(self.runtime.settings_file) as http:
            self.runtime.url = http.url
            try:
                serving = http.serve(self.service.app(), self.is_ready)
                await until_one_ends(
                    serving, self._serve(), self._drain_deadline(), self._watch_bus()
                )
            finally:
                await stop(*self._tasks.values())
                self.runtime.tracer.close()

    async def _create_streams(self) -> None:
        await ensure_streams(self.bus, streams(self.settings, "any"))
        await check_layout(self.bus)
        await ensure_streams(self.bus, streams(self.settings, self.service.name))

    async def _serve(self) -> None:
        await asyncio.to_thread(self.service.warm_up, self.settings)
        await self.bus.connect(self.service.name)
        await self.members.listen(to_all_services=self.service.name == "focus")
        await retry_forever(self._create_streams)
        await retry_forever(self.service.start)
        self._joined = True
        await until_one_ends(self._run_shards(), self._recreate_lost_streams(), self.service.run())

    async def _recreate_lost_streams(self) -> None:
        """Create a deleted stream again, or its writer would wait for ever.

        It must be missing at two checks in a row: while the server is deleting a stream's files,
        it would also delete those of a new stream with the same name.
        """
        configs = streams(self.settings, "any") + streams(self.settings, self.service.name)
        names, missing = [config["name"] for config in configs], set[str]()
        while True:
            await asyncio.sleep(STREAM_CHECK_SECONDS)
            with suppress(NatsError):
                missed = missing
                missing = {name for name in names if await self.bus.stream_info(name) is None}
                if missing and missing == missed:
                    log.error("gone, and created again EMPTY: %s", ", ".join(sorted(missing)))
                    self._streams_lost |= missing
                    await retry_forever(self._create_streams)
                    missing = set()

    async def _run_shards(self) -> None:
        while True:
            self.members.changed.clear()
            self._remove_finished()
            await self.members.beat(self._heartbeat())
            if self._leaving.is_set() and not self.runners:
                with suppress(Exception):
                    await self.bus.client.flush(1)
                return
            self._rebalance()
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self.members.changed.wait()

    def _remove_finished(self) -> None:
        for name in [name for name, task in self._tasks.items() if task.done()]:
            task = self._tasks.pop(name)
            del self.runners[name]
            if not task.cancelled():
                task.result()
        metrics.SHARDS.labels(self.service.name).set(len(self.runners))

    def _rebalance(self) -> None:
        me = self.members.id
        others = [beat for beat in self.members.alive(self.service.name) if beat["id"] != me]
        claims = [(name, s["claim"]) for beat in others for name, s in beat["shards"].items()]
        for name, claim in claims:
            if name in self.runners and 0 < self.runners[name].claim < claim:
                log.warning("another replica took %s", self.runners[name].shard.id)
                self._tasks[name].cancel()
        owned = {beat["id"]: list(beat["shards"]) for beat in others if not beat["leaving"]}
        owned[me] = [name for name, runner in self.runners.items() if runner.claim]
        mine = [] if self._leaving.is_set() else assign_shards(list(self._shards), owned)[me]
        for name in self.runners.keys() - mine:
            if self.runners[name].claim:
                self.runners[name].leave()
            else:
                self._tasks[name].cancel()
        for name in mine:
            if name not in self.runners and name not in dict(claims):
                runner = self.runners[name] = ShardRunner(self.runtime, self._shards[name])
                self._tasks[name] = asyncio.create_task(
                    runner.run(partial(self.service.open, runner))
                )
                self._tasks[name].add_done_callback(lambda _: self.members.changed.set())

    def _heartbeat(self) -> Heartbeat:
        return {
            "id": self.members.id,
            "name": self.service.name,
            "pid": os.getpid(),
            "url": self.runtime.url,
            "leaving": self._leaving.is_set(),
            "storing": not self.bus.not_stored(),
            "shards": {name: each.report() for name, each in self.runners.items() if each.claim},
            "warnings": self.bus.warnings()
            + self.runtime.tracer.warnings
            + [f"{name} was lost, and created again empty" for name in sorted(self._streams_lost)],
            "counted_warnings": refusals.RECENT.warnings(time.monotonic()),
            "refusals": refusals.RECENT.listed(time.monotonic()),
            "rejected": {
                sample.labels["reason"]: int(sample.value)
                for family in metrics.REJECTED.collect()
                for sample in family.samples
            },
        }

    def _leave(self) -> None:
        self._leaving.set()
        self.members.changed.set()

    async def _drain_deadline(self) -> None:
        await self._leaving.wait()
        if self._joined and self.bus.client.is_connected:
            await asyncio.sleep(DRAIN_SECONDS)
            log.warning("stopping without a last checkpoint")

    async def _watch_bus(self) -> None:
        await self.bus.closed.wait()
        raise ConnectionError(f"NATS closed the connection: {self.bus.client.last_error}")
