"""The agent's state as Prometheus metrics."""

from collections import Counter
from typing import get_args

from collective_ai.runtime.telemetry import metrics
from collective_services.peers.protocol.records import Offer
from collective_services.peers.sharing.admission import tier_of
from collective_services.peers.sharing.policy import Tier
from collective_services.peers.site import Site
from collective_services.peers.view import TRUST_CONTEXTS


def measure(site: Site) -> None:
    offers = Counter((offer.issuer, tier_of(site, digest)) for digest, offer in site.held(Offer))
    for peer in site.settings.known:
        metrics.PEER_UP.labels(peer).set(site.is_fresh(peer))
        for context in (None, *TRUST_CONTEXTS):
            metrics.PEER_TRUST.labels(peer, context or "overall").set(site.trust_in(peer, context))
        for tier in get_args(Tier):
            metrics.PEER_OFFERS.labels(peer, tier).set(offers[peer, tier])


def clear() -> None:
    """Another replica speaks for the agent from now on."""
    for gauge in (metrics.PEER_UP, metrics.PEER_TRUST, metrics.PEER_OFFERS):
        gauge.clear()
