"""Plugs peers into a service's process. `tools` calls it, and only if peers are enabled."""

from collective_ai.runtime.shards.service import Service
from collective_services.comparator.service import ComparatorService
from collective_services.learner.service import LearnerService
from collective_services.peers.hooks.comparator import PeerComparatorHook
from collective_services.peers.hooks.learner import PeerLearnerHook
from collective_services.peers.hooks.predictor import PeerPredictorHook
from collective_services.peers.io.worker import PeerWorker, open_agent
from collective_services.predictor.service import PredictorService


def attach(service: Service) -> None:
    """Focus needs no hook: the agent reaches it through its log and by rpc."""
    match service:
        case PredictorService():
            service.hook = PeerPredictorHook
        case ComparatorService():
            service.hook = PeerComparatorHook
        case LearnerService():
            open_agent(service.settings)  # A missing key stops every replica, not only the owner.
            service.hook = PeerLearnerHook
            service.other_shards["peers"] = PeerWorker
