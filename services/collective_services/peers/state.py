"""Everything that the agent remembers, as plain data."""

from typing import Any, Literal

from pydantic import BaseModel

from collective_services.peers.protocol.messages import (
    Answer,
    CheckStatus,
    Parcel,
    Phase,
    Question,
    Terms,
)
from collective_services.peers.protocol.records import Record, Scope
from collective_services.peers.sharing.policy import Ruling
from collective_services.peers.sharing.survey import Survey


class Held(BaseModel):
    """A record that exists. That says nothing of whether it is checked or admitted."""

    record: Record
    key: str  # the public key that signed it
    envelope: str | None = None  # kept for this peer's own records only
    audience: set[str] = set()  # who may be sent it, or has been
    held_up: bool | None = None  # how it has moved its issuer's trust


class Contact(BaseModel):
    greeted: float = 0  # when its latest hello was signed
    heard: float | None = None  # when it last spoke, with nothing of its own left to fetch
    inventory: str | None = None
    listing: set[str] = set()
    missing: set[str] = set()
    knows: str | None = None
    allowance_day: int = 0
    checks_granted: int = 0


class Decision(BaseModel):
    ruling: Ruling
    policy: str
    inputs: str  # a digest of the facts and the policy
    decided: float


class Admission(BaseModel):
    decisions: list[Decision] = []  # the latest few, newest last
    check_due: float = 0
    checks_inconclusive: int = 0


class Offered(BaseModel):
    """This peer's line of offers for one of its series."""

    version: int
    model_version: int
    is_young: bool
    digest: str


class Job(BaseModel):
    """A backtest here, for this peer's own use or on another's request."""

    offer: str
    scope: Scope
    created: float
    requester: str | None = None
    request: str | None = None
    lease: int = 0  # an outcome counts only under the latest lease
    leased_until: float = 0
    evidence: str | None = None  # the envelope that a requester is sent


class Request(BaseModel):
    """A backtest that this peer asked of another."""

    offer: str
    checker: str
    asked: float
    heard: float
    status: CheckStatus | Literal["sent", "unknown"] = "sent"


class Trouble(BaseModel):
    """An incident here, as far as a vote needs it."""

    room: str
    event_types: tuple[str, ...]
    is_silence: bool
    opened: float
    paged: bool


class Poll(BaseModel):
    """A question to the others about an incident here."""

    incident: str
    trouble: Trouble
    story: str
    deadline: float
    voters: tuple[str, ...]
    asked: float = 0
    answers: dict[str, Answer] = {}
    result: dict[str, Any] | None = None


class Asked(BaseModel):
    question: Question
    answer: Answer | None = None


class Handoff(BaseModel):
    terms: Terms
    peer: str
    role: Literal["sender", "receiver"]
    order: int = 0  # among this peer's handoffs; where rooms overlap, the later one rules
    phase: Phase = Phase.PROPOSED
    history: list[tuple[float, Phase]] = []
    problem: str | None = None
    peer_phase: Phase | None = None
    reported: set[str] = set()  # the stages and partitions that have answered
    cut_at: int | None = None  # the place in focus's log by which every partition had cut
    said: float = 0
    heard: float = 0  # when its latest receipt was signed, by the receiver's clock
    series: int = 0
    series_free: int = 0
    state_parcels: int | None = None
    parcels: list[Parcel] = []  # a sender's are its checkpoint, then unacknowledged readings
    first: int = 0  # the number of `parcels[0]`
    acknowledged: int = 0
    readings_dropped: int = 0


class Entry(BaseModel):
    """Something to append to one of this deployment's logs. It may be appended twice."""

    log: Literal["input", "results"]
    room: str
    body: dict[str, Any]


class Memory(BaseModel):
    format: Literal[1] = 1
    records: dict[str, Held] = {}
    contacts: dict[str, Contact] = {}
    admissions: dict[str, Admission] = {}
    offered: dict[str, Offered] = {}  # by series
    chosen: set[str] = set()
    survey: Survey = Survey()
    jobs: dict[str, Job] = {}
    requests: dict[str, Request] = {}
    polls: dict[str, Poll] = {}
    asked: dict[str, Asked] = {}
    troubles: dict[str, Trouble] = {}
    handoffs: dict[str, Handoff] = {}
    last_order: int = 0
    entries: list[Entry] = []
    refused: dict[str, int] = {}
