"""Focus as a process: one active replica, and standbys that pass API calls on to it."""

from starlette.types import ASGIApp

from collective_ai.runtime.arrays import State
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.worker import Worker
from collective_services.focus.io.change_events import ChangeSubscriber
from collective_services.focus.io.worker import FocusWorker
from collective_services.focus.notify.io.senders import open_senders
from collective_services.focus.web.app import create_app


class FocusService(Service):
    name = "focus"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._changes = ChangeSubscriber(runtime)
        self._senders = open_senders(self.settings)  # A bad URL stops a standby too, at its start.

    async def start(self) -> None:
        await self._changes.subscribe()

    async def run(self) -> None:
        await self._changes.run()

    def app(self) -> ASGIApp:
        return create_app(self.runtime)

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        return FocusWorker(self.runtime, runner, state, self._senders)
