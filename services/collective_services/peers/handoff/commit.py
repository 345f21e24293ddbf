"""Moving a room's subtree to another peer, as a two-phase commit that the sender decides.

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
the commit. Each side says where it stands until the other has caught up, and every entry in a log
is harmless the second time, so either side may be killed at any step.
"""

from importlib.metadata import version
from typing import Any, Literal

from collective_ai.runtime.names import in_subtree
from collective_services.peers.protocol.messages import Parcel, Phase
from collective_services.peers.sharing.survey import Move
from collective_services.peers.site import Site
from collective_services.peers.state import Entry, Handoff

RELEASE = version("collective-ai")  # State is laid out as one release lays it out.
HANDOFFS_MAX = 64
AGE_SECONDS_MAX = 2 * 3600
BATCH_BYTES_MAX = 160 * 1024  # signed, this still fits an envelope
PARCELS_BYTES_MAX = 64 * 2**20

Role = Literal["sender", "receiver"]
News = Literal["ready", "cut", "sending", "stored", "committed", "integrated", "failed"]

# A pair that is not here changes nothing.
LIFE: dict[Role, dict[tuple[Phase, News], Phase]] = {
    "sender": {
        (Phase.PROPOSED, "ready"): Phase.PREPARING,
        (Phase.PREPARING, "cut"): Phase.PREPARED,
        (Phase.PREPARED, "sending"): Phase.SENT,
        (Phase.SENT, "stored"): Phase.RECEIVED,
        (Phase.RECEIVED, "integrated"): Phase.INTEGRATED,
        (Phase.PROPOSED, "failed"): Phase.ROLLED_BACK,
        (Phase.PREPARED, "failed"): Phase.ROLLED_BACK,
        (Phase.SENT, "failed"): Phase.ROLLED_BACK,
        (Phase.RECEIVED, "failed"): Phase.ROLLED_BACK,  # these two only if the receiver has lost
        (Phase.INTEGRATED, "failed"): Phase.ROLLED_BACK,  # it, or the room is no longer shared
    },
    "receiver": {
        (Phase.PROPOSED, "ready"): Phase.PREPARED,
        (Phase.PREPARED, "stored"): Phase.RECEIVED,
        (Phase.RECEIVED, "committed"): Phase.INTEGRATED,
        (Phase.PROPOSED, "failed"): Phase.ROLLED_BACK,
        (Phase.PREPARED, "failed"): Phase.ROLLED_BACK,
        (Phase.RECEIVED, "failed"): Phase.ROLLED_BACK,  # only on the sender's word
    },
}
ENDED = (Phase.INTEGRATED, Phase.ROLLED_BACK)


def advance(site: Site, handoff: Handoff, news: News) -> bool:
    """Apply `LIFE`, and say whether the phase changed."""
    phase = LIFE[handoff.role].get((handoff.phase, news))
    if phase:
        handoff.phase, handoff.said = phase, 0
        handoff.history.append((site.now, phase))
    return phase is not None


def register(site: Site, handoff: Handoff) -> None:
    memory = site.memory
    # It follows the clock, so that it still rises after this peer has lost its state.
    memory.last_order = handoff.order = max(memory.last_order + 1, int(site.now))
    handoff.history.append((site.now, handoff.phase))
    memory.handoffs[handoff.terms.id] = handoff


def moves(site: Site) -> tuple[Move, ...]:
    """The handoffs in force, earliest first."""
    return tuple(
        Move(room=handoff.terms.room, to=handoff.peer if handoff.role == "sender" else None)
        for handoff in sorted(site.memory.handoffs.values(), key=lambda each: each.order)
        if handoff.phase is Phase.INTEGRATED
    )


def under_way(site: Site, room: str) -> str | None:
    """The room of an unfinished handoff that overlaps this one."""
    rooms = (each.terms.room for each in site.memory.handoffs.values() if each.phase not in ENDED)
    return next((r for r in rooms if in_subtree(room, r) or in_subtree(r, room)), None)


def forget_the_undone(site: Site) -> None:
    """A handoff that was rolled back or reversed can go, once a repeat would be too old."""
    handoffs = list(site.memory.handoffs.values())
    for handoff in handoffs:
        is_reversed = not handoff.parcels and any(_reverses(later, handoff) for later in handoffs)
        is_undone = handoff.phase is Phase.ROLLED_BACK or is_reversed
        if is_undone and site.now > handoff.history[-1][0] + AGE_SECONDS_MAX:
            del site.memory.handoffs[handoff.terms.id]


def _reverses(later: Handoff, earlier: Handoff) -> bool:
    return (
        later.order > earlier.order
        and later.phase is earlier.phase is Phase.INTEGRATED
        and later.peer == earlier.peer
        and later.role != earlier.role
        and in_subtree(earlier.terms.room, later.terms.room)
    )


def command(site: Site, handoff: Handoff, step: str, **more: Any) -> None:
    """A step for every partition: see `collective_ai.handover`."""
    body = {"command": "handoff", "step": step, "id": handoff.terms.id, "order": handoff.order}
    site.memory.entries.append(Entry(log="input", room=handoff.terms.room, body=body | more))


def tell_focus(site: Site, handoff: Handoff, kind: str, **more: Any) -> None:
    room = handoff.terms.room
    body = {"type": kind, "id": handoff.terms.id, "room": room, "peer": handoff.peer}
    site.memory.entries.append(Entry(log="results", room=room, body=body | more))


def take_in(site: Site, handoff: Handoff, parcels: list[Parcel], first: int) -> None:
    """Put parcels into this deployment's logs. Their numbers let a partition skip repeats."""
    while batch := batch_of(parcels):
        numbered = [[first + n, p.holds, p.data] for n, p in enumerate(batch) if p.holds != "focus"]
        command(site, handoff, "take", parcels=numbered)
        parcels, first = parcels[len(batch) :], first + len(batch)


def batch_of(parcels: list[Parcel]) -> list[Parcel]:
    """As many from the front as fit one message, and at least one."""
    size = 0
    for count, parcel in enumerate(parcels):
        size += len(parcel.data) + 64
        if size > BATCH_BYTES_MAX:
            return parcels[: max(count, 1)]
    return parcels[:]


def bytes_held(handoff: Handoff) -> int:
    return sum(len(parcel.data) for parcel in handoff.parcels)
