"""What the agent stores of votes."""

from typing import Any

from pydantic import BaseModel

from collective_services.peers.protocol.messages import VoteReply, VoteRequest


class IncidentSignature(BaseModel, extra="forbid"):
    """The part of a local incident that a vote needs."""

    room: str
    event_types: tuple[str, ...]
    is_silence: bool
    opened: float
    paged: bool


class Poll(BaseModel, extra="forbid"):
    """A vote that this peer has asked for, on one of its incidents."""

    incident: str
    summary: IncidentSignature
    story: str
    deadline: float
    voters: tuple[str, ...]
    asked: float = 0
    answers: dict[str, VoteReply] = {}
    result: dict[str, Any] | None = None


class ReceivedVoteRequest(BaseModel, extra="forbid"):
    question: VoteRequest
    answer: VoteReply | None = None
