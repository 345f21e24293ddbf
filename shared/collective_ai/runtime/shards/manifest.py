"""The one message that names a shard's owner, its checkpoints, and what it has set aside.

It is only ever replaced on condition that nobody else has replaced it, so a replica that lost the
shard while it was paused finds out at its next write, and has changed nothing.

A shard without its manifest would start over, and repeat what its log still holds. So a copy is
kept in another stream.
"""

import asyncio
from contextlib import suppress
from typing import Any

import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import (
    WRONG_LAST_SEQUENCE,
    Bus,
    JetStreamError,
    StoredMessage,
)
from collective_ai.runtime.nats.layout import FENCE, Shard
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.state.migrations import STATE_FORMAT, check_format

Checkpoint = dict[str, Any]  # "format", "position", and "parts": each a layout with "blocks"


class LeaseLost(Exception):
    """Another replica has taken the shard."""


class Manifest:
    def __init__(self, bus: Bus, shard: Shard) -> None:
        self.owner: str | None = None
        self.checkpoints: list[Checkpoint] = []  # newest first
        self.set_aside: list[Any] = []  # `SetAsideMessage`s, oldest first
        self.revision = 0  # its sequence, as last read or written
        self.was_lost = False
        self._writes = 0  # tells which of the manifest and its copy is newer
        self._claimed: str | None = None  # the owner that this object last wrote
        self._writing = asyncio.Lock()
        self._bus, self._shard = bus, shard
        self._leases, self._state = bus.subjects.stream("LEASES"), bus.subjects.stream("STATE")
        self._subject = f"{bus.subjects.leases}.{shard.id}"
        self._copy_subject = f"{bus.subjects.state}.{shard.id}-manifest"

    async def read(self) -> None:
        # The copy is written last, so it is read first: it is newer only after a loss.
        copy = self._parsed(await self._bus.get(self._state, self._copy_subject))
        stored = await self._bus.get(self._leases, self._subject)
        manifest = self._parsed(stored)
        self.revision, self.owner = stored.sequence if stored else 0, manifest.get("owner")
        self.was_lost |= bool(stored and not manifest)
        if copy.get("writes", 0) > manifest.get("writes", 0):
            manifest, self.was_lost = copy, True
        if manifest:
            # A checkpoint keeps its own format when the manifest is rewritten. In format 1 only the
            # manifest had one.
            self.checkpoints = [{"format": manifest["format"]} | c for c in manifest["checkpoints"]]
            self.set_aside, self._writes = manifest.get("set_aside", []), manifest.get("writes", 0)

    async def write(self, **changes: Any) -> None:
        """Change `owner`, `checkpoints` or `set_aside`. Raises `LeaseLost`."""
        async with self._writing:
            await self._write(changes)

    async def _write(self, changes: dict[str, Any]) -> None:
        fields = {name: getattr(self, name) for name in ("owner", "checkpoints", "set_aside")}
        header = {"format": STATE_FORMAT, "writes": self._writes + 1}
        encoded = orjson.dumps(header | fields | changes)
        self.revision = await retry_forever(lambda: self._store(encoded))
        self._writes += 1
        vars(self).update(changes)
        self._claimed = self.owner
        with suppress(NatsError):  # the copy before stays good until the next save
            await self._bus.store(self._copy_subject, encoded)
            older = {"filter": self._copy_subject, "keep": 1}
            await self._bus.api(f"STREAM.PURGE.{self._state}", older)

    async def _store(self, encoded: bytes) -> int:
        try:
            return await self._bus.store(self._subject, encoded, {FENCE: str(self.revision)})
        except JetStreamError as error:
            if error.code != WRONG_LAST_SEQUENCE:
                raise
        # An earlier try may have timed out and yet been stored.
        stored = await self._bus.get(self._leases, self._subject)
        if stored is None:
            self.revision = 0
            raise NatsError(f"{self._leases} lost the manifest of {self._shard.id}")
        if stored.data == encoded:
            return stored.sequence
        if not self._claimed or self._parsed(stored).get("owner") != self._claimed:
            raise LeaseLost(self._shard.id)
        self.revision = stored.sequence  # an own write, whose wait for the reply was cancelled
        raise NatsError(f"the manifest of {self._shard.id} was written twice")

    def _parsed(self, stored: StoredMessage | None) -> dict[str, Any]:
        """Empty if it is missing or damaged."""
        with suppress(orjson.JSONDecodeError, KeyError, TypeError):
            manifest: dict[str, Any] = orjson.loads(stored.data if stored else b"")
            check_format(manifest["format"], f"the checkpoint of {self._shard.id}")
            if "checkpoints" in manifest:
                return manifest
        return {}
