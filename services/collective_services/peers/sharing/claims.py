"""Moves trust in a peer when a local backtest confirms or refutes what it claimed."""

from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.records import Offer, OfferEvidence


def score_claims(local: LocalPeer) -> None:
    """Move trust, for each offer and each piece of evidence that was tested here.

    A claim earns trust once. If it fails, then or later, it costs trust once. An offer that
    merely does not suit the series here claimed nothing about them, and costs none.
    """
    evidence = [
        (d, e) for d, e in local.records_of(OfferEvidence) if e.finding.verdict != "UNKNOWN"
    ]
    own = {e.offer: e for _, e in evidence if e.issuer == local.name}
    for digest, claimed in evidence:
        offer, tested = local.record(claimed.offer, Offer), own.get(claimed.offer)
        if offer is None or tested is None or claimed.scope.differences(tested.scope):
            continue
        claim = local.state.records[claimed.offer if claimed is tested else digest]
        name, verdict = f"{offer.room} {offer.scope.event_type}", tested.finding.verdict
        held_up = verdict == ("PASS" if claimed is tested else claimed.finding.verdict)
        if claim.held_up in (held_up, False) or (claimed is tested and tested.finding.is_excused):
            continue
        claim.held_up = held_up
        if claimed is tested:
            reason = f"its model of {name}: {tested.finding.reason}"
            local.record_claim(offer.issuer, "offers", held_up, reason)
        elif claimed.issuer != offer.issuer or not held_up:
            reason = f"it said {claimed.finding.verdict} of {name}, and this peer found {verdict}"
            local.record_claim(claimed.issuer, "evidence", held_up, reason)
