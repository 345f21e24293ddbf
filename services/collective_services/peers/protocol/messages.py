"""Messages from one peer to another. The link may lose or repeat any of them."""

from enum import StrEnum
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter

from collective_ai.runtime.settings.peers import PEERS_MAX, PeerName, Room
from collective_services.peers.protocol.records import (
    Digest,
    Fraction,
    FrozenModel,
    Label,
    Offer,
    OfferEvidence,
    OfferNote,
    OperatorContext,
    ShortId,
    Signed,
    Text,
    Withdrawal,
)

RECORDS_PER_PEER_MAX = 4096
WANTS_MAX = 64
EVENT_TYPES_MAX = 64


class PeerMessage(Signed):
    to: PeerName


class Hello(PeerMessage):
    """The heartbeat, which also drives the sync of records."""

    kind: Literal["hello"] = "hello"
    inventory: Digest  # of the records that the sender has for the receiver
    listing: tuple[ShortId, ...] | None = Field(max_length=RECORDS_PER_PEER_MAX)  # if changed
    knows: Digest | None  # the receiver's inventory, as last listed
    wants: tuple[ShortId, ...] = Field(max_length=WANTS_MAX)
    trusts: dict[PeerName, Fraction] = Field(max_length=PEERS_MAX)


class CheckRequest(PeerMessage):
    """Names the offer only: a checker that was not sent the model by its issuer never sees it."""

    kind: Literal["check_request"] = "check_request"
    id: ShortId
    offer: Digest


class CheckInquiry(PeerMessage):
    """Asks for the status of an earlier request."""

    kind: Literal["check_inquiry"] = "check_inquiry"
    id: ShortId


CheckStatus: TypeAlias = Literal[
    "pending", "done", "never_seen", "conflict", "over_allowance", "cannot_check"
]


class CheckReply(PeerMessage):
    kind: Literal["check_reply"] = "check_reply"
    id: ShortId
    status: CheckStatus
    evidence: str | None = None  # an envelope, signed separately


class VoteRequest(PeerMessage):
    """Asks whether the receiver has an incident like this one."""

    kind: Literal["question"] = "question"
    id: ShortId
    room: Label
    event_types: tuple[Label, ...] = Field(max_length=EVENT_TYPES_MAX)
    is_silence: bool  # every series of the incident is missing data
    opened: float
    deadline: float
    context: OperatorContext | None = None


Extent: TypeAlias = Literal["local", "fleet_wide"]


class VoteReply(PeerMessage):
    kind: Literal["answer"] = "answer"
    id: ShortId
    decision: Extent | None
    confidence: Fraction
    reason: Text


class Phase(StrEnum):
    """Where one side of a handoff stands."""

    PROPOSED = "proposed"
    PREPARING = "preparing"
    PREPARED = "prepared"
    SENT = "sent"
    RECEIVED = "received"
    INTEGRATED = "integrated"
    ROLLED_BACK = "rolled_back"


HandoffReason: TypeAlias = Literal[
    "continuation", "escalation", "pause", "completion", "load_balance"
]


class Parcel(FrozenModel):
    """A piece of one service's state, or readings that came after the cut.

    `focus` holds open incidents, and `rules` holds silences, retirements and expectations.
    """

    holds: Literal["predictor", "comparator", "learner", "focus", "rules", "experience", "readings"]
    data: str


class HandoffTerms(FrozenModel):
    id: ShortId
    room: Room
    reason: HandoffReason
    release: Label
    began: float
    context: OperatorContext


class HandoffUpdate(PeerMessage):
    """The sender's side of a handoff, repeated until a receipt acknowledges it."""

    kind: Literal["handover"] = "handover"
    terms: HandoffTerms
    phase: Phase
    series: int = Field(ge=0)
    state_parcels: int | None  # how many hold state, once that is known; readings follow them
    first: int = Field(ge=0)
    parcels: tuple[Parcel, ...]


class HandoffReceipt(PeerMessage):
    kind: Literal["receipt"] = "receipt"
    id: ShortId
    phase: Phase
    parcels: int = Field(ge=0)  # how many are safely stored
    problem: Text | None = None


Payload: TypeAlias = (
    Offer
    | OfferEvidence
    | Withdrawal
    | OfferNote
    | Hello
    | CheckRequest
    | CheckInquiry
    | CheckReply
    | VoteRequest
    | VoteReply
    | HandoffUpdate
    | HandoffReceipt
)
PAYLOAD: TypeAdapter[Payload] = TypeAdapter(Annotated[Payload, Field(discriminator="kind")])
