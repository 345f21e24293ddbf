"""The learner as a process."""

from collective_ai.runtime.arrays import State
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_ai.runtime.shards.service import Service
from collective_ai.runtime.shards.worker import Worker
from collective_services.learner.io.pace import Pace
from collective_services.learner.io.partition import Partition
from collective_services.learner.io.store import StreamStore
from collective_services.learner.rehearsal import rehearse


class LearnerService(Service):
    name = "learner"

    def __init__(self, runtime: Runtime) -> None:
        super().__init__(runtime)
        self._store = StreamStore(runtime.bus)
        self._pace = Pace(self.settings.learner.cpu_share)

    def warm_up(self) -> None:
        rehearse()
        if self.settings.peers.enabled:
            # Imported only then, so that a lone deployment needs none of its dependencies.
            from collective_services.peers.io.worker import open_agent

            open_agent(self.settings)  # A missing key stops the start, whoever gets the lease.

    async def start(self) -> None:
        await self.runtime.bus.client.subscribe(
            self.runtime.subjects.queue, cb=self._pace.hear_queue
        )

    async def open(self, runner: ShardRunner, state: State | None) -> Worker:
        kind = Partition
        if self.settings.peers.enabled:
            from collective_services.peers.io.partition import PeeredPartition
            from collective_services.peers.io.worker import PeerWorker

            if runner.shard.name == "peers":
                return PeerWorker(self.runtime, runner, state)
            kind = PeeredPartition
        partition = kind(self.runtime, runner, state, self._store, self._pace)
        await partition.perform(partition.core.history.open())
        return partition
