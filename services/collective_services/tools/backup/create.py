"""Creates a backup of a running system.

The shards pause in the order in which readings flow, each once it has read all that the ones
before it wrote. Their checkpoints then agree, and the logs between them hold nothing unread.
Input keeps arriving meanwhile, and waits in its stream.

Focus's commands flow the other way, so it holds them back first. An action's commands are then
either in the log before the sensor pauses, or still in focus's outbox when that is copied.
"""

import asyncio
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from collective_ai.runtime.nats.connection import Bus
from collective_ai.runtime.nats.layout import SERVICES, Shard, shards
from collective_ai.runtime.nats.rpc import Unavailable, call
from collective_ai.runtime.nats.tasks import until_one_ends
from collective_ai.runtime.shards.checkpoints import Checkpoints
from collective_services.tools.backup.folder import (
    BackupError,
    state_file,
    stream_file,
    write_manifest,
    write_state,
)
from collective_services.tools.backup.snapshots import save_stream

PAUSE_SECONDS = 15.0
PUBLIC_STREAMS = ("GAPS", "INCIDENTS", "OUTCOMES", "MODELS", "GROUPINGS")


async def create_backup(bus: Bus, folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise BackupError(f"{folder} is not empty: name a new folder")
    await _require_all_shards(bus)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    backup = _Backup(bus, folder)
    try:
        await until_one_ends(backup.copy_while_paused(), backup.keep_paused())
    except Unavailable as error:
        raise BackupError(
            f"{error}: a backup needs all five services, with these settings"
        ) from error
    finally:
        await backup.resume()
    await backup.copy_stream("HISTORY")  # its chunks never change, so it needs no pause
    write_manifest(folder, backup.contents)


async def _require_all_shards(bus: Bus) -> None:
    """Settings with fewer partitions, sources or peers than the system's would copy only a part."""
    leases, root = bus.subjects.stream("LEASES"), f"{bus.subjects.leases}."
    if not await bus.stream_info(leases):
        raise BackupError("Collective has not run on this server with this prefix")
    info = await bus.api(f"STREAM.INFO.{leases}", {"subjects_filter": f"{root}*.*"})
    stored = {subject.removeprefix(root) for subject in info["state"].get("subjects") or ()}
    for shard_id in sorted(stored - {shard.id for shard in shards(bus.settings)}):
        service, _, name = shard_id.partition(".")
        with suppress(Unavailable):  # no owner: the system has dropped this shard too
            await call(bus, service, name, "pause", {"after": 0, "seconds": 0})
            raise BackupError(
                f"the system has a shard {shard_id}, which these settings lack: "
                "give the backup the system's own settings, with --config"
            )


class _Backup:
    def __init__(self, bus: Bus, folder: Path) -> None:
        self._bus, self._folder = bus, folder
        self._shards = sorted(shards(bus.settings), key=lambda shard: SERVICES.index(shard.service))
        self._paused: dict[Shard, int] = {}
        self.contents: dict[str, Any] = {
            "taken": datetime.now(UTC).isoformat(timespec="seconds"),
            "server": bus.client.server_version,
            "prefix": bus.settings.prefix,
            "partitions": bus.settings.partitions,
            "shards": {},
            "streams": {},
        }

    async def copy_while_paused(self) -> None:
        await self._hold_commands(PAUSE_SECONDS)
        for service in SERVICES:
            await asyncio.gather(*(self._pause(s) for s in self._shards if s.service == service))
        for shard in self._shards:
            await self._copy_state(shard)
        for name in PUBLIC_STREAMS:
            await self.copy_stream(name)
        await self._renew()

    async def keep_paused(self) -> None:
        while True:
            await asyncio.sleep(PAUSE_SECONDS / 5)
            await self._renew()

    async def resume(self) -> None:
        for shard in self._shards:
            with suppress(Unavailable):
                await self._request_pause(shard, 0, 0)
        with suppress(Unavailable):
            await self._hold_commands(0)

    async def copy_stream(self, name: str) -> None:
        stream = self._bus.subjects.stream(name)
        path = stream_file(self._folder, stream)
        self.contents["streams"][stream] = await save_stream(self._bus, stream, path)

    async def _pause(self, shard: Shard) -> None:
        info = None if shard.foreign else await self._bus.stream_info(shard.stream)
        end = info["state"]["last_seq"] if info and info["state"]["messages"] else 0
        while (position := await self._request_pause(shard, end, PAUSE_SECONDS)) is None:
            await asyncio.sleep(0.05)
        self._paused[shard] = position

    async def _renew(self) -> None:
        """Extend each pause, and check that no shard has read anything since it paused."""
        await self._hold_commands(PAUSE_SECONDS)
        for shard, position in list(self._paused.items()):
            if await self._request_pause(shard, 0, PAUSE_SECONDS) != position:
                raise BackupError(f"{shard.id} restarted or moved during the backup: take it again")

    async def _hold_commands(self, seconds: float) -> None:
        await call(self._bus, "focus", 0, "hold_commands", {"seconds": seconds})

    async def _request_pause(self, shard: Shard, after: int, seconds: float) -> Any:
        """The sequence at which the shard is paused, or None if not yet. 0 seconds resumes it."""
        request = {"after": after, "seconds": seconds}
        return await call(self._bus, shard.service, shard.name, "pause", request)

    async def _copy_state(self, shard: Shard) -> None:
        checkpoints = Checkpoints(self._bus, shard)
        await checkpoints.read_manifest()
        state, position = await checkpoints.load()
        if state is None or checkpoints.damaged:
            raise BackupError(f"the checkpoint of {shard.id} is damaged: take the backup again")
        parts = await asyncio.to_thread(write_state, state_file(self._folder, shard.id), state)
        self.contents["shards"][shard.id] = {"position": asdict(position), "parts": parts}
