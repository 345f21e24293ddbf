"""Which offers are admitted here: the facts that the policy sees, and what follows its rulings."""

from collections import defaultdict
from typing import Any

import orjson

from collective_services.peers.handoff.commit import moves
from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.protocol.exchange import Withdrawn
from collective_services.peers.protocol.records import Evidence, Note, Offer, Reference, Scope
from collective_services.peers.sharing.offering import due_offers, withdraw
from collective_services.peers.sharing.policy import Policy, Tier
from collective_services.peers.sharing.survey import Errand, Loan, Stock
from collective_services.peers.site import Site, short_id
from collective_services.peers.state import Admission, Decision

DECISIONS_KEPT = 10
DEPENDENCY_DEPTH_MAX = 32
SHAPES_PER_ERRAND_MAX = 16
LOANS_BYTES_MAX = 512 * 1024


def nearest_scope(scope: Scope, stocks: list[Stock] | tuple[Stock, ...]) -> Scope | None:
    """The scope, among local series of the same event type, that differs least."""
    scopes = [stock.scope for stock in stocks if stock.scope.event_type == scope.event_type]
    return min(scopes, key=lambda local: len(scope.differences(local)), default=None)


def tier_of(site: Site, digest: str) -> Tier | None:
    admission = site.memory.admissions.get(digest)
    return admission.decisions[-1].ruling.tier if admission and admission.decisions else None


class Review:
    """One pass over all offers. The policy runs only where one of its inputs has changed."""

    def __init__(self, site: Site, policy: Policy) -> None:
        self._site, self._policy = site, policy
        self._withdrawn = Withdrawn(site)
        self._offers = dict(site.held(Offer))
        self._digests = {offer.reference: digest for digest, offer in self._offers.items()}
        self._newest: dict[tuple[str, str], int] = defaultdict(int)
        for offer in self._offers.values():
            line = offer.issuer, offer.id
            self._newest[line] = max(self._newest[line], offer.version)
        self._evidence: dict[str, dict[str, Evidence]] = defaultdict(dict)
        for digest, evidence in site.held(Evidence):
            if site.is_pinned(digest) and not self._withdrawn.has(digest, evidence):
                self._evidence[evidence.offer][digest] = evidence
        self._states: dict[str, str] = {}

    def run(self) -> None:
        for digest in self._offers:
            self._state(digest, ())

    def _state(self, digest: str, dependents: tuple[str, ...]) -> str:
        if digest in dependents or len(dependents) > DEPENDENCY_DEPTH_MAX:
            return "cyclic"
        if digest not in self._states:
            offer = self._offers[digest]
            needs = [self._dependency(need, (*dependents, digest)) for need in offer.depends]
            if offer.issuer == self._site.name:
                state = self._own_state(digest, needs)
            else:
                state = self._decide(digest, self._facts(digest, needs))
            unsettled = [need["state"] for need in needs if need["state"] in ("cyclic", "missing")]
            self._states[digest] = unsettled[0] if unsettled and state != "REJECT" else state
        return self._states[digest]

    def _dependency(self, reference: Reference, dependents: tuple[str, ...]) -> dict[str, str]:
        digest = self._digests.get(reference)
        state = self._state(digest, dependents) if digest else "missing"
        if digest is None and self._withdrawn.covers(reference):
            state = "REJECT"
        return {"name": str(reference), "state": state}

    def _own_state(self, digest: str, needs: list[dict[str, str]]) -> Tier:
        if self._withdrawn.has(digest, self._offers[digest]):
            return "REJECT"
        if any(need["state"] == "REJECT" for need in needs):
            withdraw(self._site, digest, "it derives from a model that is now rejected")
            return "REJECT"
        return "ACCEPT"

    def _facts(self, digest: str, needs: list[dict[str, str]]) -> dict[str, Any]:
        site, offer = self._site, self._offers[digest]
        local = nearest_scope(offer.scope, site.memory.survey.stocks)
        return {
            "offer": {
                "room": offer.room,
                "scope": offer.scope.model_dump(),
                "withdrawn": self._withdrawn.has(digest, offer),
                "expired": offer.expires <= site.now,
                "superseded": offer.version < self._newest[offer.issuer, offer.id],
            },
            "issuer": {
                "name": offer.issuer,
                "permitted": site.is_pinned(digest)
                and site.settings.known[offer.issuer].take_models,
                "fresh": site.is_fresh(offer.issuer),
                "trust": site.trust_in(offer.issuer, "offers"),
            },
            "dependencies": needs,
            "scope_differences": offer.scope.differences(local) if local else ["event type"],
            "evidence": [
                self._evidence_facts(name, evidence, local or offer.scope)
                for name, evidence in sorted(self._evidence[digest].items())
            ],
        }

    def _evidence_facts(self, digest: str, evidence: Evidence, scope: Scope) -> dict[str, Any]:
        site = self._site
        return {
            "digest": digest,
            "checker": evidence.issuer,
            "own": evidence.issuer == site.name,
            "trust": site.trust_in(evidence.issuer, "evidence"),
            "verdict": evidence.finding.verdict,
            "figures": evidence.finding.figures,
            "in_scope": not evidence.scope.differences(scope),
            "fresh": site.now < _fresh_until(site, evidence),
        }

    def _decide(self, digest: str, facts: dict[str, Any]) -> Tier:
        site, policy = self._site, self._policy
        decisions = site.memory.admissions.setdefault(digest, Admission()).decisions
        inputs = digest_of(orjson.dumps([facts, policy.digest]))
        if not decisions or decisions[-1].inputs != inputs:
            ruling = policy.rule(facts)
            if decisions and (decisions[-1].ruling, decisions[-1].policy) == (
                ruling,
                policy.digest,
            ):
                decisions[-1].inputs = inputs
            else:
                decisions.append(
                    Decision(ruling=ruling, policy=policy.digest, inputs=inputs, decided=site.now)
                )
                del decisions[:-DECISIONS_KEPT]
        return decisions[-1].ruling.tier


