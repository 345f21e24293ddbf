"""Which deployment judges a room, after the handoffs so far."""

from collective_ai.runtime.names import in_subtree
from collective_services.peers.protocol.records import FrozenModel


class RoomOwner(FrozenModel):
    """A subtree that was handed to the peer `to`, or to this deployment if that is None."""

    room: str
    to: str | None


def remote_owner(room: str, owners: tuple[RoomOwner, ...]) -> str | None:
    """The peer that judges a room, or None if it is judged here. The latest handoff applies."""
    return next((owner.to for owner in reversed(owners) if in_subtree(room, owner.room)), None)
