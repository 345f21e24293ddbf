"""The agent's state as Prometheus metrics."""

from collections import Counter
from typing import get_args

from collective_ai.runtime.telemetry import metrics
from collective_services.peers.api.views import TRUST_CONTEXTS
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.records import Offer
from collective_services.peers.sharing.admission import tier_of
from collective_services.peers.state.sharing import Tier


def measure(local: LocalPeer) -> None:
    offers = Counter(
        (offer.issuer, tier_of(local, digest)) for digest, offer in local.records_of(Offer)
    )
    for peer in local.settings.known:
        metrics.PEER_UP.labels(peer).set(local.is_up(peer))
        for context in (None, *TRUST_CONTEXTS):
            metrics.PEER_TRUST.labels(peer, context or "overall").set(local.trust_in(peer, context))
        for tier in get_args(Tier):
            metrics.PEER_OFFERS.labels(peer, tier).set(offers[peer, tier])


def clear() -> None:
    """Call on losing the lease: the new owner reports these gauges."""
    for gauge in (metrics.PEER_UP, metrics.PEER_TRUST, metrics.PEER_OFFERS):
        gauge.clear()
