"""A shard's lease and its last two checkpoints.

One message, the manifest, names the shard's owner and the blocks of both checkpoints. It is only
ever replaced on condition that nobody else has replaced it, so a replica that lost the shard
while it was paused finds out at its next write, and has changed nothing.
"""

import asyncio
import logging
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import cramjam
import numpy as np
import orjson
import xxhash
from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import Bytes, State
from collective_ai.runtime.nats.connection import (
    NO_MESSAGE,
    STORE_FAILED,
    WRONG_LAST_SEQUENCE,
    Bus,
    JetStreamError,
)
from collective_ai.runtime.nats.layout import FENCE, Shard, state_kind
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.nats.tasks import retry_forever
from collective_ai.runtime.state.codec import decode_part, encode_part
from collective_ai.runtime.state.migrations import STATE_FORMAT, check_format, migrate
from collective_ai.runtime.telemetry import metrics

log = logging.getLogger(__name__)

# Fits a message even if it does not compress, and blocks the event loop for about a millisecond.
BLOCK_BYTES = 512 * 1024

Checkpoint = dict[str, Any]  # "format", "position", and "parts": each a layout with "blocks"


class LeaseLost(Exception):
    """Another replica has taken the shard."""


class DamagedCheckpoint(Exception):
    """A block of a checkpoint is missing or altered."""


