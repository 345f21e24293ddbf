"""Queues a handoff's entries for this deployment's own logs. Each is harmless if repeated."""

from typing import Any

from collective_services.peers.handoff.parcels import batch_of
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.messages import Parcel
from collective_services.peers.state.agent import PendingEntry
from collective_services.peers.state.handoff import Handoff

# The parcels that go to focus, and the key of their items in its log entry.
FOCUS_KEYS = {"rules": "rules", "experience": "experience", "focus": "incidents"}


def append_step(local: LocalPeer, handoff: Handoff, step: str, **more: Any) -> None:
    """Queue one of the `steps` for every partition."""
    body = {"command": "handoff", "step": step, "id": handoff.terms.id, "order": handoff.order}
    local.state.entries.append(PendingEntry(log="input", room=handoff.terms.room, body=body | more))


def append_focus_entry(local: LocalPeer, handoff: Handoff, kind: str, **more: Any) -> None:
    room = handoff.terms.room
    body = {"type": kind, "id": handoff.terms.id, "room": room, "peer": handoff.peer}
    local.state.entries.append(PendingEntry(log="results", room=room, body=body | more))


def append_parcels(local: LocalPeer, handoff: Handoff, parcels: list[Parcel], first: int) -> None:
    """Put parcels into this deployment's logs. Their numbers let a partition skip repeats."""
    while batch := batch_of(parcels):
        numbered = [
            [number, parcel.holds, parcel.data]
            for number, parcel in enumerate(batch, first)
            if parcel.holds not in FOCUS_KEYS
        ]
        append_step(local, handoff, "take", parcels=numbered)
        parcels, first = parcels[len(batch) :], first + len(batch)
