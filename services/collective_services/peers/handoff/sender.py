"""The sender's side of a handoff."""

from typing import Any

from collective_ai.runtime.names import in_subtree
from collective_services.peers.handoff.commit import (
    AGE_SECONDS_MAX,
    ENDED,
    HANDOFFS_MAX,
    PARCELS_BYTES_MAX,
    RELEASE,
    advance,
    batch_of,
    bytes_held,
    command,
    moves,
    register,
    take_in,
    tell_focus,
    under_way,
)
from collective_services.peers.handoff.parcels import packed_items, unpacked_items
from collective_services.peers.protocol.messages import (
    HandoffReason,
    Handover,
    Parcel,
    Phase,
    Receipt,
    Terms,
)
from collective_services.peers.protocol.records import Context
from collective_services.peers.sharing.survey import judged_by
from collective_services.peers.site import CONTEXT_TRUST_MIN, Site, audience_of, short_id
from collective_services.peers.state import Handoff

STAGES = 2  # the predictor and the comparator each report their cut
REPEAT_SECONDS = 1.0
SMALL_PARCEL_BYTES = 8 * 1024


def begin(site: Site, room: str, peer: str, reason: HandoffReason, context: Context) -> Handoff:
    if not room:
        raise ValueError("a handoff needs a room")
    if peer not in audience_of(room, site.settings):
        raise ValueError(f"{room} is not shared with {peer}: see peers.known.{peer}.share")
    if not site.may_have(peer, "handoff"):
        raise ValueError(
            f"a handoff needs a trust of {CONTEXT_TRUST_MIN['handoff']}, and {peer} has "
            f"{site.trust_in(peer):.2f}: it can earn more, or `collective peers vouch {peer}`"
        )
    if len(site.memory.handoffs) >= HANDOFFS_MAX:
        raise ValueError(f"a peer keeps at most {HANDOFFS_MAX} handoffs")
    if other := under_way(site, room):
        raise ValueError(f"a handoff of {other} is under way")
    moved = moves(site)
    for part in (room, *(move.room for move in moved if in_subtree(move.room, room))):
        if away := judged_by(part, moved):
            raise ValueError(f"{part} has been handed to {away}")
    terms = Terms(
        id=short_id(site.name, room, site.now, site.memory.last_order),
        room=room,
        reason=reason,
        release=RELEASE,
        began=site.now,
        context=context.model_copy(update={"path": (site.name,)}),
    )
    handoff = Handoff(terms=terms, peer=peer, role="sender")
    register(site, handoff)
    return handoff


def cancel(site: Site, handoff: Handoff, problem: str) -> None:
    """Roll back; during the cut, as soon as the checkpoint is whole."""
    if handoff.role != "sender" or handoff.phase in (Phase.RECEIVED, *ENDED):
        raise ValueError(f"only its sender can roll a handoff back, before it is {Phase.RECEIVED}")
    handoff.problem = problem


def on_report(site: Site, handoff: Handoff, report: dict[str, Any], sequence: int) -> None:
    """A partition's word on the cut."""
    if handoff.phase is not Phase.PREPARING:
        return
    if "parcel" in report:
        handoff.parcels.append(Parcel(holds=report["stage"], data=report["parcel"]))
    elif "cut" in report:
        handoff.reported.add(f"{report['stage']}.{report['partition']}")
        handoff.series += report["cut"] if report["stage"] == "predictor" else 0
        if len(handoff.reported) == STAGES * site.partitions:
            handoff.cut_at = sequence


def on_the_rest(site: Site, handoff: Handoff, incidents: list[Any], versions: list[Any]) -> None:
    """The room's open incidents as of the cut, and its series' model versions."""
    if advance(site, handoff, "cut"):
        handoff.parcels += [Parcel(holds="focus", data=data) for data in packed_items(incidents)]
        handoff.parcels += [Parcel(holds="learner", data=data) for data in packed_items(versions)]
        handoff.state_parcels = len(handoff.parcels)
        if not handoff.series:
            handoff.problem = f"there are no series in {handoff.terms.room}"
        elif bytes_held(handoff) > PARCELS_BYTES_MAX:
            handoff.problem = "its state is over 64 MiB: hand over smaller rooms"


def on_no_answer(site: Site, handoff: Handoff, cause: str) -> None:
    """They are asked until the handoff is overdue; then the room must be judged here again."""
    if handoff.problem or site.now > handoff.terms.began + site.settings.handoff_seconds:
        on_the_rest(site, handoff, [], [])
        handoff.problem = f"it could not be prepared: {cause}"