def _fresh_until(site: Site, evidence: Evidence) -> float:
    return min(evidence.expires, evidence.issued + site.settings.evidence_seconds)


def errand(site: Site) -> Errand:
    """What the partitions should lend and recall. It is the same until the facts change."""
    survey = site.memory.survey
    young = [stock.scope for stock in survey.stocks if stock.young]
    loans = [
        Loan(
            digest=digest, peer=offer.issuer, room=offer.room, scope=offer.scope, model=offer.model
        )
        for digest, offer in site.held(Offer)
        if tier_of(site, digest) == "ACCEPT"
        and any(not offer.scope.differences(scope) for scope in young)
    ]
    while sum(len(loan.model) for loan in loans) > LOANS_BYTES_MAX:
        # Too many for one message: the rest have their turn in a later errand.
        del loans[int(site.now * 1000) % len(loans)]
    withdrawn = Withdrawn(site)
    recall = [digest for digest in survey.borrowers if _is_unusable(site, digest, withdrawn)]
    # A series may have no shape to give yet, so those that are due take turns.
    due = sorted(due_offers(site), key=lambda series: short_id(series, site.now))
    return Errand(
        lend=tuple(loans),
        recall=tuple(recall),
        shapes=tuple(due[:SHAPES_PER_ERRAND_MAX]),
        chosen=tuple(sorted(site.memory.chosen)),
        moves=moves(site),
    )


def _is_unusable(site: Site, digest: str, withdrawn: Withdrawn) -> bool:
    """A handoff may bring users of this peer's own offer, or of one that it was never sent.

    Of the latter it would hear no withdrawal.
    """
    offer = site.record(digest, Offer)
    return offer is None or withdrawn.covers(offer) or tier_of(site, digest) == "REJECT"


def forget_the_expired(site: Site) -> None:
    """An offer stays while a series uses it or another offer depends on it."""
    memory = site.memory
    needed = {need for _, offer in site.held(Offer) for need in offer.depends}
    for digest, offer in site.held(Offer):
        in_use = digest in memory.survey.borrowers or offer.reference in needed
        if site.now > offer.expires + site.settings.evidence_seconds and not in_use:
            del memory.records[digest]
            memory.admissions.pop(digest, None)
    for digest, evidence in site.held(Evidence):
        if site.now > _fresh_until(site, evidence):
            del memory.records[digest]
    for digest, note in site.held(Note):
        if (
            note.offer not in memory.records
            and site.now > note.issued + site.settings.offer_seconds
        ):
            del memory.records[digest]
