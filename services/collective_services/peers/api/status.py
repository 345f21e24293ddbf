"""Warnings for `status`: lost links, stuck handoffs, and which room to hand off under load."""

from collections.abc import Iterator, Mapping
from typing import Any

from collective_services.peers.handoff.owners import remote_owner
from collective_services.peers.handoff.phases import room_owners
from collective_services.peers.local_peer import LocalPeer, audience_of
from collective_services.peers.protocol.messages import Phase

NEARLY_FULL = 0.8
BEHIND_SECONDS = 60
REMEDY = "if that peer is gone for good, stop sharing the room with it"


class PartitionLoad:
    """Each partition's series count and lag, from its latest progress event."""

    def __init__(self, series_per_partition: int) -> None:
        self._series_max = series_per_partition
        self._partitions: dict[int, tuple[int, float]] = {}

    def note(self, progress: Mapping[str, Any], stored: float) -> None:
        """`stored` is when the event entered its log, so that a late reader sees no false lag."""
        self._partitions[progress["partition"]] = progress["series"], stored - progress["arrival"]

    def overload(self) -> str | None:
        """Why the deployment is overloaded, if it is."""
        if not self._partitions:
            return None
        series, lag = map(max, zip(*self._partitions.values(), strict=True))
        if series >= NEARLY_FULL * self._series_max:
            return f"a partition holds {series / self._series_max:.0%} of its series limit"
        return f"judging is {lag:.0f} s behind" if lag > BEHIND_SECONDS else None


def warnings(local: LocalPeer, load: PartitionLoad) -> Iterator[str]:
    for peer in local.settings.known:
        if local.is_fresh(peer) and not local.is_up(peer):
            yield f"peer {peer} is down: its hellos have stopped"
        elif not local.is_fresh(peer):
            yield f"peer {peer} has not been heard from: none of its offers is admitted meanwhile"
    for handoff in local.state.handoffs.values():
        room, peer = handoff.terms.room, handoff.peer
        is_overdue = local.now - handoff.history[-1][0] > local.settings.handoff_seconds
        if handoff.phase is Phase.RECEIVED and is_overdue:
            yield f"the handoff of {room} waits for {peer}, and nobody judges it: {REMEDY}"
        if handoff.phase is Phase.INTEGRATED and handoff.parcels and not local.is_up(peer):
            yield f"readings of {room} are waiting to be forwarded to {peer}: {REMEDY}"
        if handoff.readings_dropped:
            yield f"{handoff.readings_dropped} readings of {room} were dropped on the way to {peer}"
    if overload := load.overload():
        yield f"{overload}: {_recommendation(local)}"


def _recommendation(local: LocalPeer) -> str:
    """The largest shared room, to the most trusted peer that can be reached."""
    owners = room_owners(local)
    choices = [
        (series, local.trust_in(peer), room, peer)
        for room, series in local.state.survey.rooms.items()
        for peer in audience_of(room, local.settings)
        if series and local.is_up(peer) and not remote_owner(room, owners)
    ]
    if not choices:
        return "no shared room can be handed to a peer now"
    series, _, room, peer = max(choices)
    return f"hand over {series} series with `collective peers handoff {room} --to {peer}`"
