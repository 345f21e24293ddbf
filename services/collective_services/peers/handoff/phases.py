"""The phases of a handoff: a two-phase commit that the sender coordinates.

    sender                                         receiver
    proposed    --- may I? ----------------------> proposed: is the room free here?
    preparing   <-- yes -------------------------- prepared
      every partition cuts the room out, and holds its later readings
    prepared, sent --- state --------------------> stored, not yet used
    received    <-- all stored ------------------- received
      the commit: from here on the sender cannot roll back by itself
                --- go ahead --------------------> imports the state
    integrated  <-- done ------------------------- integrated
      held and later readings are forwarded, and judged there

Until `integrated` the sender keeps what it cut out. That is its checkpoint: a rollback imports it
again and judges the held readings. The receiver's checkpoint is its live state, untouched before
the commit. Each side repeats its phase until the other acknowledges it, and every log entry is
idempotent, so either side may be killed at any step.
"""

from importlib.metadata import version
from typing import Literal

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.state.migrations import STATE_FORMAT
from collective_services.peers.handoff.owners import RoomOwner, remote_owner
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.messages import Phase
from collective_services.peers.state.handoff import Handoff

_FORMAT_MARK = "+format."  # absent from the releases that wrote format 1
RELEASE = f"{version('collective-ai')}{_FORMAT_MARK}{STATE_FORMAT}"
HANDOFFS_MAX = 64
AGE_SECONDS_MAX = 2 * 3600

Role = Literal["sender", "receiver"]
PhaseEvent = Literal["ready", "cut", "sending", "stored", "committed", "integrated", "failed"]

# A pair that is not here changes nothing.
TRANSITIONS: dict[Role, dict[tuple[Phase, PhaseEvent], Phase]] = {
    "sender": {
        (Phase.PROPOSED, "ready"): Phase.PREPARING,
        (Phase.PREPARING, "cut"): Phase.PREPARED,
        (Phase.PREPARED, "sending"): Phase.SENT,
        (Phase.SENT, "stored"): Phase.RECEIVED,
        (Phase.RECEIVED, "integrated"): Phase.INTEGRATED,
        (Phase.PROPOSED, "failed"): Phase.ROLLED_BACK,
        (Phase.PREPARED, "failed"): Phase.ROLLED_BACK,
        (Phase.SENT, "failed"): Phase.ROLLED_BACK,
        # These two only if the receiver has lost the room, or is unshared with work waiting.
        (Phase.RECEIVED, "failed"): Phase.ROLLED_BACK,
        (Phase.INTEGRATED, "failed"): Phase.ROLLED_BACK,
    },
    "receiver": {
        (Phase.PROPOSED, "ready"): Phase.PREPARED,
        (Phase.PREPARED, "stored"): Phase.RECEIVED,
        (Phase.RECEIVED, "committed"): Phase.INTEGRATED,
        (Phase.PROPOSED, "failed"): Phase.ROLLED_BACK,
        (Phase.PREPARED, "failed"): Phase.ROLLED_BACK,
        (Phase.RECEIVED, "failed"): Phase.ROLLED_BACK,  # only if the sender says so
    },
}
ENDED = (Phase.INTEGRATED, Phase.ROLLED_BACK)


def advance(local: LocalPeer, handoff: Handoff, event: PhaseEvent) -> bool:
    """Apply `TRANSITIONS`, and say whether the phase changed."""
    phase = TRANSITIONS[handoff.role].get((handoff.phase, event))
    if phase:
        handoff.phase, handoff.last_sent = phase, 0
        handoff.history.append((local.now, phase))
    return phase is not None


def register(local: LocalPeer, handoff: Handoff) -> None:
    state = local.state
    # The order follows the clock, so that it still rises after this peer has lost its state.
    state.last_order = handoff.order = max(state.last_order + 1, int(local.now))
    handoff.history.append((local.now, handoff.phase))
    state.handoffs[handoff.terms.id] = handoff


def room_owners(local: LocalPeer) -> tuple[RoomOwner, ...]:
    """The handoffs in force, earliest first."""
    return tuple(
        RoomOwner(room=handoff.terms.room, to=handoff.peer if handoff.role == "sender" else None)
        for handoff in sorted(local.state.handoffs.values(), key=lambda each: each.order)
        if handoff.phase is Phase.INTEGRATED and handoff.released is None
    )


def has_left(local: LocalPeer, room: str) -> bool:
    """Whether a peer judges the room, or may do: it imports before it tells the sender so."""
    committed = (
        each.terms.room
        for each in local.state.handoffs.values()
        if each.role == "sender" and each.phase is Phase.RECEIVED
    )
    is_leaving = any(in_subtree(room, root) for root in committed)
    return is_leaving or remote_owner(room, room_owners(local)) is not None


def unfinished_overlap(local: LocalPeer, room: str) -> str | None:
    """The room of an unfinished handoff that overlaps this one."""
    rooms = (each.terms.room for each in local.state.handoffs.values() if each.phase not in ENDED)
    return next((r for r in rooms if in_subtree(room, r) or in_subtree(r, room)), None)


def drop_undone(local: LocalPeer) -> None:
    """Forget the handoffs that are no longer in force, once a replayed update would be too old."""
    for handoff in list(local.state.handoffs.values()):
        is_over = handoff.released is not None or is_reversed(local, handoff)
        is_undone = handoff.phase is Phase.ROLLED_BACK or (is_over and not handoff.parcels)
        if is_undone and local.now > (handoff.released or handoff.history[-1][0]) + AGE_SECONDS_MAX:
            del local.state.handoffs[handoff.terms.id]


def is_reversed(local: LocalPeer, handoff: Handoff) -> bool:
    """Whether the room has since been handed back."""
    return any(_reverses(later, handoff) for later in local.state.handoffs.values())


def _reverses(later: Handoff, earlier: Handoff) -> bool:
    return (
        later.order > earlier.order
        and later.phase is earlier.phase is Phase.INTEGRATED
        and later.peer == earlier.peer
        and later.role != earlier.role
        and in_subtree(earlier.terms.room, later.terms.room)
    )


def parcel_bytes(handoff: Handoff) -> int:
    return sum(len(parcel.data) for parcel in handoff.parcels)


def can_read(release: str) -> bool:
    """Whether the state that a peer of that release sends can be converted to this one's."""
    stored_format = release.partition(_FORMAT_MARK)[2] or "1"
    return stored_format in map(str, range(1, STATE_FORMAT + 1))
