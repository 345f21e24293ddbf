"""Syncs records over a link that loses and repeats messages.

A hello lists the records that its sender has for the receiver, and asks for those that it lacks.
Nothing is queued, so peers converge after any outage. A peer counts as heard only once every record
that it lists has arrived, so an offer is never admitted while its withdrawal is still unfetched.
"""

from collections import Counter

from collective_services.peers.local_peer import LocalPeer, audience_of, lesson_audience_of
from collective_services.peers.protocol.envelope import RefusedError, digest_of
from collective_services.peers.protocol.messages import RECORDS_PER_PEER_MAX, WANTS_MAX, Hello
from collective_services.peers.protocol.records import (
    Offer,
    OfferEvidence,
    OfferNote,
    Record,
    Withdrawal,
)
from collective_services.peers.state.records import StoredRecord
from collective_services.peers.sync.withdrawals import WithdrawalIndex

RECORDS_PER_KIND_MAX = RECORDS_PER_PEER_MAX // 4
ID_LENGTH = 16


class RecordSync:
    def __init__(self, local: LocalPeer) -> None:
        self._local = local
        self._last_hello: dict[str, tuple[float, str]] = {}

    def tick(self) -> None:
        """Send each peer a hello when one is due, or when its listing has changed."""
        local = self._local
        for peer in local.settings.known:
            when, inventory = self._last_hello.get(peer, (0.0, ""))
            listing = self._listing(peer)
            if local.now - when >= local.settings.hello_seconds or inventory != _inventory(listing):
                self._send_hello(peer, listing)

    def on_hello(self, hello: Hello) -> None:
        local, peer = self._local, hello.issuer
        sync_state = local.sync_state(peer)
        if hello.issued < sync_state.last_hello:
            raise RefusedError("replayed")
        if hello.issued > sync_state.last_hello:
            sync_state.last_arrival = local.now
        sync_state.last_hello, sync_state.knows = hello.issued, hello.knows
        local.trust.refer(peer, hello.trusts)
        if hello.listing is not None and hello.inventory != sync_state.inventory:
            fetched = (sync_state.listing - sync_state.missing) | {
                digest[:ID_LENGTH] for digest in local.state.records if local.is_pinned(digest)
            }
            sync_state.inventory, sync_state.listing = hello.inventory, set(hello.listing)
            sync_state.missing = sync_state.listing - fetched
            self._last_hello.pop(peer, None)
        if hello.inventory == sync_state.inventory and not sync_state.missing:
            sync_state.heard = min(local.now, hello.issued)
        listing = self._listing(peer) if hello.wants else {}
        local.outbox += [(peer, listing[want].encode()) for want in hello.wants if want in listing]

    def on_record(self, digest: str, record: Record) -> None:
        """Take a record only while its issuer lists it, so an old copy cannot be played back."""
        sync_state = self._local.sync_state(record.issuer)
        if digest[:ID_LENGTH] not in sync_state.missing and not isinstance(record, Withdrawal):
            raise RefusedError("replayed")
        sync_state.missing.discard(digest[:ID_LENGTH])
        if len(sync_state.missing) % WANTS_MAX == 0:
            self._last_hello.pop(record.issuer, None)
        self.keep(digest, record)

    def keep(self, digest: str, record: Record) -> None:
        local = self._local
        if digest in local.state.records:
            return
        if isinstance(record, Offer | OfferEvidence) and record.expires <= local.now:
            raise RefusedError("expired")
        earlier = {d: r for d, r in local.records_of(type(record)) if r.issuer == record.issuer}
        for other_digest, other in earlier.items():
            if _subject(other) == _subject(record) and local.is_pinned(other_digest):
                if isinstance(record, Offer):
                    raise RefusedError("conflict", "another offer has this id and version")
                if _rank(other) > _rank(record):
                    raise RefusedError("replayed")
                del local.state.records[other_digest]
                break
        else:
            if len(earlier) >= RECORDS_PER_KIND_MAX:
                if isinstance(record, Offer):
                    raise RefusedError("too_many")
                del local.state.records[next(iter(earlier))]
        key = local.settings.known[record.issuer].public_key
        local.state.records[digest] = StoredRecord(record=record, key=key)

    def _send_hello(self, peer: str, listing: dict[str, str]) -> None:
        local, sync_state, inventory = (
            self._local,
            self._local.sync_state(peer),
            _inventory(listing),
        )
        self._last_hello[peer] = local.now, inventory
        others = [name for name in local.settings.known if name != peer]
        local.send(
            peer,
            Hello,
            inventory=inventory,
            listing=None if sync_state.knows == inventory else sorted(listing),
            knows=sync_state.inventory,
            wants=sorted(sync_state.missing)[:WANTS_MAX],
            trusts={
                name: local.trust_in(name) for name in others if local.trust.interactions(name)
            },
        )

    def _listing(self, peer: str) -> dict[str, str]:
        """The envelopes that `peer` may have, the newest of each kind if there are too many."""
        listing: dict[str, str] = {}
        counts: Counter[str] = Counter()
        withdrawn = WithdrawalIndex(self._local)
        for digest, stored in reversed(self._local.state.records.items()):
            record = stored.record
            if (
                stored.envelope is None
                or peer not in stored.audience
                or withdrawn.has(digest, record)
            ):
                continue
            if self._may_send(record, peer) and counts[record.kind] < RECORDS_PER_KIND_MAX:
                counts[record.kind] += 1
                listing[digest[:ID_LENGTH]] = stored.envelope
        return listing

    def _may_send(self, record: Record, peer: str) -> bool:
        local = self._local
        match record:
            case Offer():
                audience = lesson_audience_of if record.holds == "lesson" else audience_of
                return record.expires > local.now and peer in audience(record.room, local.settings)
            case OfferEvidence():
                return record.expires > local.now
            case OfferNote():
                offer = local.record(record.offer, Offer)
                wanted = local.may_receive_context(peer, "offer") and local.unexpired(
                    record.context
                )
                return bool(offer and wanted and self._may_send(offer, peer))
            case Withdrawal():
                return True


def _inventory(listing: dict[str, str]) -> str:
    return digest_of("".join(sorted(listing)).encode())


def _subject(record: Record) -> object:
    """One issuer has one record of a kind on each subject."""
    match record:
        case Offer():
            return record.id, record.version
        case OfferEvidence() | OfferNote():
            return record.offer
        case Withdrawal():
            return record.target


def _rank(record: Record) -> float:
    return record.version if isinstance(record, Withdrawal) else record.issued
