"""Runs one replica of a service: its connection, its share of the shards, and its HTTP port."""

import asyncio
import logging
import os
import signal
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.http.server import HttpServer
from collective_ai.runtime.nats import rpc
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import check_layout, ensure_streams, shards, streams
from collective_ai.runtime.nats.tasks import retry_forever, stop, until_one_ends
from collective_ai.runtime.protocol.commands import COMMAND_BYTES_MAX
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.members import HEARTBEAT_SECONDS, Heartbeat, Members, share_out
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.status import deployment_status
from collective_ai.runtime.telemetry import metrics
from collective_ai.runtime.telemetry.tracing import Tracer

log = logging.getLogger(__name__)

# Under the 30 seconds that Kubernetes allows. Past it nothing is lost: the log is read again.
DRAIN_SECONDS = 20.0
STREAM_CHECK_SECONDS = 8.0


class Runtime:
    def __init__(self, settings: Settings, service: type[Service]) -> None:
        self.settings = settings
        self.bus = Bus(settings)
        self.subjects = self.bus.subjects
        self.members = Members(self.bus, service.name)
        self.tracer = Tracer(service.name)
        self.runners: dict[str, ShardRunner] = {}
        self.checkpoint_turn = asyncio.Lock()  # a checkpoint is a copy: one at a time
        self.service = service(self)
        self.url = ""
        self._shards = {s.name: s for s in shards(settings) if s.service == service.name}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._leaving = asyncio.Event()
        self._joined = False
        self._streams_lost: set[str] = set()

    @property
    def ready(self) -> bool:
        """A standby, which holds no shard, is ready too."""
        return self.members.hears_itself and not self._leaving.is_set()

    async def run(self) -> None:
        """Until SIGTERM or SIGINT. A fault raises, and the process is started anew."""
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._leave)
        with HttpServer(self) as http:
            self.url = http.url
            try:
                await until_one_ends(
                    http.serve(), self._serve(), self._deadline(), self._watch_bus()
                )
            finally:
                await stop(*self._tasks.values())
                self.tracer.close()

    async def send_command(self, room: str, event_type: str, literal: Mapping[str, Any]) -> int:
        """Put a command into the partitions' logs. Raises a NATS error if it was not stored."""
        payload = orjson.dumps({"room": room, "event_type": event_type, "literal": literal})
        if len(payload) > COMMAND_BYTES_MAX:
            raise ValueError(f"a command of {len(payload)} bytes is over {COMMAND_BYTES_MAX}")
        return await self.bus.store(self.subjects.commands, payload)

    async def report(self, event: Mapping[str, Any]) -> int:
        """Put an event into focus's log, and return its sequence. Raises if it was not stored."""
        subject = f"{self.subjects.results}.{self.service.name}"
        return await self.bus.store(subject, orjson.dumps({"events": [event]}))

    async def call(self, service: str, shard: int | str, topic: str, question: Any = None) -> Any:
        """What that shard's worker answers. Raises `Unavailable`, LookupError or ValueError."""
        return await rpc.call(self.bus, service, shard, topic, question)

    async def call_all(self, service: str, topic: str, question: Any = None) -> list[Any]:
        """The answer of every partition, in order."""
        partitions = range(self.settings.partitions)
        return await asyncio.gather(*(self.call(service, n, topic, question) for n in partitions))

    def status(self) -> dict[str, Any]:
        """For focus, which alone hears all five services."""
        return deployment_status(self.settings, self.members.alive())

    def owner_url(self, shard: str) -> str | None:
        """Where the replica of this service that works on a shard listens."""
        holders = [b for b in self.members.alive(self.service.name) if shard in b["shards"]]
        newest = max(holders, key=lambda beat: beat["shards"][shard]["claim"], default=None)
        return newest["url"] if newest else None

    async def _create_streams(self) -> None:
        await ensure_streams(self.bus, streams(self.settings, "any"))
        await check_layout(self.bus)
        await ensure_streams(self.bus, streams(self.settings, self.service.name))

    async def _serve(self) -> None:
        await asyncio.to_thread(self.service.warm_up)
        await self.bus.connect(self.service.name)
        await self.members.listen(to_all_services=self.service.name == "focus")
        await retry_forever(self._create_streams)
        await retry_forever(self.service.start)
        self._joined = True
        await until_one_ends(self._hold_shards(), self._keep_streams(), self.service.run())

    async def _keep_streams(self) -> None:
        """Whoever writes to a stream that was deleted would wait for it for ever.

        It must be missing twice running: a server that is still deleting a stream's files takes
        those of its successor with them.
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

    async def _hold_shards(self) -> None:
        while True:
            self.members.changed.clear()
            self._reap()
            await self.members.beat(self._heartbeat())
            if self._leaving.is_set() and not self.runners:
                with suppress(Exception):
                    await self.bus.client.flush(1)
                return
            self._rebalance()
            with suppress(TimeoutError):
                async with asyncio.timeout(HEARTBEAT_SECONDS):
                    await self.members.changed.wait()

    def _reap(self) -> None:
        for name in [name for name, task in self._tasks.items() if task.done()]:
            task = self._tasks.pop(name)
            del self.runners[name]
            if not task.cancelled():
                task.result()
        metrics.SHARDS.labels(self.service.name).set(len(self.runners))

    def _rebalance(self) -> None:
        me = self.members.id
        others = [beat for beat in self.members.alive(self.service.name) if beat["id"] != me]
        claims = [(name, held["claim"]) for b in others for name, held in b["shards"].items()]
        for name, claim in claims:
            if name in self.runners and 0 < self.runners[name].claim < claim:
                log.warning("another replica took %s", self.runners[name].shard.id)
                self._tasks[name].cancel()
        held = {beat["id"]: list(beat["shards"]) for beat in others if not beat["leaving"]}
        held[me] = [name for name, runner in self.runners.items() if runner.claim]
        mine = [] if self._leaving.is_set() else share_out(list(self._shards), held)[me]
        for name in self.runners.keys() - mine:
            if self.runners[name].claim:
                self.runners[name].leave()
            else:
                self._tasks[name].cancel()
        for name in mine:
            if name not in self.runners and name not in dict(claims):
                runner = self.runners[name] = ShardRunner(self, self._shards[name])
                self._tasks[name] = asyncio.create_task(runner.run())
                self._tasks[name].add_done_callback(lambda _: self.members.changed.set())

    def _heartbeat(self) -> Heartbeat:
        return {
            "id": self.members.id,
            "name": self.service.name,
            "pid": os.getpid(),
            "url": self.url,
            "leaving": self._leaving.is_set(),
            "shards": {name: held.report() for name, held in self.runners.items() if held.claim},
            "warnings": self.bus.warnings()
            + [f"{name} was lost, and created again empty" for name in sorted(self._streams_lost)],
            "rejected": {
                sample.labels["reason"]: int(sample.value)
                for family in metrics.REJECTED.collect()
                for sample in family.samples
            },
        }

    def _leave(self) -> None:
        self._leaving.set()
        self.members.changed.set()

    async def _deadline(self) -> None:
        await self._leaving.wait()
        if self._joined and self.bus.client.is_connected:
            await asyncio.sleep(DRAIN_SECONDS)
            log.warning("stopping without a last checkpoint")

    async def _watch_bus(self) -> None:
        await self.bus.closed.wait()
        raise ConnectionError(f"NATS closed the connection: {self.bus.client.last_error}")
