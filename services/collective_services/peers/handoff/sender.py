"""The sender's side of a handoff."""

from typing import Any

from collective_ai.runtime.names import in_subtree
from collective_services.peers.handoff import forwarding
from collective_services.peers.handoff.entries import (
    FOCUS_KEYS,
    append_focus_entry,
    append_parcels,
    append_step,
)
from collective_services.peers.handoff.owners import remote_owner
from collective_services.peers.handoff.parcels import (
    PARCELS_BYTES_MAX,
    batch_of,
    packed_items,
    unpacked_items,
)
from collective_services.peers.handoff.phases import (
    AGE_SECONDS_MAX,
    ENDED,
    HANDOFFS_MAX,
    RELEASE,
    advance,
    is_reversed,
    parcel_bytes,
    register,
    room_owners,
    unfinished_overlap,
)
from collective_services.peers.local_peer import CONTEXT_TRUST_MIN, LocalPeer, audience_of, short_id
from collective_services.peers.protocol.messages import (
    HandoffReason,
    HandoffReceipt,
    HandoffTerms,
    HandoffUpdate,
    Parcel,
    Phase,
)
from collective_services.peers.protocol.records import OperatorContext
from collective_services.peers.state.handoff import Handoff

STAGES = 2  # the predictor and the comparator each report their cut
REPEAT_SECONDS = 1.0
SMALL_PARCEL_BYTES = 8 * 1024


def begin(
    local: LocalPeer, room: str, peer: str, reason: HandoffReason, context: OperatorContext
) -> Handoff:
    if not room:
        raise ValueError("a handoff needs a room")
    if peer not in audience_of(room, local.settings):
        raise ValueError(f"{room} is not shared with {peer}: see peers.known.{peer}.share")
    if not local.may_receive_context(peer, "handoff"):
        raise ValueError(
            f"a handoff needs a trust of {CONTEXT_TRUST_MIN['handoff']}, and {peer} has "
            f"{local.trust_in(peer):.2f}: it can earn more, or `collective peers vouch {peer}`"
        )
    if len(local.state.handoffs) >= HANDOFFS_MAX:
        raise ValueError(f"a peer keeps at most {HANDOFFS_MAX} handoffs")
    if other := unfinished_overlap(local, room):
        raise ValueError(f"a handoff of {other} is under way")
    owners = room_owners(local)
    for part in (room, *(owner.room for owner in owners if in_subtree(owner.room, room))):
        if away := remote_owner(part, owners):
            raise ValueError(f"{part} has been handed to {away}")
    if not local.is_up(peer):
        raise ValueError(f"{peer} is down: see `collective peers list`")
    terms = HandoffTerms(
        id=short_id(local.name, room, local.now, local.state.last_order),
        room=room,
        reason=reason,
        release=RELEASE,
        began=local.now,
        context=context.model_copy(update={"path": (local.name,)}),
    )
    handoff = Handoff(terms=terms, peer=peer, role="sender")
    register(local, handoff)
    return handoff


def cancel(local: LocalPeer, handoff: Handoff, problem: str) -> None:
    """Have the next `tick` roll back. During the cut, that waits until the cut is complete."""
    if handoff.role != "sender" or handoff.phase in (Phase.RECEIVED, *ENDED):
        raise ValueError(f"only its sender can roll a handoff back, before it is {Phase.RECEIVED}")
    handoff.problem = problem


def on_report(local: LocalPeer, handoff: Handoff, report: dict[str, Any], sequence: int) -> None:
    """A partition's report on the `cut` step."""
    if handoff.phase is not Phase.PREPARING:
        return
    if "parcel" in report:
        handoff.parcels.append(Parcel(holds=report["stage"], data=report["parcel"]))
    elif "cut" in report:
        handoff.reported.add(f"{report['stage']}.{report['partition']}")
        handoff.series += report["cut"] if report["stage"] == "predictor" else 0
        if len(handoff.reported) == STAGES * local.partitions:
            handoff.cut_at = sequence


def on_reports_lost(handoff: Handoff, sequence: int) -> None:
    """The results log was trimmed past reports that the agent had not read."""
    if handoff.phase is Phase.PREPARING:
        handoff.problem = "part of its state was lost while the learner was down"
        handoff.cut_at = sequence  # The missing reports will never come.
    else:
        handoff.wants_repeat = True


def finish_preparing(
    local: LocalPeer, handoff: Handoff, from_focus: dict[str, list[Any]], versions: list[Any]
) -> None:
    """Add what focus holds of the room as of the cut, and its series' model versions."""
    if advance(local, handoff, "cut"):
        items = {holds: from_focus.get(key, []) for holds, key in FOCUS_KEYS.items()}
        for holds, listed in (items | {"learner": versions}).items():
            handoff.parcels += [
                Parcel(holds=holds, data=data) for data in packed_items(listed, holds)
            ]
        handoff.state_parcels = len(handoff.parcels)
        if handoff.problem:
            return
        if not handoff.series:
            handoff.problem = f"there are no series in {handoff.terms.room}"
        elif parcel_bytes(handoff) > PARCELS_BYTES_MAX:
            handoff.problem = "its state is over 64 MiB: hand over smaller rooms"


def on_prepare_error(local: LocalPeer, handoff: Handoff, cause: str) -> None:
    """Focus or the learner did not reply. Retry until the handoff is overdue, then roll back."""
    if handoff.problem or local.now > handoff.terms.began + local.settings.handoff_seconds:
        finish_preparing(local, handoff, {}, [])
        handoff.problem = f"it could not be prepared: {cause}"


