"""Puts the settings file's room rules into the logs when they change."""

import asyncio
import logging
import time
from typing import Any

from nats.errors import Error as NatsError

from collective_ai.runtime.live_rooms import (
    encode_rooms,
    keys_needing_restart,
    rooms_digest,
)
from collective_ai.runtime.nats.rpc import Unavailable
from collective_ai.runtime.protocol.commands import SetRooms
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.state.migrations import Incompatible

log = logging.getLogger(__name__)

RETRY_SECONDS = 1.0


class SettingsWatcher:
    def __init__(self, runtime: Runtime, in_force: Settings) -> None:
        """`in_force` is the core's, which follows the log."""
        self._runtime, self._in_force = runtime, in_force
        self._sent: str | None = None  # the digest of the last rules that were sent
        self._warning: str | None = None

    async def run(self) -> None:
        handled = 0
        while True:
            version = await self._runtime.settings_file.newer_than(handled)
            try:
                self._warning, handled = await self._apply(), version
            except (NatsError, Unavailable, LookupError):
                await asyncio.sleep(RETRY_SECONDS)
                continue
            if self._warning:
                log.warning(self._warning)

    def warnings(self) -> list[str]:
        return [self._warning] if self._warning else []

    async def _apply(self) -> str | None:
        """Returns what the operator must be told."""
        file = self._runtime.settings_file
        if file.error:
            return f"the settings file is not applied, and a restart would fail: {file.error}"
        started, edited = file.started, file.latest
        if keys := keys_needing_restart(started.rooms, edited.rooms):
            return f"the settings file is not applied: a change of {keys[0]} needs a restart"
        try:
            await self._send(edited)
        except (ValueError, Incompatible) as error:
            return f"the settings file is not applied until a restart: {error}"
        old, new = started.origin.values, edited.origin.values
        changed = [key for key in old | new if _needs_restart(key, old.get(key), new.get(key))]
        return f"changed settings need a restart: {', '.join(changed)}" if changed else None

    async def _send(self, edited: Settings) -> None:
        """The file may have changed while focus was down, so at first the comparators are asked."""
        digest = rooms_digest(edited.rooms)
        held = {self._sent or rooms_digest(self._in_force.rooms)}
        if not self._sent and held == {digest}:
            held |= set(await self._runtime.call_all("comparator", "rooms_digest"))
        if held != {digest}:
            rooms = encode_rooms(edited.rooms)
            command = SetRooms(command="set_rooms", issued_at=time.time(), rooms=rooms)
            await self._runtime.send_command("", "", command)
            log.info("applying the %d room rules of the settings file", len(edited.rooms))
        self._sent = digest


def _needs_restart(section: str, old: Any, new: Any) -> bool:
    """Every service's guard follows the users and the admin's token by itself."""
    if section == "http":
        old, new = ({**(each or {}), "token": None, "token_file": None} for each in (old, new))
    return section not in ("rooms", "users") and old != new
