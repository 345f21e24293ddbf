"""Which replicas are alive and which shards they own, from heartbeats.

Heartbeats only decide who should try for a shard. The fenced manifest decides who has it, so a
wrong guess here costs time and never correctness.
"""

import asyncio
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import orjson
from nats.aio.msg import Msg
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus

HEARTBEAT_SECONDS = 1.0
LEASE_SECONDS = 4.0
# When NATS stops, a replica misses its own heartbeats before it takes any other for dead.
CUT_OFF_SECONDS, CUT_OFF_BEATS = LEASE_SECONDS - 1.25 * HEARTBEAT_SECONDS, 2

Heartbeat = dict[str, Any]  # "id", "name", "pid", "url", "leaving", and "shards" by name


def assign_shards(
    shards: Sequence[str], owned: Mapping[str, Sequence[str]]
) -> dict[str, list[str]]:
    """Spread shards evenly, moving few. Equal input gives every replica one plan."""
    plan: dict[str, list[str]] = {replica: [] for replica in sorted(owned)}

    def load(replica: str) -> int:
        return len(plan[replica])

    unowned: list[str] = []
    for shard in shards:
        owner = next((replica for replica in plan if shard in owned[replica]), None)
        (plan[owner] if owner else unowned).append(shard)
    for shard in unowned:
        plan[min(plan, key=load)].append(shard)
    while load(busiest := max(plan, key=load)) - load(idlest := min(plan, key=load)) > 1:
        plan[idlest].append(plan[busiest].pop())
    return plan


class Members:
    def __init__(self, bus: Bus, service: str) -> None:
        self.id = f"{service}-{secrets.token_hex(4)}"
        self.changed = asyncio.Event()  # set to have the next heartbeat sent at once
        self._bus, self._service = bus, service
        self._heard: dict[str, tuple[float, Heartbeat]] = {}
        self._listening_since = self._last_beat = self._echoed_at = time.monotonic()
        self._beats_unechoed = 0

    async def listen(self, to_all_services: bool) -> None:
        subject = f"{self._bus.subjects.members}.{'*' if to_all_services else self._service}"
        await self._bus.client.subscribe(subject, cb=self._on_heartbeat)
        self._listening_since = time.monotonic()

    async def beat(self, heartbeat: Heartbeat) -> None:
        now = time.monotonic()
        was_paused = now - self._last_beat > 2 * HEARTBEAT_SECONDS
        if was_paused or self.is_cut_off or not self._bus.client.is_connected:
            self._listening_since = now  # this replica was cut off, so wait to hear the others
        self._last_beat = now
        if self._bus.client.is_connected:
            self._beats_unechoed += 1
            with suppress(NatsError):
                subject = f"{self._bus.subjects.members}.{self._service}"
                await self._bus.client.publish(subject, orjson.dumps(heartbeat))

    @property
    def receives_own_heartbeat(self) -> bool:
        """Whether messages really flow; the client's own flag stays true in some failures."""
        return time.monotonic() - self._heard.get(self.id, (-LEASE_SECONDS,))[0] < LEASE_SECONDS

    @property
    def is_cut_off(self) -> bool:
        """Whether NATS has stopped passing on this replica's heartbeats."""
        is_overdue = time.monotonic() - self._echoed_at > CUT_OFF_SECONDS
        return is_overdue and self._beats_unechoed >= CUT_OFF_BEATS

    def alive(self, service: str | None = None) -> list[Heartbeat]:
        if self._listened_long_enough():
            oldest = time.monotonic() - LEASE_SECONDS
            self._heard = {name: heard for name, heard in self._heard.items() if heard[0] > oldest}
        return [beat for _, beat in self._heard.values() if service in (None, beat["name"])]

    def may_replace(self, owner: str | None, shard: str, waited_seconds: float) -> bool:
        """Whether to take a lease that `owner` has had, unchanged, for `waited_seconds`.

        A live owner may have dropped the shard and kept the lease, as when a claim was cancelled.
        """
        if owner in (None, self.id):
            return True
        beat = next((beat for beat in self.alive() if beat["id"] == owner), None)
        is_gone = beat is None or (shard not in beat["shards"] and waited_seconds > LEASE_SECONDS)
        return is_gone and self._listened_long_enough()

    def _listened_long_enough(self) -> bool:
        now = time.monotonic()
        is_beating = now - self._last_beat <= 2 * HEARTBEAT_SECONDS
        return is_beating and not self.is_cut_off and now - self._listening_since > LEASE_SECONDS

    async def _on_heartbeat(self, message: Msg) -> None:
        beat = orjson.loads(message.data)
        _, before = self._heard.get(beat["id"], (0, None))
        self._heard[beat["id"]] = time.monotonic(), beat
        if beat["id"] == self.id:
            self._echoed_at, self._beats_unechoed = time.monotonic(), 0
        if beat["leaving"] and not beat["shards"]:
            del self._heard[beat["id"]]
        has_changed = before is None or before["shards"].keys() != beat["shards"].keys()
        if has_changed and beat["name"] == self._service and beat["id"] != self.id:
            self.changed.set()
