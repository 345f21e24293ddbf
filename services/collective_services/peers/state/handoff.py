"""What the agent stores of a handoff."""

from typing import Literal

from pydantic import BaseModel

from collective_services.peers.protocol.messages import HandoffTerms, Parcel, Phase


class Handoff(BaseModel, extra="forbid"):
    terms: HandoffTerms
    peer: str
    role: Literal["sender", "receiver"]
    order: int = 0  # among this peer's handoffs; where rooms overlap, the later one applies
    phase: Phase = Phase.PROPOSED
    history: list[tuple[float, Phase]] = []
    problem: str | None = None
    peer_phase: Phase | None = None
    reported: set[str] = set()  # the stages and partitions that have reported
    cut_at: int | None = None  # the sequence in the results log by which every partition had cut
    last_sent: float = 0  # when the latest update was sent; 0 to send one at once
    heard: float = 0  # when its latest receipt was signed, by the receiver's clock
    series: int = 0
    series_free: int = 0  # how many more series the receiver can hold
    state_parcels: int | None = None  # how many parcels hold state; readings follow them
    parcels: list[Parcel] = []  # a sender's are its checkpoint, then unacknowledged readings
    first: int = 0  # the number of `parcels[0]`
    acknowledged: int = 0  # how many parcels the receiver has stored
    readings_dropped: int = 0
    readings_taken: dict[int, int] = {}  # by partition: the number of the next one to forward
    owes_acknowledgement: bool = False
    wants_repeat: bool = False
    last_acknowledged: float = 0
    reports_read: dict[int, int] = {}  # by partition, to compare with how many it has written
    released: float | None = None  # when forwarding stopped because the room was unshared
