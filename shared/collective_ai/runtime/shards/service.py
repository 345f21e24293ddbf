"""What a service gives the runtime: a `Service` for the process, and a `Worker` for each shard."""

from typing import TYPE_CHECKING, Any

from starlette.types import ASGIApp

from collective_ai.runtime.arrays import State
from collective_ai.runtime.nats.tasks import forever
from collective_ai.runtime.protocol.messages import Messages

if TYPE_CHECKING:
    from collective_ai.runtime.shards.replica import Runtime
    from collective_ai.runtime.shards.runner import ShardRunner


class Worker:
    """Works through one shard's log. After a crash it sees again all since its last `save`."""

    # How long the log may be silent before `idle` is called, if less than the usual second.
    idle_seconds: float | None = None

    async def handle(self, messages: Messages) -> None:
        """Return only once everything that these messages cause is stored."""
        raise NotImplementedError

    async def idle(self) -> None:
        """Called in place of `handle` when nothing has arrived."""

    async def save(self) -> State:
        """A copy of the state. Never overlaps `handle`."""
        return {}

    async def run(self) -> None:
        """Background work; cancelled when the shard is given up. It must not return."""
        await forever()

    async def answer(self, topic: str, question: Any) -> Any:
        """Answer `Runtime.ask` with JSON. A LookupError or ValueError is raised there again."""
        raise LookupError(f"no such topic: {topic}")

    def warnings(self) -> list[str]:
        """What an operator should know now; shown by `status`."""
        return []


class Service:
    name: str

    def __init__(self, runtime: "Runtime") -> None:
        self.runtime = runtime
        self.settings = runtime.settings

    def warm_up(self) -> None:
        """Call every kernel once, so that none is compiled while a lease is held. No I/O."""

    def app(self) -> ASGIApp | None:
        """Serves every path but `/metrics`, `/healthz` and `/readyz`."""
        return None

    async def start(self) -> None:
        """Called once connected, before any shard is taken; tried again if NATS fails."""

    async def run(self) -> None:
        """Background work for the life of the process. It must not return."""
        await forever()

    async def open(self, runner: "ShardRunner", state: State | None) -> Worker:
        """Begin work on `runner.shard`, from saved state if there is any."""
        raise NotImplementedError
