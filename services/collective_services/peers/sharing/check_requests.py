"""Backtests that this peer asks of others, when its own readings are too few to tell."""

from collections import defaultdict

from collective_ai.trust import apportion
from collective_services.peers.local_peer import LocalPeer, short_id
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.messages import CheckInquiry, CheckReply, CheckRequest
from collective_services.peers.protocol.records import Offer, OfferEvidence
from collective_services.peers.sharing.admission import tier_of
from collective_services.peers.state.sharing import SentCheckRequest
from collective_services.peers.sync.records import RecordSync

REQUESTS_MAX = 4096
OPEN = ("sent", "pending", "unknown")
# How many hello intervals to wait after each refusal.
# A checker may simply not have had the offer or the series yet.
RETRY_HELLOS = {"never_seen": 2, "cannot_check": 12, "over_allowance": 720, "conflict": 720}


def request_checks(local: LocalPeer) -> None:
    requests = local.state.check_requests
    for name, request in list(requests.items()):
        hellos = RETRY_HELLOS.get(request.status)
        wait = hellos * local.settings.hello_seconds if hellos else local.settings.evidence_seconds
        if local.now - request.asked > wait:
            del requests[name]
    for checkers, offers in _wanted(local).items():
        trust = {peer: local.trust_in(peer, "evidence") for peer in checkers}
        shares = apportion(len(offers), trust)
        assigned = [peer for peer, share in shares.items() for _ in range(share)]
        for offer, peer in zip(offers, assigned, strict=True):
            if len(requests) < REQUESTS_MAX:
                name = short_id(offer, peer, local.now)
                requests[name] = SentCheckRequest(
                    offer=offer, checker=peer, asked=local.now, heard=local.now
                )
                local.send(peer, CheckRequest, id=name, offer=offer)


def inquire_about_overdue(local: LocalPeer) -> None:
    """A request is sent once. If no result comes, ask for its status by id."""
    for name, request in local.state.check_requests.items():
        if request.status in OPEN and local.now - request.heard > 2 * local.settings.hello_seconds:
            request.status, request.heard = "unknown", local.now
            local.send(request.checker, CheckInquiry, id=name)


def on_reply(local: LocalPeer, sync: RecordSync, reply: CheckReply) -> None:
    request = local.state.check_requests.get(reply.id)
    if request is None or request.checker != reply.issuer or request.status not in OPEN:
        return
    request.status, request.heard = reply.status, local.now
    if reply.evidence:
        digest, evidence = local.verify(reply.evidence.encode())
        if not isinstance(evidence, OfferEvidence) or evidence.issuer != reply.issuer:
            raise RefusedError("malformed", "a reply holds something other than its evidence")
        sync.keep(digest, evidence)


def _wanted(local: LocalPeer) -> dict[tuple[str, ...], list[str]]:
    """Offers that wait for a backtest, grouped by who could still be asked."""
    asked: dict[str, set[str]] = defaultdict(set)
    for request in local.state.check_requests.values():
        asked[request.offer].add(request.checker)
    busy = {
        request.offer for request in local.state.check_requests.values() if request.status in OPEN
    }
    wanted: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for _, own in local.records_of(OfferEvidence):
        offer = local.record(own.offer, Offer)
        if own.issuer != local.name or own.finding.verdict != "UNKNOWN" or offer is None:
            continue
        if tier_of(local, own.offer) == "REQUALIFY" and own.offer not in busy:
            others = sorted(local.settings.known.keys() - asked[own.offer] - {offer.issuer})
            if checkers := tuple(filter(local.is_up, others)):
                wanted[checkers].append(own.offer)
    return wanted
