"""Signed statements that peers store. A record is immutable, and identified by its digest."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

from collective_ai.runtime.settings.peers import PEERS_MAX, TAGS_MAX, PeerName
from collective_services.peers.protocol.envelope import digest_of

OFFER_SECONDS_MAX = 30 * 86_400
# A model is a function of time, so it survives a modest change in how often readings come.
CADENCE_RATIO_MAX = 1.5
TEXT_CHARACTERS_MAX = 2000
#: Among a result's figures: it says nothing of whether the offer's issuer is honest.
EXCUSED = {"excused": 1.0}

Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
ShortId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Label = Annotated[str, Field(max_length=1024)]
Text = Annotated[str, Field(max_length=TEXT_CHARACTERS_MAX)]
Fraction = Annotated[float, Field(ge=0, le=1)]
BacktestOutcome: TypeAlias = Literal["PASS", "FAIL", "UNKNOWN"]
Holds: TypeAlias = Literal["shape", "lesson", "nature"]


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ModelScope(FrozenModel):
    """The kind of series that a model is for."""

    event_type: Label
    unit: Label | None = None
    cadence_seconds: float = Field(gt=0)
    tags: dict[Label, Label] = Field(default={}, max_length=TAGS_MAX)

    def differences(self, other: "ModelScope") -> list[str]:
        slow, fast = sorted((self.cadence_seconds, other.cadence_seconds), reverse=True)
        differs = {
            "event type": self.event_type != other.event_type,
            "unit": self.unit != other.unit,
            "cadence": slow > CADENCE_RATIO_MAX * fast,
        }
        for tag in sorted(self.tags.keys() | other.tags.keys()):
            differs[f"tag {tag}"] = self.tags.get(tag) != other.tags.get(tag)
        return [part for part, different in differs.items() if different]


class OperatorContext(FrozenModel):
    """What a sender adds for people to read. It never changes a decision."""

    story: Text | None = None
    lesson: Text | None = None
    priority: Literal["low", "normal", "high"] = "normal"
    expires: float | None = None
    path: tuple[PeerName, ...] = Field(default=(), max_length=PEERS_MAX)


class Reference(FrozenModel):
    """Exactly one version of one peer's model."""

    issuer: PeerName
    id: ShortId
    version: int
    sha256: Digest

    def __str__(self) -> str:
        return f"{self.issuer}/{self.id}@{self.version}"


class Signed(FrozenModel):
    issuer: PeerName
    issued: float


class Offer(Signed):
    kind: Literal["offer"] = "offer"
    id: ShortId  # opaque, since a dependent offer may show it to third parties
    version: int = Field(ge=1, lt=2**53)
    room: Label
    model: str  # JSON, parsed only by a backtest
    sha256: Digest
    scope: ModelScope
    depends: tuple[Reference, ...] = Field(default=(), max_length=8)
    expires: float

    @property
    def reference(self) -> Reference:
        return Reference(issuer=self.issuer, id=self.id, version=self.version, sha256=self.sha256)

    @property
    def holds(self) -> Holds:
        if self.model.startswith('{"lesson":'):
            return "lesson"
        return "nature" if self.model.startswith('{"nature":') else "shape"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if digest_of(self.model.encode()) != self.sha256:
            raise ValueError("the model does not have the stated SHA-256")
        if self.expires > self.issued + OFFER_SECONDS_MAX:
            raise ValueError("an offer lasts at most 30 days")
        return self


class BacktestResult(FrozenModel):
    """What a backtest showed."""

    verdict: BacktestOutcome
    reason: Text
    figures: dict[Label, float] = Field(default={}, max_length=16)

    @property
    def is_excused(self) -> bool:
        return EXCUSED.items() <= self.figures.items()


class OfferEvidence(Signed):
    kind: Literal["evidence"] = "evidence"
    offer: Digest
    scope: ModelScope
    method: Label = "backtest"
    finding: BacktestResult
    expires: float


class Withdrawal(Signed):
    """Takes back the signer's own evidence, or its offers with one id up to a version."""

    kind: Literal["withdrawal"] = "withdrawal"
    target: ShortId | Digest
    version: int = 0
    reason: Text = ""


class OfferNote(Signed):
    """Context on an offer. It travels apart, because it needs more trust than the offer."""

    kind: Literal["note"] = "note"
    offer: Digest
    context: OperatorContext


Record: TypeAlias = Annotated[
    Offer | OfferEvidence | Withdrawal | OfferNote, Field(discriminator="kind")
]
