"""This deployment as a peer: its identity, state, clock and outbox, shared by all the logic."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, TypeVar

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from collective_ai.runtime.names import in_subtree
from collective_ai.runtime.settings.peers import PeerSettings
from collective_ai.trust import Trust
from collective_services.peers.protocol.envelope import (
    RefusedError,
    digest_of,
    public_hex,
    seal,
    unseal,
)
from collective_services.peers.protocol.messages import PAYLOAD, Payload, PeerMessage
from collective_services.peers.protocol.records import OperatorContext, Record, Signed
from collective_services.peers.state.agent import AgentState
from collective_services.peers.state.records import StoredRecord, SyncState

CLOCK_SKEW_SECONDS = 60
DOWN_AFTER_HELLOS = 3  # missed in a row, since the link may lose one or two
DOWN_SECONDS_MIN = 5.0  # With frequent hellos, a short stall of either agent is no outage.
ContextType = Literal["offer", "question", "handoff"]
CONTEXT_TRUST_MIN: dict[ContextType, float] = {"offer": 0.3, "question": 0.3, "handoff": 0.6}

Kind = TypeVar("Kind", bound=Signed)


def audience_of(room: str, settings: PeerSettings) -> tuple[str, ...]:
    """The peers with which a room is shared."""
    return tuple(
        name
        for name, peer in sorted(settings.known.items())
        if any(in_subtree(room, root) for root in peer.share)
    )


def lesson_audience_of(room: str, settings: PeerSettings) -> tuple[str, ...]:
    return tuple(name for name in audience_of(room, settings) if settings.known[name].share_lessons)


def short_id(*parts: object) -> str:
    return digest_of(repr(parts).encode())[:16]


class LocalPeer:
    def __init__(
        self,
        settings: PeerSettings,
        partitions: int,
        key: Ed25519PrivateKey,
        state: AgentState,
        trust: Trust,
    ) -> None:
        assert settings.name is not None
        self.name, self.settings, self.state, self.trust = settings.name, settings, state, trust
        self.partitions = partitions
        self.now = 0.0
        self.outbox: list[tuple[str, bytes]] = []
        # Not stored, so the predictor is told again at each start.
        self.lent_natures: Mapping[str, str] | None = None
        self._key = key
        self._pinned = {name: peer.public_key for name, peer in settings.known.items()}
        self._drop_records_of_old_keys()

    def _drop_records_of_old_keys(self) -> None:
        """Peers refuse records signed with an old key, and so would never finish a sync."""
        own_key = public_hex(self._key)
        for digest, stored in list(self.state.records.items()):
            if stored.envelope and stored.key != own_key:
                del self.state.records[digest]

    def sync_state(self, peer: str) -> SyncState:
        return self.state.sync_states.setdefault(peer, SyncState())

    def is_up(self, peer: str) -> bool:
        """Whether the peer's hellos are arriving."""
        arrival = self.sync_state(peer).last_arrival
        wait = max(DOWN_AFTER_HELLOS * self.settings.hello_seconds, DOWN_SECONDS_MIN)
        wait = min(wait, self.settings.freshness_seconds)
        return arrival is not None and self.now - arrival <= wait

    def is_fresh(self, peer: str) -> bool:
        """Whether all the peer's records were here at some time within `freshness_seconds`."""
        heard = self.sync_state(peer).heard
        return heard is not None and self.now - heard <= self.settings.freshness_seconds

    def trust_in(self, peer: str, context: str | None = None) -> float:
        return self.trust.of(peer, context, now=self.now)

    def record_claim(self, peer: str, context: str, held_up: bool, reason: str) -> None:
        """Raise or lower trust in the peer, in one context."""
        self.trust.record(peer, context, held_up, reason, now=self.now)

    def may_receive_context(self, peer: str, context_type: ContextType) -> bool:
        return self.trust_in(peer) >= CONTEXT_TRUST_MIN[context_type]

    def unexpired(self, context: OperatorContext | None) -> OperatorContext | None:
        return context if context and (context.expires or self.now) >= self.now else None

    def count_refusal(self, reason: str) -> None:
        self.state.refused[reason] = self.state.refused.get(reason, 0) + 1

    def records_of(self, kind: type[Kind]) -> Iterator[tuple[str, Kind]]:
        """The records of one kind, by digest. Records may be added or removed meanwhile."""
        for digest, stored in list(self.state.records.items()):
            if isinstance(stored.record, kind):
                yield digest, stored.record

    def record(self, digest: str, kind: type[Kind]) -> Kind | None:
        stored = self.state.records.get(digest)
        return stored.record if stored and isinstance(stored.record, kind) else None

    def is_pinned(self, digest: str) -> bool:
        """Whether the key that signed a record is still its issuer's."""
        stored = self.state.records[digest]
        issuer = stored.record.issuer
        return issuer == self.name or self._pinned.get(issuer) == stored.key

    def opaque_id(self, text: str) -> str:
        """An id that is stable for this key, and from which nobody else can guess the text."""
        return short_id(self._key.sign(b"id " + text.encode()))

    def make(self, kind: type[Kind], **fields: Any) -> Kind:
        return kind(issuer=self.name, issued=self.now, **fields)

    def sign(self, payload: Signed) -> bytes:
        return seal(payload.model_dump_json().encode(), self.name, self._key)

    def issue(self, record: Record, audience: tuple[str, ...] | set[str]) -> str:
        """Sign and keep a record. Its audience fetches it after the next hello."""
        digest = digest_of(record.model_dump_json().encode())
        envelope, key = self.sign(record).decode(), public_hex(self._key)
        stored = StoredRecord(record=record, key=key, envelope=envelope, audience=set(audience))
        self.state.records[digest] = stored
        return digest

    def send(self, to: str, kind: type[PeerMessage], **fields: Any) -> None:
        if to in self.settings.known:
            self.outbox.append((to, self.sign(self.make(kind, to=to, **fields))))

    def verify(self, envelope: bytes) -> tuple[str, Payload]:
        """Verify an envelope, and return its digest and payload. Raises RefusedError."""
        signer, data = unseal(envelope, self._pinned)
        try:
            payload = PAYLOAD.validate_json(data)
        except ValidationError as error:
            raise RefusedError("malformed", error.errors()[0]["msg"]) from error
        if payload.issuer != signer:
            raise RefusedError("wrong_issuer", f"{signer} signed for {payload.issuer}")
        if payload.issued > self.now + CLOCK_SKEW_SECONDS:
            raise RefusedError("from_the_future", f"check the clock of {signer}")
        if isinstance(payload, PeerMessage):
            if payload.to != self.name:
                raise RefusedError("misaddressed", f"it is for {payload.to}")
            if payload.issued < self.now - self.settings.freshness_seconds - CLOCK_SKEW_SECONDS:
                raise RefusedError("replayed")
        return digest_of(data), payload
