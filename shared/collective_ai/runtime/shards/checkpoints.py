"""A shard's last two checkpoints: blocks in the STATE stream, which its `Manifest` lists."""

import logging
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.arrays import State
from collective_ai.runtime.nats.connection import (
    NO_MESSAGE,
    STORE_FAILED,
    Bus,
    JetStreamError,
)
from collective_ai.runtime.nats.layout import Shard, state_kind
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.shards.blocks import (
    Block,
    DamagedBlock,
    delete_block,
    read_blocks,
    write_blocks,
)
from collective_ai.runtime.shards.manifest import Checkpoint, Manifest
from collective_ai.runtime.state.codec import decode_part, encode_part
from collective_ai.runtime.state.migrations import STATE_FORMAT, migrate
from collective_ai.runtime.telemetry import metrics

log = logging.getLogger(__name__)


class Checkpoints:
    def __init__(self, bus: Bus, shard: Shard) -> None:
        self.manifest = Manifest(bus, shard)
        self.damaged = 0
        self._bus, self._shard = bus, shard
        # Sequences in STATE are trusted only while it is the same stream on the same server run:
        # after a loss they are given out again, to other shards' blocks.
        self._stream_created, self._reconnects = "", 0
        self._trusted_saves = 0  # by this owner, since either of those changed
        self._may_have_orphans = True
        self._state = bus.subjects.stream("STATE")
        self._block_subject = f"{bus.subjects.state}.{shard.id}"

    @property
    def _kept(self) -> list[Checkpoint]:
        return self.manifest.checkpoints

    @property
    def needs_from(self) -> Position:
        """The first message of its log that the shard may have to read again."""
        positions = [Position(**checkpoint["position"]) for checkpoint in self._kept]
        if len(positions) < 2 or positions[0].epoch != positions[1].epoch:
            return Position()
        return positions[1]

    async def read_manifest(self) -> None:
        await self.manifest.read()

    async def set_owner(self, owner: str | None) -> None:
        """Take the lease, or give it up."""
        await self.manifest.write(owner=owner)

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
            except DamagedBlock as error:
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
                blocks = await write_blocks(self._bus, self._block_subject, data, reusable, written)
                parts[name] = layout | {"blocks": blocks}
        except NatsError as error:
            await self._delete(written)
            if not isinstance(error, JetStreamError) or error.code != STORE_FAILED:
                self._may_have_orphans = True
            elif self._may_have_orphans:
                await self._delete_orphans(info["state"]["last_seq"])
            raise
        checkpoint = {"format": STATE_FORMAT, "position": asdict(position), "parts": parts}
        await self.manifest.write(checkpoints=[checkpoint, *self._kept[:1]])
        self._trusted_saves += 1
        kept = {at for at, _ in _blocks(self._kept)}
        floor = min(kept, default=0)
        with suppress(NatsError):
            if floor > 1:  # the server would take 1 to mean every message
                await self._bus.api(
                    f"STREAM.PURGE.{self._state}", {"filter": self._block_subject, "seq": floor}
                )
        await self._delete(sorted({at for at, _ in displaced if at > floor} - kept))

    async def _read_part(self, layout: dict[str, Any]) -> Any:
        return decode_part(layout, await read_blocks(self._bus, layout["blocks"], layout["bytes"]))

    async def _delete_orphans(self, up_to: int) -> None:
        """Delete the blocks of interrupted saves, which may be what fills the stream."""
        await self.manifest.write()  # still the owner, so no other's block is that early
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
                await delete_block(self._bus, sequence)


async def require_current_sensors(bus: Bus) -> None:
    """Raises a NATS error while an older release was the last to own a lane of the input.

    It would refuse or misread a newer kind of message.
    """
    for lane in range(bus.settings.sensor.lanes):
        subject = f"{bus.subjects.leases}.sensor.{lane}"
        stored = await bus.get(bus.subjects.stream("LEASES"), subject)
        if stored and orjson.loads(stored.data)["format"] < STATE_FORMAT:
            raise NatsError("commands wait until the sensor is upgraded too")


def _blocks(checkpoints: list[Checkpoint]) -> list[Block]:
    return [
        block
        for checkpoint in checkpoints
        for layout in checkpoint["parts"].values()
        for block in layout["blocks"]
    ]
