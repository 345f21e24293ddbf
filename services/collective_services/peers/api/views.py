"""What operators see of peers: plain JSON for the API, the dashboard and the command line."""

from dataclasses import asdict
from typing import Any

from collective_ai.runtime.times import iso
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.records import Offer, OfferEvidence, OperatorContext
from collective_services.peers.sharing import lessons, natures
from collective_services.peers.sharing.offering import context_of
from collective_services.peers.state.handoff import Handoff
from collective_services.peers.state.sharing import AdmissionDecision
from collective_services.peers.sync.withdrawals import WithdrawalIndex

TRUST_CONTEXTS = ("offers", "evidence", "votes", "handoffs")
SHOWN_MAX = 20

Json = dict[str, Any]


def overview(local: LocalPeer) -> Json:
    state = local.state
    return {
        "name": local.name,
        "peers": [_peer(local, name) for name in sorted(local.settings.known)],
        "handoffs": [handoff_view(local, each) for each in reversed(state.handoffs.values())],
        "polls": [
            {"incident_id": poll.incident, "room": poll.summary.room, "result": poll.result}
            for poll in list(reversed(state.polls.values()))[:SHOWN_MAX]
        ],
        "questions": [
            {
                "peer": asked.question.issuer,
                "room": asked.question.room,
                "context": _context(asked.question.context),
                "decision": asked.answer and asked.answer.decision,
            }
            for asked in list(reversed(state.vote_requests.values()))[:SHOWN_MAX]
        ],
        "poll_count": len(state.polls),
        "question_count": len(state.vote_requests),
        "refused": state.refused,
    }


def offers(local: LocalPeer, limit: int, offset: int) -> Json:
    """Newest first, this peer's own among them."""
    newest_first = sorted(local.records_of(Offer), key=lambda each: (-each[1].issued, each[0]))
    withdrawn, evidence = WithdrawalIndex(local), list(local.records_of(OfferEvidence))
    shown = [
        _offer(local, digest, offer)
        | {
            "withdrawn": withdrawn.covers(offer),
            "withdrawal_reason": withdrawn.reason_for(offer),
            "evidence": [
                _evidence(*each) | {"withdrawn": withdrawn.has(*each)}
                for each in evidence
                if each[1].offer == digest
            ],
        }
        for digest, offer in newest_first[offset : offset + limit]
    ]
    return {"total": len(newest_first), "offers": shown}


def handoff_view(local: LocalPeer, handoff: Handoff) -> Json:
    return {
        "id": handoff.terms.id,
        "room": handoff.terms.room,
        "peer": handoff.peer,
        "role": handoff.role,
        "reason": handoff.terms.reason,
        "phase": handoff.phase.value,
        "problem": handoff.problem,
        "series": handoff.series,
        "parcels_waiting": len(handoff.parcels),
        "released": handoff.released and iso(handoff.released),
        "readings_dropped": handoff.readings_dropped,
        "context": _context(local.unexpired(handoff.terms.context)),
        "history": [{"ts": iso(time), "phase": phase.value} for time, phase in handoff.history],
    }


def _peer(local: LocalPeer, name: str) -> Json:
    known, sync_state = local.settings.known[name], local.sync_state(name)
    return {
        "name": name,
        "up": local.is_up(name),
        "heard": sync_state.heard and iso(sync_state.heard),
        "share": known.share,
        "trust": local.trust_in(name),
        "trust_by_context": {context: local.trust_in(name, context) for context in TRUST_CONTEXTS},
        "trust_changes": [
            asdict(change) | {"ts": iso(change.ts)} for change in local.trust.changes(name)[::-1]
        ],
        "checks": {"granted": sync_state.checks_granted, "per_day": known.checks_per_day},
    }


def _offer(local: LocalPeer, digest: str, offer: Offer) -> Json:
    admission = local.state.admissions.get(digest)
    decisions = [_decision(each) for each in reversed(admission.decisions)] if admission else []
    borrowers = local.state.survey.borrowers.get(digest)
    return {
        "digest": digest,
        "reference": str(offer.reference),
        "issuer": offer.issuer,
        "own": offer.issuer == local.name,
        "holds": offer.holds,
        "says": _says(offer),
        "room": offer.room,
        "scope": offer.scope.model_dump(),
        "depends": [str(need) for need in offer.depends],
        "issued": iso(offer.issued),
        "expires": iso(offer.expires),
        "context": _context(context_of(local, digest)),
        "decision": decisions[0] if decisions else None,
        "earlier_decisions": decisions[1:],
        "used_by": borrowers.count if borrowers else 0,
        "users": [name.replace("\x1f", " ") for name in borrowers.examples] if borrowers else [],
    }


def _says(offer: Offer) -> str | None:
    if offer.holds == "lesson" and (judged := lessons.parsed(offer)):
        return f"{judged.verdict}: {' '.join(judged.pattern.moves)}"
    return natures.parsed(offer) if offer.holds == "nature" else None


def _decision(decision: AdmissionDecision) -> Json:
    return decision.result.model_dump() | {"policy": decision.policy, "ts": iso(decision.decided)}


def _evidence(digest: str, evidence: OfferEvidence) -> Json:
    about = {"digest": digest, "checker": evidence.issuer, "ts": iso(evidence.issued)}
    return about | evidence.finding.model_dump()


def _context(context: OperatorContext | None) -> Json | None:
    return context.model_dump() if context else None
