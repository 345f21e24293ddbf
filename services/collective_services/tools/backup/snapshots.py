"""Streams to and from files, by nats-server's own snapshots, which keep sequences and times."""

from pathlib import Path
from typing import Any

import orjson
from nats.errors import Error as NatsError

from collective_ai.runtime.nats.connection import Bus, JetStreamError

CHUNK_BYTES = 128 * 1024
CHUNK_SECONDS = 30
# The server unpacks and checks the whole snapshot before it answers the last chunk.
UNPACK_SECONDS = 3600


async def save_stream(bus: Bus, stream: str, path: Path) -> dict[str, Any]:
    """Returns the stream's configuration and state, which `restore_stream` needs."""
    chunks = await bus.client.subscribe(bus.client.new_inbox())
    request = {"deliver_subject": chunks.subject, "no_consumers": True, "chunk_size": CHUNK_BYTES}
    metadata = await bus.api(f"STREAM.SNAPSHOT.{stream}", request)
    with path.open("wb") as file:
        while (chunk := await chunks.next_msg(CHUNK_SECONDS)).data:
            file.write(chunk.data)
            if chunk.reply:
                await chunk.respond(b"")
    await chunks.unsubscribe()
    if chunk.headers and chunk.headers.get("Status", "204") != "204":
        raise NatsError(f"the snapshot of {stream} failed: {chunk.headers}")
    return {"config": metadata["config"], "state": metadata["state"]}


async def restore_stream(bus: Bus, metadata: dict[str, Any], path: Path) -> None:
    config = metadata["config"] | {"num_replicas": bus.settings.nats.replicas}
    started = await bus.api(f"STREAM.RESTORE.{config['name']}", metadata | {"config": config})
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            await bus.client.request(started["deliver_subject"], chunk, CHUNK_SECONDS)
    reply = await bus.client.request(started["deliver_subject"], b"", UNPACK_SECONDS)
    if error := orjson.loads(reply.data).get("error"):
        raise JetStreamError(error)
