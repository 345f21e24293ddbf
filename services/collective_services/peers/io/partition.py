"""A partition of the learner that also answers the peer agent."""

from functools import partial
from typing import Any

from collective_ai.runtime.arrays import State
from collective_ai.runtime.shards.runner import ShardRunner
from collective_ai.runtime.shards.runtime import Runtime
from collective_services.learner.io.pace import Pace
from collective_services.learner.io.partition import Partition
from collective_services.learner.io.store import StreamStore
from collective_services.peers.handoff import lineage
from collective_services.peers.sharing.steward import Steward
from collective_services.peers.sharing.survey import Errand, Trial


class PeeredPartition(Partition):
    def __init__(
        self,
        runtime: Runtime,
        runner: ShardRunner,
        state: State | None,
        store: StreamStore,
        pace: Pace,
    ) -> None:
        super().__init__(runtime, runner, state, store, pace)
        self._steward = Steward(self.core)
        self.core.on_command = partial(lineage.follow, self.core, int(runner.shard.name))

    async def answer(self, topic: str, question: Any) -> Any:
        if topic == "peers_errand":
            report = await self.perform(self._steward.run_errand(Errand(**question)))
            return report.model_dump()
        if topic == "peers_trial":
            return (await self.perform(self._steward.run_trial(Trial(**question)))).model_dump()
        if topic == "peers_versions":
            return lineage.page_of(self.core, **question)
        return await super().answer(topic, question)
