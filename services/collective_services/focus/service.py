"""Focus as a process: one active replica, and standbys that pass API calls on to it."""

from starlette.types import ASGIApp

from collective_ai.arrays import State
from collective_ai.bus.holding import Holding
from collective_ai.bus.service import Service, Worker
from collective_services.focus.io.app import create_app
from collective_services.focus.io.worker import FocusWorker


class FocusService(Service):
    name = "focus"

    def app(self) -> ASGIApp:
        return create_app(self.runtime)

    async def open(self, holding: Holding, state: State | None) -> Worker:
        return FocusWorker(self.runtime, holding, state)
