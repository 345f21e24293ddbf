"""Decides which offers are admitted: gathers the facts for the policy, and records its results."""

from collections import defaultdict
from typing import Any

import orjson

from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.envelope import digest_of
from collective_services.peers.protocol.records import (
    ModelScope,
    Offer,
    OfferEvidence,
    OfferNote,
    Reference,
)
from collective_services.peers.sharing.offering import withdraw
from collective_services.peers.sharing.policy import AdmissionPolicy
from collective_services.peers.state.sharing import Admission, AdmissionDecision, Tier
from collective_services.peers.state.survey import SeriesGroup
from collective_services.peers.sync.withdrawals import WithdrawalIndex

DECISIONS_KEPT = 10
DEPENDENCY_DEPTH_MAX = 32


def nearest_scope(
    scope: ModelScope, groups: list[SeriesGroup] | tuple[SeriesGroup, ...]
) -> ModelScope | None:
    """The scope, among local series of the same event type, that differs least."""
    scopes = [group.scope for group in groups if group.scope.event_type == scope.event_type]
    return min(scopes, key=lambda local_scope: len(scope.differences(local_scope)), default=None)


def local_scope_for(local: LocalPeer, offer: Offer) -> ModelScope | None:
    """A nature holds at any cadence, and changes a counter's unit, so neither counts for one."""
    scope, groups = offer.scope, local.state.survey.groups
    if offer.holds != "nature":
        return nearest_scope(scope, groups)
    tags = [each.scope.tags for each in groups if each.scope.event_type == scope.event_type]
    scopes = (scope.model_copy(update={"tags": each}) for each in tags)
    return min(scopes, key=lambda each: len(scope.differences(each)), default=None)


def is_usable(local: LocalPeer, digest: str, offer: Offer, is_in_use: bool) -> bool:
    """A lost link takes nothing back, until the offer expires."""
    tier = tier_of(local, digest)
    return tier == "ACCEPT" or (tier == "UNKNOWN" and is_in_use and offer.expires > local.now)


def tier_of(local: LocalPeer, digest: str) -> Tier | None:
    admission = local.state.admissions.get(digest)
    return admission.decisions[-1].result.tier if admission and admission.decisions else None


class AdmissionReview:
    """One pass over all offers. The policy runs only where one of its inputs has changed."""

    def __init__(self, local: LocalPeer, policy: AdmissionPolicy) -> None:
        self._local, self._policy = local, policy
        self._withdrawn = WithdrawalIndex(local)
        self._offers = dict(local.records_of(Offer))
        self._digests = {offer.reference: digest for digest, offer in self._offers.items()}
        self._newest: dict[tuple[str, str], int] = defaultdict(int)
        for offer in self._offers.values():
            lineage = offer.issuer, offer.id
            self._newest[lineage] = max(self._newest[lineage], offer.version)
        self._evidence: dict[str, dict[str, OfferEvidence]] = defaultdict(dict)
        for digest, evidence in local.records_of(OfferEvidence):
            if local.is_pinned(digest) and not self._withdrawn.has(digest, evidence):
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
            if offer.issuer == self._local.name:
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
            withdraw(self._local, digest, "it derives from a model that is now rejected")
            return "REJECT"
        return "ACCEPT"

    def _facts(self, digest: str, needs: list[dict[str, str]]) -> dict[str, Any]:
        local, offer = self._local, self._offers[digest]
        local_scope = local_scope_for(local, offer)
        return {
            "offer": {
                "holds": offer.holds,
                "room": offer.room,
                "scope": offer.scope.model_dump(),
                "withdrawn": self._withdrawn.has(digest, offer),
                "expired": offer.expires <= local.now,
                "superseded": offer.version < self._newest[offer.issuer, offer.id],
            },
            "issuer": {
                "name": offer.issuer,
                "permitted": local.is_pinned(digest)
                and local.settings.known[offer.issuer].take_models,
                "fresh": local.is_fresh(offer.issuer),
                "trust": local.trust_in(offer.issuer, "offers"),
            },
            "dependencies": needs,
            "scope_differences": offer.scope.differences(local_scope)
            if local_scope
            else ["event type"],
            "evidence": [
                self._evidence_facts(name, evidence, local_scope or offer.scope)
                for name, evidence in sorted(self._evidence[digest].items())
            ],
        }

    def _evidence_facts(
        self, digest: str, evidence: OfferEvidence, scope: ModelScope
    ) -> dict[str, Any]:
        local = self._local
        return {
            "digest": digest,
            "checker": evidence.issuer,
            "own": evidence.issuer == local.name,
            "trust": local.trust_in(evidence.issuer, "evidence"),
            "verdict": evidence.finding.verdict,
            "reason": evidence.finding.reason,
            "figures": evidence.finding.figures,
            "in_scope": not evidence.scope.differences(scope),
            "fresh": local.now < _fresh_until(local, evidence),
        }

    def _decide(self, digest: str, facts: dict[str, Any]) -> Tier:
        local, policy = self._local, self._policy
        decisions = local.state.admissions.setdefault(digest, Admission()).decisions
        inputs = digest_of(orjson.dumps([facts, policy.digest]))
        if not decisions or decisions[-1].inputs != inputs:
            result = policy.evaluate(facts)
            last = decisions[-1] if decisions else None
            if last and (last.result, last.policy) == (result, policy.digest):
                last.inputs = inputs
            else:
                decisions.append(
                    AdmissionDecision(
                        result=result, policy=policy.digest, inputs=inputs, decided=local.now
                    )
                )
                del decisions[:-DECISIONS_KEPT]
        return decisions[-1].result.tier


def _fresh_until(local: LocalPeer, evidence: OfferEvidence) -> float:
    return min(evidence.expires, evidence.issued + local.settings.evidence_seconds)


def drop_expired(local: LocalPeer) -> None:
    """An offer stays while a series uses it or another offer depends on it."""
    state = local.state
    needed = {need for _, offer in local.records_of(Offer) for need in offer.depends}
    for digest, offer in local.records_of(Offer):
        in_use = digest in state.survey.borrowers or offer.reference in needed
        if local.now > offer.expires + local.settings.evidence_seconds and not in_use:
            del state.records[digest]
            state.admissions.pop(digest, None)
    for digest, evidence in local.records_of(OfferEvidence):
        if local.now > _fresh_until(local, evidence):
            del state.records[digest]
    for digest, note in local.records_of(OfferNote):
        if (
            note.offer not in state.records
            and local.now > note.issued + local.settings.offer_seconds
        ):
            del state.records[digest]
