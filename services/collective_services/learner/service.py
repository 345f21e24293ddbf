"""The learner as a process."""

from collections.abc import Callable

from collective_ai.runtime.arrays import State
from collective_ai.runtime.settings import Settings
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.worker import Worker
from collective_services.learner import precompile
from collective_services.learner.families.registry import installed_families
from collective_services.learner.hook import LearnerHookFactory
from collective_services.learner.io.budget import WorkBudget
from collective_services.learner.io.partition import LearnerPartition
from collective_services.learner.io.store import StreamStore


class LearnerService(Service):
    name = "learner"
    hook: LearnerHookFactory | None = None

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        installed_families()  # A slow import must not happen while a lease is held.
        self._store = StreamStore(runtime.bus)
        self._budget = WorkBudget(self.settings.learner.cpu_share)
        # Workers of other packages that run in this process, by the name of their shard.
        self.other_shards: dict[str, Callable[[Runtime, ShardRunner, State | None], Worker]] = {}

    @staticmethod
    def warm_up(settings: Settings) -> None:
        precompile.run_kernels()

    async def start(self) -> None:
        await self.runtime.bus.client.subscribe(
            self.runtime.subjects.queue, cb=self._budget.on_queue
        )

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        if open_worker := self.other_shards.get(runner.shard.name):
            return open_worker(self.runtime, runner, state)
        partition = LearnerPartition(
            self.runtime, runner, state, self._store, self._budget, self.hook
        )
        await partition.perform(partition.core.history.open())
        return partition
