"""The messages on which a shard's step failed. Each is kept whole, and listed in its manifest.

The list is stored before the shard goes on, so after a restart the same parts are left out again.
"""

import time
from contextlib import suppress
from typing import TypedDict

import numpy as np
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import Shard, shards
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.protocol.screen import Part
from collective_ai.runtime.shards.blocks import Block, read_blocks, write_blocks
from collective_ai.runtime.shards.manifest import Manifest
from collective_ai.runtime.telemetry import metrics

MESSAGES_MAX = 50  # for each shard; then the oldest is forgotten
# Each failure costs a restart. So a series that fails again within this long is left out for as
# long, by the log's clock, and the others keep up.
QUARANTINE_SECONDS = 300.0


class SetAsideMessage(TypedDict):
    id: str
    time: float
    error: str
    stream: str
    epoch: int
    sequence: int
    arrival: float
    subject: str
    part: tuple[int, str, str | None] | None  # a `Part`; None if all of it is left out
    quarantined_until: float
    bytes: int
    blocks: list[Block]


async def set_aside(
    bus: Bus,
    shard: Shard,
    manifest: Manifest,
    message: Messages,
    epoch: int,
    part: Part | None,
    error: str,
) -> None:
    earlier: list[SetAsideMessage] = manifest.set_aside
    payload, arrival = np.frombuffer(message.payloads[0], np.uint8), float(message.arrivals[0])
    recent = (each["part"] for each in earlier if each["arrival"] > arrival - QUARANTINE_SECONDS)
    is_again = part and part.series and part.series in {each[2] for each in recent if each}
    number = int(earlier[-1]["id"].rpartition("-")[2]) + 1 if earlier else 1
    subject = f"{bus.subjects.state}.{shard.id}-set-aside"
    record = SetAsideMessage(
        id=f"{shard.id}-{number}",
        time=time.time(),
        error=error,
        stream=shard.stream,
        epoch=epoch,
        sequence=int(message.sequences[0]),
        arrival=arrival,
        subject=message.subjects[0],
        part=(part.position, part.description, part.series) if part else None,
        quarantined_until=arrival + QUARANTINE_SECONDS if is_again else 0.0,
        bytes=len(payload),
        blocks=await write_blocks(bus, subject, payload, {}, []),
    )
    await manifest.write(set_aside=[*earlier, record][-MESSAGES_MAX:])
    metrics.SET_ASIDE.labels(shard.service).inc()
    with suppress(NatsError):
        if len(earlier) >= MESSAGES_MAX:
            kept = sum(len(each["blocks"]) for each in manifest.set_aside)
            request = {"filter": subject, "keep": max(1, kept)}
            await bus.api(f"STREAM.PURGE.{bus.subjects.stream('STATE')}", request)


async def messages_set_aside(bus: Bus) -> list[SetAsideMessage]:
    """Those of every shard, newest first."""
    found: list[SetAsideMessage] = []
    for shard in shards(bus.settings):
        manifest = Manifest(bus, shard)
        await manifest.read()
        found += manifest.set_aside
    return sorted(found, key=lambda each: -each["time"])


async def payload_of(bus: Bus, message: SetAsideMessage) -> bytes:
    """Raises `DamagedBlock` if it is gone."""
    return (await read_blocks(bus, message["blocks"], message["bytes"])).tobytes()
