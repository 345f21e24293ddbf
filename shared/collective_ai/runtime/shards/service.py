"""The interface that each of the five services implements for the process as a whole."""

from starlette.types import ASGIApp

from collective_ai.runtime.arrays import State
from collective_ai.runtime.nats.tasks import forever
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.worker import Worker


class Service:
    name: str

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = runtime.settings

    @staticmethod
    def warm_up(settings: Settings) -> None:
        """Call every kernel once, so that none is compiled while a lease is held. No I/O."""

    def app(self) -> ASGIApp | None:
        """Serves every path but `/metrics`, `/healthz` and `/readyz`."""
        return None

    async def start(self) -> None:
        """Called once connected, before any shard is taken; tried again if NATS fails."""

    async def run(self) -> None:
        """Background work for the life of the process. It must not return."""
        await forever()

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        """Begin work on `runner.shard`, from saved state if there is any."""
        raise NotImplementedError
