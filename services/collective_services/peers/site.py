"""This peer as every part of the agent sees it: who it is, what it knows, and its voice."""

from collections.abc import Iterator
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
from collective_services.peers.protocol.messages import PAYLOAD, Message, Payload
from collective_services.peers.protocol.records import Context, Record, Signed
from collective_services.peers.state import Contact, Held, Memory

CLOCK_SKEW_SECONDS = 60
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


def short_id(*parts: object) -> str:
    return digest_of(repr(parts).encode())[:16]


class Site:
    def __init__(
        self,
        settings: PeerSettings,
        partitions: int,
        key: Ed25519PrivateKey,
        memory: Memory,
        trust: Trust,
    ) -> None:
        assert settings.name is not None
        self.name, self.settings, self.memory, self.trust = settings.name, settings, memory, trust
        self.partitions = partitions
        self.now = 0.0
        self.outbox: list[tuple[str, bytes]] = []
        self._key = key
        self._pinned = {name: peer.public_key for name, peer in settings.known.items()}
        self._forget_earlier_keys()

    def _forget_earlier_keys(self) -> None:
        """Peers would refuse these records for ever, and so never count this one as heard."""
        own_key = public_hex(self._key)
        for digest, held in list(self.memory.records.items()):
            if held.envelope and held.key != own_key:
                del self.memory.records[digest]

    def contact(self, peer: str) -> Contact:
        return self.memory.contacts.setdefault(peer, Contact())

    def is_fresh(self, peer: str) -> bool:
        heard = self.contact(peer).heard
        return heard is not None and self.now - heard <= self.settings.freshness_seconds

    def trust_in(self, peer: str, context: str | None = None) -> float:
        return self.trust.of(peer, context, now=self.now)

    def judge(self, peer: str, context: str, held_up: bool, reason: str) -> None:
        self.trust.record(peer, context, held_up, reason, now=self.now)

    def may_have(self, peer: str, context_type: ContextType) -> bool:
        return self.trust_in(peer) >= CONTEXT_TRUST_MIN[context_type]

    def unexpired(self, context: Context | None) -> Context | None:
        return context if context and (context.expires or self.now) >= self.now else None

    def count_refusal(self, reason: str) -> None:
        self.memory.refused[reason] = self.memory.refused.get(reason, 0) + 1

    def held(self, kind: type[Kind]) -> Iterator[tuple[str, Kind]]:
        """The records of one kind, by digest. Records may be added or removed meanwhile."""
        for digest, held in list(self.memory.records.items()):
            if isinstance(held.record, kind):
                yield digest, held.record

    def record(self, digest: str, kind: type[Kind]) -> Kind | None:
        held = self.memory.records.get(digest)
        return held.record if held and isinstance(held.record, kind) else None

    def is_pinned(self, digest: str) -> bool:
        """Whether the key that signed a record is still its issuer's."""
        held = self.memory.records[digest]
        return held.record.issuer == self.name or self._pinned.get(held.record.issuer) == held.key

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
        held = Held(record=record, key=key, envelope=envelope, audience=set(audience))
        self.memory.records[digest] = held
        return digest

    def say(self, to: str, kind: type[Message], **fields: Any) -> None:
        if to in self.settings.known:
            self.outbox.append((to, self.sign(self.make(kind, to=to, **fields))))

    def open(self, envelope: bytes) -> tuple[str, Payload]:
        """The digest and the content of something that a known peer signed."""
        signer, data = unseal(envelope, self._pinned)
        try:
            payload = PAYLOAD.validate_json(data)
        except ValidationError as error:
            raise RefusedError("malformed", error.errors()[0]["msg"]) from error
        if payload.issuer != signer:
            raise RefusedError("wrong_issuer", f"{signer} signed for {payload.issuer}")
        if payload.issued > self.now + CLOCK_SKEW_SECONDS:
            raise RefusedError("from_the_future", f"check the clock of {signer}")
        if isinstance(payload, Message):
            if payload.to != self.name:
                raise RefusedError("misaddressed", f"it is for {payload.to}")
            if payload.issued < self.now - self.settings.freshness_seconds - CLOCK_SKEW_SECONDS:
                raise RefusedError("replayed")
        return digest_of(data), payload
