"""Evidence on the offers that hold no forecast, and so have no backtest: lessons and natures.

It comes from what this peer already knows. It is never sent, and never asked of another peer.
"""

from collections.abc import Callable

from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.records import BacktestResult, Holds, Offer, OfferEvidence
from collective_services.peers.sharing.admission import local_scope_for
from collective_services.peers.sharing.checks import RECHECK_AT


def offers_of(local: LocalPeer, holds: Holds, *, are_own: bool) -> dict[str, Offer]:
    return {
        digest: offer
        for digest, offer in local.records_of(Offer)
        if offer.holds == holds and (offer.issuer == local.name) == are_own
    }


def renew_evidence(
    local: LocalPeer, offers: dict[str, Offer], method: str, find: Callable[[Offer], BacktestResult]
) -> None:
    """For each offer whose finding has changed, or is growing old."""
    known = {e.offer: (d, e) for d, e in local.records_of(OfferEvidence) if e.issuer == local.name}
    life_seconds = local.settings.evidence_seconds
    for digest, offer in offers.items():
        if (scope := local_scope_for(local, offer)) is None:
            continue
        finding = find(offer)
        earlier_digest, earlier = known.get(digest, ("", None))
        is_current = earlier and (earlier.finding, earlier.scope) == (finding, scope)
        if earlier and is_current and local.now - earlier.issued < RECHECK_AT * life_seconds:
            continue
        local.state.records.pop(earlier_digest, None)
        fields = {"offer": digest, "scope": scope, "method": method, "finding": finding}
        local.issue(local.make(OfferEvidence, expires=local.now + life_seconds, **fields), ())
