"""Who this deployment is, which peers it knows, and what it shares with each."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from collective_ai.consensus import Strategy
from collective_ai.runtime.names import in_subtree

PEERS_MAX = 32
TAGS_MAX = 16


def _room(path: str) -> str:
    if not all(path.split("/")) or {"*", ">"} & set(path.split("/")):
        raise ValueError(f"{path!r} is not a room such as 'plant1/line3' (its subtree is implied)")
    return path


PeerName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,31}$")]
Tag = Annotated[str, Field(max_length=128)]
Room = Annotated[str, AfterValidator(_room)]


class KnownPeer(BaseModel):
    """One other deployment. Each room stands for its whole subtree."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    public_key: str = Field(pattern=r"^[0-9a-f]{64}$")
    """Its pinned Ed25519 key, in hexadecimal."""
    share: tuple[Room, ...] = ()
    """Rooms whose models, evidence, incidents and votes it may be sent."""
    share_lessons: bool = False
    """Whether it is also sent operators' verdicts on those rooms, with their comments."""
    take_models: bool = True
    """Whether its offers may be admitted here."""
    take_rooms: tuple[Room, ...] = ()
    """Rooms that it may hand over to this deployment."""
    checks_per_day: int = Field(default=100, ge=0)
    """Its allowance: how many backtests it may ask for."""


class PeerSettings(BaseModel):
    """The `[peers]` section. With no known peer, nothing about peers runs."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    name: PeerName | None = None
    """What the other peers call this deployment."""
    key_file: Path | None = None
    """Its private key, written by `collective peers init`."""
    known: dict[PeerName, KnownPeer] = Field(default={}, max_length=PEERS_MAX)
    policy_file: Path | None = None
    """A Rego policy that replaces the shipped one."""
    tags: dict[Room, dict[Tag, Tag]] = {}
    """Scope tags such as firmware, by room, inherited down the tree."""
    strategy: Strategy = Strategy.WEIGHTED_VOTE
    hello_seconds: float = Field(default=5.0, gt=0)
    """How often peers greet each other, and repair what the link lost."""
    freshness_seconds: float = Field(default=300.0, gt=0)
    """Nothing new is admitted from an issuer that has been unheard for this long."""
    evidence_seconds: float = Field(default=86_400.0, gt=0)
    """How long a backtest counts."""
    offer_seconds: float = Field(default=7 * 86_400.0, gt=0, le=30 * 86_400.0)
    """How long this deployment's offers last."""
    vote_seconds: float = Field(default=30.0, gt=0)
    """The deadline for votes on an incident."""
    handoff_seconds: float = Field(default=60.0, gt=0)
    """A handoff that has not been received in this time is rolled back."""

    @property
    def enabled(self) -> bool:
        """Whether there is anyone to talk to."""
        return bool(self.known)

    def tags_of(self, room: str) -> dict[str, str]:
        tags: dict[str, str] = {}
        for root in sorted(self.tags, key=len):
            tags |= self.tags[root] if in_subtree(room, root) else {}
        return tags

    @model_validator(mode="after")
    def _has_identity(self) -> Self:
        if self.known and (self.name is None or self.key_file is None):
            raise ValueError("known peers need `name` and `key_file`: run `collective peers init`")
        if len({tag for tags in self.tags.values() for tag in tags}) > TAGS_MAX:
            raise ValueError(f"at most {TAGS_MAX} tags may be named")
        if self.name in self.known:
            raise ValueError(f"{self.name} cannot be its own peer")
        if len({peer.public_key for peer in self.known.values()}) < len(self.known):
            raise ValueError("two known peers have the same public key")
        return self