def on_readings(handoff: Handoff, readings: list[Any]) -> None:
    if bytes_held(handoff) > PARCELS_BYTES_MAX:
        handoff.readings_dropped += len(readings)
        return
    if not handoff.parcels:
        handoff.said = 0
    # A parcel behind the next batch has never been sent, so it can grow: an outage leaves few.
    is_unsent = len(handoff.parcels) > len(batch_of(handoff.parcels))
    if is_unsent and len(handoff.parcels[-1].data) < SMALL_PARCEL_BYTES:
        readings = unpacked_items(handoff.parcels.pop().data) + readings
    handoff.parcels += [Parcel(holds="readings", data=data) for data in packed_items(readings)]


def on_receipt(site: Site, receipt: Receipt) -> None:
    handoff = site.memory.handoffs.get(receipt.id)
    if handoff is None or (handoff.role, handoff.peer) != ("sender", receipt.issuer):
        return
    if receipt.phase is Phase.ROLLED_BACK and receipt.issued < handoff.heard:
        return  # A refusal from before the receiver changed its mind.
    handoff.heard = max(handoff.heard, receipt.issued)
    if handoff.peer_phase not in ENDED:
        handoff.peer_phase = receipt.phase
    if handoff.acknowledged < receipt.parcels <= handoff.first + len(handoff.parcels):
        handoff.acknowledged, handoff.said = receipt.parcels, 0
    if receipt.phase is Phase.ROLLED_BACK:
        handoff.problem = handoff.problem or f"{handoff.peer} refused: {receipt.problem}"
        _roll_back(site, handoff)
    elif receipt.phase is Phase.INTEGRATED:
        _let_go(site, handoff)
    elif handoff.problem is None:
        if receipt.phase is Phase.PREPARED and advance(site, handoff, "ready"):
            command(site, handoff, "cut")
        elif receipt.phase is Phase.RECEIVED:
            advance(site, handoff, "stored")


def tick(site: Site, handoff: Handoff) -> None:
    if handoff.peer not in audience_of(handoff.terms.room, site.settings):
        handoff.problem = handoff.problem or f"it is no longer shared with {handoff.peer}"
        _roll_back(site, handoff)
    if handoff.phase is Phase.ROLLED_BACK:
        _take_back(site, handoff)  # Readings that were already on their way out.
    if handoff.phase not in (Phase.RECEIVED, *ENDED):
        if site.now > handoff.terms.began + min(site.settings.handoff_seconds, AGE_SECONDS_MAX):
            handoff.problem = handoff.problem or f"{handoff.peer} had not received it in time"
        if handoff.problem:
            _roll_back(site, handoff)
    advance(site, handoff, "sending")
    is_settled = handoff.phase in ENDED and handoff.peer_phase in ENDED and not handoff.parcels
    pause = REPEAT_SECONDS if site.is_fresh(handoff.peer) else site.settings.hello_seconds
    if is_settled or handoff.phase is Phase.PREPARING or site.now - handoff.said < pause:
        return
    handoff.said = site.now
    waiting = handoff.parcels[handoff.acknowledged - handoff.first :]
    site.say(
        handoff.peer,
        Handover,
        terms=handoff.terms,
        phase=handoff.phase,
        series=handoff.series,
        state_parcels=handoff.state_parcels,
        first=handoff.acknowledged,
        parcels=batch_of(waiting),
    )


def _let_go(site: Site, handoff: Handoff) -> None:
    if advance(site, handoff, "integrated"):
        command(site, handoff, "forward")
        tell_focus(site, handoff, "incidents_out")
        site.judge(handoff.peer, "handoffs", True, f"it took over {handoff.terms.room}")
    if handoff.phase is Phase.INTEGRATED:
        del handoff.parcels[: handoff.acknowledged - handoff.first]
        handoff.first = handoff.acknowledged


def _roll_back(site: Site, handoff: Handoff) -> None:
    """After integration there is no checkpoint any more, and the room's series start afresh."""
    phase = handoff.phase
    if not advance(site, handoff, "failed") or phase is Phase.PROPOSED:
        return
    if phase is not Phase.INTEGRATED:
        # The learner kept its own versions, and may have newer ones by now.
        handoff.parcels = [parcel for parcel in handoff.parcels if parcel.holds != "learner"]
        _take_back(site, handoff)
    command(site, handoff, "resume")


def _take_back(site: Site, handoff: Handoff) -> None:
    take_in(site, handoff, handoff.parcels, handoff.first)
    handoff.first = handoff.acknowledged = handoff.first + len(handoff.parcels)
    handoff.parcels = []
