"""Queues a handoff's entries for this deployment's own logs. Each is harmless if repeated."""

from typing import Any

from collective_services.peers.handoff.parcels import batch_of
from collective_services.peers.local_peer import LocalPeer
from collective_services.peers.protocol.messages import Parcel
from collective_services.peers.state.agent import PendingEntry
from collective_services.peers.state.handoff import Handoff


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
        numbered = [[first + n, p.holds, p.data] for n, p in enumerate(batch) if p.holds != "focus"]
        append_step(local, handoff, "take", parcels=numbered)
        parcels, first = parcels[len(batch) :], first + len(batch)
