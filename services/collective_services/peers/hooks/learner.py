"""The hook in each partition of the learner: it serves the agent, and follows handoffs."""

from collections.abc import Callable, Mapping
from typing import Any

from collective_ai.runtime.frames.frame import Frame
from collective_services.learner.core import Learner
from collective_services.learner.jobs import Job
from collective_services.peers.handoff import model_versions
from collective_services.peers.sharing.partition_agent import PartitionAgent
from collective_services.peers.sharing.tasks import BacktestTask, PartitionTask


class PeerLearnerHook:
    def __init__(self, learner: Learner, partition: int) -> None:
        self._learner, self._partition = learner, partition
        self._agent = PartitionAgent(learner)
        self.topics: Mapping[str, Callable[[Any], Job[Any]]] = {
            "peers_task": self._run_task,
            "peers_backtest": self._run_backtest,
            "peers_versions": self._versions,
        }

    def on_command(self, command: Frame) -> None:
        model_versions.apply_step(self._learner, self._partition, command)

    def _run_task(self, request: Any) -> Job[Any]:
        return (yield from self._agent.run_task(PartitionTask(**request))).model_dump()

    def _run_backtest(self, request: Any) -> Job[Any]:
        return (yield from self._agent.run_backtest(BacktestTask(**request))).model_dump()

    def _versions(self, request: Any) -> Job[Any]:
        yield from ()  # A job with no step to wait for.
        return model_versions.page_of(self._learner, **request)