def on_readings(handoff: Handoff, readings: list[Any]) -> None:
    """Queue readings to forward to the receiver."""
    if parcel_bytes(handoff) > PARCELS_BYTES_MAX:
        handoff.readings_dropped += len(readings)
        return
    if not handoff.parcels:
        handoff.last_sent = 0
    # A parcel behind the next batch is unsent, so add to it: an outage then leaves few parcels.
    is_unsent = len(handoff.parcels) > len(batch_of(handoff.parcels))
    if is_unsent and len(handoff.parcels[-1].data) < SMALL_PARCEL_BYTES:
        readings = unpacked_items(handoff.parcels.pop().data) + readings
    handoff.parcels += [Parcel(holds="readings", data=data) for data in packed_items(readings)]


def on_receipt(local: LocalPeer, receipt: HandoffReceipt) -> None:
    handoff = local.state.handoffs.get(receipt.id)
    if handoff is None or (handoff.role, handoff.peer) != ("sender", receipt.issuer):
        return
    if receipt.phase is Phase.ROLLED_BACK and receipt.issued < handoff.heard:
        return  # A delayed refusal, from before the receiver accepted.
    handoff.heard = max(handoff.heard, receipt.issued)
    if handoff.peer_phase not in ENDED:
        handoff.peer_phase = receipt.phase
    if handoff.acknowledged < receipt.parcels <= handoff.first + len(handoff.parcels):
        handoff.acknowledged, handoff.last_sent = receipt.parcels, 0
    if receipt.phase is Phase.ROLLED_BACK:
        handoff.problem = handoff.problem or f"{handoff.peer} refused: {receipt.problem}"
        _roll_back(local, handoff)
    elif receipt.phase is Phase.INTEGRATED:
        _complete(local, handoff)
    elif handoff.problem is None:
        if receipt.phase is Phase.PREPARED and advance(local, handoff, "ready"):
            append_step(local, handoff, "cut")
        elif receipt.phase is Phase.RECEIVED:
            advance(local, handoff, "stored")


def tick(local: LocalPeer, handoff: Handoff) -> None:
    forwarding.tick(local, handoff)
    if handoff.peer not in audience_of(handoff.terms.room, local.settings):
        _on_unshared(local, handoff)
    if handoff.phase is Phase.ROLLED_BACK or handoff.released is not None:
        _reimport_parcels(local, handoff)  # Readings forwarded before `resume` took effect.
    if handoff.phase not in (Phase.RECEIVED, *ENDED):
        if local.now > handoff.terms.began + min(local.settings.handoff_seconds, AGE_SECONDS_MAX):
            handoff.problem = handoff.problem or f"{handoff.peer} had not received it in time"
        if handoff.problem:
            _roll_back(local, handoff)
    advance(local, handoff, "sending")
    is_settled = handoff.phase in ENDED and handoff.peer_phase in ENDED and not handoff.parcels
    pause = REPEAT_SECONDS if local.is_up(handoff.peer) else local.settings.hello_seconds
    if is_settled or handoff.phase is Phase.PREPARING or local.now - handoff.last_sent < pause:
        return
    handoff.last_sent = local.now
    waiting = handoff.parcels[handoff.acknowledged - handoff.first :]
    local.send(
        handoff.peer,
        HandoffUpdate,
        terms=handoff.terms,
        phase=handoff.phase,
        series=handoff.series,
        state_parcels=handoff.state_parcels,
        first=handoff.acknowledged,
        parcels=batch_of(waiting),
    )


def _on_unshared(local: LocalPeer, handoff: Handoff) -> None:
    """Judge the room here again. A handoff that delivered everything stays `integrated`."""
    if handoff.released is not None or handoff.phase is Phase.ROLLED_BACK:
        return
    if handoff.phase is Phase.INTEGRATED and (not handoff.parcels or is_reversed(local, handoff)):
        handoff.released = local.now
        append_step(local, handoff, "resume")
    else:
        handoff.problem = handoff.problem or f"it is no longer shared with {handoff.peer}"
        _roll_back(local, handoff)


def _complete(local: LocalPeer, handoff: Handoff) -> None:
    if advance(local, handoff, "integrated"):
        append_step(local, handoff, "forward")
        append_focus_entry(local, handoff, "incidents_out")
        local.record_claim(handoff.peer, "handoffs", True, f"it took over {handoff.terms.room}")
    if handoff.phase is Phase.INTEGRATED:
        del handoff.parcels[: handoff.acknowledged - handoff.first]
        handoff.first = handoff.acknowledged


def _roll_back(local: LocalPeer, handoff: Handoff) -> None:
    """After integration there is no checkpoint any more, and the room's series start afresh."""
    phase = handoff.phase
    if not advance(local, handoff, "failed") or phase is Phase.PROPOSED:
        return
    if phase is not Phase.INTEGRATED:
        # The learner kept its own versions, and may have newer ones by now.
        handoff.parcels = [parcel for parcel in handoff.parcels if parcel.holds != "learner"]
        _reimport_parcels(local, handoff)
    append_step(local, handoff, "resume")


def _reimport_parcels(local: LocalPeer, handoff: Handoff) -> None:
    append_parcels(local, handoff, handoff.parcels, handoff.first)
    handoff.first = handoff.acknowledged = handoff.first + len(handoff.parcels)
    handoff.parcels = []
