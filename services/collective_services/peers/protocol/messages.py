"""What one peer says to another. The link may lose or repeat any of it."""

from enum import StrEnum
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter

from collective_ai.runtime.settings.peers import PEERS_MAX, PeerName, Room
from collective_services.peers.protocol.records import (
    Context,
    Digest,
    Evidence,
    Fraction,
    Label,
    Note,
    Offer,
    Plain,
    ShortId,
    Signed,
    Text,
    Withdrawal,
)

RECORDS_PER_PEER_MAX = 4096
WANTS_MAX = 64
EVENT_TYPES_MAX = 64


class Message(Signed):
    to: PeerName


class Hello(Message):
    kind: Literal["hello"] = "hello"
    inventory: Digest  # of the records that the sender has for the receiver
    listing: tuple[ShortId, ...] | None = Field(max_length=RECORDS_PER_PEER_MAX)  # if it is news
    knows: Digest | None  # the receiver's inventory, as last listed
    wants: tuple[ShortId, ...] = Field(max_length=WANTS_MAX)
    trusts: dict[PeerName, Fraction] = Field(max_length=PEERS_MAX)


class CheckRequest(Message):
    """Names the offer only: a checker that was not sent the model by its issuer never sees it."""

    kind: Literal["check_request"] = "check_request"
    id: ShortId
    offer: Digest


class CheckInquiry(Message):
    kind: Literal["check_inquiry"] = "check_inquiry"
    id: ShortId


CheckStatus: TypeAlias = Literal[
    "pending", "done", "never_seen", "conflict", "over_allowance", "cannot_check"
]


class CheckReply(Message):
    kind: Literal["check_reply"] = "check_reply"
    id: ShortId
    status: CheckStatus
    evidence: str | None = None  # its own envelope


class Question(Message):
    """Do you see this too?"""

    kind: Literal["question"] = "question"
    id: ShortId
    room: Label
    event_types: tuple[Label, ...] = Field(max_length=EVENT_TYPES_MAX)
    is_silence: bool
    opened: float
    deadline: float
    context: Context | None = None


Extent: TypeAlias = Literal["local", "fleet_wide"]


class Answer(Message):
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


class Parcel(Plain):
    """A piece of one service's state, or readings that came after the cut."""

    holds: Literal["predictor", "comparator", "learner", "focus", "readings"]
    data: str


class Terms(Plain):
    id: ShortId
    room: Room
    reason: HandoffReason
    release: Label
    began: float
    context: Context


class Handover(Message):
    """The sender's side of a handoff, said again until the receiver has caught up with it."""

    kind: Literal["handover"] = "handover"
    terms: Terms
    phase: Phase
    series: int = Field(ge=0)
    state_parcels: int | None  # how many hold state, once that is known; readings follow them
    first: int = Field(ge=0)
    parcels: tuple[Parcel, ...]


class Receipt(Message):
    kind: Literal["receipt"] = "receipt"
    id: ShortId
    phase: Phase
    parcels: int = Field(ge=0)  # how many are safely stored
    problem: Text | None = None


Payload: TypeAlias = (
    Offer
    | Evidence
    | Withdrawal
    | Note
    | Hello
    | CheckRequest
    | CheckInquiry
    | CheckReply
    | Question
    | Answer
    | Handover
    | Receipt
)
PAYLOAD: TypeAdapter[Payload] = TypeAdapter(Annotated[Payload, Field(discriminator="kind")])
