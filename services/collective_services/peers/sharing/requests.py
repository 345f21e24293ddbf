"""Backtests that this peer asks of others, when its own readings are too few to tell."""

from collections import defaultdict

from collective_ai.trust import apportion
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.exchange import Exchange
from collective_services.peers.protocol.messages import CheckInquiry, CheckReply, CheckRequest
from collective_services.peers.protocol.records import Evidence, Offer
from collective_services.peers.sharing.admission import tier_of
from collective_services.peers.site import Site, short_id
from collective_services.peers.state import Request

REQUESTS_MAX = 4096
OPEN = ("sent", "pending", "unknown")
# After a refusal, in hellos. A checker may simply not have had the offer or the series yet.
RETRY_HELLOS = {"never_seen": 2, "cannot_check": 12, "over_allowance": 720, "conflict": 720}


def ask_for_checks(site: Site) -> None:
    requests = site.memory.requests
    for name, request in list(requests.items()):
        hellos = RETRY_HELLOS.get(request.status)
        wait = hellos * site.settings.hello_seconds if hellos else site.settings.evidence_seconds
        if site.now - request.asked > wait:
            del requests[name]
    for checkers, offers in _wanted(site).items():
        trust = {peer: site.trust_in(peer, "evidence") for peer in checkers}
        shares = apportion(len(offers), trust)
        assigned = [peer for peer, share in shares.items() for _ in range(share)]
        for offer, peer in zip(offers, assigned, strict=True):
            if len(requests) < REQUESTS_MAX:
                name = short_id(offer, peer, site.now)
                requests[name] = Request(offer=offer, checker=peer, asked=site.now, heard=site.now)
                site.say(peer, CheckRequest, id=name, offer=offer)


def ask_after_the_lost(site: Site) -> None:
    """A request is sent once. If its outcome does not come, its id is asked about."""
    for name, request in site.memory.requests.items():
        if request.status in OPEN and site.now - request.heard > 2 * site.settings.hello_seconds:
            request.status, request.heard = "unknown", site.now
            site.say(request.checker, CheckInquiry, id=name)


def on_reply(site: Site, exchange: Exchange, reply: CheckReply) -> None:
    request = site.memory.requests.get(reply.id)
    if request is None or request.checker != reply.issuer or request.status not in OPEN:
        return
    request.status, request.heard = reply.status, site.now
    if reply.evidence:
        digest, evidence = site.open(reply.evidence.encode())
        if not isinstance(evidence, Evidence) or evidence.issuer != reply.issuer:
            raise RefusedError("malformed", "a reply holds something other than its evidence")
        exchange.keep(digest, evidence)


def _wanted(site: Site) -> dict[tuple[str, ...], list[str]]:
    """Offers that wait for a verdict, grouped by who could still be asked."""
    asked: dict[str, set[str]] = defaultdict(set)
    for request in site.memory.requests.values():
        asked[request.offer].add(request.checker)
    busy = {request.offer for request in site.memory.requests.values() if request.status in OPEN}
    wanted: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for _, own in site.held(Evidence):
        offer = site.record(own.offer, Offer)
        if own.issuer != site.name or own.finding.verdict != "UNKNOWN" or offer is None:
            continue
        if tier_of(site, own.offer) == "REQUALIFY" and own.offer not in busy:
            others = sorted(site.settings.known.keys() - asked[own.offer] - {offer.issuer})
            if checkers := tuple(filter(site.is_fresh, others)):
                wanted[checkers].append(own.offer)
    return wanted
