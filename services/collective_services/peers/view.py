"""What operators see of peers: plain JSON for the API, the dashboard and the command line."""

from dataclasses import asdict
from typing import Any

from collective_ai.runtime.times import iso
from collective_services.peers.protocol.exchange import Withdrawn
from collective_services.peers.protocol.records import Context, Evidence, Offer
from collective_services.peers.sharing.offering import context_of
from collective_services.peers.site import Site
from collective_services.peers.state import Decision, Handoff

TRUST_CONTEXTS = ("offers", "evidence", "votes", "handoffs")
SHOWN_MAX = 20

Json = dict[str, Any]


def overview(site: Site) -> Json:
    memory = site.memory
    return {
        "name": site.name,
        "peers": [_peer(site, name) for name in sorted(site.settings.known)],
        "handoffs": [handoff_view(site, each) for each in reversed(memory.handoffs.values())],
        "polls": [
            {"incident_id": poll.incident, "room": poll.trouble.room, "result": poll.result}
            for poll in list(reversed(memory.polls.values()))[:SHOWN_MAX]
        ],
        "questions": [
            {
                "peer": asked.question.issuer,
                "room": asked.question.room,
                "context": _context(asked.question.context),
                "decision": asked.answer and asked.answer.decision,
            }
            for asked in list(reversed(memory.asked.values()))[:SHOWN_MAX]
        ],
        "refused": memory.refused,
    }


def offers(site: Site, limit: int, offset: int) -> Json:
    """Newest first, this peer's own among them."""
    held = sorted(site.held(Offer), key=lambda each: (-each[1].issued, each[0]))
    withdrawn, evidence = Withdrawn(site), list(site.held(Evidence))
    shown = [
        _offer(site, digest, offer)
        | {
            "withdrawn": withdrawn.covers(offer),
            "evidence": [_evidence(*each) for each in evidence if each[1].offer == digest],
        }
        for digest, offer in held[offset : offset + limit]
    ]
    return {"total": len(held), "offers": shown}


def handoff_view(site: Site, handoff: Handoff) -> Json:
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
        "readings_dropped": handoff.readings_dropped,
        "context": _context(site.unexpired(handoff.terms.context)),
        "history": [{"ts": iso(time), "phase": phase.value} for time, phase in handoff.history],
    }


def _peer(site: Site, name: str) -> Json:
    known, contact = site.settings.known[name], site.contact(name)
    return {
        "name": name,
        "up": site.is_fresh(name),
        "heard": contact.heard and iso(contact.heard),
        "share": known.share,
        "trust": site.trust_in(name),
        "trust_by_context": {context: site.trust_in(name, context) for context in TRUST_CONTEXTS},
        "trust_changes": [
            asdict(change) | {"ts": iso(change.ts)} for change in site.trust.changes(name)[::-1]
        ],
        "checks": {"granted": contact.checks_granted, "per_day": known.checks_per_day},
    }


def _offer(site: Site, digest: str, offer: Offer) -> Json:
    admission = site.memory.admissions.get(digest)
    decisions = [_decision(each) for each in reversed(admission.decisions)] if admission else []
    borrowers = site.memory.survey.borrowers.get(digest)
    return {
        "digest": digest,
        "reference": str(offer.reference),
        "issuer": offer.issuer,
        "own": offer.issuer == site.name,
        "room": offer.room,
        "scope": offer.scope.model_dump(),
        "depends": [str(need) for need in offer.depends],
        "issued": iso(offer.issued),
        "expires": iso(offer.expires),
        "context": _context(context_of(site, digest)),
        "decision": decisions[0] if decisions else None,
        "earlier_decisions": decisions[1:],
        "used_by": borrowers.count if borrowers else 0,
        "users": [name.replace("\x1f", " ") for name in borrowers.examples] if borrowers else [],
    }


def _decision(decision: Decision) -> Json:
    return decision.ruling.model_dump() | {"policy": decision.policy, "ts": iso(decision.decided)}


def _evidence(digest: str, evidence: Evidence) -> Json:
    about = {"digest": digest, "checker": evidence.issuer, "ts": iso(evidence.issued)}
    return about | evidence.finding.model_dump()


def _context(context: Context | None) -> Json | None:
    return context.model_dump() if context else None
