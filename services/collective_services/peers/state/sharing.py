"""What the agent stores of offers: its own, its decisions on others, and backtests under way."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

from collective_services.peers.protocol.messages import CheckStatus
from collective_services.peers.protocol.records import FrozenModel, ModelScope

Tier: TypeAlias = Literal["REJECT", "UNKNOWN", "REQUALIFY", "ACCEPT"]


class PolicyResult(FrozenModel):
    tier: Tier
    reasons: tuple[str, ...]
    evidence: tuple[str, ...] = ()


class AdmissionDecision(BaseModel, extra="forbid"):
    result: PolicyResult
    policy: str
    inputs: str  # a digest of the facts and the policy
    decided: float


class Admission(BaseModel, extra="forbid"):
    decisions: list[AdmissionDecision] = []  # the latest few, newest last
    check_due: float = 0
    checks_inconclusive: int = 0


class LatestOffer(BaseModel, extra="forbid"):
    """The newest offer that this peer has made of one of its series."""

    version: int
    model_version: int
    is_young: bool
    digest: str


class BacktestJob(BaseModel, extra="forbid"):
    """A backtest here, for this peer's own use or on another's request."""

    offer: str
    scope: ModelScope
    created: float
    requester: str | None = None
    request: str | None = None
    lease: int = 0  # an outcome counts only under the latest lease
    leased_until: float = 0
    evidence: str | None = None  # the envelope that a requester is sent


class SentCheckRequest(BaseModel, extra="forbid"):
    """A backtest that this peer asked of another."""

    offer: str
    checker: str
    asked: float
    heard: float
    status: CheckStatus | Literal["sent", "unknown"] = "sent"
