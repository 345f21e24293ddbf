"""The settings file as it is now. One watcher in each process serves all that follow it."""

import asyncio
import logging
from pathlib import Path

from collective_ai.runtime.nats.tasks import forever
from collective_ai.runtime.settings import Settings, SettingsError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.9
SETTLE_SECONDS = 0.1


class SettingsFile:
    def __init__(self, started: Settings) -> None:
        self.started = started
        self.latest = started  # the last version that could be used
        self.error: SettingsError | None = None  # why the present version cannot
        self.version = 0  # counts up, from 1 at the first reading
        self._changed = asyncio.Condition()

    async def follow(self) -> None:
        """A file that is being written may be empty, so it must read the same twice."""
        if not (file := self.started.origin.file) or not file.is_file():
            return await forever()
        loaded: object = object()
        while True:
            if (content := _content(file)) != loaded:
                await asyncio.sleep(SETTLE_SECONDS)
                if content == _content(file):
                    loaded = content
                    await self._load(file)
            await asyncio.sleep(POLL_SECONDS)

    async def newer_than(self, version: int) -> int:
        async with self._changed:
            await self._changed.wait_for(lambda: self.version > version)
        return self.version

    async def _load(self, file: Path) -> None:
        try:
            self.latest, self.error = Settings.load(file), None
        except SettingsError as error:
            self.error = error
            log.warning("the settings stay as they are: %s", error)
        self.version += 1
        async with self._changed:
            self._changed.notify_all()


def _content(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except OSError:
        return None
