"""Restores a backup into an empty NATS account, for any number of partitions.

Until the last step the layout is marked unverified, and services wait without creating the input
stream, so no reading is taken.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import numpy as np

from collective_ai.runtime.arrays import State
from collective_ai.runtime.live_rooms import TUNINGS_KEY
from collective_ai.runtime.nats.connection import Bus, JetStreamError
from collective_ai.runtime.nats.layout import (
    FENCE,
    Shard,
    ensure_streams,
    layout_record,
    read_layout,
    shards,
    state_kind,
    streams,
)
from collective_ai.runtime.nats.reader import Position
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_ai.runtime.state.codec import encode_part
from collective_ai.runtime.state.migrations import migrate
from collective_ai.runtime.state.table import SeriesTable
from collective_services.focus.progress import PartitionProgress
from collective_services.tools.backup.folder import (
    BackupError,
    read_state,
    state_file,
    stream_file,
    verified_manifest,
)
from collective_services.tools.backup.snapshots import restore_stream

PARTITIONED = ("predictor", "comparator", "learner")


async def restore_backup(bus: Bus, folder: Path) -> None:
    manifest = verified_manifest(folder)
    if manifest["prefix"] != bus.settings.prefix:
        raise BackupError(f"the backup has the prefix {manifest['prefix']!r}: set the same one")
    await _claim_account(bus, manifest)
    for stream, metadata in manifest["streams"].items():
        try:
            await restore_stream(bus, metadata, stream_file(folder, stream))
        except JetStreamError as error:
            raise BackupError(
                f"nats-server {bus.client.server_version} refused the copy of {stream} ({error}). "
                f"It was made by nats-server {manifest.get('server', 'of an unrecorded version')}: "
                "an older server may not read it, so restore on one at least as new"
            ) from error
        info = await bus.stream_info(stream)
        if not info or info["state"]["last_seq"] < metadata["state"]["last_seq"]:
            raise BackupError(f"{stream} did not come back whole")
    for shard, state, position in _states(bus, folder, manifest):
        await _store_and_check(Checkpoints(bus, shard), shard, state, position)
    await bus.store(bus.subjects.layout, layout_record(bus.settings))


async def _claim_account(bus: Bus, manifest: dict[str, Any]) -> None:
    """Mark the account as being restored, or clear what an interrupted restore left in it."""
    await ensure_streams(bus, streams(bus.settings, "any"))
    layout = await read_layout(bus)
    if layout is None:
        for stream in manifest["streams"]:  # a retry deletes these, so none may be the user's
            if await bus.stream_info(stream):
                raise BackupError(
                    f"this server already has a stream named {stream}, "
                    "and a restore overwrites nothing: remove it, or use another account"
                )
        await bus.store(bus.subjects.layout, layout_record(bus.settings, False), {FENCE: "0"})
    elif layout["verified"]:
        raise BackupError(
            "this server already holds a deployment, and a restore overwrites nothing: "
            "restore into a new server or --data folder, before the services start"
        )
    else:  # an earlier restore was cut short
        for stream in manifest["streams"]:
            if await bus.stream_info(stream):
                await bus.api(f"STREAM.DELETE.{stream}")


def _states(
    bus: Bus, folder: Path, manifest: dict[str, Any]
) -> Iterator[tuple[Shard, State, Position]]:
    """Our own logs start empty, so positions in them are dropped; a user's stream carries on."""
    saved, partitions = manifest["shards"], bus.settings.partitions

    def state_of(shard_id: str) -> State:
        state = read_state(state_file(folder, shard_id), saved[shard_id]["parts"])
        state = migrate(state_kind(shard_id), state, manifest["format"])
        if "progress" in state and partitions != manifest["partitions"]:
            state["progress"] = _repartitioned_progress(cast(bytes, state["progress"]), partitions)
        return {name: part for name, part in state.items() if not name.startswith("runtime/")}

    wanted = {shard.id: shard for shard in shards(bus.settings)}
    for service in PARTITIONED if partitions != manifest["partitions"] else ():
        old = (state_of(f"{service}.{number}") for number in range(manifest["partitions"]))
        for number, state in enumerate(_repartitioned(old, partitions)):
            yield wanted.pop(f"{service}.{number}"), state, Position()
    for shard_id, shard in wanted.items():
        if shard_id in saved:
            before = Position(**saved[shard_id]["position"])
            yield (
                shard,
                state_of(shard_id),
                before if shard.foreign else Position(epoch=before.epoch + 1),
            )


def _repartitioned(states: Iterator[State], partitions: int) -> Iterator[State]:
    """Merge the old partitions' tables, and split the series by their new partitions."""
    first = next(states)
    tunings = {key: part for key, part in first.items() if key == TUNINGS_KEY}  # alike in all
    merged = SeriesTable.like(first)
    merged.absorb(first)
    for state in states:
        merged.absorb(state)
    owners = merged.names.partitions(partitions)
    yield merged.export(owners == 0, with_totals=True) | tunings
    for partition in range(1, partitions):
        yield merged.export(owners == partition) | tunings


def _repartitioned_progress(saved: bytes, partitions: int) -> bytes:
    """Focus adds up the partitions' counts. Give them all to partition 0, which has the totals."""
    progress = PartitionProgress(saved)
    if progress.partitions:
        empty = min(progress.partitions.values(), key=lambda each: each["arrival"]).copy()
        empty.update({"readings": 0, "series": 0, "totals": {}})
        merged = empty.copy()
        merged.update(
            {"readings": progress.readings, "series": progress.series, "totals": progress.totals}
        )
        progress.partitions = dict.fromkeys(range(partitions), empty) | {0: merged}
    return progress.save()


async def _store_and_check(
    checkpoints: Checkpoints, shard: Shard, state: State, position: Position
) -> None:
    await checkpoints.read_manifest()
    for _ in range(2):  # both of the checkpoints that a shard keeps
        await checkpoints.save(dict(state), position)
    stored, _ = await checkpoints.load()
    if stored is None or checkpoints.damaged or not _same(stored, state):
        raise BackupError(f"the state of {shard.id} did not read back as it was written")


def _same(one: State, other: State) -> bool:
    return one.keys() == other.keys() and all(
        np.array_equal(encode_part(one[name])[1], encode_part(other[name])[1]) for name in one
    )
