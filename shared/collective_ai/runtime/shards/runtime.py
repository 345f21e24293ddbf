"""What a service can use while it runs: its settings, NATS, and the other services."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

import orjson

from collective_ai.runtime.http.settings_file import SettingsFile
from collective_ai.runtime.nats import rpc
from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard
from collective_ai.runtime.nats.results_log import results_entry
from collective_ai.runtime.protocol.commands import COMMAND_BYTES_MAX
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.backlogs import Backlog
from collective_ai.runtime.shards.checkpoints import require_current_sensors
from collective_ai.runtime.shards.members import Members
from collective_ai.runtime.shards.status import NatsState, deployment_status
from collective_ai.runtime.shards.worker import Worker
from collective_ai.runtime.state.migrations import STATE_FORMAT
from collective_ai.runtime.telemetry.tracing import Tracer


class Runtime:
    def __init__(self, settings: Settings, service_name: str) -> None:
        self.settings = settings
        self.settings_file = SettingsFile(settings)
        self.service_name = service_name
        self.bus = Bus(settings)
        self.subjects = self.bus.subjects
        self.members = Members(self.bus, service_name)
        self.tracer = Tracer(service_name)
        self.url = ""  # of this replica's HTTP port
        self.workers: dict[str, Worker] = {}  # this replica's, by shard name
        # Calls that a package outside the service answers, for each shard of this replica.
        self.topics: dict[str, Callable[[Any], Awaitable[Any]]] = {}
        # A checkpoint copies a shard's state, so one at a time keeps memory low.
        self.checkpoint_lock = asyncio.Lock()
        self._sensors_are_current = False
        self._commands_held_until, self._commands_in_flight = 0.0, 0

    async def send_command(self, room: str, event_type: str, literal: Mapping[str, Any]) -> int:
        """Put a command into the partitions' logs. Raises a NATS error if it was not stored."""
        address = {"room": room, "event_type": event_type}
        payload = orjson.dumps({"format": STATE_FORMAT, **address, "literal": literal})
        if len(payload) > COMMAND_BYTES_MAX:
            raise ValueError(f"a command of {len(payload)} bytes is over {COMMAND_BYTES_MAX}")
        if not self._sensors_are_current:
            await require_current_sensors(self.bus)
            self._sensors_are_current = True
        while time.monotonic() < self._commands_held_until:
            await asyncio.sleep(0.05)
        self._commands_in_flight += 1
        try:
            return await self.bus.store(self.subjects.commands, payload)
        finally:
            self._commands_in_flight -= 1

    async def hold_commands(self, seconds: float) -> None:
        """For a backup: once this returns, no command is stored for `seconds`."""
        self._commands_held_until = time.monotonic() + seconds
        while seconds and self._commands_in_flight:
            await asyncio.sleep(0.01)

    async def report(self, *events: Mapping[str, Any]) -> int:
        """Put events into focus's log as one message, and return its sequence, or raise."""
        subject = f"{self.subjects.results}.{self.service_name}"
        return await self.bus.store(subject, orjson.dumps(results_entry(events)))

    async def call(self, service: str, shard: int | str, topic: str, request: Any = None) -> Any:
        """The reply of that shard's worker. Raises `Unavailable`, LookupError or ValueError."""
        return await rpc.call(self.bus, service, shard, topic, request)

    async def call_all(self, service: str, topic: str, request: Any = None) -> list[Any]:
        """The reply of every partition, in order."""
        partitions = range(self.settings.partitions)
        return await asyncio.gather(*(self.call(service, n, topic, request) for n in partitions))

    async def call_owner(self, service: str, topic: str, request: Any) -> Any:
        """The reply of the one partition that knows a series, even while others are down.

        It calls every partition, because finding the right one would load Numba into focus.
        """
        calls = (self.call(service, n, topic, request) for n in range(self.settings.partitions))
        replies = await asyncio.gather(*calls, return_exceptions=True)
        errors = [reply for reply in replies if isinstance(reply, BaseException)]
        for reply in replies:
            if reply is not None and not isinstance(reply, BaseException):
                return reply
        errors.sort(key=lambda error: isinstance(error, LookupError))
        raise errors[0] if errors else LookupError("there is no such series")

    def status(self, backlogs: Mapping[Shard, Backlog] | None = None) -> dict[str, Any]:
        """The deployment's health. Only focus hears the heartbeats of all five services."""
        nats: NatsState = "silent" if self.members.is_cut_off else "ok"
        if not self.bus.client.is_connected:
            nats = "unreachable"
        return deployment_status(self.settings, self.members.alive(), nats, backlogs or {})

    def owner_url(self, shard: str) -> str | None:
        """The URL of the replica of this service that owns a shard."""
        owners = [b for b in self.members.alive(self.service_name) if shard in b["shards"]]
        newest = max(owners, key=lambda beat: beat["shards"][shard]["claim"], default=None)
        return newest["url"] if newest else None