class Checkpoints:
    def __init__(self, bus: Bus, shard: Shard) -> None:
        self.owner: str | None = None
        self.revision = 0  # of the manifest, as last read or written
        self.damaged = 0
        self._bus, self._shard = bus, shard
        self._kept: list[Checkpoint] = []  # newest first
        # Sequences in STATE are trusted only while it is the same stream on the same server run:
        # after a loss they are given out again, to other shards' blocks.
        self._stream_created, self._reconnects = "", 0
        self._trusted_saves = 0  # by this owner, since either of those changed
        self._may_have_orphans = True
        self._leases, self._state = bus.subjects.stream("LEASES"), bus.subjects.stream("STATE")
        self._manifest_subject = f"{bus.subjects.leases}.{shard.id}"
        self._block_subject = f"{bus.subjects.state}.{shard.id}"

    @property
    def needs_from(self) -> Position:
        """The first message of its log that the shard may have to read again."""
        positions = [Position(**checkpoint["position"]) for checkpoint in self._kept]
        if len(positions) < 2 or positions[0].epoch != positions[1].epoch:
            return Position()
        return positions[1]

    async def read_manifest(self) -> None:
        stored = await self._bus.get(self._leases, self._manifest_subject)
        if stored:
            manifest = orjson.loads(stored.data)
            check_format(manifest["format"], f"the checkpoint of {self._shard.id}")
            self.revision = stored.sequence
            self.owner = manifest["owner"]
            # A checkpoint keeps its own format when the manifest is rewritten. In format 1 only the
            # manifest had one.
            self._kept = [{"format": manifest["format"]} | each for each in manifest["checkpoints"]]

    async def set_owner(self, owner: str | None) -> None:
        """Take the lease, or give it up."""
        await self._write_manifest(owner, self._kept)

    async def load(self) -> tuple[State | None, Position]:
        """The newest undamaged checkpoint, converted to the current format.

        If both are damaged there is no state, but reading resumes at the newest one's position:
        services downstream would drop the output of earlier messages as repeats.
        """
        newest = Position(**self._kept[0]["position"]) if self._kept else Position()
        while self._kept:
            try:
                parts = self._kept[0]["parts"]
                state = {name: await self._read_part(layout) for name, layout in parts.items()}
                state = migrate(state_kind(self._shard.id), state, self._kept[0]["format"])
                return state, Position(**self._kept[0]["position"])
            except DamagedCheckpoint as error:
                self.damaged += 1
                metrics.CHECKPOINTS.labels(self._shard.service, "damaged").inc()
                del self._kept[0]
                fallback = "the one before" if self._kept else "EMPTY STATE"
                log.error(
                    "a checkpoint of %s is damaged (%s): using %s", self._shard.id, error, fallback
                )
        return None, newest

    async def save(self, state: State, position: Position) -> None:
        """Replace the older checkpoint, reusing those of its blocks that have not changed.

        The two checkpoints never share a block, so one damaged block cannot spoil both. A new owner
        reuses no block of an earlier owner, so the purge below also removes what a crash left.
        """
        info = await self._bus.api(f"STREAM.INFO.{self._state}")
        if (self._stream_created, self._reconnects) != (info["created"], self._bus.reconnects):
            self._stream_created, self._reconnects = info["created"], self._bus.reconnects
            self._trusted_saves = 0
        displaced = _blocks(self._kept[1:]) if self._trusted_saves > 1 else []
        reusable = {digest: at for at, digest in displaced}
        written: list[int] = []
        parts = {}
        try:
            for name in list(state):
                layout, data = encode_part(state.pop(name))
                parts[name] = layout | {"blocks": await self._write_part(data, reusable, written)}
        except NatsError as error:
            await self._delete(written)
            if not isinstance(error, JetStreamError) or error.code != STORE_FAILED:
                self._may_have_orphans = True
            elif self._may_have_orphans:
                await self._delete_orphans(info["state"]["last_seq"])
            raise
        checkpoint = {"format": STATE_FORMAT, "position": asdict(position), "parts": parts}
        await self._write_manifest(self.owner, [checkpoint, *self._kept[:1]])
        self._trusted_saves += 1
        kept = {at for at, _ in _blocks(self._kept)}
        floor = min(kept, default=0)
        with suppress(NatsError):
            if floor > 1:  # the server would take 1 to mean every message
                await self._bus.api(
                    f"STREAM.PURGE.{self._state}", {"filter": self._block_subject, "seq": floor}
                )
        await self._delete(sorted({at for at, _ in displaced if at > floor} - kept))

    async def _write_part(
        self, data: Bytes, reusable: dict[str, int], written: list[int]
    ) -> list[Any]:
        blocks = []
        for start in range(0, len(data), BLOCK_BYTES):
            block = data[start : start + BLOCK_BYTES].data
            digest = xxhash.xxh3_128_hexdigest(block)
            if digest in reusable:
                await asyncio.sleep(0)
            else:
                packed = bytes(cramjam.snappy.compress_raw(block))
                reusable[digest] = await self._bus.store(self._block_subject, packed)
                written.append(reusable[digest])
            blocks.append((reusable[digest], digest))
        return blocks

    async def _read_part(self, layout: dict[str, Any]) -> Any:
        data = np.empty(layout["bytes"], np.uint8)
        for number, (sequence, digest) in enumerate(layout["blocks"]):
            block = await self._read_block(sequence)
            if xxhash.xxh3_128_hexdigest(block) != digest:
                raise DamagedCheckpoint(f"block {sequence} does not match its digest")
            data[number * BLOCK_BYTES : (number + 1) * BLOCK_BYTES] = np.frombuffer(block, np.uint8)
        return decode_part(layout, data)

    async def _read_block(self, sequence: int) -> Any:
        stored = await retry_forever(lambda: self._bus.get(self._state, sequence))
        if stored is None:
            raise DamagedCheckpoint(f"block {sequence} is missing")
        try:
            return cramjam.snappy.decompress_raw(stored.data)
        except cramjam.DecompressionError as error:
            raise DamagedCheckpoint(f"block {sequence} does not decompress") from error

    async def _write_manifest(self, owner: str | None, kept: list[Checkpoint]) -> None:
        manifest = orjson.dumps({"format": STATE_FORMAT, "owner": owner, "checkpoints": kept})

        async def attempt() -> int:
            try:
                fence = {FENCE: str(self.revision)}
                return await self._bus.store(self._manifest_subject, manifest, fence)
            except JetStreamError as error:
                if error.code != WRONG_LAST_SEQUENCE:
                    raise
            # An earlier try may have timed out and yet been stored.
            stored = await self._bus.get(self._leases, self._manifest_subject)
            if stored is None:
                self.revision = 0
                raise NatsError(f"{self._leases} lost the manifest of {self._shard.id}")
            if stored.data != manifest:
                raise LeaseLost(self._shard.id)
            return stored.sequence

        self.revision = await retry_forever(attempt)
        self.owner, self._kept = owner, kept

    async def _delete_orphans(self, up_to: int) -> None:
        """Delete the blocks of interrupted saves, which may be what fills the stream."""
        await self.set_owner(self.owner)  # still the owner, so no other's block is that early
        kept, orphans = {at for at, _ in _blocks(self._kept)}, []
        sequence = await self._block_after(0)
        while 0 < sequence <= up_to:
            if sequence not in kept:
                orphans.append(sequence)
            sequence = await self._block_after(sequence)
        await self._delete(orphans)
        self._may_have_orphans = False

    async def _block_after(self, sequence: int) -> int:
        """0 if there is none."""
        query = {"seq": sequence + 1, "next_by_subj": self._block_subject}
        try:
            found = await self._bus.api(f"STREAM.MSG.GET.{self._state}", query)
        except JetStreamError as error:
            if error.code == NO_MESSAGE:
                return 0
            raise
        return int(found["message"]["seq"])

    async def _delete(self, sequences: list[int]) -> None:
        with suppress(NatsError):  # what is left goes with a later purge
            for sequence in sequences:
                if self._reconnects != self._bus.reconnects:
                    return
                request = {"seq": sequence, "no_erase": True}
                await self._bus.api(f"STREAM.MSG.DELETE.{self._state}", request)


async def require_current_sensors(bus: Bus) -> None:
    """Raises a NATS error while an older release was the last to own a lane of the input.

    It would refuse or misread a newer command, so the sender must try again later.
    """
    for lane in range(bus.settings.sensor.lanes):
        subject = f"{bus.subjects.leases}.sensor.{lane}"
        stored = await bus.get(bus.subjects.stream("LEASES"), subject)
        if stored and orjson.loads(stored.data)["format"] < STATE_FORMAT:
            raise NatsError("commands wait until the sensor is upgraded too")


def _blocks(checkpoints: list[Checkpoint]) -> list[tuple[int, str]]:
    return [
        block
        for checkpoint in checkpoints
        for layout in checkpoint["parts"].values()
        for block in layout["blocks"]
    ]
