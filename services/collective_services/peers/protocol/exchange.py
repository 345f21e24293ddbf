"""How records get across a link that loses and repeats things.

A hello lists what its sender has for the receiver, and asks for what it lacks in return. Nothing
is queued, so peers converge after any outage. A peer counts as heard only once all that it lists
is here: a fresh issuer has no withdrawal still on its way.
"""

from collections import Counter

from collective_services.peers.protocol.envelope import RefusedError, digest_of
from collective_services.peers.protocol.messages import RECORDS_PER_PEER_MAX, WANTS_MAX, Hello
from collective_services.peers.protocol.records import (
    Evidence,
    Note,
    Offer,
    Record,
    Reference,
    Withdrawal,
)
from collective_services.peers.site import Site, audience_of
from collective_services.peers.state import Held

RECORDS_PER_KIND_MAX = RECORDS_PER_PEER_MAX // 4
ID_LENGTH = 16


class Exchange:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._greeted: dict[str, tuple[float, str]] = {}

    def tick(self) -> None:
        """Greet each peer when it is due, or when there is news for it."""
        site = self._site
        for peer in site.settings.known:
            when, inventory = self._greeted.get(peer, (0.0, ""))
            listing = self._listing(peer)
            if site.now - when >= site.settings.hello_seconds or inventory != _inventory(listing):
                self._greet(peer, listing)

    def on_hello(self, hello: Hello) -> None:
        site, peer = self._site, hello.issuer
        contact = site.contact(peer)
        if hello.issued < contact.greeted:
            raise RefusedError("replayed")
        contact.greeted, contact.knows = hello.issued, hello.knows
        site.trust.refer(peer, hello.trusts)
        if hello.listing is not None and hello.inventory != contact.inventory:
            fetched = (contact.listing - contact.missing) | {
                digest[:ID_LENGTH] for digest in site.memory.records if site.is_pinned(digest)
            }
            contact.inventory, contact.listing = hello.inventory, set(hello.listing)
            contact.missing = contact.listing - fetched
            self._greeted.pop(peer, None)
        if hello.inventory == contact.inventory and not contact.missing:
            contact.heard = min(site.now, hello.issued)
        listing = self._listing(peer) if hello.wants else {}
        site.outbox += [(peer, listing[want].encode()) for want in hello.wants if want in listing]

    def on_record(self, digest: str, record: Record) -> None:
        """Take a record only while its issuer lists it, so an old copy cannot be played back."""
        contact = self._site.contact(record.issuer)
        if digest[:ID_LENGTH] not in contact.missing and not isinstance(record, Withdrawal):
            raise RefusedError("replayed")
        contact.missing.discard(digest[:ID_LENGTH])
        if len(contact.missing) % WANTS_MAX == 0:
            self._greeted.pop(record.issuer, None)
        self.keep(digest, record)

    def keep(self, digest: str, record: Record) -> None:
        site = self._site
        if digest in site.memory.records:
            return
        if isinstance(record, Offer | Evidence) and record.expires <= site.now:
            raise RefusedError("expired")
        earlier = {d: r for d, r in site.held(type(record)) if r.issuer == record.issuer}
        for other_digest, other in earlier.items():
            if _subject(other) == _subject(record) and site.is_pinned(other_digest):
                if isinstance(record, Offer):
                    raise RefusedError("conflict", "another offer has this id and version")
                if _rank(other) > _rank(record):
                    raise RefusedError("replayed")
                del site.memory.records[other_digest]
                break
        else:
            if len(earlier) >= RECORDS_PER_KIND_MAX:
                if isinstance(record, Offer):
                    raise RefusedError("too_many")
                del site.memory.records[next(iter(earlier))]
        key = site.settings.known[record.issuer].public_key
        site.memory.records[digest] = Held(record=record, key=key)

    def _greet(self, peer: str, listing: dict[str, str]) -> None:
        site, contact, inventory = self._site, self._site.contact(peer), _inventory(listing)
        self._greeted[peer] = site.now, inventory
        others = [name for name in site.settings.known if name != peer]
        site.say(
            peer,
            Hello,
            inventory=inventory,
            listing=None if contact.knows == inventory else sorted(listing),
            knows=contact.inventory,
            wants=sorted(contact.missing)[:WANTS_MAX],
            trusts={name: site.trust_in(name) for name in others if site.trust.interactions(name)},
        )

    def _listing(self, peer: str) -> dict[str, str]:
        """The envelopes that `peer` may have, the newest of each kind if there are too many."""
        listing: dict[str, str] = {}
        counts: Counter[str] = Counter()
        withdrawn = Withdrawn(self._site)
        for digest, held in reversed(self._site.memory.records.items()):
            record = held.record
            if held.envelope is None or peer not in held.audience or withdrawn.has(digest, record):
                continue
            if self._may_leave(record, peer) and counts[record.kind] < RECORDS_PER_KIND_MAX:
                counts[record.kind] += 1
                listing[digest[:ID_LENGTH]] = held.envelope
        return listing

    def _may_leave(self, record: Record, peer: str) -> bool:
        site = self._site
        match record:
            case Offer():
                return record.expires > site.now and peer in audience_of(record.room, site.settings)
            case Evidence():
                return record.expires > site.now
            case Note():
                offer = site.record(record.offer, Offer)
                wanted = site.may_have(peer, "offer") and site.unexpired(record.context)
                return bool(offer and wanted and self._may_leave(offer, peer))
            case Withdrawal():
                return True


class Withdrawn:
    """Which records are withdrawn. A withdrawal reaches only records of its own issuer."""

    def __init__(self, site: Site) -> None:
        self._versions: dict[tuple[str, str], int] = {}
        for _, withdrawal in site.held(Withdrawal):
            target = withdrawal.issuer, withdrawal.target
            self._versions[target] = max(withdrawal.version, self._versions.get(target, 0))

    def has(self, digest: str, record: Record) -> bool:
        if isinstance(record, Offer):
            return self.covers(record)
        return (record.issuer, digest) in self._versions

    def covers(self, offer: Offer | Reference) -> bool:
        return offer.version <= self._versions.get((offer.issuer, offer.id), 0)


def _inventory(listing: dict[str, str]) -> str:
    return digest_of("".join(sorted(listing)).encode())


def _subject(record: Record) -> object:
    """One issuer has one record of a kind on each subject."""
    match record:
        case Offer():
            return record.id, record.version
        case Evidence() | Note():
            return record.offer
        case Withdrawal():
            return record.target


def _rank(record: Record) -> float:
    return record.version if isinstance(record, Withdrawal) else record.issued
