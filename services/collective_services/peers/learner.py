"""The hook in each partition of the learner: it serves the agent, and follows handoffs."""

from collections.abc import Callable, Mapping
from typing import Any

from collective_ai.runtime.frames.frame import Frame
from collective_services.learner.core import Learner
from collective_services.learner.jobs import Job
from collective_services.peers.handoff import lineage
from collective_services.peers.sharing.steward import Steward
from collective_services.peers.sharing.survey import Errand, Trial


class PeerLearnerHook:
    def __init__(self, learner: Learner, partition: int) -> None:
        self._learner, self._partition = learner, partition
        self._steward = Steward(learner)
        self.topics: Mapping[str, Callable[[Any], Job[Any]]] = {
            "peers_errand": self._run_errand,
            "peers_trial": self._run_trial,
            "peers_versions": self._versions,
        }

    def on_command(self, command: Frame) -> None:
        lineage.follow(self._learner, self._partition, command)

    def _run_errand(self, request: Any) -> Job[Any]:
        return (yield from self._steward.run_errand(Errand(**request))).model_dump()

    def _run_trial(self, request: Any) -> Job[Any]:
        return (yield from self._steward.run_trial(Trial(**request))).model_dump()

    def _versions(self, request: Any) -> Job[Any]:
        yield from ()  # A job with no step to wait for.
        return lineage.page_of(self._learner, **request)
