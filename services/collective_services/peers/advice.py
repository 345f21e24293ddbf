"""What `status` says about peers: lost links, stuck handoffs, and what to hand over."""

from collections.abc import Iterator, Mapping
from typing import Any

from collective_services.peers.handoff.commit import moves
from collective_services.peers.protocol.messages import Phase
from collective_services.peers.sharing.survey import judged_by
from collective_services.peers.site import Site, audience_of

NEARLY_FULL = 0.8
BEHIND_SECONDS = 60
WAY_OUT = "if that peer is gone for good, stop sharing the room with it"


class Load:
    """How hard this deployment is pressed, by its partitions' latest progress."""

    def __init__(self, series_per_partition: int) -> None:
        self._series_max = series_per_partition
        self._partitions: dict[int, tuple[int, float]] = {}

    def note(self, progress: Mapping[str, Any], stored: float) -> None:
        """`stored` is when the event entered its log, so that a late reader sees no false lag."""
        self._partitions[progress["partition"]] = progress["series"], stored - progress["arrival"]

    def strain(self) -> str | None:
        if not self._partitions:
            return None
        series, lag = map(max, zip(*self._partitions.values(), strict=True))
        if series >= NEARLY_FULL * self._series_max:
            return f"a partition holds {series / self._series_max:.0%} of its series limit"
        return f"judging is {lag:.0f} s behind" if lag > BEHIND_SECONDS else None


def warnings(site: Site, load: Load) -> Iterator[str]:
    for peer in site.settings.known:
        if not site.is_fresh(peer):
            yield f"peer {peer} has not been heard from: none of its offers is admitted meanwhile"
    for handoff in site.memory.handoffs.values():
        room, peer = handoff.terms.room, handoff.peer
        is_overdue = site.now - handoff.history[-1][0] > site.settings.handoff_seconds
        if handoff.phase is Phase.RECEIVED and is_overdue:
            yield f"the handoff of {room} waits for {peer}, and nobody judges it: {WAY_OUT}"
        if handoff.phase is Phase.INTEGRATED and handoff.parcels and not site.is_fresh(peer):
            yield f"readings of {room} are waiting to be forwarded to {peer}: {WAY_OUT}"
        if handoff.readings_dropped:
            yield f"{handoff.readings_dropped} readings of {room} were dropped waiting for {peer}"
    if strain := load.strain():
        yield f"{strain}: {_recommendation(site)}"


def _recommendation(site: Site) -> str:
    """The largest shared room, to the most trusted peer that can be reached."""
    moved = moves(site)
    choices = [
        (series, site.trust_in(peer), room, peer)
        for room, series in site.memory.survey.rooms.items()
        for peer in audience_of(room, site.settings)
        if series and site.is_fresh(peer) and not judged_by(room, moved)
    ]
    if not choices:
        return "no shared room can be handed to a peer now"
    series, _, room, peer = max(choices)
    return f"hand over {series} series with `collective peers handoff {room} --to {peer}`"
