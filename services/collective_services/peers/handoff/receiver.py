"""The receiver's side of a handoff."""

from typing import Any

from collective_ai.runtime.names import in_subtree
from collective_services.focus.actions.handoff import parse_rules
from collective_services.focus.tracking.experience import parse_experience
from collective_services.focus.tracking.handoff import parse_incidents
from collective_services.peers.handoff import model_versions
from collective_services.peers.handoff.entries import (
    FOCUS_KEYS,
    append_focus_entry,
    append_parcels,
    append_step,
)
from collective_services.peers.handoff.parcels import (
    PARCELS_BYTES_MAX,
    check_readings,
    check_series,
    unpacked_items,
)
from collective_services.peers.handoff.phases import (
    AGE_SECONDS_MAX,
    HANDOFFS_MAX,
    RELEASE,
    advance,
    can_read,
    parcel_bytes,
    register,
    unfinished_overlap,
)
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.envelope import RefusedError
from collective_services.peers.protocol.messages import HandoffReceipt, HandoffUpdate, Parcel, Phase
from collective_services.peers.state.handoff import Handoff

SENDER_TRUST_MIN = 0.3


def on_update(local: LocalPeer, update: HandoffUpdate) -> None:
    terms = update.terms
    handoff = local.state.handoffs.get(terms.id)
    if handoff is None:
        if problem := _refusal_reason(local, update):
            refusal = {"phase": Phase.ROLLED_BACK, "parcels": 0, "problem": problem}
            local.send(update.issuer, HandoffReceipt, id=terms.id, **refusal)
            raise RefusedError("handoff", problem)
        handoff = Handoff(terms=terms, peer=update.issuer, role="receiver")
        register(local, handoff)
        append_step(local, handoff, "probe")
    if (handoff.role, handoff.peer, handoff.terms) != ("receiver", update.issuer, terms):
        raise RefusedError("conflict", "another handoff has this id")
    if update.phase is Phase.ROLLED_BACK:
        _fail(local, handoff, f"{handoff.peer} rolled it back")
    elif handoff.phase in (Phase.PREPARED, Phase.INTEGRATED):
        _store(local, handoff, update)
    elif update.phase is Phase.RECEIVED and advance(local, handoff, "committed"):
        _integrate(local, handoff)
    _acknowledge(local, handoff)


def on_report(local: LocalPeer, handoff: Handoff, report: dict[str, Any]) -> None:
    """A partition's report on the `probe` step."""
    partition = str(report["partition"])
    if handoff.phase is not Phase.PROPOSED or partition in handoff.reported:
        return
    handoff.reported.add(partition)
    handoff.series_free += report["free"]
    if report["found"]:
        _fail(local, handoff, f"it has series of its own in {handoff.terms.room}")
    elif len(handoff.reported) < local.partitions:
        return
    advance(local, handoff, "ready")
    _acknowledge(local, handoff)


def tick(local: LocalPeer, handoff: Handoff) -> None:
    """Time out, except once `received`: the sender may have committed, so only it can say."""
    if handoff.phase is not Phase.RECEIVED and local.now > handoff.terms.began + AGE_SECONDS_MAX:
        _fail(local, handoff, "it is over two hours old")


def _refusal_reason(local: LocalPeer, update: HandoffUpdate) -> str | None:
    room, peer = update.terms.room, update.issuer
    reasons = {
        "it does not know this handoff": update.phase is not Phase.PROPOSED,
        "it is over two hours old": local.now - update.terms.began > AGE_SECONDS_MAX,
        f"it runs the older release {RELEASE}": not can_read(update.terms.release),
        f"it trusts {peer} too little": local.trust_in(peer) < SENDER_TRUST_MIN,
        f"its peers.known.{peer}.take_rooms does not hold {room}": not any(
            in_subtree(room, root) for root in local.settings.known[peer].take_rooms
        ),
        "another handoff of that room is under way": unfinished_overlap(local, room),
        f"it keeps at most {HANDOFFS_MAX} handoffs": len(local.state.handoffs) >= HANDOFFS_MAX,
    }
    return next((reason for reason, applies in reasons.items() if applies), None)


def _store(local: LocalPeer, handoff: Handoff, update: HandoffUpdate) -> None:
    if update.first > handoff.acknowledged:
        return
    parcels = list(update.parcels[handoff.acknowledged - update.first :])
    try:
        for parcel in parcels:
            _check(parcel, handoff)
    except ValueError as error:
        if handoff.phase is Phase.INTEGRATED:
            raise RefusedError("malformed", str(error)) from error
        local.record_claim(handoff.peer, "handoffs", False, f"it sent a bad parcel: {error}")
        _fail(local, handoff, str(error))
        return
    if handoff.phase is Phase.INTEGRATED:
        append_parcels(local, handoff, parcels, handoff.acknowledged)
    else:
        handoff.parcels += parcels
        handoff.series = update.series
    handoff.acknowledged += len(parcels)
    if handoff.series > handoff.series_free or parcel_bytes(handoff) > PARCELS_BYTES_MAX:
        _fail(local, handoff, f"it has no room for {handoff.series} more series")
    elif handoff.acknowledged == update.state_parcels:
        advance(local, handoff, "stored")


def _check(parcel: Parcel, handoff: Handoff) -> None:
    if (parcel.holds == "readings") != (handoff.phase is Phase.INTEGRATED):
        raise ValueError("state comes before the commit, and readings after it")
    if parcel.holds == "readings":
        check_readings(parcel.data, handoff.terms.room)
    elif parcel.holds == "focus":
        parse_incidents(unpacked_items(parcel.data, "focus"), handoff.terms.room)
    elif parcel.holds == "rules":
        parse_rules(unpacked_items(parcel.data, "rules"), handoff.terms.room)
    elif parcel.holds == "experience":
        parse_experience(unpacked_items(parcel.data, "experience"), handoff.terms.room)
    elif parcel.holds == "learner":
        model_versions.parse_versions(parcel.data, handoff.terms.room)
    else:
        check_series(parcel.data, parcel.holds, handoff.terms.room)


def _integrate(local: LocalPeer, handoff: Handoff) -> None:
    for parcel in handoff.parcels:
        if key := FOCUS_KEYS.get(parcel.holds):
            items = unpacked_items(parcel.data, parcel.holds)
            append_focus_entry(local, handoff, "incidents_in", **{key: items})
    append_parcels(local, handoff, handoff.parcels, 0)
    append_step(local, handoff, "resume")
    handoff.parcels = []
    local.record_claim(
        handoff.peer, "handoffs", True, f"it handed over {handoff.terms.room} intact"
    )


def _fail(local: LocalPeer, handoff: Handoff, problem: str) -> None:
    if advance(local, handoff, "failed"):
        handoff.problem, handoff.parcels = problem, []


def _acknowledge(local: LocalPeer, handoff: Handoff) -> None:
    local.send(
        handoff.peer,
        HandoffReceipt,
        id=handoff.terms.id,
        phase=handoff.phase,
        parcels=handoff.acknowledged,
        problem=handoff.problem,
    )
