"""The interface between the runtime and a service's core, for one shard."""

from typing import Any

from collective_ai.runtime.arrays import State
from collective_ai.runtime.nats.tasks import forever
from collective_ai.runtime.protocol.messages import Messages
from collective_ai.runtime.protocol.warnings import CountedWarning


class Worker:
    """Handles one shard's log. After a crash, what came since the last `save` comes again."""

    # How long the log may be silent before `idle` is called, if less than the usual second.
    idle_seconds: float | None = None
    # How long input is left to gather after a step, so that the next one is larger.
    gather_seconds = 0.0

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

    async def answer(self, topic: str, request: Any) -> Any:
        """Reply to `Runtime.call` with JSON. A LookupError or ValueError reaches the caller."""
        raise LookupError(f"no such topic: {topic}")

    def warnings(self) -> list[str]:
        """What an operator should know now; shown by `status`."""
        return []

    def counted_warnings(self) -> list[CountedWarning]:
        return []
