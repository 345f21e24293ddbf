"""The receiver's side of a handoff."""

from typing import Any

from collective_ai.runtime.names import in_subtree
from collective_services.peers.handoff import lineage
from collective_services.peers.handoff.commit import (
    AGE_SECONDS_MAX,
    HANDOFFS_MAX,
    PARCELS_BYTES_MAX,
    RELEASE,
    advance,
    bytes_held,
    command,
    register,
    take_in,
    tell_focus,
    under_way,
)
from collective_services.peers.handoff.parcels import check_readings, check_series, unpacked_items
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.messages import Handover, Parcel, Phase, Receipt
from collective_services.peers.site import Site
from collective_services.peers.state import Handoff

SENDER_TRUST_MIN = 0.3


def on_handover(site: Site, handover: Handover) -> None:
    terms = handover.terms
    handoff = site.memory.handoffs.get(terms.id)
    if handoff is None:
        if problem := _objection(site, handover):
            refusal = {"phase": Phase.ROLLED_BACK, "parcels": 0, "problem": problem}
            site.say(handover.issuer, Receipt, id=terms.id, **refusal)
            raise RefusedError("handoff", problem)
        handoff = Handoff(terms=terms, peer=handover.issuer, role="receiver")
        register(site, handoff)
        command(site, handoff, "probe")
    if (handoff.role, handoff.peer, handoff.terms) != ("receiver", handover.issuer, terms):
        raise RefusedError("conflict", "another handoff has this id")
    if handover.phase is Phase.ROLLED_BACK:
        _fail(site, handoff, f"{handoff.peer} rolled it back")
    elif handoff.phase in (Phase.PREPARED, Phase.INTEGRATED):
        _store(site, handoff, handover)
    elif handover.phase is Phase.RECEIVED and advance(site, handoff, "committed"):
        _integrate(site, handoff)
    _acknowledge(site, handoff)


def on_report(site: Site, handoff: Handoff, report: dict[str, Any]) -> None:
    """A partition's answer to the probe."""
    partition = str(report["partition"])
    if handoff.phase is not Phase.PROPOSED or partition in handoff.reported:
        return
    handoff.reported.add(partition)
    handoff.series_free += report["free"]
    if report["found"]:
        _fail(site, handoff, f"it has series of its own in {handoff.terms.room}")
    elif len(handoff.reported) < site.partitions:
        return
    advance(site, handoff, "ready")
    _acknowledge(site, handoff)


def tick(site: Site, handoff: Handoff) -> None:
    """Once it has said `received`, only the sender knows the outcome, however long that takes."""
    if handoff.phase is not Phase.RECEIVED and site.now > handoff.terms.began + AGE_SECONDS_MAX:
        _fail(site, handoff, "it is over two hours old")


def _objection(site: Site, handover: Handover) -> str | None:
    room, peer = handover.terms.room, handover.issuer
    objections = {
        "it does not know this handoff": handover.phase is not Phase.PROPOSED,
        "it is over two hours old": site.now - handover.terms.began > AGE_SECONDS_MAX,
        f"it runs release {RELEASE}": handover.terms.release != RELEASE,
        f"it trusts {peer} too little": site.trust_in(peer) < SENDER_TRUST_MIN,
        f"its peers.known.{peer}.take_rooms does not hold {room}": not any(
            in_subtree(room, root) for root in site.settings.known[peer].take_rooms
        ),
        "another handoff of that room is under way": under_way(site, room),
        f"it keeps at most {HANDOFFS_MAX} handoffs": len(site.memory.handoffs) >= HANDOFFS_MAX,
    }
    return next((objection for objection, applies in objections.items() if applies), None)


def _store(site: Site, handoff: Handoff, handover: Handover) -> None:
    if handover.first > handoff.acknowledged:
        return
    parcels = list(handover.parcels[handoff.acknowledged - handover.first :])
    try:
        for parcel in parcels:
            _check(parcel, handoff)
    except ValueError as error:
        if handoff.phase is Phase.INTEGRATED:
            raise RefusedError("malformed", str(error)) from error
        site.judge(handoff.peer, "handoffs", False, f"it sent a bad parcel: {error}")
        _fail(site, handoff, str(error))
        return
    if handoff.phase is Phase.INTEGRATED:
        take_in(site, handoff, parcels, handoff.acknowledged)
    else:
        handoff.parcels += parcels
        handoff.series = handover.series
    handoff.acknowledged += len(parcels)
    if handoff.series > handoff.series_free or bytes_held(handoff) > PARCELS_BYTES_MAX:
        _fail(site, handoff, f"it has no room for {handoff.series} more series")
    elif handoff.acknowledged == handover.state_parcels:
        advance(site, handoff, "stored")


def _check(parcel: Parcel, handoff: Handoff) -> None:
    if (parcel.holds == "readings") != (handoff.phase is Phase.INTEGRATED):
        raise ValueError("state comes before the commit, and readings after it")
    if parcel.holds == "readings":
        check_readings(parcel.data, handoff.terms.room)
    elif parcel.holds == "focus":
        unpacked_items(parcel.data)
    elif parcel.holds == "learner":
        lineage.checked(parcel.data, handoff.terms.room)
    else:
        check_series(parcel.data, handoff.terms.room)


def _integrate(site: Site, handoff: Handoff) -> None:
    for parcel in handoff.parcels:
        if parcel.holds == "focus":
            tell_focus(site, handoff, "incidents_in", incidents=unpacked_items(parcel.data))
    take_in(site, handoff, handoff.parcels, 0)
    command(site, handoff, "resume")
    handoff.parcels = []
    site.judge(handoff.peer, "handoffs", True, f"it handed over {handoff.terms.room} intact")


def _fail(site: Site, handoff: Handoff, problem: str) -> None:
    if advance(site, handoff, "failed"):
        handoff.problem, handoff.parcels = problem, []


def _acknowledge(site: Site, handoff: Handoff) -> None:
    site.say(
        handoff.peer,
        Receipt,
        id=handoff.terms.id,
        phase=handoff.phase,
        parcels=handoff.acknowledged,
        problem=handoff.problem,
    )
