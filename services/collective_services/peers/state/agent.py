"""Everything that the agent stores, as plain data."""

from typing import Any, Literal

from pydantic import BaseModel

from collective_services.peers.state.handoff import Handoff
from collective_services.peers.state.records import StoredRecord, SyncState
from collective_services.peers.state.sharing import (
    Admission,
    BacktestJob,
    LatestOffer,
    SentCheckRequest,
)
from collective_services.peers.state.survey import Survey
from collective_services.peers.state.voting import IncidentSignature, Poll, ReceivedVoteRequest


class PendingEntry(BaseModel):
    """Something to append to one of this deployment's logs. It may be appended twice."""

    log: Literal["input", "results"]
    room: str
    body: dict[str, Any]


class AgentState(BaseModel, extra="forbid"):
    records: dict[str, StoredRecord] = {}  # by digest
    sync_states: dict[str, SyncState] = {}
    admissions: dict[str, Admission] = {}  # by the offer's digest
    offered: dict[str, LatestOffer] = {}  # by series
    chosen: set[str] = set()  # series that an operator asked to offer
    survey: Survey = Survey()
    jobs: dict[str, BacktestJob] = {}
    check_requests: dict[str, SentCheckRequest] = {}
    polls: dict[str, Poll] = {}
    vote_requests: dict[str, ReceivedVoteRequest] = {}
    incidents: dict[str, IncidentSignature] = {}  # the latest in shared rooms
    handoffs: dict[str, Handoff] = {}
    last_order: int = 0  # of the latest handoff
    entries: list[PendingEntry] = []
    refused: dict[str, int] = {}  # messages, counted by reason
